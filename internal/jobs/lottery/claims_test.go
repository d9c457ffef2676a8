package lottery_test

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"steward/internal/access"
	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/problem"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func (d desk) places(l store.Lottery) []store.Place {
	return kit.Must(d.Lotteries.Places(d.t.Context(), l))(d.t)
}

func (d desk) claims(l store.Lottery) string {
	var states []lottery.ClaimState
	for _, p := range d.places(l) {
		states = append(states, cmp.Or(lottery.ClaimStateOf(p), "reserve"))
	}
	return fmt.Sprint(states)
}

// alter changes the first place as it is stored, to stand for time passing.
func (d desk) alter(l store.Lottery, change func(*store.Place)) {
	p := d.places(l)[0]
	change(&p)
	kit.OK(d.t, d.Store.Tx(d.t.Context(), func(tx store.Tx) error { return d.Store.SavePlaces(tx, p) }))
}

func (d desk) attend() {
	d.t.Helper()
	kit.OK(d.t, d.Lotteries.Attend(d.t.Context()))
	if d.Lotteries.Outbox.On() {
		kit.OK(d.t, d.Lotteries.SendMail(d.t.Context()))
	}
}

func TestAPrizePassesOnUntilItIsClaimed(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		box, ctx := kit.StartMail(t, &settings), t.Context()
		d := desk{kit.Open(t, settings), t}
		l := d.create(lottery.Rules{Reserves: 3, ClaimWithin: "7 days", MailText: "Well done"}, "a@example.com b@example.com c@example.com d@example.com")
		d.draw(l)
		address := func(position int) string { return string(d.places(l)[position-1].Entrant) }
		d.attend()
		kit.Equal(t, "before anyone is told", d.claims(l), "[untold reserve reserve reserve]")

		box.Down.Store(true)
		kit.Equal(t, "winners mailed", kit.Must(d.Lotteries.SendMailing(ctx, kit.Admin, l.ID))(t), 1)
		kit.Equal(t, "winners mailed again", kit.Must(d.Lotteries.SendMailing(ctx, kit.Admin, l.ID))(t), 0)
		d.attend()
		kit.Contains(t, d.places(l)[0].MailError, "try again later")
		kit.Equal(t, "the clock runs while the mail waits", !d.places(l)[0].DueAt.IsZero(), false)
		box.Down.Store(false)
		restarted := desk{kit.Open(t, settings), t}
		kit.Eventually(t, "it is sent", func() bool {
			restarted.attend()
			return d.claims(l) == "[told reserve reserve reserve]"
		})
		first := box.Await(address(1), 1)
		kit.Contains(t, first.Text, "Well done", "within 7 days")

		d.alter(l, func(p *store.Place) { p.RemindAt = store.Now() })
		d.attend()
		d.attend()
		kit.Equal(t, "letters after the reminder", len(box.To("")), 2)
		kit.Equal(t, "the reminder's link", box.Await(address(1), 2).Token(), first.Token())

		d.alter(l, func(p *store.Place) { p.DueAt = store.Now() })
		d.attend()
		kit.Equal(t, "after the deadline", d.claims(l), "[forfeited told reserve reserve]")
		kit.Says(t, d.places(l)[0].Why(), "lottery.unclaimed")
		kit.Says(t, d.Lotteries.Accept(ctx, first.Token(), store.Delivery{}, ""), "lottery.prize_gone")

		for range 2 {
			kit.OK(t, d.Lotteries.Decline(ctx, box.Await(address(2), 1).Token()))
		}
		d.attend()
		kit.OK(t, d.Lotteries.Accept(ctx, box.Await(address(3), 1).Token(), store.Delivery{DeliverAddress: "1 Mill Lane\r\nLeeds"}, ""))
		kit.Equal(t, "in the end", d.claims(l), "[forfeited forfeited claimed reserve]")
		kit.Equal(t, "the address", d.places(l)[2].DeliverAddress, "1 Mill Lane\nLeeds")
		kit.Says(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 3, Reason: "Silent", Unclaimed: true}), "lottery.claimed_meanwhile")
	})
}

