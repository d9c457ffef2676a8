package lottery

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// A Review says who is left out of a draw, and what a person may want to put right before it.
type Review struct {
	Excluded   []Exclusion  `json:"excluded" doc:"In byte order."`
	Unmatched  []string     `json:"unmatched,omitempty" doc:"Exclusions that match nobody."`
	LookAlikes []LookAlikes `json:"look_alikes,omitempty" doc:"Some ids that count as different entrants, and may be one person."`
}

// Rows returns the excluded, and then the exclusions that match nobody, as a table with a header.
func (r Review) Rows(language *message.Language) [][]string {
	rows := [][]string{language.SayEach("lottery.entrant", "lottery.person_name", "lottery.reason")}
	for _, e := range r.Excluded {
		rows = append(rows, []string{e.Entrant.String(), e.Name, language.Say(e.Reason)})
	}
	for _, id := range r.Unmatched {
		rows = append(rows, []string{id, "", language.Say("lottery.matches_nobody")})
	}
	return rows
}

// CheckNumbers refuses a draw that nobody has been able to look over, if only a region could say whether two ids are one person.
func (r Review) CheckNumbers(l store.Lottery) error {
	at := slices.IndexFunc(r.LookAlikes, func(alike LookAlikes) bool { return alike.Numbers })
	if at < 0 || MatcherFor(l).Region != "" {
		return nil
	}
	masks := keyname.Texts(r.LookAlikes[at].IDs)
	for i, id := range masks { // the reason goes into notifications
		masks[i] = Mask(id)
	}
	return problem.Field("region", "lottery.needs_region", strings.Join(masks, ", "))
}

// aftermath is what a draw keeps beside its record.
type aftermath struct {
	Review Review
	// Reasons are those of Review.Excluded as they are stored, since JSON has only their English.
	Reasons []string
	// Spellings has all the ids of each person who entered under several, the one shown first.
	Spellings [][]keyname.Name
}

func aftermathOf(l store.Lottery) store.Blob {
	return store.Blob{Owner: l.ID, Name: "aftermath of " + recordOf(l).Name}
}

// notes returns all that a roll knows besides its list.
func (roll Roll) notes() aftermath {
	after := aftermath{Review: roll.Review, Spellings: slices.Collect(maps.Values(roll.spellings))}
	for _, exclusion := range roll.Review.Excluded {
		after.Reasons = append(after.Reasons, exclusion.Reason.Stored())
	}
	return after
}

// writeAftermath keeps the spellings only of those who were drawn.
func (s *Service) writeAftermath(ctx context.Context, l store.Lottery, notes aftermath, places []fair.Place) error {
	drawn := map[keyname.Name]bool{}
	for _, p := range places {
		drawn[p.Entrant] = true
	}
	notes.Spellings = slices.DeleteFunc(slices.Clone(notes.Spellings), func(ids []keyname.Name) bool { return !drawn[ids[0]] })
	return s.putJSON(ctx, aftermathOf(l), notes)
}

// readAftermath returns nothing for a lottery that has been erased.
func (s *Service) readAftermath(ctx context.Context, l store.Lottery) (after aftermath, err error) {
	if !l.ErasedAt.IsZero() {
		return after, nil
	}
	err = s.getJSON(ctx, aftermathOf(l), &after)
	if problem.Is(err, problem.NotFound) {
		after.Review.Excluded, err = s.excludedInRecord(ctx, l)
		return after, err
	}
	if err != nil {

		return after, fmt.Errorf("read who was excluded: %w", err)
	}
	for i, reason := range after.Reasons {
		after.Review.Excluded[i].Reason = message.FromStored(reason)
	}
	return after, nil
}

// excludedInRecord is for a draw that kept nothing but its record. It finds the reasons again, where they still hold.
func (s *Service) excludedInRecord(ctx context.Context, l store.Lottery) ([]Exclusion, error) {
	record := s.db.ReadBlob(ctx, recordOf(l))
	defer record.Close()
	ids, err := fair.ReadExcluded(record)
	if err != nil {
		return nil, err
	}
	bars, err := s.bars(ctx, l)
	if err != nil {
		return nil, err
	}
	entrants := make([]fair.Entrant, len(ids))
	for i, id := range ids {
		entrants[i].ID = id
		bars = append(bars, bar{id: id, reason: "lottery.excluded"})
	}
	excluded, _ := MatcherFor(l).exclude(entrants, bars)
	return excluded, nil
}

// Reviewed returns who was left out of a drawn lottery, and how many those are: -1 if an erasure has taken the only count.
func (s *Service) Reviewed(ctx context.Context, l store.Lottery) (Review, int64, error) {
	after, err := s.readAftermath(ctx, l)
	if !l.ErasedAt.IsZero() {
		return after.Review, l.Excluded, err
	}
	return after.Review, int64(len(after.Review.Excluded)), err
}

// ReviewOf returns who is left out of a lottery, before its draw or after it.
func (s *Service) ReviewOf(ctx context.Context, l store.Lottery) (Review, error) {
	if l.State == store.Drawn {
		review, _, err := s.Reviewed(ctx, l)
		return review, err
	}
	tally, err := s.Tally(ctx, l)
	return tally.Review, err
}

// spellingsOf returns every id under which some places entered.
func (s *Service) spellingsOf(ctx context.Context, l store.Lottery, places []store.Place) ([]string, error) {
	after, err := s.readAftermath(ctx, l)
	several := map[keyname.Name][]keyname.Name{}
	for _, spellings := range after.Spellings {
		several[spellings[0]] = spellings
	}
	var ids []keyname.Name
	for _, p := range places {
		ids = append(append(ids, p.Entrant), several[p.Entrant]...)
	}
	return keyname.Convert[string](slices.Compact(ids)), err
}
