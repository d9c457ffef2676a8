package lottery_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"steward/internal/app"
	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

// desk is a Steward with shorthands for running lotteries.
type desk struct {
	*kit.Steward
	t *testing.T
}

func (d desk) create(rules lottery.Rules, pasted string) store.Lottery {
	d.t.Helper()
	rules.Name = store.NewID()
	if rules.Prizes == nil {
		rules.Prizes = lottery.Prizes(1)
	}
	l := kit.Must(d.Lotteries.Create(d.t.Context(), kit.Admin, rules))(d.t)
	if pasted != "" {
		d.paste(l, pasted)
	}
	return l
}

func (d desk) paste(l store.Lottery, ids string) store.EntrantList {
	return d.Enter(l, "id\n"+strings.ReplaceAll(ids, " ", "\n"))
}

func (d desk) join(l store.Lottery, id string) error {
	return d.Lotteries.Join(d.t.Context(), l.Name, kit.Must(lottery.NewJoin(id, "", nil))(d.t))
}

func (d desk) draw(l store.Lottery) lottery.Result {
	return kit.Result[lottery.Result](d.t, d.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID}))
}

func (d desk) reload(l store.Lottery) store.Lottery {
	return kit.Must(d.Store.Lottery(d.t.Context(), l.ID))(d.t)
}

func (d desk) current(l store.Lottery) (entrants []string) {
	for _, e := range kit.Must(d.Lotteries.Current(d.t.Context(), d.reload(l)))(d.t).Entrants {
		entrants = append(entrants, fmt.Sprintf("%s×%d", string(e.ID), e.Weight))
	}
	return entrants
}

func TestFewerEntrantsThanPrizes(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d := desk{kit.Open(t, settings), t}
		l := d.create(lottery.Rules{Prizes: []store.Prize{{Name: "Gold", Quantity: 1}, {Name: "Silver", Quantity: 4}, {Name: "Bronze", Quantity: 5}}, Reserves: 2}, "a b c")
		result := d.draw(l)
		var prizes []string
		for _, winner := range result.Winners {
			prizes = append(prizes, winner.Prize)
		}
		kit.Equal(t, "the result: prizes", prizes, []string{"Gold", "Silver", "Silver"})
		kit.Equal(t, "the result: unawarded", result.Unawarded, 7)
		kit.Equal(t, "the result: left", result.Left, 0)
		kit.Equal(t, "the result: number of reserves", len(result.Reserves), 0)

		var file bytes.Buffer
		kit.OK(t, d.Lotteries.WriteRecord(t.Context(), d.reload(l), &file))
		record, hash, err := fair.Verify(&file)
		kit.OK(t, err)
		kit.Equal(t, "the record: hash", hash, result.Record)
		kit.Equal(t, "the record: seed hash", record.SeedHash, fair.SeedHash(l.Seed))
		kit.Equal(t, "the record: entrant", string(record.Places[0].Entrant), string(result.Winners[0].Entrant))
	})
}

func TestOneResultEver(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d, other, ctx := desk{kit.Open(t, settings), t}, kit.Open(t, settings), t.Context()
		l := d.create(lottery.Rules{Prizes: lottery.Prizes(2)}, "a b c d e f g h")
		var ids []string
		for range 4 {
			ids = append(ids, d.Submit(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID}).ID)
		}
		d.Work()
		other.Work()
		kit.Eventually(t, "all have ended", func() bool {
			return !slices.ContainsFunc(ids, func(id string) bool { return runner.Active(kit.Must(d.Store.Run(ctx, id))(t).State) })
		})
		kit.Equal(t, "successes", kit.Must(d.Store.CountRuns(ctx, store.RunFilter{State: store.Succeeded}, 9))(t), 1)
		kit.Equal(t, "number of d.Store.Places(ctx, l.ID)", len(kit.Must(d.Store.Places(ctx, l.ID))(t)), 2)

		_, again := d.Lotteries.StartDraw(ctx, kit.Admin, l.ID, runner.Request{})
		_, edit := d.Lotteries.Update(ctx, kit.Admin, l.ID, lottery.Rules{Name: "x", Prizes: lottery.Prizes(8)})
		_, rehearsal := d.Lotteries.Rehearse(ctx, d.reload(l))
		for _, err := range []error{again, edit, rehearsal, d.Lotteries.Delete(ctx, kit.Admin, l.ID), d.join(l, "late")} {
			kit.Equal(t, fmt.Sprint("a refusal: ", err), problem.Is(err, problem.Conflict), true)
		}
	})
}

