package testkit

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"
)

// A Provider is an OpenID Connect issuer that signs in whoever its Claims describe, without asking. It checks the client's secret and PKCE.
type Provider struct {
	*httptest.Server

	mu     sync.Mutex
	claims Claims
	grants map[string]url.Values // the request for each code
	// returns has the addresses that it has sent browsers back to.
	returns []string
}

// Claims are those of an ID token. The ones left empty are made right.
type Claims struct {
	Issuer   string   `json:"iss"`
	Audience string   `json:"aud"`
	Subject  string   `json:"sub"`
	Nonce    string   `json:"nonce"`
	Expiry   int64    `json:"exp"`
	Username string   `json:"preferred_username,omitempty"`
	Groups   []string `json:"groups,omitempty"`
}

// The one client that a Provider knows.
const (
	ClientID     = "steward"
	ClientSecret = "client-secret"
)

// StartProvider starts one. It takes a code any number of times, as a careless one would.
func StartProvider(tb testing.TB) *Provider {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(tb)
	signer := Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))(tb)
	mux := http.NewServeMux()
	p := &Provider{Server: httptest.NewServer(mux), grants: map[string]url.Values{}}
	tb.Cleanup(p.Close)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer": "%s", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys",
			"id_token_signing_alg_values_supported": ["ES256"]}`, p.URL)
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}})
	})
	mux.HandleFunc("/authorize", p.authorize)
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		token, err := p.token(r, signer)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": "invalid_grant"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token": "a", "token_type": "Bearer", "id_token": %q}`, token)
	})
	return p
}

// Vouch sets who signs in next.
func (p *Provider) Vouch(claims Claims) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims = claims
}

// LastReturn is the address that it last sent a browser back to.
func (p *Provider) LastReturn() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.returns[len(p.returns)-1]
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	code, asked := rand.Text(), r.URL.Query()
	p.grants[code] = asked
	back := asked.Get("redirect_uri") + "?" + url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode()
	p.returns = append(p.returns, back)
	http.Redirect(w, r, back, http.StatusFound)
}

func (p *Provider) token(r *http.Request, signer jose.Signer) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked, c := p.grants[r.FormValue("code")], p.claims
	_, secret, _ := r.BasicAuth()
	if secret != ClientSecret || asked.Get("code_challenge_method") != "S256" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != asked.Get("code_challenge") {
		return "", errors.New("refused")
	}
	c.Issuer, c.Audience = cmp.Or(c.Issuer, p.URL), cmp.Or(c.Audience, ClientID)
	c.Nonce, c.Expiry = cmp.Or(c.Nonce, asked.Get("nonce")), cmp.Or(c.Expiry, time.Now().Add(time.Hour).Unix())
	signed, err := signer.Sign([]byte(Doc(c)))
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}
