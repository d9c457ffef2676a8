package store

import (
	"context"
	"time"

	"steward/internal/access"
)

// User is a person who can sign in.
type User struct {
	ID, Name     string
	Role         access.Role
	PasswordHash string
	Makers       access.People
	// Issuer and Subject are set for someone who signs in through a provider, and has no password.
	Issuer, Subject string
	CreatedAt       Time
}

// SaveUser makes or replaces a user.
func (s *Store) SaveUser(ctx context.Context, u User) error {
	return putNamed(ctx, s, "users", u.ID, u.Name, u)
}

// User finds a user by name.
func (s *Store) User(ctx context.Context, name string) (User, error) {
	return one[User](ctx, s, "account.user", "SELECT * FROM users WHERE name = $1", name)
}

// UserOf finds the user whom a provider knows by a subject.
func (s *Store) UserOf(ctx context.Context, issuer, subject string) (User, error) {
	return one[User](ctx, s, "account.user", "SELECT * FROM users WHERE issuer = $1 AND issuer <> '' AND subject = $2", issuer, subject)
}

// Users lists all users by name.
func (s *Store) Users(ctx context.Context) ([]User, error) {
	return all[User](ctx, s, "SELECT * FROM users ORDER BY name")
}

// DeleteUser removes a user.
func (s *Store) DeleteUser(ctx context.Context, name string) error {
	return s.exec(ctx, "DELETE FROM users WHERE name = $1", name)
}

// CredentialKind is what a secret is good for.
type CredentialKind string

// The kinds of credential.
const (
	Session    CredentialKind = "session"
	Token      CredentialKind = "token"
	SetupLink  CredentialKind = "setup"
	SignInLink CredentialKind = "link"
)

// Credential is a secret that stands for someone. Only its hash is stored.
type Credential struct {
	ID, Hash             string
	Kind                 CredentialKind
	Name                 string
	Role                 access.Role
	Makers               access.People
	Scopes               List[access.Scope]
	CreatedAt, ExpiresAt Time
	UsedAt               Time // of a token, to within a minute
}

// Expired reports whether its time is over.
func (c Credential) Expired() bool { return !c.ExpiresAt.IsZero() && !c.ExpiresAt.After(time.Now()) }

// NoteUse records that a token has been used now.
func (s *Store) NoteUse(ctx context.Context, id string) error {
	return s.exec(ctx, "UPDATE credentials SET used_at = $2 WHERE id = $1", id, Now())
}

// A Thing is the id and the name of a job, a lottery or an index.
type Thing struct{ ID, Name string }

var scopeTables = map[string]string{access.Search: "tag_indexes", access.Tag: "tag_indexes", access.Join: "lotteries", access.RunJob: "jobs"}

// ThingFor finds, by its id or name, the thing that a scope's action would be on.
func (s *Store) ThingFor(ctx context.Context, action, ref string) (Thing, error) {
	return one[Thing](ctx, s, "store.row", "SELECT id, name FROM "+scopeTables[action]+" WHERE id = $1 OR name = $1 ORDER BY id = $1 DESC LIMIT 1", ref)
}

// AddCredential stores a credential.
func (s *Store) AddCredential(ctx context.Context, c Credential) error {
	return add(ctx, s, "credentials", c)
}

// Credential finds an unexpired credential.
func (s *Store) Credential(ctx context.Context, kind CredentialKind, hash string) (Credential, error) {
	return one[Credential](ctx, s, "store.row",
		"SELECT * FROM credentials WHERE hash = $1 AND kind = $2 AND (expires_at = 0 OR expires_at > $3)", hash, kind, Now())
}

// Tokens lists the API tokens by name.
func (s *Store) Tokens(ctx context.Context) ([]Credential, error) {
	return all[Credential](ctx, s, "SELECT * FROM credentials WHERE kind = $1 ORDER BY name", Token)
}

// DeleteCredential removes a credential, and reports whether it was there.
func (s *Store) DeleteCredential(ctx context.Context, id string) (bool, error) {
	return s.changed(ctx, "DELETE FROM credentials WHERE id = $1", id)
}

// DeleteCredentials removes the credentials of one kind and name, and reports whether there were any.
func (s *Store) DeleteCredentials(ctx context.Context, kind CredentialKind, name string) (bool, error) {
	return s.changed(ctx, "DELETE FROM credentials WHERE kind = $1 AND name = $2", kind, Text(name))
}

// CountAttempt counts a sign-in attempt, and returns how many there have been in the current window.
func (s *Store) CountAttempt(ctx context.Context, who string, window time.Duration) (int, error) {
	counts, err := returning[int](ctx, s, `
		INSERT INTO sign_in_attempts AS a VALUES ($1, 1, $2) ON CONFLICT (who) DO UPDATE SET
			attempts = CASE WHEN a.since < $3 THEN 1 ELSE a.attempts + 1 END,
			since = CASE WHEN a.since < $3 THEN $2 ELSE a.since END
		RETURNING attempts`, who, Now(), At(time.Now().Add(-window)))
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// ForgiveAttempt takes back an attempt that turned out to be right.
func (s *Store) ForgiveAttempt(ctx context.Context, who string) error {
	return s.exec(ctx, "UPDATE sign_in_attempts SET attempts = attempts - 1 WHERE who = $1", who)
}
