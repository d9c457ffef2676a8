package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
)

// LotterySummary names no entrant and no key.
type LotterySummary struct {
	ID       string             `json:"id"`
	Name     string             `json:"name"`
	State    store.LotteryState `json:"state" enum:"open,closed,drawn"`
	DrawAt   time.Time          `json:"draw_at,omitzero" required:"false"`
	DrawnAt  time.Time          `json:"drawn_at,omitzero" required:"false"`
	Late     bool               `json:"late,omitempty"`
	Entrants int64              `json:"entrants,omitempty" doc:"Once drawn."`
}

// Lottery is a lottery in full. Its seed is only in its record.
type Lottery struct {
	revised
	LotterySummary
	Rules       lottery.Rules   `json:"rules"`
	Tally       *lottery.Tally  `json:"tally,omitempty" doc:"Before the draw, if the linked set can be reached."`
	WaitingFor  string          `json:"waiting_for,omitempty" doc:"What its draw is waiting for."`
	Region      string          `json:"region,omitempty" doc:"The one that phone numbers are compared in."`
	Excluded    *int64          `json:"excluded,omitempty" doc:"How many the draw left out."`
	NextReserve int             `json:"next_reserve,omitempty" doc:"The position of the reserve who gets the next prize that is forfeited."`
	Erasure     string          `json:"erasure,omitempty" enum:"under_way,complete"`
	Places      []Place         `json:"places,omitempty"`
	PublicPath  string          `json:"public_path,omitempty"`
	Language    string          `json:"language,omitempty" doc:"Of its public pages, unless they follow the visitor."`
	SeedHash    string          `json:"seed_sha256"`
	ListHash    string          `json:"list_sha256,omitempty"`
	RecordHash  string          `json:"record_sha256,omitempty"`
	Commitment  string          `json:"commitment_sha256,omitempty"`
	Beacon      *fair.Beacon    `json:"beacon,omitempty" doc:"The round that it has committed to."`
	PublicURL   string          `json:"public_url,omitempty"`
	Previous    string          `json:"previous,omitempty" doc:"The id of the round before."`
	Next        string          `json:"next,omitempty" doc:"The id of the round after, which has taken over the public address."`
	RepeatFault message.Message `json:"repeat_error,omitempty"`
	EraseAt     time.Time       `json:"erase_at,omitzero" required:"false"`
}

// Place is someone who was drawn.
type Place struct {
	Position  int          `json:"position"`
	Prize     string       `json:"prize,omitempty" doc:"Absent for a reserve who waits."`
	Entrant   keyname.Name `json:"entrant"`
	Name      string       `json:"name,omitempty"`
	Replaces  int          `json:"replaces,omitempty"`
	Forfeited time.Time    `json:"forfeited_at,omitzero" required:"false"`
	Reason    string       `json:"reason,omitempty"`

	Claim     lottery.ClaimState `json:"claim,omitempty" enum:"untold,mailing,refused,told,claimed,forfeited"`
	MailError message.Message    `json:"mail_error,omitempty"`
	ToldAt    time.Time          `json:"told_at,omitzero" required:"false"`
	ClaimBy   time.Time          `json:"claim_by,omitzero" required:"false"`
	ClaimedAt time.Time          `json:"claimed_at,omitzero" required:"false"`
}

func placeView(l store.Lottery, p store.Place) Place {
	place := Place{
		Position: p.Position, Entrant: p.Entrant, Name: p.Name, Replaces: p.Replaces, Forfeited: p.ForfeitedAt.Time, Reason: p.Why().String(),
		Claim: lottery.ClaimStateOf(p), MailError: p.MailError, ToldAt: p.ToldAt.Time, ClaimBy: p.DueAt.Time, ClaimedAt: p.ClaimedAt.Time,
	}
	if p.Tier > 0 {
		place.Prize = l.Prizes[p.Tier-1].Name
	}
	return place
}

func lotterySummary(l store.Lottery) LotterySummary {
	return LotterySummary{ID: l.ID, Name: l.Name, State: l.State, DrawAt: l.DrawAt.Time, DrawnAt: l.DrawnAt.Time, Late: l.Late, Entrants: l.Entrants}
}

