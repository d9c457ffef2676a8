package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"steward/internal/runner"
	"steward/internal/server/api"
	kit "steward/internal/testkit"
)

// The data folder is a small file system that only the server's process has mounted, so the test needs no privilege.
func TestAFullDiskIsNamedEverywhereAndLosesNothing(t *testing.T) {
	t.Parallel()
	const script = `mount -t tmpfs -o size=8m none "$1" && export STEWARD_DATA="$1" &&
		echo a long password | "$0" user add ana --role admin && "$0" token add test --role admin && exec "$0" serve --listen 127.0.0.1:0`
	data := kit.ShortDir(t)
	server := kit.Start(t, kit.Command(kit.Find(t, "unshare"), "--map-root-user", "--mount", "sh", "-c", script, programs.Admin, data))
	kit.Eventually(t, "it is up", func() bool { return server.Exited() || strings.Contains(server.Out.String(), "http://") })
	kit.Contains(t, server.Out.String()+server.Err.String(), "http://")
	find := func(pattern string) string { return regexp.MustCompile(pattern).FindString(server.Out.String()) }
	admin := kit.NewClient(t, find(`http://[0-9.:]+`), find(`stw_\w+`)).SignIn("ana", "a long password")
	admin.Want("POST /api/v1/lotteries", `{"name": "open", "prizes": [{"name": "Mug", "quantity": 1}]}`)
	accepted := int64(0)
	join := func() kit.Reply {
		reply := admin.Send("POST /api/v1/lotteries/open/entrants", fmt.Sprintf(`{"entrant": "%d"}`, accepted))
		if reply.Status == http.StatusNoContent {
			accepted++
		}
		return reply
	}
	join()

	filler := fmt.Sprintf("/proc/%d/root%s/filler", server.Process.Pid, data)
	kit.Contains(t, os.WriteFile(filler, make([]byte, 8<<20), 0o600), "no space")
	var refused kit.Reply
	kit.Eventually(t, "a join is refused", func() bool {
		refused = join()
		return refused.Status != http.StatusNoContent
	})
	for _, reply := range []kit.Reply{refused, admin.Send("GET /readyz", nil), admin.Send("POST /lotteries/open/publish", url.Values{"public": {"true"}})} {
		kit.Equal(t, "the status", reply.Status, http.StatusServiceUnavailable)
		kit.Contains(t, reply, "database is full")
	}
	kit.Contains(t, admin.Want("GET /", nil), "database is full")

	kit.OK(t, os.Remove(filler))
	kit.Eventually(t, "it is ready again", func() bool { return admin.Send("GET /readyz", nil).Status == http.StatusOK })
	kit.Equal(t, "a join", join().Status, http.StatusNoContent)
	admin.Await(kit.Call[runner.View](admin, "POST /lotteries/open/draw", nil))
	kit.Equal(t, "entrants", kit.Call[api.Lottery](admin, "GET /lotteries/open", nil).Entrants, accepted)
}
