package lottery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func (d desk) nextRound(l store.Lottery) store.Lottery {
	d.t.Helper()
	d.attend()
	d.attend()
	_, next, err := d.Lotteries.Neighbours(d.t.Context(), d.reload(l))
	kit.OK(d.t, err)
	return next
}

func TestRoundsKeepTheAddressAndExcludeRecentWinners(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d, ctx := desk{kit.Open(t, settings), t}, t.Context()
		berlin := kit.Must(time.LoadLocation("Europe/Berlin"))(t)
		first := d.campaign(lottery.Rules{
			DrawAt: time.Date(2047, 1, 31, 18, 0, 0, 0, berlin), Zone: "Europe/Berlin", Terms: "Terms", Repeat: "monthly", CarryOver: true, ExcludeRecent: 2,
		}, "a b c d staff")
		kit.OK(t, d.Lotteries.Remove(ctx, kit.Admin, first.ID, "staff", "Works here"))
		kit.OK(t, d.Lotteries.SetPicture(ctx, kit.Admin, first.ID, strings.NewReader(picture(t, 10))))
		l, winners := first, []string{}
		for _, due := range []string{"2047-02-28 18:00", "2047-03-31 18:00", "2047-04-30 18:00"} {
			winners = append(winners, string(d.draw(l).Winners[0].Entrant)+"×1")
			l = d.nextRound(l)
			kit.Equal(t, "the time", l.DrawAt.In(berlin).Format("2006-01-02 15:04"), due)
			kit.Equal(t, "the name", l.Name, first.Name+" ("+due[:10]+")")
			kit.Equal(t, "the lottery at the address", kit.Must(d.Lotteries.Public(ctx, first.PublicToken))(t).ID, l.ID)
			recent := winners[max(len(winners)-2, 0):]
			kit.Equal(t, "who may win", d.current(l), slices.DeleteFunc([]string{"a×1", "b×1", "c×1", "d×1"}, func(id string) bool { return slices.Contains(recent, id) }))
		}
		kit.Equal(t, "the terms", kit.Must(d.Lotteries.Terms(ctx, l))(t), "Terms")
		kit.Equal(t, "the picture", kit.Must(d.Lotteries.Picture(ctx, l))(t).Type, "image/jpeg")
		kit.Equal(t, "it has the first one's seed or secret", l.Seed == first.Seed || l.Secret == first.Secret, false)

		kit.OK(t, d.Lotteries.Delete(ctx, kit.Admin, l.ID))
		last := kit.Must(d.Lotteries.Public(ctx, first.PublicToken))(t)
		kit.Equal(t, "who has the address once the next is deleted", last.ID, l.Previous)
		kit.Equal(t, "a round is made again", d.nextRound(last).ID, "")
	})
}

func TestARoundWithNobodyInItWaitsForItsNextTime(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	at := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	l := d.create(lottery.Rules{DrawAt: at, Repeat: "weekly"}, "")
	kit.Says(t, d.Try(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID}).Error, "lottery.no_entrants")
	kit.Equal(t, "its time", d.reload(l).DrawAt.Time, at.AddDate(0, 0, 7))
}

func TestAnAddressGoesToOneCopy(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	source := d.campaign(lottery.Rules{}, "a b")
	duplicate := func(c lottery.Copying) (store.Lottery, error) {
		rules := kit.Must(d.Lotteries.RulesForCopy(t.Context(), d.reload(source)))(t)
		rules.Name = store.NewID()
		return d.Lotteries.Copy(t.Context(), kit.Admin, source.ID, rules, c)
	}
	_, err := duplicate(lottery.Copying{KeepAddress: true})
	kit.Says(t, err, "lottery.address_in_use")
	kit.Equal(t, "the entrants of a plain copy", d.current(kit.Must(duplicate(lottery.Copying{}))(t)), nil)
	d.draw(source)
	l := kit.Must(duplicate(lottery.Copying{KeepAddress: true, CarryOver: true, ExcludeWinners: true}))(t)
	kit.Equal(t, "its address and entrants", fmt.Sprint(l.PublicToken, len(d.current(l))), source.PublicToken+"1")
	_, err = duplicate(lottery.Copying{KeepAddress: true})
	kit.Says(t, err, "lottery.address_taken")
}

func TestAnEntryCarriesOverWithItsConsentAndItsReceipt(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	l := d.campaign(lottery.Rules{DrawAt: time.Now().Add(time.Hour), Repeat: "daily", CarryOver: true, Terms: "Terms"}, "")
	receipt := d.signUp(l, "138 0000 0001")
	d.draw(l)
	next := d.nextRound(l)
	kit.Equal(t, "consents", kit.Must(d.Lotteries.SignUps(t.Context(), next))(t).Total, 1)
	d.draw(next)
	kit.Equal(t, "the next receipt shows the win", d.receipt(d.receipt(receipt).Next).Place.LotteryID, next.ID)
}