func TestNoEntrantsMeansNoResultAndANewTime(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	l := d.create(lottery.Rules{Exclude: []string{"Staff@example.com"}}, "staff@example.com")
	failed := d.Try(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
	kit.Says(t, failed.Error, "lottery.no_entrants")
	kit.Must(d.Lotteries.Update(t.Context(), kit.Admin, l.ID, lottery.Rules{Name: l.Name, Prizes: lottery.Prizes(3), DrawAt: time.Now().Add(time.Hour)}))(t)
	kit.OK(t, d.join(l, "a"))
	kit.Says(t, d.Resume(failed.ID, nil).Error, "lottery.changed_since_start") // the old run must not draw it early
	kit.Equal(t, "the state", d.reload(l).State, store.Open)
	kit.Contains(t, kit.Must(d.Store.AuditLog(t.Context(), store.AuditFilter{Subject: l.ID}, store.Page{Limit: 9}))(t), "prizes 3 × Winner (was prizes 1 × Winner)", "was 1 exclusion")
}

func TestSourcesAddUpAndAListCanBeRemoved(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	d := desk{kit.New(t, r.URL), t}
	r.Run("SADD", "lottery:1", "Ana@example.com", " raw\xff")
	l := d.create(lottery.Rules{Set: "lottery:1", Prizes: lottery.Prizes(9)}, "")
	kit.OK(t, d.join(l, "ANA@example.com"))
	first := d.paste(l, "a b")
	var second store.EntrantList
	kit.OK(t, lottery.Columns{ID: "id", Weight: "w"}.ReadFile(strings.NewReader("id,w\nb,5\nc,1\nc,2\nana@example.com,3\n"), lottery.MatcherFor(l), func(entries iter.Seq2[lottery.Entry, error]) (err error) {
		second, err = d.Lotteries.Add(t.Context(), kit.Admin, l, "file", entries)
		return err
	}))
	kit.Equal(t, "the receipt", lottery.Summary(second).String(), "4 rows: 1 added, 3 repeated, 0 rejected.")
	kit.Equal(t, "entrants", d.current(l), []string{" raw\xff×1", "Ana@example.com×3", "a×1", "b×5", "c×2"})
	kit.OK(t, d.Lotteries.RemoveList(t.Context(), kit.Admin, l.ID, first.ID))
	kit.Equal(t, "entrants", d.current(l), []string{" raw\xff×1", "Ana@example.com×3", "b×5", "c×2"})

	_, err := d.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: "rival", Prizes: lottery.Prizes(1), Set: "lottery:1"})
	kit.Contains(t, err, "uses that set")
	kit.Equal(t, "number of winners", len(d.draw(l).Winners), 4)
	kit.Equal(t, "SCARD", r.Run("SCARD", "lottery:1"), "0")
}

func TestAnImportIsAllOrNothing(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	l := d.create(lottery.Rules{}, "a")
	for file, cause := range map[string]string{"id,w\n" + strings.Repeat("x,1\n", 99) + "\"cut": "quotation mark", "id,w\nx,6000000\ny,4000000\n": "10,000,000 tickets"} {
		kit.Contains(t, d.Try(lottery.ImportKind, d.upload(l, file)).Error, cause)
	}
	kit.Equal(t, "entrants", d.current(l), []string{"a×1"})
}

func TestEveryAcknowledgedJoinIsInTheDraw(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d := desk{kit.Open(t, settings), t}
		l := d.create(lottery.Rules{}, "")
		var acknowledged sync.Map
		var joiners sync.WaitGroup
		for joiner := range 8 {
			joiners.Go(func() {
				for i := 0; ; i++ {
					id := fmt.Sprint(joiner/2, "-", i) // two joiners send each id
					if err := d.join(l, id); err != nil {
						kit.Says(t, err, "lottery.entries_closed")
						return
					}
					acknowledged.Store(id+"×1", true)
				}
			})
		}
		kit.Eventually(t, "some have joined", func() bool { return d.reload(l).Joined > 20 })
		drawn := d.draw(l).Entrants
		joiners.Wait()
		var want []string
		for id := range acknowledged.Range {
			want = append(want, id.(string))
		}
		kit.Equal(t, "entrants", slices.Sorted(slices.Values(d.current(l))), slices.Sorted(slices.Values(want)))
		kit.Equal(t, "entrants: drawn", drawn, int64(len(want)))
	})
}

