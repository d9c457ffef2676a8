package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"steward/internal/inbox"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/words"
)

func (s *Server) inboxStates(ctx context.Context) ([]inboxState, error) {
	saved, err := s.Store.Inboxes(ctx)
	states := make([]inboxState, len(saved))
	for i, in := range saved {
		dead, countErr := s.Store.CountDeadLetters(ctx, in.ID, mostCounted)
		states[i], err = inboxState{in, dead}, errors.Join(err, countErr)
	}
	return states, err
}

func (s *Server) inboxes(r *request) error {
	states, err := s.inboxStates(r.ctx)
	return r.show("inboxes", states, err)
}

type inboxPage struct {
	store.Inbox
	Flows     []inbox.Flow
	Letters   listing[store.DeadLetter]
	Newest    string // the id of the newest dead letter
	NoWorker  bool
	Elsewhere error
}

func (s *Server) inbox(r *request) error {
	in, err := s.Store.Inbox(r.ctx, r.ref())
	if err != nil {
		return err
	}
	flows, flowsErr := s.Inboxes.Flows(r.ctx, in)
	letters, lettersErr := s.Store.DeadLetters(r.ctx, in.ID, r.page())
	newest, newestErr := s.Store.DeadLetters(r.ctx, in.ID, store.Page{Limit: 1})
	noWorker, err := s.noWorker(r.ctx)
	page := inboxPage{
		Inbox: in, Flows: flows, Letters: paged(r, letters, func(l store.DeadLetter) string { return l.ID }),
		NoWorker: noWorker, Elsewhere: s.Runs.Targets.Serve(in.Binding),
	}
	if len(newest) > 0 {
		page.Newest = newest[0].ID
	}
	return r.show("inbox", page, errors.Join(err, flowsErr, lettersErr, newestErr))
}

type inboxFormPage struct {
	choices
	Inbox store.Inbox
	Hooks []string
}

func (s *Server) inboxForm(r *request) (err error) {
	page := inboxFormPage{choices: s.choices()}
	for _, hook := range s.Hooks.Hooks {
		page.Hooks = append(page.Hooks, hook.Name)
	}
	if r.ref() != "" {
		page.Inbox, err = s.Store.Inbox(r.ctx, r.ref())
	}
	if f, in := r.form, page.Inbox; r.Request().Method == http.MethodGet {
		for name, value := range map[string]string{"name": in.Name, "target": in.Target, "lists": strings.Join(in.Lists, "\n"), "pop_from": in.PopFrom, "hook": in.Hook} {
			f.Set(name, value)
		}
		f.setNumber("batch", in.Batch)
		f.Set("longest_wait", inbox.SpecOf(in).LongestWait)
		f.setOn("disabled", in.ID != "" && !in.Enabled)
	}
	if in := page.Inbox; in.Hook != "" && !slices.Contains(page.Hooks, in.Hook) { // or saving would turn it into an inbox of events
		page.Hooks = append(page.Hooks, in.Hook)
	}
	return r.show("inbox_form", page, err)
}

func (s *Server) saveInbox(r *request) error {
	f := r.form
	spec := inbox.Spec{Name: f.Get("name"), Target: f.target(), PopFrom: f.Get("pop_from"), Batch: f.number("batch"), Hook: f.Get("hook"), Disabled: f.on("disabled")}
	spec.LongestWait = f.Get("longest_wait")
	for _, line := range words.Lines(f.Get("lists")) {
		spec.Lists = append(spec.Lists, strings.TrimSpace(line))
	}
	if f.unreadable != nil {
		return r.retry(f.unreadable, s.inboxForm)
	}
	in, err := s.Inboxes.Save(r.ctx, r.by, r.ref(), spec)
	return r.submit(err, s.inboxForm, "/inboxes/"+in.ID, "The inbox is saved.")
}

// toInbox ends an action on the inbox in the path.
func (s *Server) toInbox(r *request, err error, notice string) error {
	return r.submit(err, s.inbox, "/inboxes/"+url.PathEscape(r.ref()), notice)
}

func (s *Server) enableInbox(r *request) error {
	in, err := s.Store.Inbox(r.ctx, r.ref())
	if in.Enabled = r.form.Get("enabled") == "true"; err == nil {
		_, err = s.Inboxes.Save(r.ctx, r.by, in.ID, inbox.SpecOf(in))
	}
	return s.toInbox(r, err, "")
}

func (s *Server) deleteInbox(r *request) error {
	return r.submit(s.Inboxes.Delete(r.ctx, r.by, r.ref()), s.inbox, "/inboxes", "The inbox is deleted.")
}

// allLetters replays or drops the dead letters, up to the newest that the page showed.
func (s *Server) allLetters(r *request) error {
	params := inbox.LettersParams{Inbox: r.ref(), Drop: r.form.on("drop"), UpTo: r.form.Get("up_to")}
	run, err := runner.Start(r.ctx, s.Runs, r.by, runner.Request{Kind: inbox.LettersKind}, params)
	return r.submit(err, s.inbox, "/runs/"+run.ID, "")
}

func (s *Server) replayLetter(r *request) error {
	worked, err := s.Inboxes.Replay(r.ctx, r.by, r.ref(), r.Param("letter"))
	if err == nil && !worked {
		err = problem.New(problem.Conflict, "The item failed again. It is listed below with the new reason.")
	}
	return s.toInbox(r, err, "The item was replayed.")
}

func (s *Server) dropLetter(r *request) error {
	return s.toInbox(r, s.Inboxes.Drop(r.ctx, r.by, r.ref(), r.Param("letter")), "Dropped.")
}

func (s *Server) downloadLetter(r *request) error {
	_, letter, err := s.Inboxes.Letter(r.ctx, r.ref(), r.Param("letter"))
	return r.download(letter.ID+".bin", err, func(w io.Writer) error {
		_, err := w.Write(letter.Item)
		return err
	})
}
