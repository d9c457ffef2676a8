package lottery

import (
	"context"
	"slices"
	"strings"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/store"
)

// A bar keeps one person from winning.
type bar struct {
	id     keyname.Name
	reason message.Message
	// typed is the exclusion that it comes from, if any. A piece of one counts only if the whole matches nobody.
	typed   string
	piece   bool
	removed bool
}

// covers reports whether a bar is for an entrant with the same digest. Who types an exclusion may not know the letter
// case of an id, nor whether its number is a valid one in the lottery's region.
func (b bar) covers(m Matcher, id keyname.Name) bool {
	if same := m.same(b.id, id); same || b.removed {
		return same
	}
	if digits := longDigits(id); digits != "" && m.Region != NoRegion {
		return digits == longDigits(b.id)
	}
	return strings.EqualFold(string(canonical(b.id)), string(canonical(id)))
}

func cells(line string) []string {
	parts := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("\t,;|，；、", r) })
	for i, part := range parts {
		parts[i] = strings.TrimFunc(part, invisible)
	}
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

// splitExclusion returns the ids on a line. Commas part addresses and numbers; among words alone they may be part of a name.
func splitExclusion(line string) (ids []string) {
	parts := cells(line)
	if !strings.Contains(line, "\t") && !slices.ContainsFunc(parts, func(part string) bool { return !isWords(part) }) {
		return []string{line}
	}
	for _, part := range parts {
		words := strings.Fields(part)
		addresses := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.IndexByte(word, '@') <= 0 })
		wholeNumbers := !slices.ContainsFunc(words, func(word string) bool { return len(appendDigits(nil, keyname.Name(word))) <= longestTail })
		switch {
		case len(addresses) > 0: // as in Ana <ana@example.com>
			ids = append(ids, addresses...)
		case wholeNumbers:
			ids = append(ids, words...)
		default:
			ids = append(ids, part)
		}
	}
	return ids
}

// bars returns all that keeps people from winning a lottery.
func (s *Service) bars(ctx context.Context, l store.Lottery) ([]bar, error) {
	removals, err := s.db.Removals(ctx, l.ID)
	if err != nil {
		return nil, err
	}
	var bars []bar
	for _, r := range removals {
		bars = append(bars, bar{id: r.Entrant, reason: message.New("lottery.removed_by", r.RemovedBy, r.Reason), removed: true})
	}
	rules, err := s.Rules(ctx, l)
	if err != nil {
		return nil, err
	}
	const listed message.Message = "lottery.on_exclusion_list"
	for _, line := range rules.Exclude {
		for _, typed := range splitExclusion(line) { // schema 5 kept each line whole
			bars = append(bars, bar{id: keyname.Name(typed), reason: listed, typed: typed})
			for _, piece := range slices.DeleteFunc(cells(typed), func(piece string) bool { return piece == typed }) {
				bars = append(bars, bar{id: keyname.Name(piece), reason: listed, typed: typed, piece: true})
			}
		}
	}
	winners, err := s.earlierWinners(ctx, l)
	return append(bars, winners...), err
}

// earlierWinners returns a bar for each winner of the lotteries that this one excludes.
func (s *Service) earlierWinners(ctx context.Context, l store.Lottery) (bars []bar, _ error) {
	for _, id := range l.ExcludeWinnersOf {
		earlier, err := s.db.Lottery(ctx, id)
		if err != nil {
			return nil, err
		}
		winners, err := s.barsForWinners(ctx, earlier)
		if err != nil {
			return nil, err
		}
		bars = append(bars, winners...)
	}
	return bars, nil
}

// barsForWinners gives phone numbers with their country's code and without, since the lottery that bars them may have another region.
func (s *Service) barsForWinners(ctx context.Context, won store.Lottery) (bars []bar, _ error) {
	places, err := s.db.Places(ctx, won.ID)
	reason, m := message.New("lottery.won_other", won.Name), MatcherFor(won)
	for _, p := range Winners(places) {
		for _, id := range slices.Compact([]keyname.Name{p.Entrant, m.key(p.Entrant), m.national(p.Entrant)}) {
			bars = append(bars, bar{id: id, reason: reason})
		}
	}
	return bars, err
}

// Exclusion is someone who entered and may not win.
type Exclusion struct {
	Entrant keyname.Name    `json:"entrant"`
	Name    string          `json:"name,omitempty"`
	Reason  message.Message `json:"reason"`
	Removed bool            `json:"removed,omitempty" doc:"Taken out by hand, which can be taken back until entries close."`
}

// exclude returns the entrants whom the bars cover, and the typed exclusions that cover nobody.
func (m Matcher) exclude(entrants []fair.Entrant, bars []bar) (excluded []Exclusion, unmatched []string) {
	if len(bars) == 0 {
		return nil, nil
	}
	byDigest := map[uint64][]bar{}
	for _, b := range bars {
		digest := m.digest(b.id)
		byDigest[digest] = append(byDigest[digest], b)
	}
	type hit struct {
		entrant fair.Entrant
		bar     bar
	}
	var hits []hit
	matched := map[bar]bool{}
	wholeMatched := map[string]bool{}
	for _, e := range entrants {
		for _, b := range byDigest[m.digest(e.ID)] {
			if b.covers(m, e.ID) {
				hits = append(hits, hit{e, b})
				matched[b] = true
				wholeMatched[b.typed] = wholeMatched[b.typed] || !b.piece
			}
		}
	}
	for _, h := range hits {
		again := len(excluded) > 0 && excluded[len(excluded)-1].Entrant == h.entrant.ID
		if !again && (!h.bar.piece || !wholeMatched[h.bar.typed]) {
			excluded = append(excluded, Exclusion{Entrant: h.entrant.ID, Name: h.entrant.Name, Reason: h.bar.reason, Removed: h.bar.removed})
		}
	}
	for _, b := range bars {
		whole, partly := wholeMatched[b.typed]
		if b.typed != "" && !matched[b] && !whole && b.piece == partly {
			unmatched = append(unmatched, string(b.id))
		}
	}
	return excluded, unmatched
}