func TestMailThatNoLongerHoldsIsNotSent(t *testing.T) {
	t.Parallel()
	settings, ctx := kit.Settings(t), t.Context()
	box := kit.StartMail(t, &settings)
	d := desk{kit.Open(t, settings), t}
	l := d.create(lottery.Rules{Reserves: 1}, "a@example.com b@example.com")
	d.draw(l)
	seen := kit.Admin
	seen.Saw = []access.Revision{kit.Must(d.Lotteries.Mailing(ctx, d.reload(l), d.places(l)))(t).Revision}
	kit.Must(d.Lotteries.SetFollowUp(ctx, kit.Admin, l.ID, lottery.FollowUp{MailText: "Other words"}))(t)
	_, err := d.Lotteries.SendMailing(ctx, seen, l.ID)
	kit.Says(t, err, "lottery.mailing_changed")

	kit.Must(d.Lotteries.SendMailing(ctx, kit.Admin, l.ID))(t)
	kit.OK(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 1, Reason: "Staff"}))
	d.attend()
	kit.Equal(t, "letters in all", len(box.To("")), 1)
	kit.Equal(t, "letters to the reserve", len(box.To(string(d.places(l)[1].Entrant))), 1)
}

func TestNobodyLosesAPrizeThatTheyCouldNotClaim(t *testing.T) {
	t.Parallel()
	settings, ctx := kit.Settings(t), t.Context()
	kit.StartMail(t, &settings)
	d := desk{kit.Open(t, settings), t}
	l := d.create(lottery.Rules{ClaimWithin: "7d", MailWinners: true}, "gone@example.com")
	d.draw(l)
	d.attend()
	kit.Equal(t, "when the address is refused", fmt.Sprint(d.claims(l), d.places(l)[0].DueAt.IsZero()), "[refused]true")
	kit.Contains(t, d.places(l)[0].MailError, "no such user")

	kit.OK(t, d.Lotteries.MarkTold(ctx, kit.Admin, l.ID, []int{1}))
	d.alter(l, func(p *store.Place) { p.DueAt = store.At(time.Now().Add(-time.Hour)) })
	d.attend()
	kit.Equal(t, "when Steward was down at the deadline", fmt.Sprint(d.claims(l), d.places(l)[0].DueAt.After(time.Now())), "[told]true")

	kit.OK(t, d.Store.SetMeta(ctx, "restored at", time.Now().Add(time.Second).Format(time.RFC3339Nano)))
	d.alter(l, func(p *store.Place) { p.DueAt = store.Now() })
	d.attend()
	kit.Equal(t, "when the database was restored", fmt.Sprint(d.claims(l), lottery.Untold(d.reload(l), d.places(l)[0])), "[told]true")
}

func TestALotteryErasesItselfOnceNobodyCanStillClaim(t *testing.T) {
	t.Parallel()
	settings, ctx := kit.Settings(t), t.Context()
	box := kit.StartMail(t, &settings)
	d := desk{kit.Open(t, settings), t}
	l := d.campaign(lottery.Rules{ClaimWithin: "7d", EraseAfter: "1s", MailWinners: true}, "")
	d.signUp(l, "private.person@example.com")
	d.signUp(l, "private.doubter@example.com")
	d.attend()
	receipt := kit.Must(d.Lotteries.Confirm(ctx, box.Await("person", 1).Token()))(t)
	d.draw(l)
	first := d.reload(l).EraseAt
	kit.Eventually(t, "its time has come", func() bool {
		d.attend()
		return d.reload(l).EraseAt != first
	})
	claim := box.Await("person", 2).Token()
	kit.OK(t, d.Lotteries.Accept(ctx, claim, store.Delivery{DeliverTo: "private.name", DeliverAddress: "private.street"}, ""))
	kit.Eventually(t, "it is erased", func() bool {
		d.attend()
		return !d.reload(l).ErasedAt.IsZero()
	})
	_, err := d.Lotteries.EntrantReceipt(ctx, path.Base(receipt))
	kit.Equal(t, "the receipt is gone", problem.Is(err, problem.NotFound), true)
	kit.Says(t, d.Lotteries.Accept(ctx, claim, store.Delivery{}, ""), "lottery.bad_link")
	kit.OK(t, d.Lotteries.FinishErasures(ctx))
	for _, file := range kit.Must(filepath.Glob(filepath.Join(settings.Data, "steward.db*")))(t) {
		content := string(kit.Must(os.ReadFile(file))(t))
		kit.Equal(t, "traces in "+file, strings.Contains(content, "private.") || strings.Contains(content, "192.0.2.1") || strings.Contains(content, l.Secret), false)
	}
}

