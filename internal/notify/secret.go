package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// sharedSecret names the one secret that all hooks had in schema 5. Each hook's own is under this name and the hook's.
const sharedSecret = "hook secret"

// Secret returns the key with which a hook's posts are signed. The first caller makes it.
func (s *Service) Secret(ctx context.Context, hook string) (string, error) {
	initial, err := s.db.Meta(ctx, sharedSecret)
	if err != nil {
		return "", err
	}
	return s.db.InitMeta(ctx, sharedSecret+" "+hook, cmp.Or(initial, NewSecret()))
}

// NewSecret returns a key for Sign.
func NewSecret() string {
	var key [32]byte
	rand.Read(key[:])
	return "whsec_" + base64.StdEncoding.EncodeToString(key[:])
}

// SettleSecrets gives each of a server's hooks its secret. The hooks of the first server after an upgrade
// keep the shared one, which their receivers know; it is then forgotten, so that later hooks get their own.
func (s *Service) SettleSecrets(ctx context.Context) error {
	if len(s.Hooks) == 0 {
		return nil
	}
	for _, hook := range s.Hooks {
		if _, err := s.Secret(ctx, hook.Name); err != nil {
			return err
		}
	}
	return s.db.DeleteMeta(ctx, sharedSecret)
}

// Sign returns the headers of a post of JSON, as Standard Webhooks specifies them.
func Sign(secret, id string, body []byte) (http.Header, error) {
	signer, err := webhooks.NewWebhook(secret)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	header := http.Header{}
	header.Set("Content-Type", "application/json")
	header.Set(webhooks.HeaderWebhookID, id)
	header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(webhooks.HeaderWebhookSignature, signature)
	return header, err
}
