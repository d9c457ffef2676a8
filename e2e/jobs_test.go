package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	kit "steward/internal/testkit"
)

const nightFile = `jobs:
  - {name: night/1, kind: workflow, params: {steps: [{job: clear}, {job: warm}]}}
  - {name: clear, kind: purge, params: {patterns: ["cache:${shop}:*"], max: 100}}
  - {name: warm, kind: call, params: {path: "/warm/${shop}"}}
`

func TestJobsFromAFileRunTheSameHereAndThroughAServer(t *testing.T) {
	t.Parallel()
	for _, remote := range []bool{false, true} {
		r, shop := kit.StartRedis(t), kit.StartApplication(t, nil)
		in := kit.Install(t, programs, "--target", r.URL, "--endpoint", "shop="+shop.URL)
		var where []string
		if remote {
			_, admin := in.Serve()
			in, where = kit.Install(t, programs), []string{"--server", admin.URL, "--token", admin.Token}
		}
		scheduler := func(input string, status int, args ...string) string {
			t.Helper()
			p := in.Start(in.Scheduler, input, append(args, where...)...)
			kit.Equal(t, fmt.Sprint("the status of ", args, &p.Err), p.Status(), status)
			return p.Out.String() + p.Err.String()
		}
		kit.Contains(t, scheduler(nightFile+"  - {name: bad}", 1, "apply", "-"), "Line 5: ")
		kit.Contains(t, scheduler(nightFile, 0, "apply", "-", "--dry-run"), `create job "warm"`, "+kind: call", "would make 3 changes")
		kit.Contains(t, scheduler(nightFile, 0, "apply", "-"), "Made 3 changes")
		kit.Contains(t, scheduler(scheduler("", 0, "export"), 0, "apply", "-", "--prune"), "Nothing differs")

		r.Populate("cache:a", 50)
		r.Populate("cache:b", 500)
		kit.Contains(t, scheduler("", 0, "run", "night/1", "--arg", "shop=a", "--wait"), "Every step succeeded")
		kit.Equal(t, "requests", shop.URIs(), []string{"/warm/a"})
		held := regexp.MustCompile(`run (\w+): paused. Step 1`).FindStringSubmatch(scheduler("", 1, "run", "night/1", "--arg", "shop=b", "--wait"))
		kit.Contains(t, scheduler("", 0, "cancel", held[1]), "Cancelled")
		kit.Equal(t, "cancelled runs", strings.Count(scheduler("", 0, "runs", "--state", "cancelled"), "cancelled"), 2)
	}
}

func TestFindingAndFixingAFullRedisInATerminal(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	in := kit.Install(t, programs, "--target", r.URL)
	r.Populate("cart", 300)
	r.Run("RPUSH", "feed:1", "a", "b", "c")
	kit.Contains(t, in.Do(in.Scheduler, "analyze", "cart:*", "feed:*"), "cart:*", "300", "100%")

	in.Do(in.Scheduler, "freeze", "add", "--until", time.Now().Add(time.Hour).Format(time.RFC3339), "--reason", "Sale")
	kit.Contains(t, in.Do(in.Scheduler, "freeze"), "Sale")
	held := in.Start(in.Scheduler, "y\n", "expire", "cart:*", "--ttl", "7d")
	kit.Equal(t, "the status under a freeze", held.Status(), 1)
	id := regexp.MustCompile(`let-through (\w+)`).FindStringSubmatch(held.Err.String())[1]
	kit.Contains(t, in.Do(in.Scheduler, "freeze", "let-through", id, "--reason", "Full"), "Gave 300 keys an expiry")
	in.Do(in.Scheduler, "freeze", "lift", strings.Fields(in.Do(in.Scheduler, "freeze", "list"))[5])

	in.Job("undo", id)
	kit.Equal(t, "a time to live after the undo", r.Run("TTL", "cart:1"), "-1")
	in.Job("trim", "feed:*", "--keep", "1", "--newest", "right", "--yes")
	kit.Equal(t, "the list", r.Run("LRANGE", "feed:1", 0, -1), "[c]")
	in.Job("enqueue", "--type", "digest", "--in", "mail")
	kit.Equal(t, "tasks", r.Run("LLEN", "asynq:{mail}:pending"), "1")
}
