package lottery_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestWhoIsOnePerson(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	for name, c := range map[string]struct {
		zone, region string
		ids          string
		want         []string
	}{
		"a number in four spellings":    {"America/Chicago", "", "312-555-0107|(312) 555-0107|+1 312 555 0107|3125550107|3125550108", []string{"312-555-0107×1", "3125550108×1"}},
		"a number as programs write it": {"America/Chicago", "", "312–555–0107|312‑555‑0107|3125550107.0|tel:+13125550107|312/555-0107", []string{"312–555–0107×1"}},
		"an address in a sentence":      {"UTC", "", "i@x.test|i@x.test.|<i@x.test>.", []string{"i@x.test×1"}},
		"the region of the zone":        {"Asia/Shanghai", "", "139 0000 0001|13900000001|+8613900000001|008613900000001", []string{"139 0000 0001×1"}},
		"a region of its own":           {"UTC", "gb", "07400 123456|7400123456|+44 (0)7400 123456", []string{"07400 123456×1"}},
		"two countries":                 {"Asia/Shanghai", "", "13125550107|+13125550107", []string{"+13125550107×1", "13125550107×1"}},
		"staff numbers":                 {"Europe/Berlin", "", "0030123|30123|3012345|003012345", []string{"0030123×1", "003012345×1", "30123×1", "3012345×1"}},
		"no phone numbers":              {"Asia/Shanghai", "none", "13900000001|139-0000-0001", []string{"139-0000-0001×1", "13900000001×1"}},
		"letter case":                   {"UTC", "", "xY1|Xy1|I@x.test|i@X.test", []string{"Xy1×1", "i@x.test×1", "xY1×1"}},
	} {
		l := d.create(lottery.Rules{Zone: c.zone, Region: c.region}, "")
		list := d.Enter(l, "entrant\n"+strings.ReplaceAll(c.ids, "|", "\n"))
		kit.Equal(t, name, d.current(l), c.want)
		kit.Equal(t, name+": added", list.Added, int64(len(c.want)))
	}
}

func TestAPersonIsOneEntrantWhicheverWaysTheyComeIn(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	d := desk{kit.New(t, r.URL), t}
	rapid.Check(t, func(t *rapid.T) {
		set := "lottery:" + store.NewID()
		l := d.create(lottery.Rules{Region: "CN", Set: keyname.Name(set), Prizes: lottery.Prizes(9)}, "")
		people := map[int]bool{}
		for range rapid.IntRange(1, 6).Draw(t, "entries") {
			person := rapid.IntRange(0, 2).Draw(t, "person")
			people[person] = true
			spellings := []string{"1390000000%d", "139 0000 000%d", "+86 139-0000-000%d", " 1390000000%d "}
			if person == 0 {
				spellings = []string{"p%d@x.test", "P%d@X.test", " p%d@x.test "}
			}
			id := fmt.Sprintf(rapid.SampledFrom(spellings).Draw(t, "spelling"), person)
			switch rapid.SampledFrom([]string{"list", "join", "set"}).Draw(t, "way") {
			case "list":
				d.Enter(l, "id\n"+id)
			case "join":
				kit.OK(t, d.join(l, id))
			default:
				r.Run("SADD", set, id)
			}
		}
		kit.Equal(t, "winners", len(d.draw(l).Winners), len(people))
		kit.Equal(t, "spellings left in the set", r.Run("SCARD", set), "0")
	})
}

func (d desk) review(l store.Lottery) lottery.Review {
	return kit.Must(d.Lotteries.ReviewOf(d.t.Context(), d.reload(l)))(d.t)
}

func excludedIDs(review lottery.Review) (ids []string) {
	for _, exclusion := range review.Excluded {
		ids = append(ids, string(exclusion.Entrant))
	}
	return ids
}

func TestThoseLeftOutAreListedBeforeTheDrawAndAfterIt(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	earlier := d.create(lottery.Rules{Region: "US"}, "3125550107")
	d.draw(earlier)
	l := d.create(lottery.Rules{
		Region: "CN", Prizes: lottery.Prizes(9), ExcludeWinnersOf: []string{earlier.ID},
		Exclude: []string{"best_fan", "13900000001, 139 0000 0002", "nobody@x.test", "Rao, Uma"},
	}, "")
	d.Enter(l, "entrant\nBest_Fan\n+8613900000001\n139-0000-0001\n13900000002\n+13125550107\nRao, Uma\nUma\nxY1\nXy1")
	before := d.review(l)
	kit.Equal(t, "excluded", excludedIDs(before), []string{"+13125550107", "+8613900000001", "13900000002", "Best_Fan", "Rao, Uma"})
	kit.Contains(t, before.Excluded[0].Reason, earlier.Name)
	kit.Says(t, before.Excluded[1].Reason, "lottery.on_exclusion_list")
	kit.Equal(t, "unmatched", before.Unmatched, []string{"nobody@x.test"})
	kit.Equal(t, "look-alikes", before.LookAlikes, []lottery.LookAlikes{{IDs: []keyname.Name{"Xy1", "xY1"}}})

	kit.Equal(t, "winners", len(d.draw(l).Winners), 3)
	kit.Equal(t, "after the draw", d.review(l), before)
}

