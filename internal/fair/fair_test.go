package fair_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"steward/internal/beacon"
	"steward/internal/fair"
	"steward/internal/keyname"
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

var key = fair.SaltKey([]byte("0123456789abcdef0123456789abcdef"))

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// draw uses the beacon if there is one.
func draw(t kit.Fataler, pool fair.TicketPool, seed string, l fair.List, b *fair.Beacon, signature string) (fair.Record, fair.Tree) {
	record := kit.Must(fair.Freeze(context.Background(), pool, "Example", seed, l))(t)
	tree := record.Seal(key)
	record.Commit(b)
	if b != nil {
		b.Signature = signature
	}
	record.Deal(noon.Add(time.Minute))
	return record, tree
}

func numbersOf(t *testing.T, record fair.Record) (winners []int) {
	for _, p := range record.Places {
		winners = append(winners, kit.Must(strconv.Atoi(string(p.Entrant)))(t))
	}
	return winners
}

func drawing(t *testing.T, l fair.List) func(int) []int {
	pool := redisops.NewTicketPool(kit.StartRedis(t).Client, "test")
	return func(round int) []int {
		defer pool.Empty(t.Context())
		record, _ := draw(t, pool, fair.SeedHash(strconv.Itoa(round)), l, nil, "")
		return numbersOf(t, record)
	}
}

// The host has chosen the seed and the order of the tickets, and only the beacon's round differs.
func TestTheBeaconAloneMakesTheOddsEqual(t *testing.T) {
	t.Parallel()
	record, _ := draw(t, &orderly{}, "chosen", listOf(100, 10, equal), fair.NewBeacon(beacon.Quicknet, noon, noon), "")
	even := func(int) float64 { return 1.0 / 100 }
	got := tiers(100, func(round int) []int {
		record.Beacon.Signature = fair.SeedHash(strconv.Itoa(round))
		record.Deal(noon)
		return numbersOf(t, record)
	}, even, even)
	if max(got[0], got[1]) > tolerable {
		t.Errorf("chi-square per degree of freedom is %.2f", got)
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
