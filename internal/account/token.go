package account

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"steward/internal/access"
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

// AddToken makes an API token and returns its secret.
func (s *Service) AddToken(ctx context.Context, by access.Actor, name string, role access.Role) (secret string, err error) {
	if err := words.Name(&name); err != nil {
		return "", err
	}
	if err := checkRole(role); err != nil {
		return "", err
	}
	err = s.db.Audited(ctx, by, "", message.New("account.audit_add_token", name, role), func(tx store.Tx) error {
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
		secret, err = s.issue(tx, store.Token, name, role, 0)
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
	actor := access.Actor{Name: "token " + c.Name, Role: c.Role, Origin: access.API}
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
