// Package notify posts to named hooks: notifications about runs, and inbox batches.
package notify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	netmail "net/mail"
	"net/url"
	"strconv"
	"time"

	"steward/internal/mail"
	"steward/internal/message"
	"steward/internal/problem"
)

// Hook is where to post. Its address is often a secret, so it reaches no page, log or table.
type Hook struct {
	Name string
	url  *url.URL

	// These are set for a mailto: address.
	recipients []string
	sender     *mail.Sender
}

// NewHook reads a hook's address. The sender is nil if the settings name no mail server.
func NewHook(name, address string, sender *mail.Sender) (Hook, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "mailto" && (u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return Hook{}, problem.Flag("hook", "The hook %q must be an http://, https:// or mailto: address.", name)
	}
	hook := Hook{Name: name, url: u}
	if u.Scheme != "mailto" {
		return hook, nil
	}
	people, err := netmail.ParseAddressList(u.Opaque)
	if err != nil || sender == nil {
		return Hook{}, problem.Flag("hook", "The hook %q needs e-mail addresses, as in mailto:a@example.com,b@example.com, and --smtp.", name)
	}
	for _, person := range people {
		hook.recipients = append(hook.recipients, person.Address)
	}
	hook.sender = sender
	return hook, nil
}

// IsMail reports whether the hook is e-mail addresses, which take only notifications.
func (h Hook) IsMail() bool { return h.sender != nil }

// Refusal is a hook's answer other than success.
type Refusal struct {
	Hook string
	// Status is that of HTTP, or else a robot's own code, with its Reason.
	Status int
	Reason string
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

// ReadRetryAfter reads the header, which is seconds or a date.
func ReadRetryAfter(header string) time.Duration {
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
	return message.New("notify.refused", r.Hook, strconv.Itoa(r.Status), cmp.Or(r.Reason, http.StatusText(r.Status)))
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
	secret, err := s.Secret(ctx, hookName)
	if err != nil {
		return err
	}
	header, err := Sign(secret, id, body)
	if err != nil {
		return err
	}
	_, err = s.post(ctx, hook, header, body)
	return err
}

// post returns the start of a hook's answer, if that is a success.
func (s *Service) post(ctx context.Context, hook Hook, header http.Header, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.PostTimeout(), ErrTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, unreachable(hook, err)
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return nil, unreachable(hook, err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16)) // the status stands even if the rest is lost
	if response.StatusCode/100 != 2 {
		return nil, Refusal{Hook: hook.Name, Status: response.StatusCode, RetryAfter: ReadRetryAfter(response.Header.Get("Retry-After"))}
	}
	return answer, nil
}

// unreachable drops the address that net/http puts in its errors.
func unreachable(hook Hook, err error) error {
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return problem.Wrap(err, problem.Unavailable, "notify.unreachable", hook.Name, err)
}
