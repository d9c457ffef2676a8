package account

import (
	"cmp"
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
func (s *Service) issue(ctx context.Context, c store.Credential, life time.Duration) (string, error) {
	secret := rand.Text()
	if c.Kind == store.Token {
		secret = "stw_" + secret // so that scanners for leaked secrets can know it
	}
	c.ID, c.Hash, c.CreatedAt = store.NewID(), hashSecret(secret), store.Now()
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
	u, err := s.checkPassword(ctx, name, password, place)
	if err != nil {
		return "", err
	}
	return s.signIn(ctx, u, place)
}

// checkPassword returns the user whose password it is, and records a failure. Past the limit on those it records no more.
func (s *Service) checkPassword(ctx context.Context, name, password, place string) (u store.User, _ error) {
	name = canonical(name)
	// The address comes first, so that one that is past its limit fills no more rows.
	counters := []struct {
		who  string
		most int
	}{{hashSecret("place " + place), perPlace}, {hashSecret(place + " " + name), perNameAndPlace}, {hashSecret("name " + name), perName}}
	for _, counter := range counters {
		attempts, err := s.db.CountAttempt(ctx, counter.who, attemptWindow)
		if err != nil {
			return u, err
		}
		if attempts > counter.most {
			return u, problem.New(problem.TooOften, "account.too_many_tries")
		}
	}
	u, err := s.db.User(ctx, name)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return u, err
	}
	hash := cmp.Or(u.PasswordHash, decoy())
	if len(password) > MaxPassword || bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil {
		by := access.Actor{Name: cmp.Or(u.Name, unknownPerson), Origin: access.Web, Place: place} // a name that nobody has may be a password, typed in the wrong field
		failure := s.db.Record(ctx, by, u.ID, "account.audit_failed_sign_in")
		return u, cmp.Or(failure, error(&problem.Error{Code: problem.Unauthorized, Field: "password", Message: "account.wrong_password"}))
	}
	for _, counter := range counters {
		if err := s.db.ForgiveAttempt(ctx, counter.who); err != nil {
			return u, err
		}
	}
	return u, nil
}

// unknownPerson is the actor of a failed sign-in that was nobody's.
const unknownPerson = "?"

// signIn starts a session, and records that.
func (s *Service) signIn(ctx context.Context, u store.User, place string) (secret string, err error) {
	err = s.db.Audited(ctx, access.Actor{Name: u.Name, Origin: access.Web, Place: place}, u.ID, "account.audit_sign_in", func(tx store.Tx) (err error) {
		secret, err = s.startSession(tx, u)
		return err
	})
	return secret, err
}

// startSession returns a session for a user who was read a moment ago, unless an admin has changed or deleted them since.
func (s *Service) startSession(tx store.Tx, u store.User) (string, error) {
	if err := s.db.Lock(tx, "users"); err != nil {
		return "", err
	}
	now, err := s.db.User(tx, u.Name)
	if err != nil {
		return "", err
	}
	if now.PasswordHash != u.PasswordHash || now.Role != u.Role {
		return "", problem.New(problem.Unauthorized, "account.just_changed")
	}
	life := SessionLife
	if u.Issuer != "" {
		life = providerSessionLife
	}
	return s.issue(tx, store.Credential{Kind: store.Session, Name: u.Name, Role: u.Role, Makers: now.Makers}, life)
}

// ChangePassword lets users who know their password choose another. It returns a new session, since all others end.
func (s *Service) ChangePassword(ctx context.Context, by access.Actor, current, next string) (session string, _ error) {
	if u, err := s.db.User(ctx, by.Name); err != nil || u.Issuer != "" {
		return "", cmp.Or(err, errManagedElsewhere)
	}
	wrong := problem.Field("current", "account.wrong_current")
	if current == "" { // as in a form that was kept through a sign-in: it is no guess, and no failed sign-in
		return "", wrong
	}
	if _, err := s.checkPassword(ctx, by.Name, current, by.Place); problem.Is(err, problem.Unauthorized) {
		return "", wrong
	} else if err != nil {
		return "", err
	}
	if err := s.SetPassword(ctx, by, by.Name, next); err != nil {
		return "", err
	}
	u, err := s.checkPassword(ctx, by.Name, next, by.Place) // someone may have set yet another
	if err != nil {
		return "", err
	}
	err = s.db.Tx(ctx, func(tx store.Tx) (err error) {
		session, err = s.startSession(tx, u)
		return err
	})
	return session, err
}

// Session returns who a session belongs to.
func (s *Service) Session(ctx context.Context, secret string) (access.Actor, error) {
	c, err := s.find(ctx, store.Session, secret, "account.sign_in_first")
	return access.Actor{Name: c.Name, Role: c.Role, Origin: access.Web, Makers: c.Makers}, err
}

// SignOut ends someone's session.
func (s *Service) SignOut(ctx context.Context, by access.Actor, secret string) error {
	return s.db.Audited(ctx, by, "", "account.audit_sign_out", func(tx store.Tx) error {
		_, err := s.spend(tx, store.Session, secret)
		return err
	})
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
	return s.issue(ctx, store.Credential{Kind: store.SetupLink, Role: access.Admin}, linkLife)
}

// CheckSetupLink refuses a link that SetUp would.
func (s *Service) CheckSetupLink(ctx context.Context, secret string) error {
	_, err := s.find(ctx, store.SetupLink, secret, spentLink)
	return err
}

// SetUp makes the first admin, and returns a session.
func (s *Service) SetUp(ctx context.Context, secret, name, password, place string) (session string, err error) {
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
		if err := s.add(tx, access.Actor{Name: u.Name, Origin: access.Web, Place: place}, u); err != nil {
			return err
		}
		session, err = s.signIn(tx, u, place)
		return err
	})
	return session, err
}

// SignInLink returns a secret that signs a user in once.
func (s *Service) SignInLink(ctx context.Context, u store.User) (string, error) {
	return s.issue(ctx, store.Credential{Kind: store.SignInLink, Name: u.Name, Role: u.Role}, linkLife)
}

// FollowLink spends a sign-in link, and returns a session.
func (s *Service) FollowLink(ctx context.Context, secret, place string) (string, error) {
	c, err := s.spend(ctx, store.SignInLink, secret)
	if err != nil {
		return "", err
	}
	u, err := s.db.User(ctx, c.Name)
	if err != nil {
		return "", err
	}
	return s.signIn(ctx, u, place)
}
