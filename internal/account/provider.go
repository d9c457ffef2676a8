package account

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// providerSessionLife is short, since a person's groups are read only as they sign in.
const providerSessionLife = 12 * time.Hour

// A Provider is an OpenID Connect issuer. It is asked only while someone signs in, so one that is down stops nothing else.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Roles has that of each group. Someone in several gets the one that may do most.
	Roles map[string]access.Role
}

// A Trip is a sign-in under way at the provider. The browser keeps it in a cookie.
type Trip struct {
	State, Nonce, Verifier string
	// Callback is where the provider sends the browser back to, and Next the page after that.
	Callback, Next string
}

func (p *Provider) connect(ctx context.Context, callback string) (*oidc.Provider, *oauth2.Config, error) {
	issuer, err := oidc.NewProvider(ctx, p.Issuer)
	if err != nil {
		slog.Warn("cannot reach the identity provider", "error", err)
		return nil, nil, problem.New(problem.Unavailable, "account.provider_down")
	}
	config := &oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: issuer.Endpoint(), RedirectURL: callback, Scopes: []string{oidc.ScopeOpenID, "profile", "email"}}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	if issuer.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") { // others refuse a scope that they do not know
		config.Scopes = append(config.Scopes, "groups")
	}
	return issuer, config, nil
}

const providerTimeout = 10 * time.Second

// BeginTrip returns a new trip, and the provider's address for it.
func (s *Service) BeginTrip(ctx context.Context, callback, next string) (Trip, string, error) {
	if s.Provider == nil {
		return Trip{}, "", problem.New(problem.NotFound, noProvider)
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	trip := Trip{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Callback: callback, Next: next}
	_, config, err := s.Provider.connect(ctx, callback)
	if err != nil {
		return trip, "", err
	}
	return trip, config.AuthCodeURL(trip.State, oidc.Nonce(trip.Nonce), oauth2.S256ChallengeOption(trip.Verifier)), nil
}

const noProvider message.Message = "account.no_provider"

// claims are what an ID token says of a person.
type claims struct {
	Subject  string          `json:"sub"`
	Username string          `json:"preferred_username"`
	Email    string          `json:"email"`
	Party    string          `json:"azp"`
	Groups   json.RawMessage `json:"groups"`
}

// redeem returns what the provider vouches for.
func (p *Provider) redeem(ctx context.Context, trip Trip, code string) (c claims, _ error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	issuer, config, err := p.connect(ctx, trip.Callback)
	if err != nil {
		return c, err
	}
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(trip.Verifier))
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused { // its body may quote the code
		return c, fmt.Errorf("the provider refused the code: %q", refusal.ErrorCode)
	}
	if err != nil {
		return c, err
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := issuer.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if err != nil {
		return c, err
	}
	if err := token.Claims(&c); err != nil {
		return c, err
	}
	if token.Nonce != trip.Nonce || c.Subject == "" || !words.Plain(c.Subject) || c.Party != "" && c.Party != p.ClientID {
		return c, errors.New("the token was not made for this sign-in")
	}
	return c, nil
}

// roleOf returns the role of someone's groups, which are a list or one name. It is empty if none is mapped.
func (p *Provider) roleOf(c claims) access.Role {
	groups := make([]string, 1)
	if json.Unmarshal(c.Groups, &groups[0]) != nil && json.Unmarshal(c.Groups, &groups) != nil {
		return ""
	}
	for _, role := range access.Anyone {
		if slices.ContainsFunc(groups, func(group string) bool { return p.Roles[group] == role }) {
			return role
		}
	}
	return ""
}

// EndTrip takes what the provider sent the browser back with, and returns the secret of a new session.
func (s *Service) EndTrip(ctx context.Context, trip Trip, state, code, place string) (string, error) {
	if s.Provider == nil {
		return "", problem.New(problem.NotFound, noProvider)
	}
	if trip.State == "" || trip.State != state {
		return "", problem.New(problem.Unauthorized, "account.stale_trip")
	}
	attempts, err := s.db.CountAttempt(ctx, hashSecret("trip "+place), attemptWindow)
	if err != nil || attempts > perPlace {
		return "", cmp.Or(err, problem.New(problem.TooOften, "account.too_many_tries"))
	}
	by := access.Actor{Name: unknownPerson, Origin: access.Web, Place: place}
	c, err := s.Provider.redeem(ctx, trip, code)
	if err == nil {
		err = s.spendNonce(ctx, trip.Nonce)
	}
	if err != nil {
		failure := s.db.Record(ctx, by, "", message.New("account.audit_refused_trip", store.Text(err.Error())))
		return "", cmp.Or(failure, problem.New(problem.Unauthorized, "account.refused_trip"))
	}
	if err := s.db.ForgiveAttempt(ctx, hashSecret("trip "+place)); err != nil {
		return "", err
	}
	u, err := s.admit(ctx, c, by)
	if err != nil {
		return "", err
	}
	if u.Role == "" {
		return "", problem.New(problem.Forbidden, "account.no_group")
	}
	return s.signIn(ctx, u, place)
}

// spendNonce refuses an answer that has been used, even if the provider would take its code again.
func (s *Service) spendNonce(ctx context.Context, nonce string) error {
	first, err := s.db.ClaimForm(ctx, hashSecret("nonce "+nonce))
	if err == nil && !first {
		return errors.New("it has been used before")
	}
	return err
}

// admit returns the user whom the provider knows by a subject, with the role that they have now. One with none is removed.
func (s *Service) admit(ctx context.Context, c claims, by access.Actor) (u store.User, err error) {
	role := s.Provider.roleOf(c)
	err = s.db.Tx(ctx, func(tx store.Tx) error {
		if err := s.db.Lock(tx, "users"); err != nil {
			return err
		}
		if u, err = s.db.UserOf(tx, s.Provider.Issuer, c.Subject); problem.Is(err, problem.NotFound) {
			u, err = s.newcomer(tx, c)
		}
		if err != nil || role != "" && u.Role == role {
			return err
		}
		u.Role, by.Name = role, u.Name
		if _, err := s.db.DeleteCredentials(tx, store.Session, u.Name); err != nil {
			return err
		}
		if role == "" {
			return s.db.Audited(tx, by, u.ID, "account.audit_no_group", func(tx store.Tx) error { return s.db.DeleteUser(tx, u.Name) })
		}
		return s.db.Audited(tx, by, u.ID, message.New("account.audit_group_role", role), func(tx store.Tx) error { return s.db.SaveUser(tx, u) })
	})
	return u, err
}

// newcomer returns a user with a name that nobody has, so that they are never taken for a local account with the same address.
func (s *Service) newcomer(ctx context.Context, c claims) (store.User, error) {
	// The subject counts as their maker, so that they stay one person for approvals even under a new name.
	u := store.User{ID: store.NewID(), Issuer: s.Provider.Issuer, Subject: c.Subject, Makers: access.People(c.Subject + " at " + s.Provider.Issuer), CreatedAt: store.Now()}
	name := canonical(cmp.Or(c.Username, c.Email, c.Subject))
	if !words.Plain(name) {
		name = canonical(c.Subject)
	}
	for n, suffix := 2, "sso"; ; n, suffix = n+1, "sso "+strconv.Itoa(n) {
		u.Name = fmt.Sprintf("%.150s (%s)", name, suffix)
		if _, err := s.db.User(ctx, u.Name); problem.Is(err, problem.NotFound) {
			return u, nil
		} else if err != nil {
			return u, err
		}
	}
}