func TestForfeitsGoToTheNextReserveAndEarlierWinnersCanBeExcluded(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	d, ctx := desk{kit.New(t, r.URL), t}, t.Context()
	r.Run("SADD", "lottery:1", "a", "b", "c", "d", "e")
	l := d.create(lottery.Rules{Set: "lottery:1", Prizes: []store.Prize{{Name: "Gold", Quantity: 1}, {Name: "Silver", Quantity: 2}}, Reserves: 1}, "")
	next := d.create(lottery.Rules{ExcludeWinnersOf: []string{l.Name}}, "a b c d e")
	_, err := d.Lotteries.Update(ctx, kit.Admin, l.ID, lottery.Rules{Name: l.Name, Prizes: l.Prizes, ExcludeWinnersOf: []string{next.ID}})
	kit.Says(t, err, "lottery.other_is_later")

	rehearsal := kit.Must(d.Lotteries.Rehearse(ctx, l))(t)
	kit.Equal(t, "a rehearsal", len(rehearsal.Places) == 0, false)
	kit.Equal(t, "a rehearsal", len(kit.Must(d.Store.Places(ctx, l.ID))(t)), 0)
	kit.Equal(t, "a rehearsal: SCARD", r.Run("SCARD", "lottery:1"), "5")
	result := d.draw(l)
	kit.Says(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 1, Reason: " "}), "lottery.the_reason")
	kit.OK(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 1, Reason: "Absent"}))
	kit.Says(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 1, Reason: "Again"}), "lottery.holds_no_prize")
	kit.OK(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 3, Reason: "Declined"}))

	var holders []keyname.Name
	places := kit.Must(d.Store.Places(ctx, l.ID))(t)
	for _, p := range lottery.Winners(places) {
		holders = append(holders, p.Entrant)
	}
	kit.Equal(t, "holders", holders, []keyname.Name{result.Reserves[0].Entrant, result.Winners[1].Entrant})
	kit.Contains(t, lottery.Rows(l, places, message.English), "Forfeited 1 Absent (tester, ")
	kit.Equal(t, "left", result.Left, 2)
	kit.Equal(t, "SCARD", r.Run("SCARD", "lottery:1"), "1")
	kit.Equal(t, "number of d.current(next)", len(d.current(next)), 3)
	_, err = d.Lotteries.Erase(ctx, kit.Admin, l.ID)
	kit.Says(t, err, "lottery.still_referenced")
}

func TestACancelledDrawFromASetDoesNotBlockTheNext(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s, params := kit.New(t, r.URL), lottery.DrawParams{Set: "lottery:1", Winners: 1}
	kit.Says(t, s.Try(lottery.DrawKind, params).Error, "lottery.empty_set")
	r.Run("SADD", "lottery:1", "a", "b")
	s.AtCheckpoint(1, func(run store.Run) error {
		_, err := s.Runs.Stop(t.Context(), kit.Admin, run.ID, runner.Cancel)
		return err
	})
	kit.Equal(t, "the state", s.Try(lottery.DrawKind, params).State, store.Cancelled)
	kit.Equal(t, "left", kit.Result[lottery.Result](t, s.Do(lottery.DrawKind, params)).Left, 1)
}

func TestDrawsFromOneSetTakeTurnsAndNobodyWinsTwice(t *testing.T) {
	for checkpoint, cause := range map[int]message.Message{2: "lottery.set_taken", 3: "lottery.winners_leaving"} {
		t.Run(string(cause), func(t *testing.T) {
			kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
				r := kit.StartRedis(t)
				settings.Target = []string{r.URL}
				s, ctx, params := kit.Open(t, settings), t.Context(), lottery.DrawParams{Set: "lottery:1", Winners: 3}
				r.Run("SADD", "lottery:1", "a", "b", "c", "d", "e")
				first := s.Submit(lottery.DrawKind, params).ID
				s.AtCheckpoint(checkpoint, func(store.Run) error { return errors.New("the process died") })
				s.Worker.Execute(ctx, first)

				second := s.Submit(lottery.DrawKind, params).ID
				s.Worker.Execute(ctx, second)
				kit.Says(t, s.Await(second, store.Queued).Error, cause)
				s.Work()
				var winners []keyname.Name
				for _, id := range []string{first, second} {
					for _, award := range kit.Result[lottery.Result](t, s.Await(id, store.Succeeded)).Winners {
						winners = append(winners, award.Entrant)
					}
				}
				kit.Equal(t, "the winners", slices.Sorted(slices.Values(winners)), []keyname.Name{"a", "b", "c", "d", "e"})
			})
		})
	}
}

