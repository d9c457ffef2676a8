// Package redisops holds every command that Steward sends to a user's Redis. It
// knows nothing of runs or SQL, and keeps each call short so that other clients
// are not held up.
package redisops

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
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
}

// NewTarget reads a go-redis URL. One with master_name is a Sentinel; ca, cert and key name PEM files for TLS.
func NewTarget(name, address string) (*Target, error) {
	t := &Target{Name: name}
	if err := t.parse(address); err != nil {
		return nil, problem.New(problem.Invalid, "The address of Redis %q is wrong: %v.", name, err)
	}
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
	ca, cert, key := query.Get("ca"), query.Get("cert"), query.Get("key")
	for _, ours := range []string{"ca", "cert", "key"} {
		query.Del(ours)
	}
	u.RawQuery = query.Encode()

	if query.Has("master_name") {
		if t.failover, err = redis.ParseFailoverURL(u.String()); err != nil {
			return malformed
		}
		f := t.failover
		f.Protocol, f.MaxRetries, f.ContextTimeoutEnabled, f.DisableIdentity, f.PoolSize = 2, -1, true, true, poolSize
		f.DialerRetries, f.DialTimeout = 1, dialTimeout
		t.Address = fmt.Sprintf("sentinel:%s/%d", f.MasterName, f.DB)
		return loadCertificates(f.TLSConfig, ca, cert, key)
	}
	if t.options, err = redis.ParseURL(u.String()); err != nil {
		return malformed
	}
	// A command whose reply is lost is never sent again behind the caller's back.
	o := t.options
	o.Protocol, o.MaxRetries, o.ContextTimeoutEnabled, o.DisableIdentity, o.PoolSize = 2, -1, true, true, poolSize
	o.DialerRetries, o.DialTimeout = 1, dialTimeout
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	t.Address = fmt.Sprintf("%s/%d", o.Addr, o.DB)
	return loadCertificates(o.TLSConfig, ca, cert, key)
}

const (
	poolSize    = 1000 // an upper bound: each list of an idle inbox holds a connection
	dialTimeout = 3 * time.Second
)

func loadCertificates(config *tls.Config, ca, cert, key string) error {
	if config == nil {
		if ca+cert+key != "" {
			return errors.New("ca, cert and key need a rediss:// address")
		}
		return nil
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// DialWith makes a target that is one server get its connections from dial.
func (t *Target) DialWith(dial func(context.Context) (net.Conn, error)) {
	t.options.Dialer = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
}

// Client talks to a target, and sends each command to the server that holds its keys.
type Client struct {
	redis  redis.UniversalClient
	target *Target
}

// Client connects, and finds out the first time whether the address is a node of a cluster.
func (t *Target) Client(ctx context.Context) (*Client, error) {
	if c := t.client.Load(); c != nil {
		return c, nil
	}
	c := &Client{target: t, redis: t.Direct()}
	greeting, err := hello(ctx, c.redis)
	if err != nil {
		return nil, errors.Join(t.unreachable(err), c.redis.Close())
	}
	if greeting.mode == "sentinel" {
		return nil, errors.Join(problem.New(problem.Invalid, "Redis %q is a Sentinel. Add ?master_name=… to its address.", t.Name), c.redis.Close())
	}
	if o := t.options; greeting.mode == "cluster" && o != nil {
		_ = c.redis.Close()
		c.redis = redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: []string{o.Addr}, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig,
			Protocol: 2, ContextTimeoutEnabled: true, DisableIdentity: true, PoolSize: poolSize,
			DialerRetries: 1, DialTimeout: dialTimeout, MaintNotificationsConfig: o.MaintNotificationsConfig,
		})
	}
	if !t.client.CompareAndSwap(nil, c) {
		return t.client.Load(), c.redis.Close()
	}
	return c, nil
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
	return problem.New(problem.Unavailable, "Cannot reach Redis %q at %s: %v.", t.Name, t.Address, err)
}

// Close closes the target's connections.
func (t *Target) Close() error {
	if c := t.client.Swap(nil); c != nil {
		return c.redis.Close()
	}
	return nil
}

// Cluster reports whether the keys of one command must share a slot.
func (c *Client) Cluster() bool {
	_, is := c.redis.(*redis.ClusterClient)
	return is
}

type greeting struct{ server, version, mode, role string }

// hello uses the one command that no ACL can deny.
func hello(ctx context.Context, to interface {
	Do(context.Context, ...any) *redis.Cmd
},
) (greeting, error) {
	reply, err := to.Do(ctx, "HELLO", 2).Slice()
	fields := map[string]string{}
	for i := 0; i+1 < len(reply); i += 2 {
		fields[fmt.Sprint(reply[i])] = fmt.Sprint(reply[i+1])
	}
	return greeting{fields["server"], fields["version"], fields["mode"], fields["role"]}, err
}
