// Package call sends an HTTP request to an application that the settings name.
package call

import (
	"cmp"
	"context"
	"errors"
	"html"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/placeholder"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// Name is the kind's name.
const Name = "call"

// Params are the request.
type Params struct {
	Endpoint    string `json:"endpoint" choices:"endpoints" name:"to" placeholder:"NAME" label:"call.endpoint" hint:"call.endpoint_hint" doc:"The name of an --endpoint."`
	Path        string `json:"path" placeholder:"PATH" label:"call.path" hint:"call.path_hint" doc:"Under the endpoint, with any query: /cache/warm?all=1"`
	Method      string `json:"method,omitempty" enum:"POST,GET,PUT,PATCH,DELETE,HEAD" default:"POST" label:"call.method" doc:"POST by default."`
	Body        string `json:"body,omitempty" multiline:"true" label:"call.body" hint:"call.body_hint" doc:"Text, such as JSON."`
	ContentType string `json:"content_type,omitempty" label:"call.content_type" hint:"call.type_hint" doc:"By default JSON for a body that begins as JSON does, and otherwise plain text."`
}

// Result is the latest answer.
type Result struct {
	Status int    `json:"status" public:"true" label:"call.status"`
	Answer string `json:"answer,omitempty" label:"call.answer" doc:"Its first 2,000 bytes."`
}

// Limits on a call.
const (
	MaxBody      = 1 << 20
	MaxPath      = 8000
	answerKept   = 2000
	usualTimeout = time.Minute // of one try, in a run that has no timeout of its own
)

var methods = []string{http.MethodPost, http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodHead}

// Kind is the call.
type Kind struct {
	Store     *store.Store
	Endpoints []Endpoint
}

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{Name: Name, Noun: "call.kind", Right: access.Manage, Help: "call.help"}
}

// Names lists the endpoints.
func (k Kind) Names() (names []string) {
	for _, e := range k.Endpoints {
		names = append(names, e.Name)
	}
	return names
}

// Secret returns the key with which the calls to an endpoint are signed. The first caller makes it.
func (k Kind) Secret(ctx context.Context, endpoint string) (string, error) {
	return k.Store.InitMeta(ctx, "endpoint secret "+endpoint, notify.NewSecret())
}

// find returns the endpoint of that name. No name means the only one.
func (k Kind) find(name string) (Endpoint, error) {
	for _, e := range k.Endpoints {
		if e.Name == name || name == "" && len(k.Endpoints) == 1 {
			return e, nil
		}
	}
	return Endpoint{}, problem.Field("endpoint", "call.no_endpoint", name)
}

// Plan implements runner.Kind.
func (k Kind) Plan(_ context.Context, _ access.Actor, p *Params) (plan runner.Plan, _ error) {
	endpoint, err := k.find(p.Endpoint)
	if err != nil {
		return plan, err
	}
	p.Endpoint = endpoint.Name
	p.Method = cmp.Or(strings.ToUpper(p.Method), http.MethodPost)
	if p.Path = strings.TrimSpace(p.Path); p.Path == "" {
		p.Path = "/"
	}
	switch _, _, typeErr := mime.ParseMediaType(p.contentType()); {
	case !slices.Contains(methods, p.Method):
		return plan, problem.Field("method", "call.bad_method", strings.Join(methods, ", "))
	case len(p.Body) > MaxBody || len(p.Path) > MaxPath:
		return plan, problem.Field("body", "call.too_large", MaxBody, MaxPath)
	case typeErr != nil:
		return plan, problem.Field("content_type", "call.bad_type")
	}
	_, err = endpoint.resolve(p.Path)
	path, _, _ := strings.Cut(p.Path, "?") // the detail goes in the audit log, and a query may hold a secret
	return runner.Plan{Title: message.New("call.run_title", p.Endpoint), Detail: message.Text(p.Method + " " + path)}, err
}

