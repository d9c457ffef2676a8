// Package inbox takes work from Redis lists that applications push to.
package inbox

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/glob"
	"steward/internal/keyspace"
	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/words"
)

// Limits on an inbox.
const (
	MaxLists     = 16
	MaxBatch     = 5000 // well below the 8,000 values that Lua can unpack
	MaxItemBytes = 64 << 10

	defaultEventBatch, defaultHookBatch = 2000, 100
)

// Service keeps inboxes and consumes them.
type Service struct {
	db    *store.Store
	runs  *runner.Client
	Hooks *notify.Service
	// Taken is told of each batch that has had its effect.
	Taken func(items, dead int)

	types []EventType
}

// NewService returns a service that accepts no type of event yet.
func NewService(db *store.Store, runs *runner.Client, hooks *notify.Service, taken func(items, dead int)) *Service {
	return &Service{db: db, runs: runs, Hooks: hooks, Taken: taken}
}

// Uses are the commands that inboxes send.
var Uses = []redisops.Use{
	{For: "inbox.use_inboxes", Commands: []string{"EVAL", "LINDEX", "LLEN", "LRANGE", "LMPOP", "RPUSH", "DEL"}},
	{For: "inbox.use_give_back", Commands: []string{"EVAL", "LPUSH", "RPUSH"}},
	{For: "inbox.use_wake", Commands: []string{"BLMOVE"}},
}

// KeptKeys implements keyspace.Keeper: the lists of all inboxes.
func (s *Service) KeptKeys(ctx context.Context) ([]string, error) {
	inboxes, err := s.db.Inboxes(ctx)
	var globs []string
	for _, in := range inboxes {
		for _, list := range in.Lists {
			globs = append(globs, glob.Escape(list))
		}
	}
	return globs, err
}

// Spec is an inbox as people give it.
type Spec struct {
	Name        string   `json:"name"`
	Target      string   `json:"target,omitempty"`
	Lists       []string `json:"lists" doc:"Most urgent first."`
	PopFrom     string   `json:"pop_from,omitempty" enum:"left,right" doc:"right by default, which suits LPUSH."`
	Batch       int      `json:"batch,omitempty" doc:"By default 2000 events, or 100 items for a hook."`
	Hook        string   `json:"hook,omitempty" doc:"Post the items here instead of reading them as Steward events."`
	Disabled    bool     `json:"disabled,omitempty"`
	LongestWait string   `json:"longest_wait,omitempty" example:"30s" doc:"After this long, a list that busier ones keep waiting gets a batch. By default the order is strict."`
}

// SpecOf returns what Save was given for an inbox.
func SpecOf(in store.Inbox) Spec {
	spec := Spec{Name: in.Name, Target: in.Target, Lists: in.Lists, PopFrom: in.PopFrom, Batch: in.Batch, Hook: in.Hook, Disabled: !in.Enabled}
	if in.LongestWait.Duration > 0 {
		spec.LongestWait = in.LongestWait.String()
	}
	return spec
}

func readLongestWait(text string) (store.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	if text == "" {
		return store.Duration{}, nil
	}
	wait, err := keyspace.Duration("longest_wait", text)
	if err != nil {
		return store.Duration{}, problem.Field("longest_wait", "inbox.bad_longest_wait")
	}
	return store.Duration{Duration: wait}, nil
}

func listsOf(in store.Inbox) redisops.Lists {
	return redisops.Lists{Inbox: in.ID, Keys: in.Lists, PopFrom: in.PopFrom}
}

// Save makes an inbox, or with a ref changes one.
func (s *Service) Save(ctx context.Context, by access.Actor, ref string, spec Spec) (in store.Inbox, err error) {
	var old store.Inbox
	if ref != "" {
		if old, err = s.getAsSeen(ctx, by, ref); err != nil {
			return in, err
		}
	}
	if in, err = s.Check(old, spec); err != nil {
		return in, err
	}
	if err := s.Prepare(ctx, old, in); err != nil {
		return in, err
	}
	return in, s.Commit(ctx, by, old, in)
}

// Check returns what a spec would make of an inbox, which is zero for a new one. It asks no Redis.
func (s *Service) Check(old store.Inbox, spec Spec) (in store.Inbox, err error) {
	in = store.Inbox{
		ID: cmp.Or(old.ID, store.NewID()), Name: spec.Name, Lists: spec.Lists, PopFrom: cmp.Or(strings.ToLower(spec.PopFrom), "right"),
		Batch: cmp.Or(spec.Batch, defaultEventBatch), Hook: spec.Hook, Enabled: !spec.Disabled, CreatedAt: cmp.Or(old.CreatedAt, store.Now()),
	}
	if spec.Hook != "" {
		in.Batch = cmp.Or(spec.Batch, defaultHookBatch)
	}
	if in.LongestWait, err = readLongestWait(spec.LongestWait); err != nil {
		return in, err
	}
	if in.Binding, err = s.runs.Targets.Bind(spec.Target); err != nil {
		return in, err
	}
	if err := s.runs.Targets.CheckBinding(old.Binding); err != nil {
		return in, err
	}
	err = s.check(&in)
	return in, err
}

