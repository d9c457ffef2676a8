package testkit

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Redis is a server, and a client for it.
type Redis struct {
	*redis.Client
	Server         *Process
	Addr, URL, Dir string

	tb   testing.TB
	args []string
}

// StartRedis starts redis-server, or the program that STEWARD_TEST_REDIS names, with more arguments.
func StartRedis(tb testing.TB, args ...string) *Redis {
	tb.Helper()
	return startServer(tb, "save \"\"\nenable-debug-command yes\nrepl-diskless-sync-delay 0\n", args...)
}

func startServer(tb testing.TB, config string, args ...string) *Redis {
	tb.Helper()
	for range 5 { // a port can be busy for a moment, and a cluster's bus port is not claimed
		r := &Redis{Addr: FreeAddress(tb), Dir: ShortDir(tb), tb: tb}
		file := filepath.Join(r.Dir, "redis.conf")
		OK(tb, os.WriteFile(file, []byte(config), 0o600))
		r.URL = "redis://" + r.Addr
		r.args = append([]string{file, "--bind", "127.0.0.1", "--port", r.Port(), "--dir", r.Dir}, args...)
		r.Client = redis.NewClient(&redis.Options{Addr: r.Addr, Protocol: 2, ReadTimeout: patience, DialerRetries: 1})
		tb.Cleanup(func() { _ = r.Close() })
		if r.start() {
			return r
		}
		tb.Log(r.Server.Out.String(), r.Server.Err.String())
	}
	tb.Fatal("Redis will not start")
	return nil
}

func (r *Redis) start() bool {
	r.Server = Start(r.tb, Command(Find(r.tb, os.Getenv("STEWARD_TEST_REDIS"), "redis-server", "valkey-server"), r.args...))
	Eventually(r.tb, "Redis is up", func() bool {
		log := r.Server.Out.String()
		return r.Server.Exited() || strings.Contains(strings.ToLower(log), "ready to accept") || strings.Contains(log, "+monitor")
	})
	return !r.Server.Exited()
}

// Port is the server's port.
func (r *Redis) Port() string {
	_, port, _ := net.SplitHostPort(r.Addr)
	return port
}

// Restart kills the server and starts it again, with whatever it had saved.
func (r *Redis) Restart() {
	r.tb.Helper()
	r.Server.Kill()
	if !r.start() {
		r.tb.Fatalf("Redis did not come back: %s", &r.Server.Out)
	}
	Eventually(r.tb, "Redis answers", func() bool { return r.Ping(r.tb.Context()).Err() == nil })
}

// Run sends a command that must work, and returns its reply as text.
func (r *Redis) Run(args ...any) string {
	r.tb.Helper()
	return fmt.Sprint(Must(r.Do(context.Background(), args...).Result())(r.tb))
}

// Populate makes the keys prefix:0 to prefix:n-1.
func (r *Redis) Populate(prefix string, n int) { r.Run("DEBUG", "POPULATE", n, prefix) }

// Age makes some keys idle for so long.
func (r *Redis) Age(idle time.Duration, keys ...string) {
	for _, key := range keys {
		r.Run("RESTORE", key, 0, r.Run("DUMP", key), "REPLACE", "IDLETIME", int64(idle.Seconds()))
	}
}

// Stat returns a number from INFO.
func (r *Redis) Stat(name string) float64 {
	_, after, _ := strings.Cut(r.Run("INFO", "everything"), "\n"+name+":")
	line, _, _ := strings.Cut(strings.TrimPrefix(after, "calls="), "\r")
	first, _, _ := strings.Cut(line, ",")
	value, _ := strconv.ParseFloat(first, 64)
	return value
}

// StartReplica starts a replica of the server, and waits until it follows.
func (r *Redis) StartReplica() *Redis {
	r.tb.Helper()
	replica := StartRedis(r.tb)
	replica.Run("REPLICAOF", "127.0.0.1", r.Port())
	replica.AwaitLink()
	r.AwaitReplicated()
	return replica
}

// AwaitReplicated waits until a master's replica has all that was written so far. WAIT counts from its own connection's last write.
func (r *Redis) AwaitReplicated() {
	Must(r.Pipelined(r.tb.Context(), func(pipe redis.Pipeliner) error {
		pipe.Publish(r.tb.Context(), "mark", "")
		return pipe.Do(r.tb.Context(), "WAIT", 1, 0).Err()
	}))(r.tb)
}

// AwaitLink waits until a replica has its master's data.
func (r *Redis) AwaitLink() {
	Eventually(r.tb, "the replica is in step", func() bool {
		return strings.Contains(r.Info(r.tb.Context(), "replication").Val(), "master_link_status:up")
	})
}

// Fill sets the keys prefix:0 to prefix:n-1 through any client.
func Fill(tb Fataler, client redis.UniversalClient, prefix string, n int) {
	tb.Helper()
	Pipelined(tb, client, n, func(pipe redis.Pipeliner, i int) { pipe.Set(context.Background(), fmt.Sprint(prefix, ":", i), i, 0) })
}

// Pipelined sends the commands that queue adds for each number below n.
func Pipelined(tb Fataler, client redis.UniversalClient, n int, queue func(redis.Pipeliner, int)) {
	tb.Helper()
	pipe := client.Pipeline()
	for i := range n {
		queue(pipe, i)
		if pipe.Len() >= 5000 || i == n-1 {
			Must(pipe.Exec(context.Background()))(tb)
		}
	}
}

// Keys returns the matching keys of a server or a whole cluster, sorted.
func Keys(tb Fataler, client redis.UniversalClient, pattern string) []string {
	tb.Helper()
	var keys []string
	var mu sync.Mutex
	list := func(ctx context.Context, node *redis.Client) error {
		found, err := node.Keys(ctx, pattern).Result()
		mu.Lock()
		defer mu.Unlock()
		keys = append(keys, found...)
		return err
	}
	switch c := client.(type) {
	case *redis.ClusterClient:
		OK(tb, c.ForEachMaster(context.Background(), list))
	case *Redis:
		OK(tb, list(context.Background(), c.Client))
	case *redis.Client:
		OK(tb, list(context.Background(), c))
	}
	slices.Sort(keys)
	return slices.Compact(keys) // just after a failover, the old master may be asked too
}

// Sets returns the sorted members of each set under a prefix, by the rest of its key.
func Sets(tb Fataler, client redis.UniversalClient, prefix string) map[string][]string {
	tb.Helper()
	sets := map[string][]string{}
	for _, key := range Keys(tb, client, prefix+"*") {
		sets[key[len(prefix):]] = slices.Sorted(slices.Values(Must(client.SMembers(context.Background(), key).Result())(tb)))
	}
	return sets
}
