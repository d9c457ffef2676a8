package server

import (
	"net/url"

	"steward/internal/jobs/call"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/server/api"
	"steward/internal/store"
)

type hookPages struct {
	Hooks *notify.Service
	Call  call.Kind
}

type hooksPage struct {
	Hooks []hookCard
	// Endpoints has each one's signing secret.
	Endpoints map[string]string
}

// hookCard is a hook with the choices on its form, which after a test may not have been saved.
type hookCard struct {
	notify.Status
	Chosen store.HookChoice
}

func (f *form) hookChoice(name string) store.HookChoice {
	return store.HookChoice{Name: name, Format: f.Get("format"), Notify: f.on("notify")}
}

func (p hookPages) hooks(r *request) error {
	statuses, err := p.Hooks.Statuses(r.ctx)
	if err != nil {
		return err
	}
	page := hooksPage{Endpoints: map[string]string{}}
	for _, name := range p.Call.Names() {
		if page.Endpoints[name], err = p.Call.Secret(r.ctx, name); err != nil {
			return err
		}
	}
	cards := make([]hookCard, len(statuses))
	for i, status := range statuses {
		cards[i] = hookCard{status, status.HookChoice}
		if r.form.Get("tested") == status.Name {
			cards[i].Chosen = r.form.hookChoice(status.Name)
		}
	}
	page.Hooks = cards
	return r.show("hooks", page, nil)
}

func (p hookPages) chooseHook(r *request) error {
	return r.submit(p.Hooks.Choose(r.ctx, r.by, r.form.hookChoice(r.ref())), p.hooks, "/hooks", "common.saved")
}

func (p hookPages) testHook(r *request) error {
	back := "/hooks?" + url.Values{"tested": {r.ref()}, "format": {r.form.Get("format")}, "notify": {r.form.Get("notify")}}.Encode()
	if err := p.Hooks.Test(r.ctx, r.by, r.form.hookChoice(r.ref())); err != nil {
		return r.warn(back, api.Problem(err).Message)
	}
	return r.done(back, message.New("notify.test_accepted", r.ref()))
}
