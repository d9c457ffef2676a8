package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"steward/internal/manifest"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// remote is a Steward's API.
type remote struct {
	base, token string
	client      *http.Client
}

func newRemote(address, token string) (remote, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return remote{}, problem.Flag("server", "--server must be an http:// or https:// address.")
	}
	if token == "" {
		return remote{}, problem.Flag("token", "--server needs --token, or STEWARD_TOKEN.")
	}
	// A redirect would turn a POST into a GET that seems to succeed.
	client := &http.Client{Timeout: 2 * time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	const prefix = "/api/v1"
	return remote{base: strings.TrimSuffix(strings.TrimRight(address, "/"), prefix) + prefix, token: strings.TrimSpace(token), client: client}, nil
}

// send makes a call, such as "GET /runs", and returns the body of a success.
func (r remote) send(ctx context.Context, route, contentType, body string) ([]byte, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, r.base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	request.Header.Set("Content-Type", contentType)
	response, err := r.client.Do(request)
	if err != nil {
		return nil, problem.New(problem.Unavailable, message.Text("The server did not answer: "+message.Of(errors.Unwrap(err)).String()))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 == 2 {
		return answer, err
	}
	refusal := struct{ Detail string }{"The server answered " + response.Status + "."}
	_ = json.Unmarshal(answer, &refusal) // a proxy's answer has no detail
	if response.StatusCode/100 == 5 {
		return nil, problem.New(problem.Unavailable, message.Text(refusal.Detail))
	}
	return nil, problem.New(problem.Conflict, message.Text(refusal.Detail))
}

func decode[T any](answer []byte, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(answer, &value); err != nil {
		return value, errors.New("the server's answer is not Steward's")
	}
	return value, nil
}

const asJSON = "application/json"

func (r remote) runJob(ctx context.Context, job string, args runner.Args) (runner.View, error) {
	body, err := json.Marshal(struct {
		Args runner.Args `json:"args,omitempty"`
	}{args})
	if err != nil {
		return runner.View{}, err
	}
	return decode[runner.View](r.send(ctx, "POST /jobs/"+url.PathEscape(job)+"/run", asJSON, string(body)))
}

func (r remote) look(ctx context.Context, id string) (runner.View, error) {
	return decode[runner.View](r.send(ctx, "GET /runs/"+url.PathEscape(id), asJSON, ""))
}

func (r remote) runs(ctx context.Context, state store.State, most int) ([]runner.View, error) {
	const pageSize = 500
	runs, query := []runner.View{}, url.Values{}
	if state != "" {
		query.Set("state", string(state))
	}
	for {
		query.Set("limit", strconv.Itoa(min(most-len(runs), pageSize)))
		page, err := decode[[]runner.View](r.send(ctx, "GET /runs?"+query.Encode(), asJSON, ""))
		runs = append(runs, page...)
		if err != nil || len(page) < pageSize || len(runs) == most {
			return runs, err
		}
		query.Set("after", page[pageSize-1].ID)
	}
}

func (r remote) cancel(ctx context.Context, id string) (runner.View, error) {
	return decode[runner.View](r.send(ctx, "POST /runs/"+url.PathEscape(id)+"/cancel", asJSON, ""))
}

func (r remote) export(ctx context.Context) (string, error) {
	file, err := r.send(ctx, "GET /export", asJSON, "")
	return string(file), err
}

func (r remote) apply(ctx context.Context, file string, options manifest.Options) (manifest.Result, error) {
	route := fmt.Sprintf("POST /apply?dry_run=%t&prune=%t", options.DryRun, options.Prune)
	return decode[manifest.Result](r.send(ctx, route, "application/yaml", file))
}
