package redisops

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A greeting is what a server says of itself. A field that it will not tell is empty.
type greeting struct{ server, version, mode, role string }

// doer is a client or a single connection.
type doer interface {
	Do(ctx context.Context, args ...any) *redis.Cmd
}

// greet uses HELLO, which no ACL can deny. Some proxies and old servers lack it, and are asked for INFO instead.
func greet(ctx context.Context, to doer) (greeting, error) {
	reply, err := to.Do(ctx, "HELLO", 2).Slice()
	if err == nil {
		fields := map[string]string{}
		for i := 0; i+1 < len(reply); i += 2 {
			fields[fmt.Sprint(reply[i])] = fmt.Sprint(reply[i+1])
		}
		return greeting{server: fields["server"], version: fields["version"], mode: fields["mode"], role: fields["role"]}, nil
	}
	if !unsupported(err) {
		return greeting{}, err
	}
	fields, err := info(ctx, to, "default")
	return greeting{
		server:  cmp.Or(fields["server_name"], "redis"),
		version: cmp.Or(fields["valkey_version"], fields["redis_version"]),
		mode:    cmp.Or(fields["server_mode"], fields["redis_mode"]),
		role:    fields["role"],
	}, err
}

// info returns a section of INFO, or nothing where the server denies or lacks it.
func info(ctx context.Context, to doer, section string) (map[string]string, error) {
	text, err := to.Do(ctx, "INFO", section).Text()
	if err != nil && !unsupported(err) {
		return nil, err
	}
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	return fields, nil
}

func (g greeting) replica() bool { return g.role == "replica" || g.role == "slave" }

// olderThan is false for a server that does not tell its version.
func (g greeting) olderThan(major, minor int) bool {
	var hasMajor, hasMinor int
	if _, err := fmt.Sscanf(g.version, "%d.%d", &hasMajor, &hasMinor); err != nil {
		return false
	}
	return hasMajor < major || hasMajor == major && hasMinor < minor
}
