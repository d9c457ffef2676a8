package bench

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	kit "steward/internal/testkit"
)

var (
	programs kit.Programs
	ctx      = context.Background()
)

func TestMain(m *testing.M) { kit.WithPrograms(m, &programs) }

const million = 1_000_000

func say(format string, args ...any) { fmt.Printf("    "+format+"\n", args...) }

// atLeast and atMost print a figure beside its target. A miss is a finding, not a failure.
func atLeast(what string, got, want float64) { verdict(what, got, "≥", want, got >= want) }
func atMost(what string, got, want float64)  { verdict(what, got, "≤", want, got <= want) }

func verdict(what string, got float64, sign string, want float64, met bool) {
	say("%-66s %9.2f  target %s %-5g %s", what, got, sign, want, map[bool]string{true: "met", false: "MISSED"}[met])
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[len(times)*p/100]
}

func median(rounds int, work func()) time.Duration {
	times := make([]time.Duration, rounds)
	for i := range times {
		times[i] = timed(work)
	}
	return percentile(times, 50)
}

// A cost is what some work took, and what it did to the server and to a client that pings it every millisecond.
type cost struct{ wall, server, p99 time.Duration }

func (c cost) String() string {
	return fmt.Sprintf("%6.2f s, server's CPU %5.2f s, another client's p99 %5.1f ms", c.wall.Seconds(), c.server.Seconds(), c.p99.Seconds()*1000)
}

func watch(r *kit.Redis, work func()) (c cost) {
	cpu := func() time.Duration {
		return time.Duration((r.Stat("used_cpu_sys") + r.Stat("used_cpu_user")) * float64(time.Second))
	}
	var pings []time.Duration
	var pinger sync.WaitGroup
	pinging, stop := context.WithCancel(ctx)
	before := cpu()
	pinger.Go(func() {
		for ; len(pings) == 0 || pinging.Err() == nil; time.Sleep(time.Millisecond) {
			pings = append(pings, timed(func() { r.Ping(ctx) }))
		}
	})
	c.wall = timed(work)
	stop()
	pinger.Wait()
	c.server, c.p99 = cpu()-before, percentile(pings, 99)
	return c
}

// A contestant is one way to do a piece of work.
type contestant struct {
	name string
	work func()
}

// race gives each contestant some turns, in rotation and from the same start, and returns each one's median turn.
func race(r *kit.Redis, rounds int, prepare, check func(), contestants ...contestant) []cost {
	turns := make([][]cost, len(contestants))
	for range rounds {
		for i, c := range contestants {
			prepare()
			turns[i] = append(turns[i], watch(r, c.work))
			check()
		}
	}
	medians := make([]cost, len(contestants))
	for i, c := range contestants {
		slices.SortFunc(turns[i], func(a, b cost) int { return int(a.wall - b.wall) })
		medians[i] = turns[i][rounds/2]
		say("%-44s %s", c.name, medians[i])
	}
	return medians
}

// peakMemory waits for a process that must succeed, and returns the most megabytes that it held. It reads Linux's /proc.
func peakMemory(b *testing.B, p *kit.Process) (megabytes float64) {
	for ; !p.Exited(); time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
		if _, after, found := strings.Cut(string(status), "VmHWM:"); found {
			kilobytes, _ := strconv.ParseFloat(strings.Fields(after)[0], 64)
			megabytes = kilobytes / 1000
		}
	}
	kit.Equal(b, "the status, with "+p.Err.String(), p.Status(), 0)
	return megabytes
}

// slowest returns the longest that any command held the server during some work, in milliseconds, and how many of each
// took over 5. SLOWLOG also counts time in which the server was kept off the processor, as a slow HGET shows.
func slowest(b *testing.B, r *kit.Redis, work func()) (milliseconds float64, over map[string]int) {
	r.Run("CONFIG", "SET", "slowlog-log-slower-than", 1000, "slowlog-max-len", 100_000)
	r.Run("SLOWLOG", "RESET")
	work()
	over = map[string]int{}
	for _, entry := range kit.Must(r.SlowLogGet(ctx, -1).Result())(b) {
		milliseconds = max(milliseconds, entry.Duration.Seconds()*1000)
		if entry.Duration > 5*time.Millisecond {
			over[strings.ToUpper(entry.Args[0])]++
		}
	}
	return milliseconds, over
}
