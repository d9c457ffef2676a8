package lottery

import (
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"steward/internal/fair"
	"steward/internal/problem"
	"steward/internal/store"
)

// One network address may send a lottery this many sign-ups at once, which is a full hall, and then one a second.
const (
	SignUpsAtOnce = 3000
	signUpPause   = time.Second
)

// networkOf is an IPv4 address, or the /64 of an IPv6 one, since one subscriber has all of that.
func networkOf(address string) string {
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return ""
	}
	if ip = ip.Unmap(); ip.Is4() {
		return ip.String()
	}
	return netip.PrefixFrom(ip.WithZone(""), 64).Masked().String()
}

// A networkLimit counts the sign-ups that this process has had from the latest networks.
type networkLimit struct {
	recent *lru.Cache[[2]string, *rate.Limiter]
}

func newNetworkLimit() *networkLimit {
	recent, _ := lru.New[[2]string, *rate.Limiter](100_000) // fails only for a size below 1
	return &networkLimit{recent}
}

func (n *networkLimit) allow(lotteryID, network string) bool {
	key := [2]string{lotteryID, network}
	limiter, known := n.recent.Get(key)
	if !known {
		limiter = rate.NewLimiter(rate.Every(signUpPause), SignUpsAtOnce)
		n.recent.Add(key, limiter)
	}
	return limiter.Allow()
}

// A public record is worked out for each download. Strangers get so many entrants' worth a second, after the largest there can be twice.
const recordedPerSecond = 200_000

func newRecordLimit() *rate.Limiter { return rate.NewLimiter(recordedPerSecond, 2*fair.MaxEntrants) }

// AdmitDownload refuses a stranger a lottery's public record if it has none, or too many are being downloaded.
func (s *Service) AdmitDownload(l store.Lottery) error {
	if err := CheckHasProof(l); err != nil {
		return err
	}
	if !s.records.AllowN(time.Now(), int(l.Entrants)) {
		return problem.New(problem.TooOften, "lottery.too_many_downloads")
	}
	return nil
}
