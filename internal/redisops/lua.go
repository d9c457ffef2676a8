package redisops

import (
	"embed"
	"strings"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// Scripts are sent whole with EVAL, which unlike EVALSHA works in a pipeline and on a server that has just restarted.
var (
	unlinkIfScript = script("unlink_if")
	retagScript    = script("retag")
	claimScript    = script("claim")
	giveBackScript = script("give_back")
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