// Prepare does the part of a change that needs Redis, and so must come before its transaction. The inbox is zero if it is to be deleted.
func (s *Service) Prepare(ctx context.Context, old, in store.Inbox) error {
	if in.ID == "" {
		return s.vacate(ctx, old)
	}
	if in.Enabled || !slices.Equal(in.Lists, old.Lists) { // an inbox can be turned off while its Redis is down
		if err := s.checkLists(ctx, in); err != nil {
			return err
		}
	}
	if old.ID != "" && (old.Binding != in.Binding || old.Lists[0] != in.Lists[0]) {
		return s.vacate(ctx, old)
	}
	return nil
}

// Commit makes a change that has been prepared, unless the inbox has been changed since.
func (s *Service) Commit(ctx context.Context, by access.Actor, old, in store.Inbox) error {
	if in.ID == "" {
		return s.remove(ctx, by, old, message.New("inbox.audit_delete", old.Name))
	}
	audit := message.New("inbox.audit_save", in.Name, strings.Join(in.Lists, ", "), in.Hook, in.Enabled)
	return s.db.Audited(ctx, by, in.ID, audit, func(tx store.Tx) error {
		if err := s.lockUnchanged(tx, old); err != nil {
			return err
		}
		if err := s.unshared(tx, in); err != nil {
			return err
		}
		return s.db.SaveInbox(tx, in)
	})
}

// SetEnabled turns an inbox on or off, and leaves its other settings as they are.
func (s *Service) SetEnabled(ctx context.Context, by access.Actor, ref string, enabled bool) error {
	in, err := s.getAsSeen(ctx, by, ref)
	if err != nil {
		return err
	}
	by.Saw = []access.Revision{RevisionOf(in)}
	in.Enabled = enabled
	_, err = s.Save(ctx, by, in.ID, SpecOf(in))
	return err
}

func (s *Service) check(in *store.Inbox) error {
	if err := words.Name(&in.Name); err != nil {
		return err
	}
	if len(in.Lists) == 0 || len(in.Lists) > MaxLists {
		return problem.Field("lists", "inbox.list_count", MaxLists)
	}
	for i, list := range in.Lists {
		if list == "" || strings.TrimSpace(list) != list || !words.Plain(list) || len(list) > words.MaxName || slices.Contains(in.Lists[:i], list) ||
			strings.HasPrefix(list, redisops.OwnPrefix) || strings.HasPrefix(list, "asynq:") {
			return problem.Field("lists", "inbox.bad_list", list)
		}
	}
	switch {
	case in.PopFrom != "left" && in.PopFrom != "right":
		return problem.Field("pop_from", "inbox.bad_side")
	case in.Batch < 1 || in.Batch > MaxBatch:
		return problem.Field("batch", "inbox.bad_batch", MaxBatch)
	case in.Hook != "":
		hook, err := s.Hooks.Find(in.Hook)
		if hook.IsMail() {
			return problem.Field("hook", "inbox.mail_hook")
		}
		return err
	}
	return nil
}

func (s *Service) checkLists(ctx context.Context, in store.Inbox) error {
	client, err := s.runs.Targets.Client(ctx, in.Binding)
	if err != nil {
		return err
	}
	tag := redisops.HashTag(in.Lists[0])
	if client.Sharded() && (strings.Contains(tag, "}") || slices.ContainsFunc(in.Lists, func(list string) bool { return redisops.HashTag(list) != tag })) {
		shared, _, _ := strings.Cut(strings.NewReplacer("{", "", "}", "").Replace(in.Lists[0]), ":")
		names := make([]string, len(in.Lists))
		for i, list := range in.Lists {
			names[i] = "{" + shared + "}:" + strings.TrimPrefix(list, shared+":")
		}
		return problem.Field("lists", "inbox.hash_tag", strings.Join(names, ", "))
	}
	if _, err = client.Lengths(ctx, in.Lists); problem.Lasting(redisops.Explain(err)) {
		return problem.Field("lists", "inbox.not_a_list", redisops.Explain(err))
	}
	return err
}

func (s *Service) unshared(ctx context.Context, in store.Inbox) error {
	others, err := s.db.Inboxes(ctx)
	for _, other := range others {
		if other.ID != in.ID && other.Address == in.Address && slices.ContainsFunc(in.Lists, func(list string) bool { return slices.Contains(other.Lists, list) }) {
			return problem.Field("lists", "inbox.list_taken", other.Name)
		}
	}
	return err
}