// lotteryAfter returns a lottery as it stands after an action, unless that failed.
func (x api) lotteryAfter(ctx context.Context, ref string, failure error) (Lottery, error) {
	if failure != nil {
		return Lottery{}, failure
	}
	l, err := x.Lotteries.Get(ctx, ref)
	if err != nil {
		return Lottery{}, err
	}
	v := Lottery{LotterySummary: lotterySummary(l), SeedHash: fair.SeedHash(l.Seed), ListHash: l.ListHash, RecordHash: l.RecordHash, Language: l.Language}
	v.Region = lottery.MatcherFor(l).Region
	if err := x.addCampaign(ctx, l, &v); err != nil {
		return v, err
	}
	if v.Erasure, err = x.erasure(ctx, l); err != nil {
		return v, err
	}
	if l.State != store.Drawn {
		v.WaitingFor = l.WaitingFor.String()
		if tally, err := x.Lotteries.Tally(ctx, l); err == nil {
			v.Tally = &tally
		}
	}
	places, err := x.Lotteries.Places(ctx, l)
	if err != nil {
		return v, err
	}
	for _, p := range places {
		v.Places = append(v.Places, placeView(l, p))
	}
	v.Rules, err = x.Lotteries.Rules(ctx, l)
	v.revision = lottery.RevisionOf(l, v.Rules)
	if err != nil || l.State != store.Drawn {
		return v, err
	}
	_, excluded, err := x.Lotteries.Reviewed(ctx, l)
	if err != nil {
		return v, err
	}
	if excluded >= 0 {
		v.Excluded = &excluded
	}
	succession, err := x.Lotteries.Succession(ctx, l, places)
	v.NextReserve = succession.Position()
	return v, err
}

func (x api) erasure(ctx context.Context, l store.Lottery) (string, error) {
	erasing, err := x.Lotteries.Erasing(ctx, l)
	switch {
	case l.ErasedAt.IsZero():
		return "", err
	case erasing:
		return "under_way", err
	}
	return "complete", err
}

