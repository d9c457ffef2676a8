package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/store"
)

func (x api) addCampaign(ctx context.Context, l store.Lottery, v *Lottery) (err error) {
	v.Commitment, v.RepeatFault, v.EraseAt = l.Commitment, l.RepeatFault, l.EraseAt.Time
	if v.Beacon, err = lottery.RoundOf(l); err != nil {
		return err
	}
	previous, next, err := x.Lotteries.Neighbours(ctx, l)
	v.Previous, v.Next = previous.ID, next.ID
	if err != nil || !l.Public {
		return err
	}
	base, err := x.Lotteries.BaseURL(ctx)
	v.PublicPath = lottery.PublicPath(l)
	v.PublicURL = base + v.PublicPath
	return err
}

// LotteryCopy asks for a lottery with another's rules.
type LotteryCopy struct {
	Name   string    `json:"name"`
	DrawAt time.Time `json:"draw_at,omitzero" required:"false"`
	lottery.Copying
}

// pictureBody is a request whose body is a picture.
type pictureBody struct {
	Named
	content io.Reader
}

// Resolve implements huma.Resolver.
func (p *pictureBody) Resolve(ctx huma.Context) []error {
	p.content = ctx.BodyReader()
	return nil
}

func (x api) campaigns() {
	callRevised(x, operation{"POST /lotteries/{ref}/copy", "Make a lottery with this one's rules", access.Lotteries, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *posting[LotteryCopy]) (Lottery, error) {
			source, err := x.Lotteries.Get(ctx, in.Ref)
			if err != nil {
				return Lottery{}, err
			}
			rules, err := x.Lotteries.RulesForCopy(ctx, source)
			if err != nil {
				return Lottery{}, err
			}
			rules.Name, rules.DrawAt = in.Body.Name, in.Body.DrawAt
			l, err := x.Lotteries.Copy(ctx, by, source.ID, rules, in.Body.Copying)
			return x.lotteryAfter(ctx, l.ID, err)
		})

	act(x, operation{"PUT /lotteries/{ref}/picture", "Put the JPEG, PNG, GIF or WebP that is the request's body on the public page", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *pictureBody) error {
			return x.Lotteries.SetPicture(ctx, by, in.Ref, in.content)
		})

	act(x, operation{"DELETE /lotteries/{ref}/picture", "Take the picture off the public page", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *Named) error {
			return x.Lotteries.SetPicture(ctx, by, in.Ref, nil)
		})

	call(x, operation{"GET /lotteries/{ref}/sign-ups", "Get the sign-ups over time, and the clusters that may be one person", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (lottery.SignUps, error) {
			l, err := x.Lotteries.Get(ctx, in.Ref)
			if err != nil {
				return lottery.SignUps{}, err
			}
			return x.Lotteries.SignUps(ctx, l)
		})

	act(x, operation{"POST /lotteries/{ref}/sign-ups/removals", "Take a cluster out, before entries close", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *posting[lottery.ClusterRemoval]) error {
			return x.Lotteries.RemoveCluster(ctx, by, in.Ref, in.Body)
		})

	raw(x, operation{"GET /lotteries/{ref}/consents", "Download, as CSV, who signed up and when they agreed to which terms", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (*huma.StreamResponse, error) {
			l, err := x.Lotteries.Get(ctx, in.Ref)
			return stream("text/csv; charset=utf-8", func(ctx context.Context, w io.Writer) error {
				return x.Lotteries.WriteSignUps(ctx, l, message.English, w)
			}), err
		})

	raw(x, operation{"GET /lotteries/{ref}/public-record", "Download the record that names nobody", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (*huma.StreamResponse, error) {
			l, err := x.Lotteries.Get(ctx, in.Ref)
			write := func(ctx context.Context, w io.Writer) error { return x.Lotteries.WritePublicRecord(ctx, l, w) }
			return stream("application/json", write), cmp.Or(err, lottery.CheckHasProof(l))
		})
}

// Claim is a winner with their private link, and what they have left there.
type Claim struct {
	Place
	URL string `json:"url"`
	store.Delivery
}

// Mailing is the mail to winners as it would be sent now.
type Mailing struct {
	revised
	lottery.Mailing
}

func (x api) drawn(ctx context.Context, ref string) (store.Lottery, []store.Place, error) {
	l, err := x.Lotteries.Recorded(ctx, ref)
	if err != nil {
		return l, nil, err
	}
	places, err := x.Lotteries.Places(ctx, l)
	return l, places, err
}

func (x api) claims() {
	callRevised(x, operation{"PUT /lotteries/{ref}/follow-up", "Replace the rules for claims, mail and erasure, also after the draw", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *replacing[lottery.FollowUp]) (Lottery, error) {
			l, err := x.Lotteries.SetFollowUp(ctx, by, in.Ref, in.Body)
			return x.lotteryAfter(ctx, l.ID, err)
		})

	call(x, operation{"GET /lotteries/{ref}/claims", "List the winners' private links and delivery details", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *Named) ([]Claim, error) {
			l, places, err := x.drawn(ctx, in.Ref)
			if err != nil {
				return nil, err
			}
			if err := x.Accounts.RecordDownload(ctx, by, l.ID, message.New("lottery.claims_file", l.Name)); err != nil {
				return nil, err
			}
			base, err := x.Lotteries.BaseURL(ctx)
			return views(lottery.Winners(places), err, func(p store.Place) Claim { return Claim{placeView(l, p), base + lottery.ClaimPath(l, p), p.Delivery} })
		})

	callRevised(x, operation{"GET /lotteries/{ref}/mail", "Preview the mail to the winners who have not been told", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (Mailing, error) {
			l, places, err := x.drawn(ctx, in.Ref)
			if err != nil {
				return Mailing{}, err
			}
			mailing, err := x.Lotteries.Mailing(ctx, l, places)
			return Mailing{revised{mailing.Revision}, mailing}, err
		})

	call(x, operation{"POST /lotteries/{ref}/mail", "Send that mail. If-Match takes the preview's ETag.", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *Changing) (Lottery, error) {
			_, err := x.Lotteries.SendMailing(ctx, by, in.Ref)
			return x.lotteryAfter(ctx, in.Ref, err)
		})

	type telling struct {
		Positions []int `json:"positions"`
	}
	call(x, operation{"POST /lotteries/{ref}/told", "Record that you have told some winners, which starts their time to claim", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *posting[telling]) (Lottery, error) {
			return x.lotteryAfter(ctx, in.Ref, x.Lotteries.MarkTold(ctx, by, in.Ref, in.Body.Positions))
		})
}
