package inbox

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

// LettersKind is the name of the kind that replays or drops all of an inbox's dead letters.
const LettersKind = "letters"

// LettersParams say whose dead letters, and what to do with them.
type LettersParams struct {
	Inbox string `json:"inbox" doc:"The id or name of an inbox."`
	Drop  bool   `json:"drop,omitempty" doc:"Throw them away instead of replaying them."`
	UpTo  string `json:"up_to,omitempty" doc:"The id of the newest one to take. By default, the newest there is now."`
}

// LettersResult is what became of the dead letters.
type LettersResult struct {
	Replayed    int `json:"replayed" public:"true" label:"inbox.replayed"`
	FailedAgain int `json:"failed_again" public:"true" label:"inbox.failed_again"`
	Repeated    int `json:"repeated" public:"true" label:"inbox.repeated" doc:"Dropped, since an event with the same event_id had had its effect."`
	Dropped     int `json:"dropped" public:"true" label:"inbox.dropped"`
}

func (r LettersResult) total() int { return r.Replayed + r.FailedAgain + r.Repeated + r.Dropped }

// plus adds the outcome of replaying so many letters.
func (r LettersResult) plus(letters int, o outcome) LettersResult {
	r.Replayed += letters - o.dead - o.repeated
	r.FailedAgain += o.dead
	r.Repeated += o.repeated
	return r
}

// Letters works through dead letters, oldest first. Each leaves as it is dealt with, so the run needs no checkpoint.
type Letters struct{ Inboxes *Service }

// Traits implements runner.Kind.
func (Letters) Traits() runner.Traits {
	return runner.Traits{Name: LettersKind, Noun: "inbox.letters_kind", Right: access.Manage}
}

// Plan implements runner.Kind.
func (k Letters) Plan(ctx context.Context, _ access.Actor, p *LettersParams) (runner.Plan, error) {
	in, err := k.Inboxes.db.Inbox(ctx, p.Inbox)
	if err != nil {
		return runner.Plan{}, err
	}
	p.Inbox = in.ID
	if p.UpTo == "" || p.UpTo > store.NewID() { // those that fail again get later ids, and must not come round for ever
		newest, err := k.Inboxes.db.DeadLetters(ctx, in.ID, store.Page{Limit: 1})
		if err != nil {
			return runner.Plan{}, err
		}
		if len(newest) == 0 {
			return runner.Plan{}, problem.New(problem.Conflict, "inbox.no_letters")
		}
		p.UpTo = newest[0].ID
	}
	p.UpTo = store.Text(p.UpTo)
	plan := runner.Plan{Title: "inbox.replay_title", Detail: message.New("inbox.letters_of", in.Name), Subject: in.AsSubject(), Scope: "letters " + in.ID, Once: "inbox.letters_once"}
	if p.Drop {
		plan.Title = "inbox.drop_title"
	}
	return plan, nil
}

// Work implements runner.Kind.
func (k Letters) Work(ctx context.Context, a *runner.Attempt[runner.None, LettersResult], p LettersParams) error {
	s := k.Inboxes
	w := lettersWork{Service: s, attempt: a, params: p, result: a.Result}
	in, err := s.db.Inbox(ctx, p.Inbox)
	if err != nil {
		return err
	}
	left, err := s.db.CountDeadLetters(ctx, in.ID, math.MaxInt32)
	if err != nil {
		return err
	}
	w.total, w.size = w.result.total()+left, newBatchSize(in)
	w.report(w.result)
	for {
		if more, err := w.next(ctx); !more || err != nil {
			return err
		}
		if err := a.Proceed(ctx); err != nil {
			return err
		}
	}
}

// Facts implements runner.Describer.
func (Letters) Facts(p LettersParams) []summary.Fact {
	return []summary.Fact{{Label: "inbox.inbox", Text: "inbox.back", Path: "/inboxes/" + p.Inbox, To: p.Inbox}}
}

type lettersWork struct {
	*Service
	attempt *runner.Attempt[runner.None, LettersResult]
	params  LettersParams
	result  LettersResult
	total   int
	size    batchSize
}

// next deals with one batch, and reports whether there may be more.
func (w *lettersWork) next(ctx context.Context) (bool, error) {
	in, err := w.db.Inbox(ctx, w.params.Inbox) // it may have been edited or deleted
	if err != nil {
		return false, err
	}
	most := w.size.now
	if w.params.Drop {
		most = defaultEventBatch
	}
	letters, err := w.db.WholeDeadLetters(ctx, store.LetterRange{InboxID: in.ID, UpTo: w.params.UpTo}, most)
	if err != nil || len(letters) == 0 {
		return false, err
	}
	if w.params.Drop {
		err = w.drop(ctx, letters)
	} else {
		err = w.replayList(ctx, in, letters)
	}
	if errors.Is(err, errDealtWith) || errors.Is(err, errChanged) {
		return true, nil
	}
	return true, err
}

func (w *lettersWork) drop(ctx context.Context, letters []store.DeadLetter) error {
	result := w.result
	result.Dropped += len(letters)
	return w.db.Tx(ctx, func(tx store.Tx) error {
		if err := w.discard(tx, letters); err != nil {
			return err
		}
		return w.save(tx, result)
	})
}

// replayList replays the leading letters that came from one list.
func (w *lettersWork) replayList(ctx context.Context, in store.Inbox, letters []store.DeadLetter) error {
	if other := slices.IndexFunc(letters, func(l store.DeadLetter) bool { return l.List != letters[0].List }); other > 0 {
		letters = letters[:other]
	}
	start := time.Now()
	err := w.replay(ctx, in, letters, func(tx store.Tx, o outcome) error {
		return w.save(tx, w.result.plus(len(letters), o))
	})
	if w.size.observe(len(letters), time.Since(start), w.Hooks.PostTimeout(), err) {
		return nil
	}
	return err
}

// save runs in the transaction that deals with a batch.
func (w *lettersWork) save(tx store.Tx, result LettersResult) error {
	tx.AfterCommit(func(context.Context) {
		w.result = result
		w.report(result)
	})
	return w.attempt.SaveResult(tx, result)
}

func (w *lettersWork) report(r LettersResult) {
	fraction := float64(r.total()) / float64(max(w.total, 1))
	if w.params.Drop {
		w.attempt.Report(fraction, "inbox.dropped_some", message.New("count.dead_letters", r.Dropped))
		return
	}
	w.attempt.Report(fraction, "inbox.replayed_some", message.New("count.items", r.Replayed), r.FailedAgain)
}
