package beacon_test

import (
	"testing"
	"time"

	"steward/internal/beacon"
	kit "steward/internal/testkit"
)

// Two rounds that drand's quicknet has published.
const (
	round1000     = "b44679b9a59af2ec876b1a6b1ad52ea9b1615fc3982b19576350f93447cb1125e342b73a8dd2bacbe47e4b6b63ed5e39"
	round10024141 = "8c87caf26bb4f5e9fdfad5ddf739ff8683344f8cf04a8c381225ff067557b5d9d51937eed765fcef21971bf5ddef44bb"
)

func TestRealRounds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		round     int64
		signature string
		signed    bool
	}{
		{1000, round1000, true}, {10024141, round10024141, true},
		{1001, round1000, false}, {1000, round10024141, false}, {1000, round1000 + "00", false}, {1000, "", false}, {1000, "zz", false},
	} {
		kit.Equal(t, "whether "+c.signature+" is signed", beacon.Quicknet.Signed(c.round, c.signature), c.signed)
	}
}

func TestARoundComesAfterItsTime(t *testing.T) {
	t.Parallel()
	chain := beacon.Quicknet
	at := chain.TimeOf(1000)
	kit.Equal(t, "the time of round 1000", at.Unix(), 1692803367+999*3)
	kit.Equal(t, "just before", chain.RoundAfter(at.Add(-time.Millisecond)), 1000)
	kit.Equal(t, "on the dot", chain.RoundAfter(at), 1001)
}

func TestAChainCannotPoseAsQuicknet(t *testing.T) {
	t.Parallel()
	posing := kit.StartBeacon(t).Chain
	kit.Equal(t, "under its own hash", posing.Sound(), true)
	posing.Hash = beacon.Quicknet.Hash
	kit.Equal(t, "under quicknet's", posing.Sound(), false)
}
