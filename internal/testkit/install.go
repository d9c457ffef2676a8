package testkit

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"steward/internal/runner"
	"steward/internal/store"
)

// Installation runs the real programs, all with the same settings.
type Installation struct {
	Programs
	Flags []string

	tb    testing.TB
	token string
}

// Install makes an installation with a data folder of its own.
func Install(tb testing.TB, programs Programs, flags ...string) *Installation {
	return &Installation{Programs: programs, Flags: append([]string{"--data", ShortDir(tb)}, flags...), tb: tb}
}

// Start starts a program with some text on its standard input.
func (in *Installation) Start(program, input string, args ...string) *Process {
	in.tb.Helper()
	cmd := Command(program, append(args, in.Flags...)...)
	cmd.Stdin = strings.NewReader(input)
	return Start(in.tb, cmd)
}

// Do runs a command that must succeed, and returns its standard output.
func (in *Installation) Do(program string, args ...string) string {
	in.tb.Helper()
	p := in.Start(program, "", args...)
	if status := p.Status(); status != 0 {
		in.tb.Fatalf("%q exited with %d: %s", args, status, &p.Err)
	}
	return p.Out.String()
}

// Job runs a one-off job that must succeed.
func (in *Installation) Job(args ...string) (run runner.View) {
	in.tb.Helper()
	OK(in.tb, json.Unmarshal([]byte(in.Do(in.Scheduler, append(args, "--json")...)), &run))
	return run
}

// Worker starts scheduler serve.
func (in *Installation) Worker(args ...string) *Process {
	in.tb.Helper()
	p := in.Start(in.Scheduler, "", append([]string{"serve"}, args...)...)
	in.awaitOutput(p, &p.Err, "worker started")
	return p
}

func (in *Installation) awaitOutput(p *Process, output fmt.Stringer, text string) {
	in.tb.Helper()
	Eventually(in.tb, "it says "+text, func() bool { return p.Exited() || strings.Contains(output.String(), text) })
	if p.Exited() {
		in.tb.Fatalf("%q stopped: %s", p.Args, &p.Err)
	}
}

// Serve starts admin serve, and returns a client with an admin's token.
func (in *Installation) Serve(args ...string) (*Process, *Client) {
	in.tb.Helper()
	if in.token == "" {
		in.token = strings.TrimSpace(in.Do(in.Admin, "token", "add", store.NewID(), "--role", "admin"))
	}
	p := in.Start(in.Admin, "", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	in.awaitOutput(p, &p.Out, "http://")
	client := NewClient(in.tb, regexp.MustCompile(`http://[0-9.:]+`).FindString(p.Out.String()), in.token)
	Equal(in.tb, "its health", client.Send("GET /healthz", nil).Status, http.StatusOK)
	return p, client
}

// Await polls a run until it is no longer active, and fails unless it has succeeded.
func (c *Client) Await(run runner.View) runner.View {
	c.tb.Helper()
	Eventually(c.tb, "the run is over", func() bool {
		run = Call[runner.View](c, "GET /runs/"+run.ID, nil)
		return !runner.Active(run.State)
	})
	Equal(c.tb, "the state of a run with error "+run.Error, run.State, store.Succeeded)
	return run
}
