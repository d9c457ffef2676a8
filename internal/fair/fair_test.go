package fair_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

func listOf(entrants, winners int, weight func(i int) int64) fair.List {
	l := fair.List{Prizes: []store.Prize{{Name: "First", Quantity: 1}, {Name: "Rest", Quantity: winners - 1}}, Excluded: []keyname.Name{}}
	for i := range entrants {
		l.Entrants = append(l.Entrants, fair.Entrant{ID: keyname.Name(fmt.Sprintf("%05d", i)), Weight: weight(i)})
	}
	return l
}

func equal(int) int64 { return 1 }

// unevenness is chi-square per degree of freedom: near 1 if the counts follow the odds.
func unevenness(counts []int, odds func(i int) float64) float64 {
	total, sum := 0, 0.0
	for _, n := range counts {
		total += n
	}
	for i, n := range counts {
		expected := odds(i) * float64(total)
		sum += (float64(n) - expected) * (float64(n) - expected) / expected
	}
	return sum / float64(len(counts)-1)
}

// A fair method passes tolerable by chance less than once in 100 million runs, at 100 entrants or more.
const (
	draws     = 3000
	tolerable = 2.1
)

// tiers returns the unevenness of the first place and of the last.
func tiers(entrants int, draw func(round int) []int, first, last func(i int) float64) [2]float64 {
	counts := [2][]int{make([]int, entrants), make([]int, entrants)}
	for round := range draws {
		winners := draw(round)
		counts[0][winners[0]]++
		counts[1][winners[len(winners)-1]]++
	}
	return [2]float64{unevenness(counts[0], first), unevenness(counts[1], last)}
}

func drawing(t *testing.T, l fair.List) func(int) []int {
	pool := redisops.NewTicketPool(kit.StartRedis(t).Client, "test")
	return func(round int) (winners []int) {
		defer pool.Empty(t.Context())
		for _, p := range kit.Must(fair.Draw(t.Context(), pool, fair.SeedHash(strconv.Itoa(round)), l))(t).Places {
			winners = append(winners, kit.Must(strconv.Atoi(string(p.Entrant)))(t))
		}
		return winners
	}
}

func TestOddsAreEqualInEveryTier(t *testing.T) {
	t.Parallel()
	for _, entrants := range []int{100, 200} {
		even := func(int) float64 { return 1 / float64(entrants) }
		if got := tiers(entrants, drawing(t, listOf(entrants, 10, equal)), even, even); max(got[0], got[1]) > tolerable {
			t.Errorf("among %d entrants, chi-square per degree of freedom is %.2f", entrants, got)
		}
	}
}

func TestOddsFollowTheWeightsInEveryTier(t *testing.T) {
	t.Parallel()
	l := listOf(100, 2, func(i int) int64 { return int64(1 + i%2*3) })
	total := float64(l.Tickets())
	first := func(i int) float64 { return float64(l.Entrants[i].Weight) / total }
	second := func(i int) (odds float64) {
		for j, winner := range l.Entrants {
			if j != i {
				odds += first(j) * float64(l.Entrants[i].Weight) / (total - float64(winner.Weight))
			}
		}
		return odds
	}
	if got := tiers(100, drawing(t, l), first, second); max(got[0], got[1]) > tolerable {
		t.Errorf("chi-square per degree of freedom is %.2f", got)
	}
}

// orderly is the most unfair pool there can be.
type orderly struct{ next int }

func (*orderly) Fill(context.Context, int, int) error { return nil }

func (h *orderly) Pop(_ context.Context, n int) (tickets []int, _ error) {
	for range n {
		tickets = append(tickets, h.next)
		h.next++
	}
	return tickets, nil
}