func TestADrawNamesTheFailedRunWhoseWinnersAreStillInTheSet(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s, params := kit.New(t, r.URL), lottery.DrawParams{Set: "lottery:1", Winners: 1}
	r.Run("SADD", "lottery:1", "a", "b", "c")
	s.Worker.Saved = func(run store.Run) error {
		if kit.Must(s.Store.Run(t.Context(), run.ID))(t).Committed {
			r.Run("ACL", "SETUSER", "default", "-srem")
		}
		return nil
	}
	failed := s.Try(lottery.DrawKind, params)
	s.Worker.Saved = nil
	r.Run("ACL", "SETUSER", "default", "+srem")
	kit.Contains(t, s.Try(lottery.DrawKind, params).Error, "Resume run "+failed.ID)
	s.Resume(failed.ID, nil)
	kit.Equal(t, "left", kit.Result[lottery.Result](t, s.Do(lottery.DrawKind, params)).Left, 1)
}

func TestErasingLeavesNoEntrantInTheDataFolder(t *testing.T) {
	t.Parallel()
	d, ctx := desk{kit.New(t), t}, t.Context()
	l := d.create(lottery.Rules{Reserves: 1}, "QZXJ1 QZXJ2 QZXJ2 QZXJ5")
	kit.OK(t, d.Lotteries.Remove(ctx, kit.Admin, l.ID, "QZXJ5", "QZXJ is a robot"))
	kit.OK(t, d.join(l, "QZXJ3"))
	upload := kit.Must(d.Lotteries.Upload(ctx, l.ID, "f.csv", strings.NewReader("QZXJ,other\nQZXJ4,x\n")))(t)
	kit.Contains(t, d.Try(lottery.ImportKind, lottery.ImportParams{Lottery: l.ID, Upload: upload.ID, ID: "QZXJ", Name: "missing"}).Error, "QZXJ")
	before := d.draw(l)
	kit.OK(t, d.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 1, Reason: "QZXJ was away"}))
	kit.Equal(t, "complete", kit.Must(d.Lotteries.Erase(ctx, kit.Admin, l.ID))(t), true)

	for _, file := range kit.Must(filepath.Glob(filepath.Join(d.Settings.Data, "steward.db*")))(t) {
		kit.Equal(t, "an entrant in "+file, bytes.Contains(kit.Must(os.ReadFile(file))(t), []byte("QZXJ")), false)
	}
	after := d.reload(l)
	kit.Equal(t, "what is kept: entrants", after.Entrants, 3)
	kit.Equal(t, "what is kept: record hash", after.RecordHash, before.Record)
	kit.Equal(t, "what is kept: list hash", after.ListHash, before.ListHash)
	kit.Says(t, d.Lotteries.WriteRecord(ctx, after, &bytes.Buffer{}), "lottery.data_erased")
}

func TestLongListsAndJoinsAreExportedAsOne(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d := desk{kit.Open(t, settings), t}
		var pasted strings.Builder
		var joins []store.Join
		want := []string{"Entrant,Name,Weight"}
		for i := range 42_002 { // more than one chunk of each
			id := fmt.Sprintf("u%05d", i)
			want = append(want, id+",,1")
			if i%2 == 0 {
				pasted.WriteString(id + " ")
			}
			if i%2 == 1 || i%1000 == 0 {
				joins = append(joins, store.Join{Entrant: keyname.Name(id)})
			}
		}
		l := d.create(lottery.Rules{}, pasted.String())
		for i := range joins {
			joins[i].LotteryID = l.ID
		}
		kit.OK(t, d.Store.AddJoins(t.Context(), l.ID, joins))
		var file strings.Builder
		kit.OK(t, d.Lotteries.WriteEntrants(t.Context(), d.reload(l), message.English, &file))
		kit.Equal(t, "the export is each entrant once, in order", slices.Equal(strings.Fields(strings.TrimPrefix(file.String(), "\uFEFF")), want), true)
	})
}
