// Package notify posts to named hooks: notifications about runs, and inbox batches.
package notify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"steward/internal/message"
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
		return Hook{}, problem.Flag("hook", "The hook %q must be an http:// or https:// address.", name)
	}
	return Hook{name, u}, nil
}

// Refusal is a hook's answer other than success.
type Refusal struct {
	Hook   string
	Status int
	// RetryAfter is how long the hook asked to be left alone, if it did.
	RetryAfter time.Duration
}

// AboutTheBody reports whether the same body would get the same answer, while another might not.
func (r Refusal) AboutTheBody() bool {
	return r.Status == http.StatusBadRequest || r.Status == http.StatusRequestEntityTooLarge || r.Status == http.StatusUnprocessableEntity
}

// RetryAfter returns how long the hook that failed with err asked to be left alone.
func RetryAfter(err error) time.Duration {
	refusal, _ := errors.AsType[Refusal](err)
	return refusal.RetryAfter
}

// retryAfter reads the header, which is seconds or a date.
func retryAfter(header string) time.Duration {
	const longest = 6 * time.Hour
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(date), 0), longest)
	}
	return 0
}

// ErrTimeout is in the error of a post that was not answered in time.
var ErrTimeout = problem.New(problem.Unavailable, "notify.timeout")

func (r Refusal) Error() string { return r.Says().String() }

// Says implements message.Speaker.
func (r Refusal) Says() message.Message {
	return message.New("notify.refused", r.Hook, r.Status, http.StatusText(r.Status))
}

// Explain turns a Refusal into a problem that a user may be shown.
func Explain(err error) error {
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return problem.New(problem.Unavailable, refusal.Says())
	}
	return err
}

// PostTimeout is how long a hook has to answer.
func (s *Service) PostTimeout() time.Duration { return cmp.Or(s.Timeout, 10*time.Second) }

// A redirect would turn the POST into a GET that seems to succeed.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Post sends JSON to a hook once, signed as Standard Webhooks specifies. A repeat has the same id.
func (s *Service) Post(ctx context.Context, hookName, id string, body []byte) error {
	hook, err := s.Find(hookName)
	if err != nil {
		return err
	}
	header, err := s.sign(ctx, hookName, id, body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.PostTimeout(), ErrTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.url.String(), bytes.NewReader(body))
	if err != nil {
		return unreachable(hook, err)
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return unreachable(hook, err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return Refusal{Hook: hook.Name, Status: response.StatusCode, RetryAfter: retryAfter(response.Header.Get("Retry-After"))}
	}
	return nil
}

// unreachable drops the address that net/http puts in its errors.
func unreachable(hook Hook, err error) error {
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return problem.Wrap(err, problem.Unavailable, "notify.unreachable", hook.Name, err)
}
