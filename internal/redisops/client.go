package redisops

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"steward/internal/problem"
)

// Client talks to a target, and sends each command to the server that holds its keys.
type Client struct {
	redis  redis.UniversalClient
	target *Target
	// proxied is set for an endpoint that calls itself one server, but has shards behind it.
	proxied atomic.Bool
}

// Client connects, and finds out the first time what sort of server is at the address.
func (t *Target) Client(ctx context.Context) (*Client, error) {
	if c := t.client.Load(); c != nil {
		return c, nil
	}
	c := &Client{target: t, redis: t.Direct()}
	if err := c.adapt(ctx); err != nil {
		return nil, errors.Join(err, c.redis.Close())
	}
	if !t.client.CompareAndSwap(nil, c) {
		return t.client.Load(), c.redis.Close()
	}
	return c, nil
}

// adapt refuses a server that Steward cannot work on, and prepares the client for a cluster or a proxy.
func (c *Client) adapt(ctx context.Context) error {
	t := c.target
	greeting, err := greet(ctx, c.redis)
	switch {
	case err != nil:
		return t.unreachable(err)
	case greeting.mode == "sentinel":
		return problem.New(problem.Invalid, "redis.is_sentinel", t.Name)
	case greeting.olderThan(7, 0):
		return problem.New(problem.Conflict, "redis.too_old", t.Name, greeting.version)
	case greeting.mode == "cluster" && t.options != nil:
		_ = c.redis.Close()
		c.redis = newClusterClient(t.options)
		return nil
	}
	err = c.redis.Eval(ctx, "return 0", []string{OwnPrefix + "a", OwnPrefix + "b"}).Err()
	if err != nil && refusal(err) == "" {
		return t.unreachable(err)
	}
	c.noticeSlots(err)
	return nil
}

func newClusterClient(seed *redis.Options) *redis.ClusterClient {
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{seed.Addr}, Username: seed.Username, Password: seed.Password, Dialer: seed.Dialer, OnConnect: seed.OnConnect,
		TLSConfig: seed.TLSConfig, // the dialer does the TLS, but this picks each node's TLS port
		Protocol:  2, ContextTimeoutEnabled: true, DisableIdentity: true, PoolSize: poolSize,
		DialerRetries: 1, DialTimeout: dialTimeout, MaintNotificationsConfig: seed.MaintNotificationsConfig,
		// ClusterOptions has no database number, though Valkey's clusters have several.
		NewClient: func(node *redis.Options) *redis.Client {
			node.DB = seed.DB
			return redis.NewClient(node)
		},
	})
}

// Commands returns the connections themselves, for a library that brings its own commands.
func (c *Client) Commands() redis.UniversalClient { return c.redis }

func (c *Client) cluster() bool {
	_, is := c.redis.(*redis.ClusterClient)
	return is
}

// Sharded reports whether the keys of one command must share a slot.
func (c *Client) Sharded() bool { return c.cluster() || c.proxied.Load() }

// noticeSlots learns from a refusal that the target is sharded, so that the next try goes by slot.
func (c *Client) noticeSlots(err error) {
	if refusal(err) == "CROSSSLOT" {
		c.proxied.Store(true)
	}
}
