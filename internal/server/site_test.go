package server_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/server"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

const password = "correct horse battery"

// A site is an admin with a Redis.
type site struct {
	*kit.Steward
	t      *testing.T
	redis  *kit.Redis
	server *server.Server
	url    string
	// front, once set, stands between the browser and the server.
	front atomic.Pointer[http.HandlerFunc]
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if front := s.front.Load(); front != nil {
		(*front)(w, r)
		return
	}
	s.server.ServeHTTP(w, r)
}

func (s *site) putInFront(front http.HandlerFunc) { s.front.Store(&front) }

// freeze leaves the open pages as they are, as if Steward could not be reached.
func (s *site) freeze() {
	s.putInFront(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Steward-Live") == "" {
			s.server.ServeHTTP(w, r)
		}
	})
}

func (s *site) endSessions() {
	kit.Must(s.Store.DeleteCredentials(s.t.Context(), store.Session, "admin"))(s.t)
}

func startSite(t *testing.T) *site {
	redis := kit.StartRedis(t)
	return serve(t, kit.New(t, redis.URL), redis, server.Options{})
}

func serve(t *testing.T, steward *kit.Steward, redis *kit.Redis, options server.Options) *site {
	web := httptest.NewUnstartedServer(nil)
	s := &site{Steward: steward, t: t, redis: redis, url: "http://" + web.Listener.Addr().String()}
	if options.URL == "" {
		options.URL = s.url
	}
	kit.OK(t, s.Lotteries.Announce(t.Context(), s.url))
	s.server = kit.Must(server.New(s.App, options))(t)
	web.Config.Handler = s
	web.Start()
	t.Cleanup(web.Close)
	return s
}

// user makes a user who is named after the role.
func (s *site) user(role access.Role) string {
	return kit.Must(s.Accounts.AddUser(s.t.Context(), kit.Admin, string(role), role, password))(s.t).Name
}

// client returns a client with both a session and a token.
func (s *site) client(role access.Role) *kit.Client {
	token := kit.Must(s.Accounts.AddToken(s.t.Context(), kit.Admin, string(role), account.Grant{Role: role}))(s.t)
	return kit.NewClient(s.t, s.url, token).SignIn(s.user(role), password)
}
