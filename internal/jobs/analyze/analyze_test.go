package analyze_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/analyze"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/redisops"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

type names = []keyname.Name

func start(t *testing.T, args ...string) (*kit.Steward, *kit.Redis) {
	t.Parallel()
	r := kit.StartRedis(t, args...)
	return kit.New(t, r.URL), r
}

func analysis(t *testing.T, s *kit.Steward, params analyze.Params) analyze.Result {
	return kit.Result[analyze.Result](t, s.Do(analyze.Name, params))
}

func family(t *testing.T, r analyze.Result, pattern keyname.Name) analyze.Group {
	t.Helper()
	at := slices.IndexFunc(r.Groups, func(g analyze.Group) bool { return g.Pattern == pattern })
	if at < 0 {
		t.Fatalf("there is no %s among %v", pattern, r.Groups)
	}
	return r.Groups[at]
}

func TestWhatIsSaidOfEachFamily(t *testing.T) {
	s, r := start(t, "--maxmemory", "1000000000", "--maxmemory-policy", "volatile-lru")
	var cartBytes int64
	for i := range 40 {
		cart, session := fmt.Sprint("user:", i, ":cart"), fmt.Sprint("session:", uuid.New())
		r.Run("HSET", cart, "item", strings.Repeat("x", 1000))
		r.Run("SET", session, "x", "EX", 3600)
		if i < 10 {
			r.Age(48*time.Hour, cart)
			r.Run("PERSIST", session)
		}
		cartBytes += r.MemoryUsage(t.Context(), cart).Val()
	}
	r.Run("SET", "report", strings.Repeat("x", 500_000))
	writes := r.Stat("rdb_changes_since_last_save")

	got := analysis(t, s, analyze.Params{})
	carts, sessions := family(t, got, "user:*:cart"), family(t, got, "session:*")
	carts.Example = ""
	kit.Equal(t, "the carts", carts, analyze.Group{
		Pattern: "user:*:cart", Keys: 40, Bytes: cartBytes, NoTTL: 40, Types: map[string]int64{"hash": 40}, Idle: &analyze.Idle{Hour: 10, Day: 10},
	})
	kit.Equal(t, "sessions with no expiry", sessions.NoTTLPercent(), 25)
	kit.Equal(t, "the order", names{got.Groups[0].Pattern, got.Groups[1].Pattern, got.Largest[0].Key}, names{"report", "user:*:cart", "report"})
	kit.Equal(t, "the server", fmt.Sprint(got.Keys, got.Limit, " ", got.Policy), "81 1000000000 volatile-lru")
	kit.Equal(t, "what it has not accounted for", got.Unaccounted > 0 && got.Unaccounted < got.Used-got.Bytes, true)
	kit.Equal(t, "it has left idle times alone", r.ObjectIdleTime(t.Context(), "user:0:cart").Val() > 47*time.Hour, true)
	kit.Equal(t, "writes", r.Stat("rdb_changes_since_last_save"), writes)
	kit.Equal(t, "keys under a pattern", analysis(t, s, analyze.Params{Patterns: names{"user:*"}}).Keys, 40)
}

func TestEstimatesAreWithinFivePercent(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]func(i int, random *rand.Rand) int{
		"alike":        func(int, *rand.Rand) int { return 100 },
		"a long tail":  func(_ int, random *rand.Rand) int { return int(50 * math.Exp(random.NormFloat64())) },
		"three giants": func(i int, _ *rand.Rand) int { return 10 + i/39_997*3_000_000 },
	} {
		t.Run(name, func(t *testing.T) {
			s, r := start(t)
			random := rand.New(rand.NewPCG(1, 2))
			r.Populate("small", 170_000)
			kit.Pipelined(t, r, 40_000, func(pipe redis.Pipeliner, i int) {
				pipe.Set(t.Context(), fmt.Sprint("page:", i), strings.Repeat("x", size(i, random)), 0)
			})
			sampled, exact := analysis(t, s, analyze.Params{}), analysis(t, s, analyze.Params{Exact: true})
			kit.Equal(t, "an exact analysis estimates", exact.Estimated, false)
			kit.Equal(t, "keys that are alike are sampled", sampled.Estimated || name != "alike", true)
			for _, want := range exact.Groups {
				got := family(t, sampled, want.Pattern)
				kit.Equal(t, "keys", got.Keys, want.Keys)
				kit.Equal(t, fmt.Sprint(got.Bytes, " is close to ", want.Bytes), math.Abs(float64(got.Bytes)/float64(want.Bytes)-1) < 0.05, true)
			}
		})
	}
}