func TestNoErasureTakesAWinnerWhoHasNotBeenTold(t *testing.T) {
	t.Parallel()
	d, ctx := desk{kit.New(t), t}, t.Context()
	l := d.create(lottery.Rules{ClaimWithin: "7d", EraseAfter: "1s"}, "ana")
	d.draw(l)
	kit.Says(t, kit.Must(d.Lotteries.ErasureHold(ctx, d.reload(l), d.places(l)))(t), "lottery.erasure_waits")
	kit.Equal(t, "lotteries that need attention", len(kit.Must(d.Lotteries.WithUntold(ctx))(t)), 1)
	l = kit.Must(d.Lotteries.SetFollowUp(ctx, kit.Admin, l.ID, lottery.FollowUp{EraseAfter: "2s"}))(t)
	kit.Equal(t, "a time that has passed leaves a day", time.Until(l.EraseAt.Time) > 23*time.Hour, true)
}

func TestAReminderGoesWithItsDeadline(t *testing.T) {
	t.Parallel()
	settings, ctx := kit.Settings(t), t.Context()
	box := kit.StartMail(t, &settings)
	d := desk{kit.Open(t, settings), t}
	l := d.create(lottery.Rules{ClaimWithin: "7d", MailWinners: true}, "a@example.com")
	d.draw(l)
	d.attend()
	d.alter(l, func(p *store.Place) { p.RemindAt = store.Now() })
	kit.OK(t, d.Lotteries.Attend(ctx))
	kit.Equal(t, "reminders that wait", len(kit.Must(d.Store.DueMails(ctx, 10))(t)), 1)

	kit.Must(d.Lotteries.SetFollowUp(ctx, kit.Admin, l.ID, lottery.FollowUp{MailWinners: true}))(t)
	d.attend()
	kit.Equal(t, "letters in all", len(box.To("")), 1)
}

func TestAnErasureThatIsCalledOffWhileItWaitsDoesNotHappen(t *testing.T) {
	d, ctx := desk{kit.New(t), t}, t.Context() // not in parallel, since the room is the whole process's
	const enoughToQueue = 50_001
	var ids strings.Builder
	for i := range enoughToQueue {
		fmt.Fprintf(&ids, "user%d ", i)
	}
	l := d.create(lottery.Rules{EraseAfter: "1s"}, ids.String())
	d.draw(l)
	due := d.reload(l).EraseAt
	kit.Eventually(t, "its time has come", func() bool { return time.Now().After(due.Time) })

	release := sync.OnceFunc(kit.Must(d.Lotteries.ReservePage(ctx, l, 100<<20))(t))
	defer release()
	attended := make(chan error, 1)
	go func() { attended <- d.Lotteries.Attend(ctx) }()
	kit.Eventually(t, "the erasure is decided on", func() bool { return d.reload(l).EraseAt != due })
	kit.Must(d.Lotteries.SetFollowUp(ctx, kit.Admin, l.ID, lottery.FollowUp{}))(t)
	release()
	kit.OK(t, <-attended)
	kit.Equal(t, "erased", !d.reload(l).ErasedAt.IsZero(), false)
}
