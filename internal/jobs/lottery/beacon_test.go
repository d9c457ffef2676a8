package lottery_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"steward/internal/app"
	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// dueSince gives a lottery a time that has passed, and with it a round that is soon or gone.
func (d desk) dueSince(l store.Lottery, ago time.Duration) {
	l = d.reload(l)
	l.DrawAt = store.At(time.Now().Add(-ago))
	kit.OK(d.t, d.Store.Tx(d.t.Context(), func(tx store.Tx) error { return d.Store.SaveLottery(tx, l) }))
}

func (d desk) awaitWait(l store.Lottery, reason message.Message) {
	d.t.Helper()
	kit.Eventually(d.t, "it waits with "+string(reason), func() bool { return d.reload(l).WaitingFor.Has(reason) })
}

func TestACommitmentHoldsWhateverTheHostOrTheBeaconDoes(t *testing.T) {
	t.Parallel()
	chain, hook, settings, ctx := kit.StartBeacon(t), kit.StartApplication(t, nil), kit.Settings(t), t.Context()
	settings.Beacon, settings.Hook = chain.URL, []string{"ops=" + hook.URL}
	d := desk{kit.Open(t, settings), t}
	d.draw(d.create(lottery.Rules{}, "a"))
	kit.Equal(t, "calls for a lottery that did not ask", chain.Asked.Load(), 0)

	l := d.create(lottery.Rules{Beacon: true, Reserves: 1, Exclude: []string{"staff@example.com"}}, "ana@example.com ben@example.com eve@example.com staff@example.com")
	chain.Forging.Store(true)
	d.dueSince(l, 9*time.Second)
	stop := d.Work()
	d.awaitWait(l, "beacon.wrong_signature")
	committed := d.reload(l)
	kit.Eventually(t, "the hook has the commitment", func() bool { return strings.Contains(fmt.Sprint(hook.Requests()), committed.Commitment) })
	_, err := d.Lotteries.StopWaiting(ctx, kit.Admin, l.ID)
	kit.Says(t, err, "lottery.needs_beacon")

	run := kit.Must(d.Lotteries.LatestDraw(ctx, l))(t)
	kit.Must(d.Runs.Stop(ctx, kit.Admin, run.ID, runner.Cancel))(t)
	d.Await(run.ID, store.Cancelled)
	stop()
	_, err = d.Lotteries.Update(ctx, kit.Admin, l.ID, lottery.Rules{Name: l.Name, Prizes: l.Prizes})
	kit.Says(t, err, "lottery.committed")
	kit.Says(t, d.Lotteries.Delete(ctx, kit.Admin, l.ID), "lottery.committed")

	chain.Forging.Store(false)
	result := d.draw(l)
	var full, public bytes.Buffer
	kit.OK(t, d.Lotteries.WriteRecord(ctx, d.reload(l), &full))
	kit.OK(t, d.Lotteries.WritePublicRecord(ctx, d.reload(l), &public))
	kit.Equal(t, "the public record names someone", strings.Contains(public.String(), "example.com"), false)
	for _, file := range []*bytes.Buffer{&full, &public} {
		record, _, err := fair.Verify(file)
		kit.OK(t, err)
		kit.Equal(t, "the commitment", record.Commitment, committed.Commitment)
		kit.Equal(t, "the winning leaf", record.Places[0].Leaf, d.receipt(lottery.ReceiptPath(l, result.Winners[0].Entrant)).Proof.Leaf)
	}
	kit.Equal(t, "who was left out", len(kit.Must(d.Lotteries.ReviewOf(ctx, d.reload(l)))(t).Excluded), 1)
}

func TestADrawWaitsForItsBeaconAndThenTakesALaterRound(t *testing.T) {
	t.Parallel()
	chain, settings := kit.StartBeacon(t), kit.Settings(t)
	settings.Beacon = chain.URL
	d := desk{kit.Open(t, settings), t}
	l := d.create(lottery.Rules{Beacon: true}, "a b")
	chain.Down.Store(true)
	d.dueSince(l, time.Hour)
	d.Work()
	d.awaitWait(l, "beacon.unreachable")
	kit.Equal(t, "places meanwhile", len(d.places(l)), 0)
	chain.Down.Store(false)
	kit.Eventually(t, "it has committed", func() bool { return d.reload(l).Commitment != "" })
	round := kit.Must(lottery.RoundOf(d.reload(l)))(t)
	kit.Equal(t, "it is a later round, and was still to come", round.Postponed() && round.RoundTime().After(round.CommittedAt), true)
}

func TestEveryEntrantOfALongListHasAReceipt(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r := kit.StartRedis(t)
		settings.Target = []string{r.URL}
		d := desk{kit.Open(t, settings), t}
		ids := make([]string, 2*fair.GroupSize+45)
		for i := range ids { // so alike that their groups all start the same
			ids[i] = fmt.Sprintf("%s%04d", strings.Repeat("m", 500*(i/40)), i)
		}
		kit.OK(t, r.SAdd(t.Context(), "lottery:long", ids).Err())
		l := d.create(lottery.Rules{Set: "lottery:long"}, "")
		d.draw(l)
		var public bytes.Buffer
		kit.OK(t, d.Lotteries.WritePublicRecord(t.Context(), d.reload(l), &public))
		record, _, err := fair.Verify(&public)
		kit.OK(t, err)
		for i := 0; i < len(ids); i += 4 {
			proof := d.receipt(lottery.ReceiptPath(l, keyname.Name(ids[i]))).Proof
			kit.Equal(t, "the leaf in the public record", record.Leaves[proof.Leaf-1].Tag, proof.Tag)
		}
		for _, stranger := range []keyname.Name{"!", "m", "z"} {
			kit.Equal(t, "a stranger's proof", d.receipt(lottery.ReceiptPath(l, stranger)).Proof, nil)
		}
	})
}
