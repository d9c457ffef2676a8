package lottery

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// A lottery that repeats is a chain of lotteries, its rounds. Each is made when the one before is drawn, and takes over its public address.

// Repetition is the rules for a lottery's next round.
type Repetition struct {
	Repeat        string `json:"repeat,omitempty" doc:"daily, weekly or monthly, counted from draw_at in the lottery's zone."`
	CarryOver     bool   `json:"carry_over,omitempty" doc:"The next round starts with this one's entrants."`
	ExcludeRecent int    `json:"exclude_recent,omitempty" doc:"The next round excludes the winners of this many rounds before it."`
}

// MaxRecent is the most rounds whose winners can be excluded.
const MaxRecent = 60

var repeatNames = map[string]message.Message{"daily": "calendar.daily", "weekly": "calendar.weekly", "monthly": "calendar.monthly"}

// RepeatName puts a lottery's Repeat into words.
func RepeatName(repeat string) message.Message { return repeatNames[repeat] }

func (r Repetition) apply(l *store.Lottery) error {
	switch {
	case r.Repeat != "" && repeatNames[r.Repeat] == "":
		return problem.Field("repeat", "lottery.bad_repeat")
	case r.Repeat != "" && l.DrawAt.IsZero():
		return problem.Field("draw_at", "lottery.repeat_needs_time")
	case r.ExcludeRecent < 0 || r.ExcludeRecent > MaxRecent:
		return problem.Field("exclude_recent", "lottery.bad_recent", MaxRecent)
	}
	l.Repeat, l.CarryOver, l.ExcludeRecent = r.Repeat, r.CarryOver, r.ExcludeRecent
	return nil
}

// nextTime returns the first of a lottery's times after both its own and now, or zero if it does not repeat. The
// time of day holds through changes of the clocks, and the 31st is the last day of a shorter month.
func nextTime(l store.Lottery, now time.Time) time.Time {
	zone, err := calendar.Zone(l.Zone)
	if l.Repeat == "" || err != nil {
		return time.Time{}
	}
	from := l.RepeatFrom.In(zone)
	for n := 1; ; n++ {
		var next time.Time
		switch l.Repeat {
		case "daily":
			next = from.AddDate(0, 0, n)
		case "weekly":
			next = from.AddDate(0, 0, 7*n)
		default:
			days := time.Date(from.Year(), from.Month()+time.Month(n+1), 0, 0, 0, 0, 0, time.UTC).Day()
			next = from.AddDate(0, n, min(days-from.Day(), 0))
		}
		if next.After(later(now, l.DrawAt.Time)) {
			return next
		}
	}
}

// repeat makes the round after a drawn one. If that is refused it says why, and tries again for a day.
func (s *Service) repeat(ctx context.Context, due store.Lottery) error {
	var mine bool
	l, err := s.edit(ctx, due.ID, func(tx store.Tx, l *store.Lottery) error {
		if mine = l.RepeatAt.Equal(due.RepeatAt.Time); !mine {
			return nil
		}
		l.RepeatAt = store.At(time.Now().Add(time.Minute))
		return s.db.SaveLottery(tx, *l)
	})
	if err != nil || !mine {
		return err
	}
	failure := s.makeNextRound(ctx, l)
	if !problem.Lasting(failure) {
		return failure
	}
	_, err = s.edit(ctx, l.ID, func(tx store.Tx, l *store.Lottery) error {
		if l.RepeatAt.IsZero() { // someone has made one meanwhile
			return nil
		}
		told := l.RepeatFault != ""
		l.RepeatFault = message.Of(failure)
		if told && time.Since(l.DrawnAt.Time) > day {
			l.RepeatAt = store.Time{}
		}
		if err := s.db.SaveLottery(tx, *l); err != nil || told {
			return err
		}
		return s.Hooks.AlertPage(tx, adminPath(*l), "draw.not_repeated", message.New("lottery.not_repeated", l.Name, l.RepeatFault))
	})
	return errors.Join(failure, err)
}