func (x api) lotteries() {
	callRevised(x, operation{"POST /lotteries", "Make a lottery", access.Lotteries, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *body[lottery.Rules]) (Lottery, error) {
			l, err := x.Lotteries.Create(ctx, by, in.Body)
			return x.lotteryAfter(ctx, l.ID, err)
		})

	callRevised(x, operation{"PUT /lotteries/{ref}", "Replace the rules of an undrawn lottery", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *replacing[lottery.Rules]) (Lottery, error) {
			l, err := x.Lotteries.Update(ctx, by, in.Ref, in.Body)
			return x.lotteryAfter(ctx, l.ID, err)
		})

	call(x, operation{"GET /lotteries", "List lotteries, newest first", access.Anyone, 0},
		func(ctx context.Context, _ access.Actor, in *Paging) ([]LotterySummary, error) {
			list, err := x.Lotteries.All(ctx, in.page())
			return views(list, err, lotterySummary)
		})

	callRevised(x, operation{"GET /lotteries/{ref}", "Get a lottery", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (Lottery, error) {
			return x.lotteryAfter(ctx, in.Ref, nil)
		})

	act(x, operation{"DELETE /lotteries/{ref}", "Delete an undrawn lottery", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *Changing) error {
			return x.Lotteries.Delete(ctx, by, in.Ref)
		})

	call(x, operation{"POST /lotteries/{ref}/draw", "Draw now, or get the draw that is under way", access.Lotteries, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *Changing) (runner.View, error) {
			return runView(x.Lotteries.StartDraw(ctx, by, in.Ref, runner.Request{}))
		})

	call(x, operation{"POST /lotteries/{ref}/stop-waiting", "Have a waiting draw go ahead without the entries that are not in yet", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *Named) (runner.View, error) {
			return runView(x.Lotteries.StopWaiting(ctx, by, in.Ref))
		})
	type publication struct {
		Public bool `json:"public"`
	}
	call(x, operation{"POST /lotteries/{ref}/publish", "Turn the public page on or off", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *posting[publication]) (Lottery, error) {
			l, err := x.Lotteries.Publish(ctx, by, in.Ref, in.Body.Public)
			return x.lotteryAfter(ctx, l.ID, err)
		})

	type languageChoice struct {
		Language string `json:"language" doc:"en or zh-Hans; empty for the visitor's."`
	}
	call(x, operation{"POST /lotteries/{ref}/language", "Choose the language of the public page, the reveal and the certificate", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *posting[languageChoice]) (Lottery, error) {
			l, err := x.Lotteries.SetLanguage(ctx, by, in.Ref, in.Body.Language)
			return x.lotteryAfter(ctx, l.ID, err)
		})

	call(x, operation{"POST /lotteries/{ref}/forfeits", "Pass a winner's prize to the next reserve", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *posting[lottery.Forfeiture]) (Lottery, error) {
			return x.lotteryAfter(ctx, in.Ref, x.Lotteries.Forfeit(ctx, by, in.Ref, in.Body))
		})

	raw(x, operation{"GET /lotteries/{ref}/record", "Download the record that scheduler verify checks", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (*huma.StreamResponse, error) {
			l, err := x.Lotteries.Recorded(ctx, in.Ref)
			return stream("application/json", func(ctx context.Context, w io.Writer) error { return x.Lotteries.WriteRecord(ctx, l, w) }), err
		})

	type status struct{ Status int }
	raw(x, operation{"POST /lotteries/{ref}/erase", "Erase a drawn lottery's entrant data: 204 if that is complete, 202 if a reader of the database delays it", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) (*status, error) {
			complete, err := x.Lotteries.Erase(ctx, by, in.Ref)
			if complete {
				return &status{http.StatusNoContent}, err
			}
			return &status{http.StatusAccepted}, err
		})

	x.entrants()
	x.campaigns()
	x.claims()
}

func (x api) entrants() {
	x.exclusions()
	act(x.unvalidated(), operation{"POST /lotteries/{ref}/entrants", "Join. The entry is on disk before the answer; joining twice is one entry.", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *posting[entry]) error {
			if in.Body.fault != nil {
				return in.Body.fault
			}
			join, err := lottery.NewJoin(in.Body.Entrant, in.Body.Name, in.Body.Weight)
			if err != nil {
				return err
			}
			if err := x.Lotteries.Join(ctx, in.Ref, join); err != nil {
				return err
			}
			return x.Accounts.RecordJoins(ctx, by, in.Ref)
		})

	call(x, operation{"POST /lotteries/{ref}/lists", "Import the file that is the request's body", access.Lotteries, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *struct {
			Named
			File
			Column string `query:"column"`
			Name   string `query:"name_column"`
			Weight string `query:"weight_column"`
		},
		) (runner.View, error) {
			upload, err := x.Lotteries.Upload(ctx, in.Ref, in.Filename, in.content)
			if err != nil {
				return runner.View{}, err
			}
			return runView(runner.Start(ctx, x.Runs, by, runner.Request{Kind: lottery.ImportKind}, lottery.ImportParams{
				Lottery: upload.Subject, Upload: upload.ID, Options: in.options(), ID: in.Column, Name: in.Name, Weight: in.Weight,
			}))
		})

	type listRef struct {
		Named
		List string `path:"list" doc:"From the result of the import."`
	}
	raw(x, operation{"GET /lotteries/{ref}/lists/{list}/receipt", "Download, as CSV, the rows that were repeated or rejected", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *listRef) (*huma.StreamResponse, error) {
			_, list, err := x.Lotteries.List(ctx, in.Ref, in.List)
			return stream("text/csv; charset=utf-8", func(ctx context.Context, w io.Writer) error {
				return x.Lotteries.WriteReceipt(ctx, list, message.English, w)
			}), err
		})

	act(x, operation{"DELETE /lotteries/{ref}/lists/{list}", "Remove a list before entries close", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *listRef) error {
			return x.Lotteries.RemoveList(ctx, by, in.Ref, in.List)
		})
}
