// Package notify posts to named hooks: notifications about runs, and inbox batches.
package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"steward/internal/problem"
)

// Hook is where to post. Its address is often a secret, so it reaches no page, log or table.
type Hook struct {
	Name string
	url  *url.URL
}

// NewHook reads a hook's address.
func NewHook(name, address string) (Hook, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Hook{}, problem.New(problem.Invalid, "The hook %q must be an http:// or https:// address.", name)
	}
	return Hook{name, u}, nil
}

// Refusal is a hook's answer other than success.
type Refusal struct {
	Hook   string
	Status int
}

func (r Refusal) Error() string {
	return fmt.Sprintf("The hook %q answered %d %s.", r.Hook, r.Status, http.StatusText(r.Status))
}

// Explain turns a Refusal into a problem that a user may be shown.
func Explain(err error) error {
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return problem.New(problem.Unavailable, "%v", refusal)
	}
	return err
}

const postTimeout = 10 * time.Second

// A redirect would turn the POST into a GET that seems to succeed.
var client = &http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Secret returns the key with which posts are signed. The first caller makes it.
func (s *Service) Secret(ctx context.Context) (string, error) {
	var key [32]byte
	rand.Read(key[:])
	return s.Store.InitMeta(ctx, "hook secret", "whsec_"+base64.StdEncoding.EncodeToString(key[:]))
}

// Post sends JSON to a hook once, signed as Standard Webhooks specifies. A repeat has the same id.
func (s *Service) Post(ctx context.Context, hookName, id string, body []byte) error {
	hook, err := s.Find(hookName)
	if err != nil {
		return err
	}
	secret, err := s.Secret(ctx)
	if err != nil {
		return err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.url.String(), bytes.NewReader(body))
	if err != nil {
		return unreachable(hook, err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	response, err := client.Do(request)
	if err != nil {
		return unreachable(hook, err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return Refusal{hook.Name, response.StatusCode}
	}
	return nil
}

// unreachable drops the address that net/http puts in its errors.
func unreachable(hook Hook, err error) error {
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return problem.New(problem.Unavailable, "Cannot reach the hook %q: %v.", hook.Name, err)
}
