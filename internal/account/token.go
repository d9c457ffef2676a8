package account

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"steward/internal/access"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// tokenCache spares a busy API a query for each call. A token revoked on another machine works for up to tokenMemory more.
type tokenCache struct{ sync.Map } // by hash

const tokenMemory = time.Second

type cachedToken struct {
	actor access.Actor
	read  time.Time
}

// A Grant is what a token may do, and for how long. It has a role or scopes, never both.
type Grant struct {
	Role    access.Role
	Scopes  []string
	Expires string // such as 90d; empty for never
}

// scopes reads a grant's, and ties each to the thing that has its name now.
func (s *Service) scopes(ctx context.Context, grant Grant) (scopes []access.Scope, _ error) {
	const most = 100
	if (grant.Role == "") == (len(grant.Scopes) == 0) || len(grant.Scopes) > most {
		return nil, problem.Field("scope", "account.role_or_scopes", most)
	}
	if grant.Role != "" {
		return nil, checkRole(grant.Role)
	}
	for _, text := range access.SplitScopes(grant.Scopes) {
		scope, err := access.ParseScope(text)
		if err != nil {
			return nil, err
		}
		thing, err := s.db.ThingFor(ctx, scope.Action, scope.Name)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return nil, err
		}
		if thing.ID != "" && scope.Name != "*" {
			scope.ID, scope.Name = thing.ID, thing.Name
		}
		scopes = append(scopes, scope)
	}
	return scopes, nil
}

// CheckScope refuses an action on the thing with an id or a name, unless one of the actor's scopes allows it. With no ref, any scope of that action will do.
func (s *Service) CheckScope(ctx context.Context, by access.Actor, action, ref string) error {
	allowed := func(thing store.Thing) bool {
		return slices.ContainsFunc(by.Scopes, func(s access.Scope) bool { return s.Action == action && (ref == "" || s.Covers(thing.ID, thing.Name)) })
	}
	if allowed(store.Thing{ID: ref}) {
		return nil
	}
	thing, err := s.db.ThingFor(ctx, action, ref)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return err
	}
	if err != nil || !allowed(thing) { // whether it exists is none of the token's business
		return access.ErrOutOfScope
	}
	return nil
}

// AddToken makes an API token and returns its secret.
func (s *Service) AddToken(ctx context.Context, by access.Actor, name string, grant Grant) (secret string, err error) {
	if err := words.Name(&name); err != nil {
		return "", err
	}
	life, err := keyspace.Duration("expires", strings.TrimSpace(grant.Expires))
	if err != nil {
		return "", err
	}
	token := store.Credential{Kind: store.Token, Name: name, Role: grant.Role, Makers: by.Behind()}
	if token.Scopes, err = s.scopes(ctx, grant); err != nil {
		return "", err
	}
	audit := message.New("account.audit_add_token", name, cmp.Or(grant.Role.Says(), message.Text(strings.Join(grant.Scopes, ", "))))
	if life > 0 {
		audit = message.New("account.audit_expiring", audit, grant.Expires)
	}
	err = s.db.Audited(ctx, by, "", audit, func(tx store.Tx) error {
		if err := s.db.Lock(tx, "tokens"); err != nil {
			return err
		}
		tokens, err := s.db.Tokens(tx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(tokens, func(c store.Credential) bool { return c.Name == name }) {
			return problem.Field("name", "account.token_taken", name)
		}
		secret, err = s.issue(tx, token, life)
		return err
	})
	return secret, err
}

// RevokeToken removes an API token.
func (s *Service) RevokeToken(ctx context.Context, by access.Actor, name string) error {
	defer s.tokens.Clear()
	return s.db.Audited(ctx, by, "", message.New("account.audit_revoke_token", name), func(tx store.Tx) error {
		found, err := s.db.DeleteCredentials(tx, store.Token, name)
		if err != nil {
			return err
		}
		if !found {
			return problem.New(problem.NotFound, "account.no_token")
		}
		return nil
	})
}

// Token returns who an API token stands for.
func (s *Service) Token(ctx context.Context, secret string) (access.Actor, error) {
	hash := hashSecret(secret)
	if known, ok := s.tokens.Load(hash); ok && time.Since(known.(cachedToken).read) < tokenMemory {
		return known.(cachedToken).actor, nil
	}
	read := time.Now()
	c, err := s.find(ctx, store.Token, secret, "account.send_token")
	if err != nil {
		return access.Actor{}, err
	}
	if time.Since(c.UsedAt.Time) > time.Minute {
		_ = s.db.NoteUse(ctx, c.ID) // a full disk must not lock out the token that could free it
	}
	actor := access.Actor{Name: "token " + c.Name, Role: c.Role, Origin: access.API, Makers: c.Makers, Scopes: c.Scopes}
	if len(c.Scopes) > 0 {
		actor.TokenID = c.ID
	}
	if !c.ExpiresAt.IsZero() && time.Until(c.ExpiresAt.Time) < tokenMemory {
		return actor, nil
	}
	s.tokens.Store(hash, cachedToken{actor, read})
	return actor, nil
}

// Bearer is Token for the value of an Authorization header.
func (s *Service) Bearer(ctx context.Context, header string) (access.Actor, error) {
	scheme, secret, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	return s.Token(ctx, strings.TrimSpace(secret))
}
