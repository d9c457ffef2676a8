// Package redisops holds every command that Steward sends to a user's Redis. It
// knows nothing of runs or SQL, and keeps each call short so that other clients
// are not held up.
package redisops

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"steward/internal/problem"
)

// Failures are returned to callers; go-redis would print them as well.
func init() { logging.Disable() }

// Target is a named Redis: one server, a Sentinel group or a cluster. It connects on first use.
type Target struct {
	Name string
	// Address identifies the data, and holds no credentials: "host:6379/0" or "sentinel:master/0".
	Address string

	options  *redis.Options
	failover *redis.FailoverOptions // set for Sentinel
	client   atomic.Pointer[Client]
	quiet    *Target
}

// NewTarget reads a go-redis URL. One with master_name is a Sentinel; ca, cert and key name PEM files for TLS.
func NewTarget(name, address string) (*Target, error) {
	t := &Target{Name: name}
	if err := t.parse(address); err != nil {
		return nil, problem.Flag("target", "The address of Redis %q is wrong: %v.", name, err)
	}
	t.quiet = t.quietTwin()
	return t, nil
}

func (t *Target) parse(address string) error {
	// Parsers quote what they reject, and a password with a stray "/" or "?" can end up in any part.
	malformed := errors.New("write it as redis://[user:password@]host:port[/db], rediss://… or unix:///path, with any punctuation in the password percent-encoded")
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" || u.Fragment != "" {
		return malformed
	}
	query := u.Query()
	files := tlsFiles{ca: query.Get("ca"), cert: query.Get("cert"), key: query.Get("key")}
	for _, ours := range []string{"ca", "cert", "key"} {
		query.Del(ours)
	}
	u.RawQuery = query.Encode()

	if query.Has("master_name") {
		if t.failover, err = redis.ParseFailoverURL(u.String()); err != nil {
			return malformed
		}
		f := t.failover
		f.Protocol = 2
		f.MaxRetries = -1
		f.ContextTimeoutEnabled = true
		f.DisableIdentity = true
		f.PoolSize = poolSize
		f.DialerRetries, f.DialTimeout = 1, dialTimeout
		t.Address = fmt.Sprintf("sentinel:%s/%d", f.MasterName, f.DB)
		f.Dialer, err = newTLSDialer(f.TLSConfig, files)
		return err
	}
	if t.options, err = redis.ParseURL(u.String()); err != nil {
		return malformed
	}
	// A command whose reply is lost is never sent again behind the caller's back.
	o := t.options
	o.Protocol = 2
	o.MaxRetries = -1
	o.ContextTimeoutEnabled = true
	o.DisableIdentity = true
	o.PoolSize = poolSize
	o.DialerRetries, o.DialTimeout = 1, dialTimeout
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	t.Address = fmt.Sprintf("%s/%d", o.Addr, o.DB)
	o.Dialer, err = newTLSDialer(o.TLSConfig, files)
	return err
}

const (
	poolSize    = 1000 // an upper bound: each list of an idle inbox holds a connection
	dialTimeout = 3 * time.Second
)

// DialWith makes a target that is one server get its connections from dial.
func (t *Target) DialWith(dial func(context.Context) (net.Conn, error)) {
	t.options.Dialer = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	t.quiet = t.quietTwin()
}

// Direct returns a new go-redis client for the address itself, without connecting. The caller closes it.
func (t *Target) Direct() *redis.Client {
	if t.failover != nil {
		options := *t.failover
		return redis.NewFailoverClient(&options)
	}
	options := *t.options
	return redis.NewClient(&options)
}

func (t *Target) unreachable(err error) error {
	if explained := Explain(err); problem.Lasting(explained) {
		return explained
	}
	return problem.Wrap(err, problem.Unavailable, "redis.unreachable", t.Name, t.Address, err)
}

// Close closes the target's connections.
func (t *Target) Close() (err error) {
	if t.quiet != nil {
		err = t.quiet.Close()
	}
	if c := t.client.Swap(nil); c != nil {
		return errors.Join(err, c.redis.Close())
	}
	return err
}
