package lottery

import (
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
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