var roundSuffix = regexp.MustCompile(` \([0-9]{4}-[0-9]{2}-[0-9]{2}( \w{4})?\)$`)

func (s *Service) makeNextRound(ctx context.Context, l store.Lottery) error {
	rules, err := s.RulesForCopy(ctx, l)
	if err != nil {
		return err
	}
	next := newLottery()
	next.DrawAt, next.RepeatFrom = store.At(nextTime(l, time.Now().Add(time.Minute))), l.RepeatFrom
	next.SetKey, next.Binding, next.MailWinners = l.SetKey, l.Binding, l.MailWinners // as they were decided, wherever this process points
	rules.DrawAt, rules.Repeat = next.DrawAt.Time, l.Repeat
	zone, err := calendar.Zone(l.Zone)
	if err != nil {
		return err
	}
	stem, date := roundSuffix.ReplaceAllString(l.Name, ""), next.DrawAt.In(zone).Format(time.DateOnly)
	rules.Name = fmt.Sprintf("%.180s (%s)", stem, date)
	if _, err := s.db.Lottery(ctx, rules.Name); err == nil {
		rules.Name = fmt.Sprintf("%.180s (%s %s)", stem, date, next.ID[len(next.ID)-4:])
	}
	_, err = s.copy(ctx, steward, l, next, rules, Copying{CarryOver: l.CarryOver, KeepAddress: true})
	return err
}

// recentRounds returns the ids of a lottery and of those before it, the latest first.
func (s *Service) recentRounds(ctx context.Context, l store.Lottery) (ids []string, err error) {
	for ids = []string{l.ID}; l.Previous != "" && len(ids) <= MaxRecent; ids = append(ids, l.ID) {
		if l, err = s.db.Lottery(ctx, l.Previous); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// RulesForCopy returns a lottery's rules with no time and no repeating. Of the winners of its own rounds, they exclude the recent ones.
func (s *Service) RulesForCopy(ctx context.Context, l store.Lottery) (Rules, error) {
	rules, err := s.Rules(ctx, l)
	if err != nil {
		return rules, err
	}
	rounds, err := s.recentRounds(ctx, l)
	if err != nil {
		return rules, err
	}
	others := slices.DeleteFunc(slices.Clone(rules.ExcludeWinnersOf), func(id string) bool { return slices.Contains(rounds, id) })
	rules.DrawAt, rules.Repeat = time.Time{}, ""
	rules.ExcludeWinnersOf = nil
	for _, id := range slices.Concat(rounds[:min(l.ExcludeRecent, len(rounds))], others) {
		earlier, err := s.db.Lottery(ctx, id)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return rules, err
		}
		if err == nil && earlier.ErasedAt.IsZero() {
			rules.ExcludeWinnersOf = append(rules.ExcludeWinnersOf, id)
		}
	}
	return rules, nil
}

// Neighbours returns the rounds before and after a lottery. One that it lacks has no ID.
func (s *Service) Neighbours(ctx context.Context, l store.Lottery) (previous, next store.Lottery, err error) {
	if l.Previous != "" {
		if previous, err = s.db.Lottery(ctx, l.Previous); err != nil {
			return previous, next, err
		}
	}
	if l.State != store.Drawn {
		return previous, next, nil
	}
	if next, err = s.db.NextRound(ctx, l.ID); problem.Is(err, problem.NotFound) {
		err = nil
	}
	return previous, next, err
}

// giveAddressBack keeps a printed address working once the round that had it has been deleted.
func (s *Service) giveAddressBack(tx store.Tx, deleted store.Lottery) error {
	if deleted.Previous == "" {
		return nil
	}
	previous, err := s.db.LockLottery(tx, deleted.Previous)
	if err != nil {
		return err
	}
	previous.PublicToken = deleted.PublicToken
	return s.db.SaveLottery(tx, previous)
}