func written(t kit.Fataler, pool fair.TicketPool, seed string, l fair.List) (fair.Record, string) {
	record := kit.Must(fair.Draw(context.Background(), pool, seed, l))(t)
	record.Lottery, record.DrawnAt = "Example", time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	var file bytes.Buffer
	hash := kit.Must(record.Write(&file))(t)
	verified, again, err := fair.Verify(bytes.NewReader(file.Bytes()))
	kit.OK(t, err)
	kit.Equal(t, "the record's hash", again, hash)
	kit.Equal(t, "the entrants", verified.Entrants, l.Entrants)
	return record, file.String()
}

func TestAnyDrawVerifies(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		l := listOf(rapid.IntRange(1, 30).Draw(t, "entrants"), rapid.IntRange(2, 40).Draw(t, "winners"), func(int) int64 { return rapid.Int64Range(1, 9).Draw(t, "weight") })
		l.Reserves, l.Entrants[0].Name = rapid.IntRange(0, 3).Draw(t, "reserves"), rapid.String().Draw(t, "name")
		l.Entrants[0].ID += keyname.Name(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		record, _ := written(t, &orderly{}, fair.SeedHash(rapid.String().Draw(t, "seed")), l)
		kit.Equal(t, "places", len(record.Places), min(len(l.Entrants), fair.Awards(l.Prizes)+l.Reserves))
	})
}

func TestALopsidedDrawGoesThroughSeveralBlocks(t *testing.T) {
	t.Parallel()
	l := listOf(4, 4, func(i int) int64 { return 1 + int64(i/3)*60_000 })
	record, _ := written(t, redisops.NewTicketPool(kit.StartRedis(t).Client, "test"), "seed", l)
	kit.Equal(t, "the last ticket is past the first block", record.Places[3].Ticket >= fair.Block, true)
}

// example is the record in docs/draw-method.md. Later versions must go on verifying it.
func example(tb testing.TB) string { return string(kit.Must(os.ReadFile("testdata/example.json"))(tb)) }

func TestTheWorkedExample(t *testing.T) {
	t.Parallel()
	_, file := written(t, &orderly{}, strings.Repeat("0123456789abcdef", 4), fair.List{
		Prizes: []store.Prize{{Name: "Bicycle", Quantity: 1}}, Reserves: 1, Excluded: []keyname.Name{"staff"},
		Entrants: []fair.Entrant{{ID: "a", Weight: 1}, {ID: "b", Name: "B", Weight: 3}, {ID: "c", Weight: 1}},
	})
	kit.Equal(t, "the record", file, example(t))
}

func TestAnyChangeToARecordIsFound(t *testing.T) {
	t.Parallel()
	file := example(t)
	for _, change := range [][2]string{
		{`"id":"c"`, `"id":"d"`}, {`"name":"B"`, `"name":"X"`}, {`"weight":3`, `"weight":2`}, {`"seed": "0`, `"seed": "1`}, {`"ticket": 0`, `"ticket": 1`},
		{`"ticket": 0`, `"ticket": 4`}, {`"ticket": 0`, `"ticket": -1`}, {`"entrant": "`, `"entrant": "x`}, {`"prize": "Bicycle"`, `"prize": "Car"`},
		{`"staff"`, `"other"`}, {`"reserves": 1`, `"reserves": 0`}, {`12:00:00`, `13:00:00`}, {`"version": 1`, `"version": 2`}, {"]\n}\n", "]\n}\n{}"},
	} {
		kit.Contains(t, file, change[0])
		_, _, err := fair.Verify(strings.NewReader(strings.Replace(file, change[0], change[1], 1)))
		kit.Equal(t, "refusal of "+change[1], problem.Is(err, problem.Invalid), true)
	}
}

func FuzzVerify(f *testing.F) {
	f.Add(example(f))
	original, _, err := fair.Verify(strings.NewReader(example(f)))
	kit.OK(f, err)
	f.Fuzz(func(t *testing.T, file string) {
		if record, _, err := fair.Verify(strings.NewReader(file)); err == nil {
			kit.Equal(t, "the places of a record that verifies", record.Places, original.Places)
		}
	})
}
