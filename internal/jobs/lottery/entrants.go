package lottery

import (
	"context"
	"slices"
	"strings"

	"steward/internal/fair"
	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// SetSize returns how many members the linked set has now.
func (s *Service) SetSize(ctx context.Context, l store.Lottery) (int64, error) {
	client, err := s.runs.Targets.Client(ctx, l.Binding)
	if err != nil {
		return 0, err
	}
	sizes, err := client.SetSizes(ctx, string(l.SetKey))
	if err != nil {
		return 0, redisops.Explain(err)
	}
	if sizes[0] == redisops.NotASet {
		return 0, problem.Field("set", "lottery.not_a_set", l.SetKey)
	}
	return sizes[0], nil
}

// CheckSet refuses a linked set that the winners could not leave, such as one on a read-only replica.
func (s *Service) CheckSet(ctx context.Context, l store.Lottery) error {
	if l.SetKey == "" {
		return nil
	}
	if _, err := s.SetSize(ctx, l); err != nil {
		return err
	}
	client, err := s.runs.Targets.Client(ctx, l.Binding)
	if err != nil {
		return err
	}
	return client.CheckRemovable(ctx, string(l.SetKey))
}

// KeptKeys implements keyspace.Keeper: the sets that undrawn lotteries, saved draws and waiting draws take their entrants from.
func (s *Service) KeptKeys(ctx context.Context) ([]string, error) {
	linked, err := s.db.LinkedLotteries(ctx)
	if err != nil {
		return nil, err
	}
	draws, err := runner.LiveParams[DrawParams](ctx, s.runs, DrawKind)
	if err != nil {
		return nil, err
	}
	var globs []string
	for _, l := range linked {
		globs = append(globs, glob.Escape(string(l.SetKey)))
	}
	for _, draw := range draws {
		if draw.Set != "" {
			globs = append(globs, glob.Escape(string(draw.Set)))
		}
	}
	return globs, nil
}

// readSet returns the members of the linked set, as exact bytes. A blank one is nobody.
func (s *Service) readSet(ctx context.Context, l store.Lottery) ([]fair.Entrant, error) {
	if l.SetKey == "" {
		return nil, nil
	}
	size, err := s.SetSize(ctx, l)
	if err != nil {
		return nil, err
	}
	if err := withinLimits(size, size); err != nil {
		return nil, err
	}
	client, err := s.runs.Targets.Client(ctx, l.Binding)
	if err != nil {
		return nil, err
	}
	members := make([]string, 0, size)
	err = client.Steadily(ctx, func(redisops.Nodes) error {
		return client.ReadSets(ctx, []string{string(l.SetKey)}, []int64{size}, func(_ int, page []string) { members = append(members, page...) })
	})
	members = slices.DeleteFunc(members, func(id string) bool { return strings.TrimFunc(id, invisible) == "" })
	return sortedEntrants(members), err
}

// sortedEntrants sorts the two halves at once.
func sortedEntrants(ids []string) []fair.Entrant {
	sorted := func(ids []string) []fair.Entrant {
		slices.Sort(ids)
		entrants := make([]fair.Entrant, 0, len(ids))
		for _, id := range slices.Compact(ids) {
			entrants = append(entrants, fair.Entrant{ID: keyname.Name(id), Weight: 1})
		}
		return entrants
	}
	first := make(chan []fair.Entrant)
	go func() { first <- sorted(ids[:len(ids)/2]) }()
	second := sorted(ids[len(ids)/2:])
	return union(<-first, second)
}

func withinLimits(entrants, tickets int64) error {
	if entrants > fair.MaxEntrants || tickets > fair.MaxTickets {
		return problem.New(problem.TooLarge, "lottery.too_many",
			fair.MaxEntrants, fair.MaxTickets)
	}
	return nil
}
