package testkit

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// An Application stands for a user's own: it records the requests that it gets, and answers them as it is told.
type Application struct {
	URL string

	mu       sync.Mutex
	requests []Request
}

// Request is one that an Application got.
type Request struct {
	Method, URI, Body string
	Header            http.Header
	At                time.Time
}

// StartApplication starts one. With no handler it answers 200.
func StartApplication(tb testing.TB, answer http.HandlerFunc) *Application {
	a := new(Application)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a test that cares finds a part missing
		a.mu.Lock()
		a.requests = append(a.requests, Request{Method: r.Method, URI: r.RequestURI, Body: string(body), Header: r.Header, At: time.Now()})
		a.mu.Unlock()
		if answer != nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			answer(w, r)
		}
	}))
	tb.Cleanup(server.Close)
	a.URL = server.URL
	return a
}

// Requests returns those so far.
func (a *Application) Requests() []Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests)
}

// URIs returns the path and query of each.
func (a *Application) URIs() (uris []string) {
	for _, r := range a.Requests() {
		uris = append(uris, r.URI)
	}
	return uris
}
