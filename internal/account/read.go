package account

import (
	"context"

	"steward/internal/store"
)

// Users returns everyone who can sign in.
func (s *Service) Users(ctx context.Context) ([]store.User, error) { return s.db.Users(ctx) }

// Tokens returns the API tokens, without their secrets.
func (s *Service) Tokens(ctx context.Context) ([]store.Credential, error) { return s.db.Tokens(ctx) }
