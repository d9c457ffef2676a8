package keyspace_test

import (
	"testing"
	"time"

	"steward/internal/keyspace"
	kit "steward/internal/testkit"
)

func TestDurations(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"": 0, "30d": 30 * day, "1h30m": 90 * time.Minute, "7 Days": 7 * day, "1.5h": 90 * time.Minute, "2w": 14 * day, "7天": 7 * day, "45s": 45 * time.Second,
	} {
		kit.Equal(t, text, kit.Must(keyspace.Duration("idle", text))(t), want)
	}
	for _, text := range []string{"30", "6M", "1y", "-1d", "0d", "500ms", "d", "1,5h", "99999999d", " "} {
		_, err := keyspace.Duration("idle", text)
		kit.Says(t, err, "keyspace.bad_duration")
	}
}

func TestSizes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]int64{"": 0, "1MB": 1_000_000, "1 mib": 1 << 20, "1.5kb": 1500, "300": 300} {
		kit.Equal(t, text, kit.Must(keyspace.Size("larger_than", text))(t), want)
	}
	for _, text := range []string{"0", "-1MB", "1,5MB", "big", "99EB"} {
		_, err := keyspace.Size("larger_than", text)
		kit.Says(t, err, "keyspace.bad_size")
	}
}

func FuzzAmounts(f *testing.F) {
	f.Add("1h30m")
	f.Add("7 天")
	f.Add("512KiB")
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := keyspace.Duration("f", text); err == nil && text != "" && d < time.Second {
			t.Fatalf("%q is read as %s", text, d)
		}
		if size, err := keyspace.Size("f", text); err == nil && text != "" && size < 1 {
			t.Fatalf("%q is read as %d bytes", text, size)
		}
	})
}
