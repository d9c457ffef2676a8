// Package account knows who people are: users, their sessions, API tokens and one-time links.
package account

import (
	"context"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// The length of a password: in characters at least, and in bytes at most, which is all that bcrypt reads.
const (
	MinPassword = 8
	MaxPassword = 72
)

// Service is all that can be done with accounts.
type Service struct {
	db *store.Store

	// Provider is nil without single sign-on.
	Provider *Provider

	tokens tokenCache
	joins  sync.Map // the hour in which each token's joins of a lottery were last recorded
}

// NewService returns a service for the accounts in a database.
func NewService(db *store.Store, provider *Provider) *Service {
	return &Service{db: db, Provider: provider}
}

// canonical makes "Ana" and "ana" one user.
func canonical(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func checkRole(role access.Role) error {
	if !slices.Contains(access.Anyone, role) {
		return problem.Field("role", "account.bad_role")
	}
	return nil
}

func hashPassword(password string) (string, error) {
	if utf8.RuneCountInString(password) < MinPassword || len(password) > MaxPassword {
		return "", problem.Field("password", "account.bad_password", MinPassword, MaxPassword)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

func newUser(name string, role access.Role, password string) (u store.User, err error) {
	u = store.User{ID: store.NewID(), Name: canonical(name), Role: role, CreatedAt: store.Now()}
	if err := words.Name(&u.Name); err != nil {
		return u, err
	}
	if err := checkRole(role); err != nil {
		return u, err
	}
	u.PasswordHash, err = hashPassword(password)
	return u, err
}

// AddUser makes a user.
func (s *Service) AddUser(ctx context.Context, by access.Actor, name string, role access.Role, password string) (store.User, error) {
	u, err := newUser(name, role, password)
	if err != nil {
		return u, err
	}
	u.Makers = by.AsMaker()
	return u, s.add(ctx, by, u)
}

func (s *Service) add(ctx context.Context, by access.Actor, u store.User) error {
	return s.db.Audited(ctx, by, u.ID, message.New("account.audit_add_user", u.Name, u.Role), func(tx store.Tx) error {
		if err := s.db.SaveUser(tx, u); err != nil || u.Role != access.Admin {
			return err
		}
		_, err := s.db.DeleteCredentials(tx, store.SetupLink, "")
		return err
	})
}

// change edits a user and ends their sessions. It refuses to take away the last admin.
func (s *Service) change(ctx context.Context, by access.Actor, name string, audit message.Message, edit func(store.Tx, store.User) error) error {
	read, err := s.db.User(ctx, canonical(name))
	if err != nil {
		return err
	}
	return s.db.Audited(ctx, by, read.ID, audit, func(tx store.Tx) error {
		if err := s.db.Lock(tx, "users"); err != nil {
			return err
		}
		u, err := s.db.User(tx, canonical(name))
		if err != nil {
			return err
		}
		if err := edit(tx, u); err != nil {
			return err
		}
		has, err := s.hasAdmin(tx)
		if err != nil {
			return err
		}
		if !has && u.Role == access.Admin && u.Issuer == "" {
			return problem.New(problem.Conflict, "account.last_admin")
		}
		_, err = s.db.DeleteCredentials(tx, store.Session, u.Name)
		return err
	})
}

// hasAdmin counts only an admin who can sign in while a provider is down.
func (s *Service) hasAdmin(ctx context.Context) (bool, error) {
	users, err := s.db.Users(ctx)
	return slices.ContainsFunc(users, func(u store.User) bool { return u.Role == access.Admin && u.Issuer == "" }), err
}

var errManagedElsewhere = problem.New(problem.Conflict, "account.managed_elsewhere")

// SetRole changes a user's role.
func (s *Service) SetRole(ctx context.Context, by access.Actor, name string, role access.Role) error {
	if err := checkRole(role); err != nil {
		return err
	}
	return s.change(ctx, by, name, message.New("account.audit_set_role", name, role), func(tx store.Tx, u store.User) error {
		if u.Issuer != "" {
			return errManagedElsewhere
		}
		u.Role = role
		return s.db.SaveUser(tx, u)
	})
}

// SetPassword gives a user a new password.
func (s *Service) SetPassword(ctx context.Context, by access.Actor, name, password string) error {
	hash, err := hashPassword(password)
	if err != nil {
		return err
	}
	return s.change(ctx, by, name, message.New("account.audit_set_password", name), func(tx store.Tx, u store.User) error {
		if u.Issuer != "" {
			return errManagedElsewhere
		}
		u.PasswordHash = hash
		if u.Makers = u.Makers.With(by.AsMaker()); by.Origin == access.Terminal { // whoever knew the old password no longer does
			u.Makers = ""
		}
		return s.db.SaveUser(tx, u)
	})
}

// DeleteUser removes a user.
func (s *Service) DeleteUser(ctx context.Context, by access.Actor, name string) error {
	return s.change(ctx, by, name, message.New("account.audit_delete_user", name), func(tx store.Tx, u store.User) error {
		return s.db.DeleteUser(tx, u.Name)
	})
}
