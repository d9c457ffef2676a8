package server_test

import (
	"net/http/httptest"
	"testing"

	"steward/internal/access"
	"steward/internal/server"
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
	s.server = kit.Must(server.New(s.App, options))(t)
	web.Config.Handler = s.server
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
	token := kit.Must(s.Accounts.AddToken(s.t.Context(), kit.Admin, string(role), role))(s.t)
	return kit.NewClient(s.t, s.url, token).SignIn(s.user(role), password)
}
