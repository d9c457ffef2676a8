package main

import (
	"context"
	"strings"
	"testing"

	kit "steward/internal/testkit"

	"github.com/alecthomas/kong"

	"steward/internal/store"
)

func TestAKindGetsItsCommandFromItsTypes(t *testing.T) {
	t.Parallel()
	redis, ctx := kit.StartRedis(t), t.Context()
	s := kit.New(t, redis.URL+"/1", "staging="+redis.URL).WithCensus()
	redis.Run("SET", "a", 1)
	var help strings.Builder
	options := append(kindCommands(s.Runs.Kinds.All()), kong.Vars{"version": "test"}, kong.Writers(&help, &help), kong.Exit(func(int) {}))
	parser := kong.Must(new(cli), options...)

	parsed := kit.Must(parser.Parse([]string{"census", "--on", "staging", "--keys", "a", "--keys", "b", "--at-least", "1", "--list"}))(t)
	parsed.BindTo(ctx, (*context.Context)(nil))
	kit.OK(t, parsed.Run(s.App))
	run := kit.Must(s.Runs.Views(ctx, kit.Admin, store.RunFilter{}, store.Page{Limit: 1}))(t)[0]
	kit.Equal(t, "the result", string(run.Result), `{"present":1,"looked":2,"missing":["b"]}`)

	var stdout, stderr strings.Builder
	kit.OK(t, describe(ctx, s.App, kit.Must(s.Runs.Get(ctx, kit.Admin, run.ID))(t), &stdout, &stderr))
	kit.Equal(t, "standard output", stdout.String(), "On staging: Found 1 key. Run "+run.ID+".\n")
	kit.Contains(t, stderr.String(), "Present: 1.", "Looked: 2.", "    b\n")

	kit.OK(t, parsed.PrintUsage(false))
	kit.Contains(t, help.String(), "Count how many of some keys exist.", "Fail if fewer exist.")
}
