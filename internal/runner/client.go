package runner

import (
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/store"
)

// Config is what the processes that share a database should agree on.
type Config struct {
	Targets Targets
	Protect []keyname.Name // this process's --protect globs
	// Guarded has the addresses of the targets whose data only two admins together may remove.
	Guarded []string
	// Lease is how long a run stays with a process that has gone silent.
	Lease time.Duration
	// HeavyLimit is how many heavy runs may work on one target at once, across all processes.
	HeavyLimit int
}

// A Notifier tells people something about a run. It stores the notice in the caller's transaction, and sends it later.
type Notifier interface {
	Alert(tx store.Tx, run store.Run, event string, text message.Message) error
}

// Client starts, steers and reads runs. Pages, the API and the command line all go through it.
type Client struct {
	Config
	Kinds *Registry

	store    *store.Store
	queue    Queue
	notifier Notifier
	changed  func(store.Run)
}

// NewClient returns a client that knows no kind yet. It calls changed once a run's new state is committed.
func NewClient(db *store.Store, queue Queue, notifier Notifier, changed func(store.Run), config Config) *Client {
	return &Client{Config: config, Kinds: new(Registry), store: db, queue: queue, notifier: notifier, changed: changed}
}

// system is Steward acting on what an admin set up.
var system = access.Actor{Name: "Steward", Role: access.Admin}

// System returns Steward itself as the actor behind a schedule or an event.
func System(origin access.Origin) access.Actor {
	actor := system
	actor.Origin = origin
	return actor
}
