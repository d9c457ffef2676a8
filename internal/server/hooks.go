package server

import (
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/store"
)

type hookPages struct{ Hooks *notify.Service }

func (p hookPages) hooks(r *request) error {
	statuses, err := p.Hooks.Statuses(r.ctx)
	return r.show("hooks", statuses, err)
}

func (p hookPages) chooseHook(r *request) error {
	choice := store.HookChoice{Name: r.ref(), Slack: r.form.Get("format") == "slack", Notify: r.form.on("notify")}
	return r.done(p.Hooks.Choose(r.ctx, r.by, choice), "/hooks", "common.saved")
}

func (p hookPages) testHook(r *request) error {
	return r.submit(p.Hooks.Test(r.ctx, r.by, r.ref()), p.hooks, "/hooks", message.New("notify.test_accepted", r.ref()))
}
