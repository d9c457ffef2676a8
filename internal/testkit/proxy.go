package testkit

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy stands between a client and a server, and can lose replies or add delay.
type Proxy struct {
	Addr, URL string
	// Delay is added to each round trip. Set it before any client connects.
	Delay time.Duration

	doomed atomic.Pointer[string]
	lost   atomic.Int64
}

// StartProxy starts a proxy for the server at an address.
func StartProxy(tb testing.TB, server string) *Proxy {
	tb.Helper()
	p := &Proxy{}
	p.Addr = listen(tb, func(client net.Conn) { p.serve(client, server) })
	p.URL = "redis://" + p.Addr
	return p
}

// listen passes each connection to serve until the test ends, and returns the address.
func listen(tb testing.TB, serve func(net.Conn)) string {
	tb.Helper()
	listener := Must(new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0"))(tb)
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(client)
		}
	}()
	return listener.Addr().String()
}

// LoseReply lets the next request with that text reach the server, and then breaks its connection in place of the reply.
func (p *Proxy) LoseReply(text string) { p.doomed.Store(&text) }

// Lost is how many replies have been lost.
func (p *Proxy) Lost() int64 { return p.lost.Load() }

func (p *Proxy) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var cut, answered atomic.Bool
	go func() {
		defer server.Close()
		relay(client, server, func(request []byte) bool {
			if text := p.doomed.Load(); text != nil && bytes.Contains(request, []byte(*text)) && p.doomed.CompareAndSwap(text, nil) {
				cut.Store(true)
			}
			if answered.Swap(false) { // once for a request, in however many pieces it comes
				time.Sleep(p.Delay)
			}
			return true
		})
	}()
	relay(server, client, func([]byte) bool {
		answered.Store(true)
		if cut.Load() {
			p.lost.Add(1)
		}
		return !cut.Load()
	})
}

func relay(from, to net.Conn, pass func([]byte) bool) {
	buffer := make([]byte, 1<<18)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