// vacate leaves an inbox holding no batch, which nobody would come back for. It refuses one that a worker could still claim for.
func (s *Service) vacate(ctx context.Context, in store.Inbox) error {
	// The consumer of a disabled inbox gives up its lease within a moment.
	for deadline := time.Now().Add(6 * lookAgain); ; {
		free, err := s.db.Lease(ctx, leaseName(in), "editor", 0)
		if err != nil {
			return err
		}
		if free {
			break
		}
		if in.Enabled || time.Now().After(deadline) || loop.Sleep(ctx, lookAgain/5) != nil {
			return problem.New(problem.Conflict, "inbox.busy")
		}
	}
	client, err := s.runs.Targets.Client(ctx, in.Binding)
	if err != nil {
		return err
	}
	held, err := client.Held(ctx, listsOf(in))
	if err == nil && held.ID != "" {
		err = s.letGo(ctx, client, in, held)
	}
	return redisops.Explain(err)
}

// letGo releases a held batch that has had its effect, and gives any other back to its list.
func (s *Service) letGo(ctx context.Context, client *redisops.Client, in store.Inbox, held redisops.Batch) error {
	done, err := s.handled(ctx, in, held)
	if err != nil {
		return err
	}
	if !done {
		return client.GiveBack(ctx, listsOf(in), held)
	}
	_, err = client.Claim(ctx, listsOf(in), held.ID, "", 0)
	return err
}

// Delete removes an inbox and its dead letters. What waits in its lists stays there, and a batch that it holds goes back.
func (s *Service) Delete(ctx context.Context, by access.Actor, ref string) error {
	in, err := s.getAsSeen(ctx, by, ref)
	if err != nil {
		return err
	}
	if err := s.Prepare(ctx, in, store.Inbox{}); err != nil {
		return err
	}
	return s.Commit(ctx, by, in, store.Inbox{})
}

// Abandon is Delete for an inbox whose Redis is gone for good. If that cannot be reached, a held batch is not given back.
func (s *Service) Abandon(ctx context.Context, by access.Actor, ref string) error {
	in, err := s.getAsSeen(ctx, by, ref)
	if err != nil {
		return err
	}
	if s.Reachable(ctx, in) {
		return s.Delete(ctx, by, in.ID)
	}
	return s.remove(ctx, by, in, message.New("inbox.audit_abandon", in.Name))
}

// Reachable reports whether an inbox's lists can be read now.
func (s *Service) Reachable(ctx context.Context, in store.Inbox) bool {
	client, err := s.runs.Targets.Client(ctx, in.Binding)
	if err != nil {
		return false
	}
	_, err = client.Lengths(ctx, in.Lists)
	return err == nil
}

func (s *Service) remove(ctx context.Context, by access.Actor, in store.Inbox, audit message.Message) error {
	if err := s.db.ClearDeadLetters(ctx, in.ID); err != nil {
		return err
	}
	return s.db.Audited(ctx, by, in.ID, audit, func(tx store.Tx) error {
		if err := s.lockUnchanged(tx, in); err != nil {
			return err
		}
		return s.db.DeleteInbox(tx, in.ID)
	})
}

// Flow is how one list is doing.
type Flow struct {
	List     string `json:"list"`
	Waiting  int64  `json:"waiting" doc:"-1 if Redis cannot be asked."`
	Held     int    `json:"held,omitempty" doc:"Taken from the list, and not handled yet."`
	LastHour int64  `json:"last_hour"`
	LastDay  int64  `json:"last_day"`
}

// Unhandled counts the items that have yet to have their effect, in the list or in hand.
func (f Flow) Unhandled() int64 { return f.Waiting + int64(f.Held) }

// Flows returns the depth and throughput of each list.
func (s *Service) Flows(ctx context.Context, in store.Inbox) ([]Flow, error) {
	taken, err := s.db.Throughput(ctx, in.ID)
	var lengths []int64
	var held redisops.Batch
	if client, err := s.runs.Targets.Client(ctx, in.Binding); err == nil {
		lengths, _ = client.Lengths(ctx, in.Lists) // the consumer reports what is wrong
		held, _ = client.Held(ctx, listsOf(in))
	}
	flows := make([]Flow, len(in.Lists))
	for i, list := range in.Lists {
		flows[i] = (Flow{List: list, Waiting: -1})
		if len(lengths) > 0 {
			flows[i].Waiting = lengths[i]
		}
		if held.List == list {
			flows[i].Held = len(held.Items)
		}
		if at := slices.IndexFunc(taken, func(t store.Throughput) bool { return t.List == list }); at >= 0 {
			flows[i].LastHour, flows[i].LastDay = taken[at].LastHour, taken[at].LastDay
		}
	}
	return flows, err
}
