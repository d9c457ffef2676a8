package lottery

import (
	"cmp"
	"context"
	"slices"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/words"
)

// A list's entrants are stored whole and in byte order, even those that another list has
// too, so that removing one list never takes away an entrant of another.
func entrantsOf(list store.EntrantList) store.Blob {
	return store.Blob{Owner: list.LotteryID, Name: "entrants " + list.ID}
}

const entrantsPerChunk = 20_000

func (s *Service) writeEntrants(ctx context.Context, list *store.EntrantList, entrants []fair.Entrant) error {
	var data []byte
	seq := int64(0)
	for some := range slices.Chunk(entrants, entrantsPerChunk) {
		data = data[:0]
		for _, e := range some {
			data = pack.Int(pack.String(pack.String(data, string(e.ID)), e.Name), e.Weight)
		}
		if err := s.Store.PutChunk(ctx, entrantsOf(*list), seq, data); err != nil {
			return err
		}
		seq++
	}
	list.Entrants, list.Tickets = int64(len(entrants)), fair.List{Entrants: entrants}.Tickets()
	return nil
}

func (s *Service) readEntrants(ctx context.Context, list store.EntrantList) ([]fair.Entrant, error) {
	entrants := make([]fair.Entrant, 0, list.Entrants)
	for data, err := range s.Store.Chunks(ctx, entrantsOf(list)) {
		if err != nil {
			return nil, err
		}
		for r := pack.NewReader(data); r.More(); {
			entrants = append(entrants, fair.Entrant{ID: keyname.Name(r.Text()), Name: r.Text(), Weight: r.Int()})
		}
	}
	if int64(len(entrants)) != list.Entrants {
		return nil, problem.New(problem.Unavailable, "The list %q was changed while it was being read.", list.Name)
	}
	return entrants, nil
}

// union merges sorted entrants. One who is in both has the higher weight, and the first name given.
func union(first, second []fair.Entrant) []fair.Entrant {
	if len(first) == 0 {
		return second
	} else if len(second) == 0 {
		return first
	}
	both := make([]fair.Entrant, 0, len(first)+len(second))
	for len(first) > 0 && len(second) > 0 {
		switch cmp.Compare(first[0].ID, second[0].ID) {
		case -1:
			both, first = append(both, first[0]), first[1:]
		case 1:
			both, second = append(both, second[0]), second[1:]
		default:
			both, first, second = append(both, same(first[0], second[0])), first[1:], second[1:]
		}
	}
	return append(append(both, first...), second...)
}

func same(first, second fair.Entrant) fair.Entrant {
	return fair.Entrant{ID: first.ID, Name: cmp.Or(first.Name, second.Name), Weight: max(first.Weight, second.Weight)}
}

// Entered returns the entrants that are stored: those on lists, those who joined, and the copy of a linked set.
func (s *Service) Entered(ctx context.Context, l store.Lottery) ([]fair.Entrant, error) {
	lists, err := s.Store.Lists(ctx, l.ID)
	if err != nil {
		return nil, err
	}
	var listed, members []fair.Entrant
	for _, list := range lists {
		entrants, err := s.readEntrants(ctx, list)
		if err != nil {
			return nil, err
		}
		if list.FromSet {
			members = entrants
		} else {
			listed = union(listed, entrants)
		}
	}
	joined := make([]fair.Entrant, 0, l.Joined)
	err = s.Store.EachJoin(ctx, l.ID, func(j store.Join) { joined = append(joined, fair.Entrant{ID: j.Entrant, Name: j.Name, Weight: 1}) })
	return withMembers(union(listed, joined), members), err
}

// canonical is the form in which a list would hold an id. A member of a set is exact bytes, but Ana@example.com there is still Ana.
func canonical(id keyname.Name) keyname.Name {
	clean, _ := CleanID(string(id))
	return cmp.Or(clean, id)
}

// withMembers adds a set's members. One who has also entered otherwise is one entrant, under the set's spelling.
func withMembers(entered, members []fair.Entrant) []fair.Entrant {
	if len(entered) == 0 {
		return members
	}
	respelt := map[keyname.Name]bool{}
	for i, member := range members {
		id := canonical(member.ID)
		if at, found := slices.BinarySearchFunc(entered, id, func(e fair.Entrant, id keyname.Name) int { return cmp.Compare(e.ID, id) }); found && !respelt[id] {
			members[i], respelt[id] = same(member, entered[at]), true
		}
	}
	return union(slices.DeleteFunc(entered, func(e fair.Entrant) bool { return respelt[e.ID] }), members)
}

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
		return 0, problem.Field("set", "The key %s is not a set. Entrants are added to it with SADD.", l.SetKey)
	}
	return sizes[0], nil
}

// readSet returns the members of the linked set, as exact bytes.
func (s *Service) readSet(ctx context.Context, l store.Lottery) ([]fair.Entrant, error) {
	if l.SetKey == "" {
		return nil, nil
	}
	size, err := s.SetSize(ctx, l)
	if err = cmp.Or(err, withinLimits(size, size)); err != nil {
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
		return problem.New(problem.TooLarge, "A lottery takes up to %s entrants and %s tickets, which are the weights added up.",
			words.Number(fair.MaxEntrants), words.Number(fair.MaxTickets))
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
	sizes := []int64{l.Joined}
	for _, list := range lists {
		sizes, t.Tickets = append(sizes, list.Entrants), t.Tickets+list.Tickets-list.Entrants
	}
	if l.SetKey != "" && l.State == store.Open {
		t.InSet, err = s.SetSize(ctx, l)
		sizes = append(sizes, t.InSet)
	}
	for _, size := range sizes {
		t.Entrants, t.Tickets = t.Entrants+size, t.Tickets+size
	}
	if err != nil {
		return t, err
	}
	if t.Entrants > int64(2000+3*fair.Awards(l.Prizes)) {
		excludes, err := s.Store.HasBlob(ctx, excludedOf(l))
		t.Exact = slices.Max(sizes) == t.Entrants && !excludes && len(l.ExcludeWinnersOf) == 0
		return t, err
	}
	list, err := s.Current(ctx, l)
	t.Entrants, t.Tickets, t.Excluded, t.Exact = int64(len(list.Entrants)), list.Tickets(), len(list.Excluded), true
	return t, err
}
