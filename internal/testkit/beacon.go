package testkit

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudflare/circl/sign/bls" //nolint:staticcheck // deprecated for not being post-quantum, but it is how drand signs

	"steward/internal/beacon"
)

// Beacon is a drand chain with a key of its own, and a round every second.
type Beacon struct {
	URL   string
	Chain beacon.Chain
	// Down makes it answer 503. Silent does that for rounds only, and Forging signs the wrong ones.
	Down, Silent, Forging atomic.Bool
	Asked                 atomic.Int64

	key *bls.PrivateKey[bls.KeyG2SigG1]
}

// StartBeacon starts one on loopback.
func StartBeacon(tb testing.TB) *Beacon {
	b := &Beacon{key: Must(bls.KeyGen[bls.KeyG2SigG1]([]byte(rand.Text()+rand.Text()), nil, nil))(tb)}
	public := hex.EncodeToString(Must(b.key.PublicKey().MarshalBinary())(tb))
	b.Chain = beacon.Chain{Hash: public[:64], PublicKey: public, Genesis: 1_700_000_000, Period: 1}
	server := httptest.NewServer(b)
	tb.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

// Sign returns a round's signature.
func (b *Beacon) Sign(round int64) string {
	return hex.EncodeToString(bls.Sign(b.key, beacon.Digest(round)))
}

func (b *Beacon) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.Asked.Add(1)
	latest := b.Chain.RoundAfter(time.Now()) - 1
	round, err := strconv.ParseInt(strings.TrimPrefix(r.URL.Path, "/public/"), 10, 64)
	if err != nil {
		round = latest
	}
	switch {
	case !b.Down.Load() && r.URL.Path == "/info":
		_ = json.NewEncoder(w).Encode(b.Chain)
	case b.Down.Load() || b.Silent.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case round > latest:
		w.WriteHeader(http.StatusTooEarly)
	case b.Forging.Load():
		fmt.Fprintf(w, `{"round": %d, "signature": %q}`, round, b.Sign(round-1))
	default:
		fmt.Fprintf(w, `{"round": %d, "signature": %q}`, round, b.Sign(round))
	}
}
