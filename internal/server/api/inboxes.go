package api

import (
	"context"
	"net/http"
	"time"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/store"
)

// Inbox is a saved inbox.
type Inbox struct {
	revised
	ID string `json:"id" required:"false" readOnly:"true"`
	inbox.Spec
	Trouble string       `json:"trouble,omitempty" readOnly:"true" doc:"Why it is stuck."`
	Flows   []inbox.Flow `json:"flows,omitempty" readOnly:"true" doc:"When one inbox is asked for."`
}

// DeadLetter is an item that could not be handled.
type DeadLetter struct {
	ID        string       `json:"id"`
	List      string       `json:"list"`
	Reason    string       `json:"reason"`
	Item      keyname.Name `json:"item" doc:"In a list, its first 500 bytes."`
	CreatedAt time.Time    `json:"created_at"`
}

func inboxView(in store.Inbox) Inbox {
	return Inbox{revised: revised{inbox.RevisionOf(in)}, ID: in.ID, Spec: inbox.SpecOf(in), Trouble: in.Trouble.String()}
}

func letterView(l store.DeadLetter) DeadLetter {
	return DeadLetter{ID: l.ID, List: l.List, Reason: l.Reason.String(), Item: keyname.Name(l.Item), CreatedAt: l.CreatedAt.Time}
}

func (x api) inboxes() {
	callRevised(x, operation{"POST /inboxes", "Make an inbox", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *body[Inbox]) (Inbox, error) {
			saved, err := x.Inboxes.Save(ctx, by, "", in.Body.Spec)
			return inboxView(saved), err
		})

	callPut(x, operation{"PUT /inboxes/{ref}", "Replace an inbox, or make one with this name", access.Manage, 0},
		x.Inboxes.Get, func(in *replacing[Inbox]) string { return in.Body.Name },
		func(ctx context.Context, by access.Actor, ref string, in *replacing[Inbox]) (Inbox, error) {
			saved, err := x.Inboxes.Save(ctx, by, ref, in.Body.Spec)
			return inboxView(saved), err
		})

	call(x, operation{"GET /inboxes", "List inboxes", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, _ *none) ([]Inbox, error) {
			saved, err := x.Inboxes.All(ctx)
			return views(saved, err, inboxView)
		})

	callRevised(x, operation{"GET /inboxes/{ref}", "Get an inbox, with the depth and throughput of each list", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (Inbox, error) {
			saved, err := x.Inboxes.Get(ctx, in.Ref)
			view := inboxView(saved)
			if err == nil {
				view.Flows, err = x.Inboxes.Flows(ctx, saved)
			}
			return view, err
		})

	act(x, operation{"DELETE /inboxes/{ref}", "Delete a disabled inbox", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *struct {
			Changing
			Abandon bool `query:"abandon" doc:"Delete it even if its Redis cannot be reached. A batch that it holds there is then not given back."`
		},
		) error {
			if in.Abandon {
				return x.Inboxes.Abandon(ctx, by, in.Ref)
			}
			return x.Inboxes.Delete(ctx, by, in.Ref)
		})

	call(x, operation{"GET /inboxes/{ref}/dead-letters", "List dead letters, newest first", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *struct {
			Named
			Paging
		},
		) ([]DeadLetter, error) {
			saved, err := x.Inboxes.Get(ctx, in.Ref)
			if err != nil {
				return nil, err
			}
			letters, err := x.Inboxes.DeadLetters(ctx, saved, in.page())
			return views(letters, err, letterView)
		})

	for route, drop := range map[string]bool{"POST /inboxes/{ref}/dead-letters/replay": false, "DELETE /inboxes/{ref}/dead-letters": true} {
		call(x, operation{route, "Start a run that deals with all the dead letters there are now", access.Manage, http.StatusCreated},
			func(ctx context.Context, by access.Actor, in *Named) (runner.View, error) {
				return runView(runner.Start(ctx, x.Runs, by, runner.Request{Kind: inbox.LettersKind}, inbox.LettersParams{Inbox: in.Ref, Drop: drop}))
			})
	}
	type letterRef struct {
		Named
		Letter string `path:"letter"`
	}
	call(x, operation{"GET /inboxes/{ref}/dead-letters/{letter}", "Read a whole dead letter", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *letterRef) (DeadLetter, error) {
			_, letter, err := x.Inboxes.Letter(ctx, in.Ref, in.Letter)
			return letterView(letter), err
		})

	act(x, operation{"POST /inboxes/{ref}/dead-letters/{letter}/replay", "Handle a dead letter again. If it fails, it comes back under a new id.", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *letterRef) error {
			_, err := x.Inboxes.Replay(ctx, by, in.Ref, in.Letter)
			return err
		})

	act(x, operation{"DELETE /inboxes/{ref}/dead-letters/{letter}", "Drop a dead letter", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *letterRef) error {
			return x.Inboxes.Drop(ctx, by, in.Ref, in.Letter)
		})
}
