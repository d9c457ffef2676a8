package lottery

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/words"
)

// Limits on the rules.
const (
	MaxTiers      = 100
	MaxExclusions = 100_000
)

// Rules are what people decide about a lottery.
type Rules struct {
	Name             string        `json:"name"`
	Prizes           []store.Prize `json:"prizes" doc:"Best first."`
	Reserves         int           `json:"reserves,omitempty"`
	Exclude          []string      `json:"exclude,omitempty" doc:"Ids that may not win."`
	ExcludeWinnersOf []string      `json:"exclude_winners_of,omitempty" doc:"Ids or names of other lotteries."`
	Set              keyname.Name  `json:"set,omitempty" doc:"A Redis set to read as the draw starts."`
	Target           string        `json:"target,omitempty"`
	DrawAt           time.Time     `json:"draw_at,omitzero" required:"false" doc:"Without it, the lottery waits to be drawn by hand."`
	Zone             string        `json:"zone,omitempty" doc:"The zone in which its times are shown."`
	Region           string        `json:"region,omitempty" doc:"The country of its entrants' phone numbers, such as CN, or none. By default, that of the zone."`
	Beacon           bool          `json:"beacon,omitempty" doc:"Commit to the list, and then deal by a round of a public randomness beacon."`
	Page
	FollowUp
	Repetition
	OneOff bool `json:"-"`
}

// Check tidies the rules for a lottery, which is the zero value if new, and returns the binding of their set.
func (s *Service) Check(ctx context.Context, by access.Actor, l store.Lottery, r *Rules) (store.Binding, error) {
	r.Zone = cmp.Or(strings.TrimSpace(r.Zone), "UTC")
	if err := words.Name(&r.Name); err != nil {
		return store.Binding{}, err
	}
	if err := r.checkPrizes(); err != nil {
		return store.Binding{}, err
	}
	if _, err := calendar.Zone(r.Zone); err != nil {
		return store.Binding{}, err
	}
	if err := checkRegion(&r.Region); err != nil {
		return store.Binding{}, err
	}
	if err := s.checkExclusions(ctx, l, r); err != nil {
		return store.Binding{}, err
	}
	if !r.DrawAt.IsZero() && !r.DrawAt.After(time.Now()) {
		return store.Binding{}, problem.Field("draw_at", "lottery.time_passed")
	}
	if r.Set == "" {
		return store.Binding{}, nil
	}
	return s.checkSet(ctx, by, l, r)
}

func (r *Rules) checkPrizes() error {
	if len(r.Prizes) == 0 || len(r.Prizes) > MaxTiers {
		return problem.Field("prizes", "lottery.prize_count", MaxTiers)
	}
	for i := range r.Prizes {
		prize := &r.Prizes[i]
		if err := words.Line("prizes", "lottery.the_prize_name", &prize.Name); err != nil {
			return err
		}
		if prize.Quantity < 1 || prize.Quantity > fair.MaxPlaces {
			return problem.Field("prizes", "lottery.bad_quantity", prize.Name, fair.MaxPlaces)
		}
	}
	if r.Reserves < 0 || r.Reserves > fair.MaxPlaces-fair.Awards(r.Prizes) {
		return problem.Field("reserves", "lottery.bad_reserves", fair.MaxPlaces)
	}
	return nil
}

func (s *Service) checkExclusions(ctx context.Context, l store.Lottery, r *Rules) error {
	var ids []string
	for i, line := range r.Exclude {
		for _, typed := range splitExclusion(line) {
			id, fault := CleanID(typed)
			if fault != "" {
				return problem.Field("exclude", "lottery.bad_exclusion", i+1, fault)
			}
			ids = append(ids, string(id))
		}
	}
	if len(ids) > MaxExclusions || len(r.ExcludeWinnersOf) > MaxTiers {
		return problem.Field("exclude", "lottery.too_many_exclusions", MaxExclusions, MaxTiers)
	}
	r.Exclude = ids
	slices.Sort(r.Exclude)
	r.Exclude = slices.Compact(r.Exclude)
	for i, ref := range r.ExcludeWinnersOf {
		other, err := s.db.Lottery(ctx, ref)
		switch {
		case problem.Is(err, problem.NotFound) || err == nil && other.ID == l.ID:
			return problem.Field("exclude_winners_of", "lottery.no_other", ref)
		case err != nil:
			return err
		case s.waitsFor(ctx, other, l.ID, map[string]bool{}) || other.State != store.Drawn && !r.DrawAt.IsZero() && other.DrawAt.After(r.DrawAt):
			return problem.Field("exclude_winners_of", "lottery.other_is_later", other.Name)
		case !other.ErasedAt.IsZero():
			return problem.Field("exclude_winners_of", "lottery.other_erased", other.Name)
		}
		r.ExcludeWinnersOf[i] = other.ID
	}
	return nil
}

