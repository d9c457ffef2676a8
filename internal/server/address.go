package server

import (
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/labstack/echo/v4"
)

// clientAddress believes X-Forwarded-For only from the proxies named.
func clientAddress(proxies []netip.Prefix) echo.IPExtractor {
	if len(proxies) == 0 {
		return echo.ExtractIPDirect()
	}
	trust := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, proxy := range proxies {
		trust = append(trust, echo.TrustIPRange(&net.IPNet{IP: proxy.Addr().AsSlice(), Mask: net.CIDRMask(proxy.Bits(), proxy.Addr().BitLen())}))
	}
	extract := echo.ExtractIPFromXFFHeader(trust...)
	return func(r *http.Request) string {
		hops := withoutPorts(r.Header.Values(echo.HeaderXForwardedFor))
		return extract(&http.Request{RemoteAddr: r.RemoteAddr, Header: http.Header{echo.HeaderXForwardedFor: hops}})
	}
}

// withoutPorts reads the hops that some proxies, such as Azure's, write as IP:port. Echo would take the proxy for the client.
func withoutPorts(headers []string) (hops []string) {
	for _, header := range headers {
		for hop := range strings.SplitSeq(header, ",") {
			if withPort, err := netip.ParseAddrPort(strings.TrimSpace(hop)); err == nil {
				hop = withPort.Addr().String()
			}
			hops = append(hops, hop)
		}
	}
	return hops
}
