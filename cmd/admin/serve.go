package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/demo"
	"steward/internal/server"
)

type serveCommand struct {
	Listen       string         `env:"STEWARD_LISTEN" default:"127.0.0.1:8080" placeholder:"ADDRESS" help:"Where to listen (default: ${default})."`
	PublicListen string         `env:"STEWARD_PUBLIC_LISTEN" placeholder:"ADDRESS" help:"Where to serve the pages for entrants, and nothing else."`
	NoWorker     bool           `env:"STEWARD_NO_WORKER" help:"Leave runs, schedules and inboxes to scheduler serve."`
	Demo         bool           `help:"Serve a sample shop on a private Redis. It uses none of your data, targets or hooks, and is gone when it stops."`
	TrustedProxy []netip.Prefix `env:"STEWARD_TRUSTED_PROXY" placeholder:"CIDR" help:"Proxies whose X-Forwarded-For is believed."`
}

func (c serveCommand) Run(ctx context.Context, settings *app.Settings) (err error) {
	command.LogAsServer()
	if c.Demo {
		shop, err := demo.Open(ctx, *settings)
		if err != nil {
			return err
		}
		return errors.Join(c.serve(ctx, shop.App, "Open this link to sign in to the demo, whose data is its own and is gone when it stops:", "/enter/"+shop.Link), shop.Close())
	}
	a, err := app.Open(ctx, *settings)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	if err := a.CheckQueue(ctx); err != nil {
		return err
	}
	link, err := a.Accounts.SetupLink(ctx)
	if err != nil {
		return err
	}
	if link == "" {
		return c.serve(ctx, a, "Sign in at:", "/")
	}
	return c.serve(ctx, a, "Open this link to make the first admin account. It works once:", "/setup/"+link)
}

func (c serveCommand) serve(ctx context.Context, a *app.App, invitation, path string) error {
	listener, err := listen(ctx, "listen", c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	address := cmp.Or(a.Settings.PublicURL, localURL(listener))
	handler, err := server.New(a, server.Options{URL: address, TrustedProxies: c.TrustedProxy})
	if err != nil {
		return err
	}
	sites, entrantURL := []app.Site{{Listener: listener, Handler: handler}}, cmp.Or(a.Settings.EntrantURL, address)
	if c.PublicListen != "" {
		public, err := listen(ctx, "public-listen", c.PublicListen)
		if err != nil {
			return err
		}
		defer public.Close()
		entrantURL = cmp.Or(a.Settings.EntrantURL, localURL(public))
		pages, err := server.NewPublic(a, server.Options{URL: entrantURL, TrustedProxies: c.TrustedProxy})
		if err != nil {
			return err
		}
		sites = append(sites, app.Site{Listener: public, Handler: pages})
		slog.Info("serving the pages for entrants", "on", public.Addr().String(), "links begin with", entrantURL)
	}
	if err := errors.Join(a.Hooks.Announce(ctx, address), a.Lotteries.Announce(ctx, entrantURL)); err != nil {
		return err
	}
	fmt.Printf("Steward is running. %s\n\n    %s%s\n\n", invitation, address, path)
	return a.ServeWeb(ctx, !c.NoWorker, sites...)
}

func listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w. Choose another address with --%s", err, flag)
	}
	return listener, nil
}

func localURL(listener net.Listener) string {
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return "http://127.0.0.1:" + strconv.Itoa(tcp.Port)
	}
	return "http://" + listener.Addr().String()
}
