package account

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// How long secrets last.
const (
	SessionLife = 7 * 24 * time.Hour
	linkLife    = 24 * time.Hour
)

// Wrong passwords allowed in a window. The limit on a name alone is high, so that a stranger cannot easily lock its owner out.
const (
	attemptWindow   = 15 * time.Minute
	perNameAndPlace = 5
	perPlace        = 30
	perName         = 100
)

// Secrets are random and long, so a fast hash is enough.
func hashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// issue stores a new credential and returns its secret, which is never seen again.
func (s *Service) issue(ctx context.Context, kind store.CredentialKind, name string, role access.Role, life time.Duration) (string, error) {
	secret := rand.Text()
	if kind == store.Token {
		secret = "stw_" + secret // so that scanners for leaked secrets can know it
	}
	c := store.Credential{ID: store.NewID(), Hash: hashSecret(secret), Kind: kind, Name: name, Role: role, CreatedAt: store.Now()}
	if life > 0 {
		c.ExpiresAt = store.At(time.Now().Add(life))
	}
	return secret, s.db.AddCredential(ctx, c)
}

func (s *Service) find(ctx context.Context, kind store.CredentialKind, secret string, refusal message.Message) (store.Credential, error) {
	c, err := s.db.Credential(ctx, kind, hashSecret(secret))
	if problem.Is(err, problem.NotFound) {
		err = problem.New(problem.Unauthorized, refusal)
	}
	return c, err
}

// decoy takes as long to check as a real hash, so the time of a refusal does not tell whether a name exists.
var decoy = sync.OnceValue(func() string {
	hash, _ := hashPassword(rand.Text())
	return hash
})

// SignIn checks a password from a network address, and returns the secret of a new session.
func (s *Service) SignIn(ctx context.Context, name, password, place string) (string, error) {
	name = canonical(name)
	// The address comes first, so that one that is past its limit fills no more rows.
	counters := []struct {
		who  string
		most int
	}{{hashSecret("place " + place), perPlace}, {hashSecret(place + " " + name), perNameAndPlace}, {hashSecret("name " + name), perName}}
	for _, counter := range counters {
		attempts, err := s.db.CountAttempt(ctx, counter.who, attemptWindow)
		if err != nil {
			return "", err
		}
		if attempts > counter.most {
			return "", problem.New(problem.TooOften, "account.too_many_tries")
		}
	}
	u, err := s.db.User(ctx, name)
	if problem.Is(err, problem.NotFound) {
		u.PasswordHash = decoy()
	} else if err != nil {
		return "", err
	}
	if len(password) > MaxPassword || bcrypt.CompareHashAndPassword([]byte(u.PasswordHash), []byte(password)) != nil {
		return "", &problem.Error{Code: problem.Unauthorized, Field: "password", Message: "account.wrong_password"}
	}
	for _, counter := range counters {
		if err := s.db.ForgiveAttempt(ctx, counter.who); err != nil {
			return "", err
		}
	}
	return s.startSession(ctx, u)
}

// startSession signs in a user who was read a moment ago, unless an admin has changed or deleted them since.
func (s *Service) startSession(ctx context.Context, u store.User) (secret string, err error) {
	err = s.db.Audited(ctx, access.Actor{Name: u.Name, Origin: access.Web}, "", "account.audit_sign_in", func(tx store.Tx) (err error) {
		if err := s.db.Lock(tx, "users"); err != nil {
			return err
		}
		now, err := s.db.User(tx, u.Name)
		if err != nil {
			return err
		}
		if now.PasswordHash != u.PasswordHash || now.Role != u.Role {
			return problem.New(problem.Unauthorized, "account.just_changed")
		}
		secret, err = s.issue(tx, store.Session, u.Name, u.Role, SessionLife)
		return err
	})
	return secret, err
}

// ChangePassword lets users who know their password choose another. It returns a new session, since all others end.
func (s *Service) ChangePassword(ctx context.Context, by access.Actor, current, next, place string) (string, error) {
	if _, err := s.SignIn(ctx, by.Name, current, place); problem.Is(err, problem.Unauthorized) {
		return "", problem.Field("current", "account.wrong_current")
	} else if err != nil {
		return "", err
	}
	if err := s.SetPassword(ctx, by, by.Name, next); err != nil {
		return "", err
	}
	return s.SignIn(ctx, by.Name, next, place)
}

// Session returns who a session belongs to.
func (s *Service) Session(ctx context.Context, secret string) (access.Actor, error) {
	c, err := s.find(ctx, store.Session, secret, "account.sign_in_first")
	return access.Actor{Name: c.Name, Role: c.Role, Origin: access.Web}, err
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	_, err := s.spend(ctx, store.Session, secret)
	return err
}

const spentLink message.Message = "account.spent_link"

// spend uses up a credential. Of two who spend one at once, one succeeds.
func (s *Service) spend(ctx context.Context, kind store.CredentialKind, secret string) (store.Credential, error) {
	c, err := s.find(ctx, kind, secret, spentLink)
	if err != nil {
		return c, err
	}
	first, err := s.db.DeleteCredential(ctx, c.ID)
	if err != nil {
		return c, err
	}
	if !first {
		return c, problem.New(problem.Unauthorized, spentLink)
	}
	return c, nil
}

// SetupLink returns the secret with which the first admin is made, or "" if there is an admin.
func (s *Service) SetupLink(ctx context.Context) (string, error) {
	if has, err := s.hasAdmin(ctx); err != nil || has {
		return "", err
	}
	return s.issue(ctx, store.SetupLink, "", access.Admin, linkLife)
}

// CheckSetupLink refuses a link that SetUp would.
func (s *Service) CheckSetupLink(ctx context.Context, secret string) error {
	_, err := s.find(ctx, store.SetupLink, secret, spentLink)
	return err
}

// SetUp makes the first admin, and returns a session.
func (s *Service) SetUp(ctx context.Context, secret, name, password string) (session string, err error) {
	if err := s.CheckSetupLink(ctx, secret); err != nil {
		return "", err
	}
	u, err := newUser(name, access.Admin, password)
	if err != nil {
		return "", err
	}
	err = s.db.Tx(ctx, func(tx store.Tx) (err error) {
		if _, err := s.spend(tx, store.SetupLink, secret); err != nil {
			return err
		}
		if err := s.add(tx, access.Actor{Name: u.Name, Origin: access.Web}, u); err != nil {
			return err
		}
		session, err = s.startSession(tx, u)
		return err
	})
	return session, err
}

// SignInLink returns a secret that signs a user in once.
func (s *Service) SignInLink(ctx context.Context, u store.User) (string, error) {
	return s.issue(ctx, store.SignInLink, u.Name, u.Role, linkLife)
}

// FollowLink spends a sign-in link, and returns a session.
func (s *Service) FollowLink(ctx context.Context, secret string) (string, error) {
	c, err := s.spend(ctx, store.SignInLink, secret)
	if err != nil {
		return "", err
	}
	u, err := s.db.User(ctx, c.Name)
	if err != nil {
		return "", err
	}
	return s.startSession(ctx, u)
}