func TestARemovedEntrantStaysOutUntilPutBack(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d, ctx := desk{kit.Open(t, settings), t}, t.Context()
		l := d.create(lottery.Rules{Region: "CN"}, "13900000001 13900000002")
		kit.Says(t, d.Lotteries.Remove(ctx, kit.Admin, l.ID, "13900000009", "A robot"), "lottery.no_such_entrant")
		for range 2 {
			kit.OK(t, d.Lotteries.Remove(ctx, kit.Admin, l.ID, "+86 139 0000 0001", "A robot"))
		}
		kit.OK(t, d.join(l, "139-0000-0001"))
		kit.Equal(t, "after the removal", d.current(l), []string{"13900000002×1"})
		found := kit.Must(d.Lotteries.Search(ctx, d.reload(l), "139 0000 0001"))(t)
		kit.Equal(t, "found", found.Count, 1)
		kit.Contains(t, found.Entrants[0].Reason, "A robot")

		kit.OK(t, d.Lotteries.PutBack(ctx, kit.Admin, l.ID, "139 0000 0001"))
		kit.Equal(t, "entrants after putting back", len(d.current(l)), 2)
		d.draw(l)
		kit.Equal(t, "a late removal is a conflict", problem.Is(d.Lotteries.Remove(ctx, kit.Admin, l.ID, "13900000002", "Late"), problem.Conflict), true)
	})
}

func TestAReceiptStaysTrueWhenAnotherListIsRemoved(t *testing.T) {
	t.Parallel()
	d, ctx := desk{kit.New(t), t}, t.Context()
	l := d.create(lottery.Rules{Region: "CN"}, "")
	first := d.paste(l, "13900000001 13900000002")
	d.paste(l, "13900000002")
	d.paste(l, "139-0000-0001 139-0000-0001 13900000002 13900000003")
	kit.OK(t, d.Lotteries.RemoveList(ctx, kit.Admin, l.ID, first.ID))

	lists := kit.Must(d.Lotteries.Lists(ctx, l))(t)
	kit.Equal(t, "added by each list", []int64{lists[0].Added, lists[1].Added}, []int64{1, 2})
	var repeatedRows []int
	for remark, err := range d.Lotteries.Receipt(ctx, lists[1]) {
		kit.OK(t, err)
		repeatedRows = append(repeatedRows, remark.Row)
	}
	kit.Equal(t, "repeated rows", repeatedRows, []int{3, 4})
}

func TestAForfeitPassesOverAReserveWhoHasSinceWonElsewhere(t *testing.T) {
	t.Parallel()
	d, ctx := desk{kit.New(t), t}, t.Context()
	l := d.create(lottery.Rules{Reserves: 2}, "a b c")
	reserves := d.draw(l).Reserves
	d.draw(d.create(lottery.Rules{ExcludeWinnersOf: []string{l.ID}}, string(reserves[0].Entrant)))

	forfeit := lottery.Forfeiture{Position: 1, Reason: "Away", Successor: new(2)}
	kit.Says(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, forfeit), "lottery.other_successor")
	forfeit.Successor = new(3)
	kit.OK(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, forfeit))
	kit.Equal(t, "the winner", lottery.Winners(kit.Must(d.Store.Places(ctx, l.ID))(t))[0].Entrant, reserves[1].Entrant)
}

func TestNobodyWinsTwiceFromASetThatNobodyLooksOver(t *testing.T) {
	t.Parallel()
	r, ctx := kit.StartRedis(t), t.Context()
	d := desk{kit.New(t, r.URL), t}
	r.Run("SADD", "lottery:w", "13900000001", "+8613900000001", "ana@x.test", "Ana <ana@x.test>", "", "  ")
	params := lottery.DrawParams{Set: "lottery:w", Winners: 6}
	refused := d.Try(lottery.DrawKind, params)
	kit.Says(t, refused.Error, "lottery.needs_region")
	kit.Equal(t, "the reason names an entrant", strings.Contains(refused.Error.String(), "13900000001"), false)

	job := kit.Must(d.Schedule.Save(ctx, kit.Admin, "", schedule.Spec{Name: "weekly", Kind: lottery.DrawKind, Params: kit.Doc(params), Zone: "Asia/Shanghai"}))(t)
	d.Work()
	drawn := d.Await(kit.Must(d.Schedule.Run(ctx, kit.Admin, job.ID, nil))(t).ID, store.Succeeded)
	kit.Equal(t, "winners", len(kit.Result[lottery.Result](t, drawn).Winners), 2)
}

func TestANumberOfAnotherCountryIsPointedOutAndExcluded(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	earlier := d.create(lottery.Rules{Region: "CN"}, "")
	d.Enter(earlier, "phone\n+8613900000002")
	d.Do(lottery.DrawKind, lottery.DrawParams{Lottery: earlier.ID})
	l := d.create(lottery.Rules{Region: "US", Exclude: []string{"+447400123456"}, ExcludeWinnersOf: []string{earlier.ID}}, "")
	d.Enter(l, "phone\n13900000001\n139 0000 0001\n139 0000 0002\n447400123456\nAnn 312-555-0107")
	kit.Equal(t, "who may win", d.current(l), []string{"139 0000 0001×1", "13900000001×1"})
	kit.Equal(t, "look-alikes", len(kit.Must(d.Lotteries.ReviewOf(t.Context(), l))(t).LookAlikes), 1)
	var download strings.Builder
	kit.OK(t, d.Lotteries.WriteEntrants(t.Context(), l, message.English, &download))
	kit.Contains(t, &download, "Excluded", "Won")
}
