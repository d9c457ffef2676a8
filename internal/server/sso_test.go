package server_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"steward/internal/access"
	"steward/internal/server"
	kit "steward/internal/testkit"
)

func startWithProvider(t *testing.T) (*site, *kit.Provider) {
	t.Parallel()
	provider, settings := kit.StartProvider(t), kit.Settings(t)
	settings.OIDCIssuer, settings.OIDCClientID, settings.OIDCSecret = provider.URL, kit.ClientID, kit.ClientSecret
	settings.OIDCRole = []string{"cn=ops,dc=shop=admin, promo team=marketing", "staff=viewer"}
	return serve(t, kit.Open(t, settings), nil, server.Options{}), provider
}

func TestSingleSignOn(t *testing.T) {
	s, provider := startWithProvider(t)
	b := openBrowser(t, s)
	s.user(access.Admin)
	signIn := func(claims kit.Claims, shows ...string) {
		t.Helper()
		provider.Vouch(claims)
		b.open("/signin?next=/account")
		b.follow("Sign in with single sign-on")
		b.see(shows...)
	}
	ana := kit.Claims{Subject: "1", Username: "admin", Groups: []string{"staff", "promo team"}}
	signIn(ana, "admin (sso)", "marketing")
	replay := strings.TrimPrefix(provider.LastReturn(), s.url)
	ana.Username, ana.Groups = "renamed", []string{"cn=ops,dc=shop"}
	signIn(ana, "admin (sso)", "People")
	signIn(kit.Claims{Subject: "2", Username: "admin", Groups: []string{"staff"}}, "admin (sso 2)", "viewer")
	b.follow("Sign out")

	for reason, spoil := range map[string]func(*kit.Claims){
		"different provider": func(c *kit.Claims) { c.Issuer = "https://other.example" },
		"expected audience":  func(c *kit.Claims) { c.Audience = "other" },
		"expired":            func(c *kit.Claims) { c.Expiry = time.Now().Add(-time.Hour).Unix() },
		"not made for this":  func(c *kit.Claims) { c.Nonce = "other" },
	} {
		spoilt := ana
		spoil(&spoilt)
		signIn(spoilt, "was not accepted")
		kit.Contains(t, s.lastEntry().Text, reason)
	}
	b.open(replay)
	b.see("or has been used")
	ana.Groups = []string{"others"}
	signIn(ana, "None of your groups")
	kit.Equal(t, "users", len(kit.Must(s.Accounts.Users(t.Context()))(t)), 2)
	b.open("/account")
	kit.Equal(t, "where the browser is after all that", b.path(), "/signin")

	provider.Close()
	signIn(ana, "cannot be reached")
	b.signIn("admin")
	b.see("People")
}

func TestACodeIsRefusedASecondTimeEvenWithItsCookie(t *testing.T) {
	s, provider := startWithProvider(t)
	provider.Vouch(kit.Claims{Subject: "1", Groups: []string{"staff"}})
	begun := kit.NewClient(t, s.url, "").Want("GET /sso", nil)
	kit.NewClient(t, "", "").Want("GET "+begun.Header.Get("Location"), nil)
	for _, status := range []int{http.StatusSeeOther, http.StatusUnauthorized} {
		browser := kit.NewClient(t, "", "")
		browser.Header.Set("Cookie", strings.Split(begun.Header.Get("Set-Cookie"), ";")[0])
		kit.Equal(t, "the answer", browser.Send("GET "+provider.LastReturn(), nil).Status, status)
	}
	_, err := s.Accounts.SignIn(t.Context(), "1 (sso)", "", "here")
	kit.Says(t, err, "account.wrong_password")
	kit.Says(t, s.Accounts.SetPassword(t.Context(), kit.Admin, "1 (sso)", password), "account.managed_elsewhere")
}
