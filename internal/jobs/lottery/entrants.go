package lottery

import (
	"context"
	"slices"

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
	client, err := s.Runs.Targets.Client(ctx, l.Binding)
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
	client, err := s.Runs.Targets.Client(ctx, l.Binding)
	if err != nil {
		return err
	}
	return client.CheckRemovable(ctx, string(l.SetKey))
}

// KeptKeys implements keyspace.Keeper: the sets that undrawn lotteries, saved draws and waiting draws take their entrants from.
func (s *Service) KeptKeys(ctx context.Context) ([]string, error) {
	linked, err := s.Store.LinkedLotteries(ctx)
	if err != nil {
		return nil, err
	}
	draws, err := runner.LiveParams[DrawParams](ctx, s.Runs, DrawKind)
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

// readSet returns the members of the linked set, as exact bytes.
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
	client, err := s.Runs.Targets.Client(ctx, l.Binding)
	if err != nil {
		return nil, err
	}
	members := make([]string, 0, size)
	err = client.Steadily(ctx, func(redisops.Nodes) error {
		return client.ReadSets(ctx, []string{string(l.SetKey)}, []int64{size}, func(_ int, page []string) { members = append(members, page...) })
	})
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

// eligible applies the exclusions to everyone who entered, and returns the list to draw from.
func (s *Service) eligible(ctx context.Context, l store.Lottery, entered []fair.Entrant) (fair.List, error) {
	list := fair.List{Prizes: l.Prizes, Reserves: l.Reserves, Excluded: []keyname.Name{}, Entrants: entered}
	rules, err := s.Rules(ctx, l)
	if err != nil {
		return list, err
	}
	barred := map[keyname.Name]bool{}
	for _, id := range rules.Exclude {
		barred[keyname.Name(id)] = true
	}
	for _, earlier := range l.ExcludeWinnersOf {
		places, err := s.Store.Places(ctx, earlier)
		if err != nil {
			return list, err
		}
		for _, p := range Winners(places) {
			barred[canonical(p.Entrant)] = true
		}
	}
	if len(barred) > 0 {
		list.Entrants = slices.DeleteFunc(entered, func(e fair.Entrant) bool {
			out := barred[canonical(e.ID)]
			if out {
				list.Excluded = append(list.Excluded, e.ID)
			}
			return out
		})
	}
	return list, withinLimits(int64(len(list.Entrants)), list.Tickets())
}

// Current returns the list that a draw would use if it started now.
func (s *Service) Current(ctx context.Context, l store.Lottery) (fair.List, error) {
	entered, err := s.Entered(ctx, l)
	if err != nil {
		return fair.List{}, err
	}
	if l.State == store.Open { // after that, the set's copy is among the lists
		members, err := s.readSet(ctx, l)
		if err != nil {
			return fair.List{}, err
		}
		entered = withMembers(entered, members)
	}
	return s.eligible(ctx, l, entered)
}

// Tally is how many could win an undrawn lottery.
type Tally struct {
	Entrants int64 `json:"entrants"`
	Exact    bool  `json:"exact" doc:"If not, the count is before exclusions and before repeats between sources are merged."`
	Tickets  int64 `json:"tickets"`
	Excluded int   `json:"excluded"`
	InSet    int64 `json:"in_set"`
}

// Tally counts a small lottery exactly, and a large one from the sizes of its sources.
func (s *Service) Tally(ctx context.Context, l store.Lottery) (t Tally, err error) {
	lists, err := s.Store.Lists(ctx, l.ID)
	if err != nil {
		return t, err
	}
	stored, kept, err := s.keptHeadcount(ctx, l, lists)
	if err != nil {
		return t, err
	}
	if l.SetKey != "" && l.State == store.Open {
		t.InSet, err = s.SetSize(ctx, l)
	}
	t.Entrants, t.Tickets = stored.Entrants+t.InSet, stored.Tickets+t.InSet
	if err != nil {
		return t, err
	}
	if t.Entrants > int64(2000+3*fair.Awards(l.Prizes)) {
		excludes, err := s.Store.HasBlob(ctx, excludedOf(l))
		counted := len(lists) == 0 || l.Joined == 0 && (kept || len(lists) == 1)
		t.Exact = counted && (t.InSet == 0 || stored.Entrants == 0) && !excludes && len(l.ExcludeWinnersOf) == 0
		return t, err
	}
	list, err := s.Current(ctx, l)
	t.Entrants = int64(len(list.Entrants))
	t.Tickets = list.Tickets()
	t.Excluded = len(list.Excluded)
	t.Exact = true
	return t, err
}
