package lottery

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"steward/internal/fair"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/store"
)

// A private link is its lottery's id, and then a few values sealed with that lottery's secret. So a million
// entrants need no table of links, a link shows no address, and erasing the secret ends them all.

// A linkKind is both the start of a link's path and the purpose of its key.
type linkKind string

const (
	confirmLink linkKind = "/p/confirm/"
	receiptLink linkKind = "/p/receipt/"
	claimLink   linkKind = "/p/claim/"
)

// Mail programs cut a link short at some punctuation, so a link has none.
var linkEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

func keyed(key, data []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return mac.Sum(nil)
}

func saltKey(l store.Lottery) fair.SaltKey {
	return fair.SaltKey(keyed([]byte(l.Secret), []byte("salts")))
}

// path is the same each time for the same values.
func (kind linkKind) path(l store.Lottery, values ...string) string {
	plain := pack.Strings(values)
	box, _ := chacha20poly1305.New(keyed([]byte(l.Secret), []byte(kind))) // the key has the right length
	nonce := keyed([]byte(l.Secret), append([]byte("nonce "), plain...))[:chacha20poly1305.NonceSize]
	return string(kind) + l.ID + linkEncoding.EncodeToString(box.Seal(nonce, nonce, plain, nil))
}

var errBadLink = problem.New(problem.NotFound, "lottery.bad_link")

// follow returns the lottery and the values of a link, given the last part of its path.
func (s *Service) follow(ctx context.Context, kind linkKind, token string) (store.Lottery, []string, error) {
	const idLength, nonceSize = 16, chacha20poly1305.NonceSize
	sealed, err := linkEncoding.DecodeString(strings.ToLower(token[min(len(token), idLength):]))
	if err != nil || len(sealed) < nonceSize {
		return store.Lottery{}, nil, errBadLink
	}
	l, err := s.db.Lottery(ctx, token[:idLength])
	if problem.Is(err, problem.NotFound) || err == nil && l.Secret == "" {
		return store.Lottery{}, nil, errBadLink
	}
	if err != nil {
		return l, nil, err
	}
	box, _ := chacha20poly1305.New(keyed([]byte(l.Secret), []byte(kind)))
	plain, err := box.Open(nil, sealed[:nonceSize], sealed[nonceSize:], nil)
	if err != nil {
		return store.Lottery{}, nil, errBadLink
	}
	values, err := pack.ReadStrings(plain)
	return l, values, err
}

const entrantURLMeta = "entrant url"

// Announce records where entrants reach their pages, for the links that any process writes.
func (s *Service) Announce(ctx context.Context, address string) error {
	return s.db.SetMeta(ctx, entrantURLMeta, address)
}

// BaseURL begins every link for entrants. It never comes from a request, whose sender could have a link mailed that leads elsewhere.
func (s *Service) BaseURL(ctx context.Context) (string, error) {
	if s.EntrantURL != "" {
		return s.EntrantURL, nil
	}
	announced, err := s.db.Meta(ctx, entrantURLMeta)
	return cmp.Or(announced, "http://127.0.0.1:8080"), err
}