func TestAFamilysChoiceTakesNoOtherKey(t *testing.T) {
	s, r := start(t)
	for _, prefix := range []string{"user", "s3", "session", "db0", "db1", "dbadmin"} {
		r.Populate(prefix, 50)
	}
	r.Run("MSET", "user:1:cart", 1, "user:2:red shoes ", 1)
	kit.Pipelined(t, r, 35*35, func(pipe redis.Pipeliner, i int) { // these push the two off the list
		word := func(n int) string { return string([]byte{byte('g' + n/6), byte('g' + n%6)}) }
		pipe.Set(t.Context(), word(i/35)+":"+word(i%35), strings.Repeat("x", 200), 0)
	})
	got := analysis(t, s, analyze.Params{})
	kit.Equal(t, "some are unlisted", got.Families > len(got.Groups), true)
	for pattern, keys := range map[keyname.Name]int64{"user:*": 50, "s3:*": 50, "db*:*": 100} {
		dry := s.Do(purge.Name, purge.Params{Choice: got.Choice(family(t, got, pattern)), DryRun: true})
		kit.Equal(t, "keys chosen for "+pattern.String(), kit.Result[purge.Result](t, dry).Matched, keys)
	}
}

func TestAFamilyIsNotOfferedIfItsPatternMatchesMoreThanWasAnalyzed(t *testing.T) {
	s, r := start(t)
	r.Populate("user", 300)
	for filter, refusal := range map[keyname.Name]message.Message{"*": "", "user:*": "", "u*": "", "user:1*": "analyze.wider", "user:??": "analyze.wider", "user:?*": "analyze.wider"} {
		a := kit.Must(s.Analyze.Load(t.Context(), s.Do(analyze.Name, analyze.Params{Patterns: names{filter}}).ID))(t)
		kit.Equal(t, "under "+filter.String(), analyze.WhyNotOffered(a, family(t, *a.Result, "user:*")), refusal)
	}
}

func TestAJobShowsGrowthAndNotifiesOnceWhenAFamilyPassesItsSize(t *testing.T) {
	t.Parallel()
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(hook.Close)
	r := kit.StartRedis(t)
	settings := kit.Settings(t, r.URL)
	settings.Hook = []string{"ops=" + hook.URL}
	s := kit.Open(t, settings)
	s.Work()
	job := kit.Must(s.Schedule.Save(t.Context(), kit.Admin, "", schedule.Spec{Name: "watch", Kind: analyze.Name, Params: kit.Doc(analyze.Params{NotifyAbove: "100kB"})}))(t)
	night := func(keys int) (leak analyze.Group, notices int) {
		r.Populate("leak", keys)
		run := s.Await(kit.Must(s.Schedule.Run(t.Context(), kit.Admin, job.ID, nil))(t).ID, store.Succeeded)
		return family(t, kit.Result[analyze.Result](t, run), "leak:*"), kit.Must(s.Store.Outbox(t.Context(), "ops"))(t).Waiting
	}
	first, notices := night(100)
	kit.Equal(t, "notices while it is small", notices, 0)
	second, notices := night(10_000)
	kit.Equal(t, "growth", second.Grown(), second.Bytes-first.Bytes)
	kit.Equal(t, "notices once it has passed", notices, 1)
	kit.Contains(t, kit.Must(s.Store.NextNotification(t.Context(), "ops"))(t).Body, "memory.grown", "leak:*")
	_, notices = night(11_000)
	kit.Equal(t, "notices while it stays there", notices, 1)
}

func TestIdleTimesAreLeftOutWhereTheyMeanNothing(t *testing.T) {
	s, r := start(t)
	r.Populate("k", 500)
	r.StartReplica()
	got := analysis(t, s, analyze.Params{ScanReplicas: true})
	kit.Equal(t, "from a replica", fmt.Sprint(got.Keys, got.Groups[0].Idle, got.IdleDoubt == redisops.OnReplica), "500 <nil> true")
	kit.Equal(t, "keys that the master looked at", r.Stat("cmdstat_scan")+r.Stat("cmdstat_memory|usage"), 0)

	r.Run("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
	got = analysis(t, s, analyze.Params{})
	kit.Equal(t, "under LFU", fmt.Sprint(got.Keys, got.Groups[0].Idle, got.IdleDoubt == redisops.UnderLFU), "500 <nil> true")
}

func TestAServerWithoutSizesIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t, "--rename-command", "MEMORY", "")
	r.Populate("k", 5)
	kit.Says(t, kit.New(t, r.URL).Try(analyze.Name, analyze.Params{}).Error, "analyze.no_sizes")
}

func TestCountsAreRightThroughAFault(t *testing.T) {
	t.Parallel()
	check := func(url string, client redis.UniversalClient, fault func(store.Run) error) {
		s := kit.New(t, url)
		kit.Fill(t, client, "k", 60_000)
		reached := s.AtCheckpoint(1, fault)
		kit.Equal(t, "keys", analysis(t, s, analyze.Params{Exact: true}).Keys, 60_000)
		kit.Equal(t, "reached()", reached(), true)
	}
	c := kit.StartCluster(t)
	check(c.URL, c.Client, func(store.Run) error { return errors.New("the process died") })
	group := kit.StartSentinel(t)
	check(group.URL, group.Client, func(store.Run) error {
		group.FailOver()
		return nil
	})
}