func (s *Service) checkSet(ctx context.Context, by access.Actor, l store.Lottery, r *Rules) (store.Binding, error) {
	binding, err := s.runs.Targets.Bind(r.Target)
	r.Target = binding.Target
	if err != nil {
		return binding, err
	}
	if r.Set == l.SetKey && binding.Target == l.Target {
		return l.Binding, s.runs.Targets.CheckBinding(l.Binding)
	}
	if !by.Can(access.Manage) && !strings.HasPrefix(string(r.Set), s.SetPrefix) {
		return binding, &problem.Error{Code: problem.Forbidden, Field: "set", Message: message.New("lottery.set_forbidden", s.SetPrefix)}
	}
	if strings.HasPrefix(string(r.Set), redisops.OwnPrefix) || strings.HasPrefix(string(r.Set), "asynq:") {
		return binding, problem.Field("set", "lottery.own_key")
	}
	_, err = s.rivals(ctx, l.ID, r.Set, binding)
	return binding, err
}

// rivals refuses a set that another undrawn lottery uses. It returns those that
// do not count: the ones that a draw has made for itself, and holds only while it lasts.
func (s *Service) rivals(ctx context.Context, id string, set keyname.Name, binding store.Binding) (oneOffs []store.Lottery, err error) {
	linked, err := s.db.LinkedLotteries(ctx)
	for _, other := range linked {
		if other.ID == id || other.SetKey != set || other.Address != binding.Address {
			continue
		}
		if !other.OneOff {
			return nil, setTaken(other)
		}
		oneOffs = append(oneOffs, other)
	}
	return oneOffs, err
}

func setTaken(by store.Lottery) *problem.Error {
	return &problem.Error{Code: problem.Conflict, Field: "set", Message: message.New("lottery.set_taken", by.Name)}
}

// waitsFor reports whether a lottery cannot be drawn before the one with that id.
func (s *Service) waitsFor(ctx context.Context, l store.Lottery, id string, asked map[string]bool) bool {
	return l.State != store.Drawn && slices.ContainsFunc(l.ExcludeWinnersOf, func(earlier string) bool {
		if asked[earlier] {
			return false
		}
		asked[earlier] = true
		next, err := s.db.Lottery(ctx, earlier)
		return earlier == id || err == nil && s.waitsFor(ctx, next, id, asked)
	})
}

// describe puts each rule into words for the audit log, which must name no entrant.
func (r Rules) describe() []message.Message {
	prizes := make([]string, len(r.Prizes))
	for i, prize := range r.Prizes {
		prizes[i] = fmt.Sprintf("%d × %s", prize.Quantity, prize.Name)
	}
	when, set := message.New("lottery.rule_by_hand"), message.New("lottery.rule_no_set")
	exclusions := message.New("count.exclusions", len(r.Exclude))
	if zone, err := calendar.Zone(r.Zone); err == nil && !r.DrawAt.IsZero() {
		when = message.New("lottery.rule_time", r.DrawAt.In(zone).Format(time.DateTime), r.Zone)
	}
	if r.Set != "" {
		set = message.New("lottery.rule_set", r.Set, r.Target)
	}
	if len(r.Exclude) > 0 { // enough to show that the list changed, and too little to show who is on it
		checksum := uint16(crc32.ChecksumIEEE([]byte(strings.Join(r.Exclude, "\n"))))
		exclusions = message.New("lottery.rule_checksum", exclusions, fmt.Sprintf("%04x", checksum))
	}
	earlier := cmp.Or(message.Some(r.ExcludeWinnersOf, MaxTiers), "lottery.rule_no_other")
	return []message.Message{
		message.New("lottery.rule_prizes", strings.Join(prizes, ", ")), message.New("count.reserves", r.Reserves), when, set, exclusions,
		message.New("lottery.rule_earlier", earlier), message.New("lottery.rule_region", cmp.Or(r.Region, RegionOf(r.Zone), NoRegion)),
	}
}