func (p Params) contentType() string {
	if p.Body == "" || placeholder.LooksLikeJSON(p.Body) {
		return cmp.Or(p.ContentType, "application/json")
	}
	return cmp.Or(p.ContentType, "text/plain; charset=utf-8")
}

// Placeholders implements runner.Template.
func (Kind) Placeholders(_ context.Context, p Params) ([]string, error) {
	return placeholder.Names(map[string]string{"path": p.Path, "body": p.Body})
}

// Fill implements runner.Template. A value is escaped for where it stands: the path, the query, or a body of some type.
func (Kind) Fill(p Params, args runner.Args) (Params, error) {
	path, query, hasQuery := strings.Cut(p.Path, "?")
	p.Path = placeholder.Fill(path, args, url.PathEscape)
	if hasQuery {
		p.Path += "?" + placeholder.Fill(query, args, url.QueryEscape)
	}
	p.ContentType = p.contentType() // which a value must not change
	switch mediaType := strings.ToLower(p.ContentType); {
	case strings.Contains(mediaType, "json"):
		p.Body = placeholder.FillJSON(p.Body, args)
	case strings.Contains(mediaType, "urlencoded"):
		p.Body = placeholder.Fill(p.Body, args, url.QueryEscape)
	case strings.Contains(mediaType, "xml") || strings.Contains(mediaType, "html"):
		p.Body = placeholder.Fill(p.Body, args, html.EscapeString)
	default:
		p.Body = placeholder.Fill(p.Body, args, placeholder.Literal)
	}
	return p, nil
}

// Work implements runner.Kind. A request that may have been lost is sent again, with the same Idempotency-Key.
func (k Kind) Work(ctx context.Context, a *runner.Attempt[runner.None, Result], p Params) error {
	if a.Result.Status/100 == 2 {
		return nil
	}
	endpoint, err := k.find(p.Endpoint)
	if err != nil { // another worker may have it
		return problem.New(problem.Unavailable, message.Of(err))
	}
	if a.Run.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, usualTimeout)
		defer cancel()
	}
	request, err := k.newRequest(ctx, endpoint, a.Run.ID, p)
	if err != nil {
		return err
	}
	if err := a.Proceed(ctx); err != nil {
		return err
	}
	response, err := endpoint.client().Do(request)
	if err != nil { // net/http's own error has the address
		return problem.Wrap(err, problem.Unavailable, "call.unreachable", endpoint.Name, errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, answerKept)) // the status stands even if the rest is lost
	answered := message.New("call.answered", endpoint.Name, response.StatusCode, http.StatusText(response.StatusCode))
	a.Report(0, answered)
	if err := a.SaveResult(ctx, Result{Status: response.StatusCode, Answer: store.Text(string(answer))}); err != nil {
		return err
	}
	return judge(response, answered)
}

func (k Kind) newRequest(ctx context.Context, endpoint Endpoint, runID string, p Params) (*http.Request, error) {
	address, err := endpoint.resolve(p.Path)
	if err != nil {
		return nil, err
	}
	secret, err := k.Secret(ctx, endpoint.Name)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, p.Method, address.String(), strings.NewReader(p.Body))
	if err != nil {
		return nil, err
	}
	if request.Header, err = notify.Sign(secret, runID, []byte(p.Body)); err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", p.contentType())
	request.Header.Set("Idempotency-Key", runID)
	return request, nil
}

// judge says whether an answer is a success, a failure that may pass, or one that will not.
func judge(response *http.Response, answered message.Message) error {
	switch status := response.StatusCode; {
	case status/100 == 2:
		return nil
	case status/100 == 5 || status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests:
		return runner.Later{Err: problem.New(problem.Unavailable, answered), After: notify.ReadRetryAfter(response.Header.Get("Retry-After"))}
	case status/100 == 3:
		answered = message.Sentences(answered, "call.redirect")
	}
	return problem.New(problem.Conflict, answered)
}
