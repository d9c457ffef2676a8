package app

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"steward/internal/account"
	"steward/internal/beacon"
	"steward/internal/jobs/call"
	"steward/internal/jobs/tagindex"
	"steward/internal/mail"
	"steward/internal/notify"
	"steward/internal/queue"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// outside is the servers that the settings name. None is connected to until it is used.
type outside struct {
	targets   runner.Targets
	databases tagindex.Databases
	hooks     []notify.Hook
	endpoints []call.Endpoint
	guarded   []string
	provider  *account.Provider
	sender    *mail.Sender // nil if there is no mail server
	beacon    beacon.Client
}

func readOutside(s Settings) (outside, error) {
	o := outside{databases: tagindex.Databases{}}
	err := eachNamed("target", s.Target, "default", func(name, address string) error {
		target, err := redisops.NewTarget(name, address)
		o.targets = append(o.targets, target)
		return err
	})
	if err != nil {
		return o, err
	}
	if o.guarded, err = guardedAddresses(s, o.targets); err != nil {
		return o, err
	}
	if o.provider, err = readProvider(s); err != nil {
		return o, err
	}
	err = eachNamed("source", s.Source, "", func(name, address string) (err error) {
		o.databases[name], err = tagindex.OpenDatabase(name, address)
		return err
	})
	if err != nil {
		return o, err
	}
	err = eachNamed("endpoint", s.Endpoint, "", func(name, address string) error {
		endpoint, err := call.NewEndpoint(name, address)
		o.endpoints = append(o.endpoints, endpoint)
		return err
	})
	if err != nil {
		return o, err
	}
	if o.beacon, err = beacon.NewClient(s.Beacon); err != nil {
		return o, err
	}
	if s.SMTP != "" {
		if o.sender, err = mail.NewSender(s.SMTP, s.MailFrom); err != nil {
			return o, err
		}
	}
	err = eachNamed("hook", s.Hook, "", func(name, address string) error {
		hook, err := notify.NewHook(name, address, o.sender)
		o.hooks = append(o.hooks, hook)
		return err
	})
	return o, err
}

func (o outside) close() error {
	err := o.databases.Close()
	for _, target := range o.targets {
		err = errors.Join(err, target.Close())
	}
	return err
}

func openStore(ctx context.Context, s Settings) (*store.Store, error) {
	if s.DB != "" {
		return store.OpenPostgres(ctx, s.DB)
	}
	dir, err := s.DataDir()
	if err != nil {
		return nil, err
	}
	return store.OpenSQLite(ctx, filepath.Join(dir, SQLiteFile))
}

func openQueue(ctx context.Context, s Settings, db *store.Store) (*queue.Queue, error) {
	// Installations that share a Redis each have a queue of their own.
	installation, err := db.InitMeta(ctx, "installation", store.NewID())
	if err != nil {
		return nil, fmt.Errorf("read the installation's id: %w", err)
	}
	if s.Queue != "" {
		return queue.Shared(installation, s.Queue)
	}
	dir, err := s.DataDir()
	if err != nil {
		return nil, err
	}
	return queue.Private(installation, dir)
}
