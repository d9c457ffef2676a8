package runner

import (
	"context"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// A Notice is what people are told of a run's new state. One without an event is not sent.
type Notice struct {
	Event string
	Text  message.Message
}

// Announcer is a Kind that changes what people are told of its runs.
type Announcer interface {
	Announce(ctx context.Context, run store.Run, notice *Notice) error
}

func (d definition[P, C, R]) announce(ctx context.Context, run store.Run, notice *Notice) error {
	if announcer, ok := d.Kind.(Announcer); ok {
		return announcer.Announce(ctx, run, notice)
	}
	return nil
}

// announce runs in the transaction that changes a run's state.
func (c *Client) announce(tx store.Tx, run store.Run) error {
	tx.AfterCommit(func(context.Context) { c.changed(run) })
	if run.State == store.Succeeded && run.JobID != "" {
		if err := c.store.NoteSuccess(tx, run.JobID, run.FinishedAt); err != nil {
			return err
		}
	}
	notice, err := c.usualNotice(tx, run)
	if err != nil {
		return err
	}
	if kind, unknown := c.Kinds.Named(run.Kind); unknown == nil {
		if err := kind.announce(tx, run, &notice); err != nil {
			return err
		}
	}
	if notice.Event == "" {
		return nil
	}
	return c.notifier.Alert(tx, run, notice.Event, notice.Text)
}

func (c *Client) usualNotice(ctx context.Context, run store.Run) (Notice, error) {
	switch {
	case run.State == store.Failed:
		return Notice{"run.failed", message.Sentences(message.New("runner.notice_failed", run.Title), run.Error)}, nil
	case run.State == store.Paused && run.Halt == store.ByApproval:
		return c.approvalNotice(ctx, run)
	case run.State == store.Paused && run.Halt != "" && run.Halt != store.ByFreeze:
		return Notice{"run.stopped", message.New("runner.notice_stopped", run.Title, run.Halt, run.Error)}, nil
	case run.State != store.Succeeded || run.JobID == "":
		return Notice{}, nil
	}
	job, err := c.store.Job(ctx, run.JobID)
	if problem.Is(err, problem.NotFound) {
		return Notice{}, nil
	}
	if err != nil || !job.NotifySuccess {
		return Notice{}, err
	}
	return Notice{"run.succeeded", message.New("runner.notice_finished", run.Title, run.Status)}, nil
}
