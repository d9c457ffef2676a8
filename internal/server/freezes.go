package server

import (
	"cmp"

	"steward/internal/runner"
	"steward/internal/store"
)

type freezePages struct{ Runs *runner.Client }

type freezesPage struct {
	choices
	Freezes []store.Freeze
}

func (p freezePages) freezes(r *request) error {
	freezes, err := p.Runs.Freezes(r.ctx)
	return r.show("freezes", freezesPage{choicesOf(p.Runs), freezes}, err)
}

func (p freezePages) freeze(r *request) error {
	f := r.form
	// Where the clocks go back, a time is the first or the last that it can be, whichever makes the freeze longer.
	spec := runner.FreezeSpec{Target: f.target(), Reason: f.Get("reason")}
	from, fromErr := f.instants("from")
	until, untilErr := f.instants("until")
	if err := cmp.Or(f.unreadable, fromErr, untilErr); err != nil {
		return r.retry(err, p.freezes)
	}
	if len(from) > 0 {
		spec.From = from[0]
	}
	if len(until) > 0 {
		spec.Until = until[len(until)-1]
	}
	_, err := p.Runs.Freeze(r.ctx, r.by, spec)
	return r.submit(err, p.freezes, "/freezes", "freeze.saved")
}

func (p freezePages) lift(r *request) error {
	return r.submit(p.Runs.Lift(r.ctx, r.by, r.ref()), p.freezes, "/freezes", "freeze.lifted")
}
