package server

import (
	"io"
	"net/url"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/runner"
	"steward/internal/store"
)

type inboxPages struct {
	Inboxes *inbox.Service
	Runs    *runner.Client
	Hooks   *notify.Service
}

func (p inboxPages) inboxes(r *request) error {
	states, err := p.Inboxes.States(r.ctx, mostCounted)
	return r.show("inboxes", states, err)
}

type inboxPage struct {
	store.Inbox
	Seen      access.Revision
	Notified  bool // its hook gets notifications too
	Flows     []inbox.Flow
	Letters   listing[store.DeadLetter]
	Dead      int
	Newest    string // the id of the newest dead letter
	NoWorker  bool
	Elsewhere error
}

// mostLettersCounted bounds what counting costs the page.
const mostLettersCounted = 10_000

// DeadCount says how many dead letters there are.
func (p inboxPage) DeadCount() message.Message {
	if p.Dead >= mostLettersCounted {
		return message.New("common.or_more", p.Dead)
	}
	return message.New("common.text", p.Dead)
}

// Unreachable reports whether its Redis did not answer.
func (p inboxPage) Unreachable() bool { return len(p.Flows) > 0 && p.Flows[0].Waiting < 0 }

func (p inboxPages) inbox(r *request) error {
	in, err := p.Inboxes.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	letters, err := p.Inboxes.DeadLetters(r.ctx, in, r.page())
	if err != nil {
		return err
	}
	page := inboxPage{Inbox: in, Seen: inbox.RevisionOf(in), Letters: paged(r, letters, func(l store.DeadLetter) string { return l.ID }), Elsewhere: p.Runs.Targets.CheckBinding(in.Binding)}
	newest, err := p.Inboxes.DeadLetters(r.ctx, in, store.Page{Limit: 1})
	if err != nil {
		return err
	}
	if len(newest) > 0 {
		page.Newest = newest[0].ID
	}
	if page.Dead, err = p.Inboxes.CountLetters(r.ctx, in, mostLettersCounted); err != nil {
		return err
	}
	if page.Flows, err = p.Inboxes.Flows(r.ctx, in); err != nil {
		return err
	}
	choices, err := p.Hooks.Choices(r.ctx)
	if err != nil {
		return err
	}
	page.Notified = slices.ContainsFunc(choices, func(c store.HookChoice) bool { return c.Name == in.Hook && c.Notify })
	page.NoWorker, err = p.Runs.NoWorker(r.ctx)
	return r.show("inbox", page, err)
}

type inboxFormPage struct {
	choices
	Inbox store.Inbox
	Hooks []string
}

func (p inboxPages) editor() editor {
	return editor{page: p.inboxForm, saved: func(r *request, f *form) (access.Revision, error) {
		in, err := p.Inboxes.Get(r.ctx, r.ref())
		if err != nil {
			return "", err
		}
		return inbox.RevisionOf(in), f.encode(inbox.SpecOf(in), "")
	}}
}

func (p inboxPages) inboxForm(r *request) (err error) {
	page := inboxFormPage{choices: choicesOf(p.Runs)}
	for _, hook := range p.Hooks.Hooks {
		page.Hooks = append(page.Hooks, hook.Name)
	}
	if r.ref() != "" {
		page.Inbox, err = p.Inboxes.Get(r.ctx, r.ref())
	}
	if err == nil {
		err = p.editor().open(r)
	}
	if in := page.Inbox; in.Hook != "" && !slices.Contains(page.Hooks, in.Hook) { // or saving would turn it into an inbox of events
		page.Hooks = append(page.Hooks, in.Hook)
	}
	return r.show("inbox_form", page, err)
}

func (p inboxPages) saveInbox(r *request) error {
	var spec inbox.Spec
	if err := r.form.decode(&spec, ""); err != nil {
		return p.editor().retry(r, err, nil)
	}
	for i, list := range spec.Lists {
		spec.Lists[i] = strings.TrimSpace(list)
	}
	in, err := p.Inboxes.Save(r.ctx, r.by, r.ref(), spec)
	if err != nil {
		return p.editor().retry(r, err, func(f *form) error { return f.encode(spec, "") })
	}
	return r.done("/inboxes/"+in.ID, "inbox.saved")
}

// toInbox ends an action on the inbox in the path.
func (p inboxPages) toInbox(r *request, err error, notice message.Message) error {
	return r.submit(err, p.inbox, "/inboxes/"+url.PathEscape(r.ref()), notice)
}

func (p inboxPages) enableInbox(r *request) error {
	return p.toInbox(r, p.Inboxes.SetEnabled(r.ctx, r.by, r.ref(), r.form.Get("enabled") == "true"), "")
}

func (p inboxPages) replayLetter(r *request) error {
	result, err := p.Inboxes.Replay(r.ctx, r.by, r.ref(), r.Param("letter"))
	switch page := "/inboxes/" + url.PathEscape(r.ref()); {
	case err != nil:
		return r.retry(err, p.inbox)
	case result.FailedAgain > 0:
		return r.warn(page, "inbox.replay_failed")
	case result.Replayed == 0:
		return r.warn(page, "inbox.replay_repeated")
	}
	return p.toInbox(r, nil, "inbox.replay_worked")
}
func (p inboxPages) deleteInbox(r *request) error {
	remove := p.Inboxes.Delete
	if r.form.on("abandon") {
		remove = p.Inboxes.Abandon
	}
	return r.submit(remove(r.ctx, r.by, r.ref()), p.inbox, "/inboxes", "inbox.deleted")
}

// allLetters replays or drops the dead letters, up to the newest that the page showed.
func (p inboxPages) allLetters(r *request) error {
	params := inbox.LettersParams{Inbox: r.ref(), Drop: r.form.on("drop"), UpTo: r.form.Get("up_to")}
	run, err := runner.Start(r.ctx, p.Runs, r.by, runner.Request{Kind: inbox.LettersKind}, params)
	return r.submit(err, p.inbox, "/runs/"+run.ID, "")
}

func (p inboxPages) dropLetter(r *request) error {
	return p.toInbox(r, p.Inboxes.Drop(r.ctx, r.by, r.ref(), r.Param("letter")), "inbox.letter_dropped")
}

func (p inboxPages) downloadLetter(r *request) error {
	_, letter, err := p.Inboxes.Letter(r.ctx, r.ref(), r.Param("letter"))
	return r.download(message.Text(letter.ID), ".bin", err, func(w io.Writer) error {
		_, err := w.Write(letter.Item)
		return err
	})
}
