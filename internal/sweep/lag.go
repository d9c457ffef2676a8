package sweep

import (
	"context"
	"time"

	"steward/internal/loop"
	"steward/internal/redisops"
	"steward/internal/runner"
)

// A LagGuard holds back changes to a node while one of its replicas is behind.
type LagGuard struct {
	Lease *runner.Lease
	Node  *redisops.Node

	noted bool
}

// Await returns once no replica is behind.
func (g *LagGuard) Await(ctx context.Context) error {
	for waited := false; ; waited = true {
		replica, err := g.Node.LaggingReplica(context.WithoutCancel(ctx))
		if err != nil || replica == "" {
			if waited {
				g.Lease.Waiting("")
			}
			return err
		}
		g.Lease.Waiting("sweep.replica_behind")
		if !g.noted {
			g.noted = true
			g.Lease.Note(ctx, "sweep.replica_named", replica)
		}
		if err := loop.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}
