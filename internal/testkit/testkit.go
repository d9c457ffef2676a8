// Package testkit starts the real servers and programs that tests and benchmarks run against. Each test gets its own.
package testkit

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"steward/internal/message"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// patience only turns a hang into a failure. No test depends on how long anything takes.
const patience = 2 * time.Minute

// Eventually waits until a condition holds.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline, pause := time.Now().Add(patience), time.Millisecond; !holds(); pause = min(pause+pause/4, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Fataler is the part of testing.TB that rapid.T has too.
type Fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK stops the test if there is an error.
func OK(tb Fataler, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("unexpected error: %v", err)
	}
}

// Must unwraps a result: Must(call())(t).
func Must[V any](value V, err error) func(Fataler) V {
	return func(tb Fataler) V {
		tb.Helper()
		OK(tb, err)
		return value
	}
}

// Equal stops the test unless got is want. An empty slice or map equals a nil one.
func Equal[V any](tb Fataler, what string, got, want V) {
	tb.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		tb.Fatalf("%s (-want +got):\n%.4000s", what, diff)
	}
}

// Contains stops the test unless the text, or an error's, has each part.
func Contains(tb Fataler, text any, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if whole := fmt.Sprint(text); !strings.Contains(whole, part) {
			tb.Fatalf("%q is missing from: %.3000s", part, whole)
		}
	}
}

// Says stops the test unless a message, or an error's, has each id.
func Says(tb Fataler, said any, ids ...message.Message) {
	tb.Helper()
	m := message.New("common.text", said)
	for _, id := range ids {
		if !m.Has(id) {
			tb.Fatalf("%s is missing from %.3000s", string(id), string(m))
		}
	}
}

// FreeAddress returns a loopback address below the ephemeral ports, so that it stays free across
// a restart. The port 10,000 above, which a cluster's bus uses, is below them too. The test
// holds the UDP port of the same number, which keeps the address from every other test process.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	var config net.ListenConfig
	for {
		address := fmt.Sprint("127.0.0.1:", 11000+rand.IntN(10000))
		claim, err := config.ListenPacket(tb.Context(), "udp", address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { OK(tb, claim.Close()) })
		if listener, err := config.Listen(tb.Context(), "tcp", address); err == nil {
			OK(tb, listener.Close())
			return address
		}
	}
}

// ShortDir returns a temporary folder whose path is short enough for a socket.
func ShortDir(tb testing.TB) string {
	tb.Helper()
	dir := Must(os.MkdirTemp("", "st"))(tb)
	tb.Cleanup(func() { OK(tb, os.RemoveAll(dir)) })
	return dir
}

// Seeded makes rapid's property tests repeatable, unless -rapid.seed says otherwise. Call it from TestMain.
func Seeded(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError)
	if seed := flag.Lookup("rapid.seed"); seed != nil {
		_ = seed.Value.Set("20270102")
	}
	m.Run()
}
