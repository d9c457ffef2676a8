package redisops

import (
	"context"
	"embed"
	"strings"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// Scripts are sent whole with EVAL, which unlike EVALSHA works in a pipeline and on a server that has just restarted.
var (
	testIfScript    = script("conditions") + script("test_if")
	unlinkIfScript  = script("conditions") + script("unlink_if")
	expireIfScript  = script("conditions") + script("expire_if")
	persistIfScript = script("conditions") + script("persist_if")
	readTextsScript = script("read_texts")
	trimLookScript  = script("trim_rule") + script("trim_look")
	trimCountScript = script("trim_rule") + script("trim_count")
	trimScript      = script("trim_rule") + script("trim")
	retagScript     = script("retag")
	scanAmongScript = script("scan_among")
	claimScript     = script("claim")
	giveBackScript  = script("give_back")
)

// script returns a file's code without its comments and indentation.
func script(name string) string {
	source, err := luaFiles.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err)
	}
	var code strings.Builder
	for line := range strings.Lines(string(source)) {
		line = strings.TrimLeft(line, " \n")
		if !strings.HasPrefix(line, "--") {
			code.WriteString(line)
		}
	}
	return code.String()
}

// evalEach runs a script on some keys, in as few calls as the target allows, and returns so many values for each key.
// args returns the arguments of a call that has the keys at those positions.
func (c *Client) evalEach(ctx context.Context, script string, keys []string, width int, args func(positions []int) []any) ([]any, error) {
	calls := groups(keys, c.Sharded())
	cmds, err := each(ctx, c, calls, func(pipe redis.Pipeliner, positions []int) *redis.Cmd {
		call := append(make([]any, 0, 2*len(positions)+10), "EVAL", script, len(positions))
		for _, p := range positions {
			call = append(call, &keys[p])
		}
		return pipe.Do(ctx, append(call, args(positions)...)...)
	})
	if err != nil {
		return nil, err
	}
	values := make([]any, width*len(keys))
	for g, cmd := range cmds {
		reply, err := cmd.Slice()
		if err != nil {
			return nil, err
		}
		for i, p := range calls[g] {
			copy(values[width*p:], reply[width*i:width*(i+1)])
		}
	}
	return values, nil
}
