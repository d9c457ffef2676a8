package lottery

import (
	"context"
	"strconv"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/words"
)

// ClaimState is where a prize stands.
type ClaimState string

// The states of a prize that has, or had, a winner.
const (
	NotTold     ClaimState = "untold"
	BeingMailed ClaimState = "mailing"
	Refused     ClaimState = "refused"
	Told        ClaimState = "told"
	Claimed     ClaimState = "claimed"
	Forfeited   ClaimState = "forfeited"
)

var claimStateNames = map[ClaimState]message.Message{
	NotTold: "lottery.is_untold", BeingMailed: "lottery.is_mailing", Refused: "lottery.is_refused",
	Told: "lottery.is_told", Claimed: "lottery.is_claimed", Forfeited: "lottery.forfeited",
}

// Says implements message.Speaker.
func (c ClaimState) Says() message.Message { return claimStateNames[c] }

// ClaimStateOf is empty for a reserve who waits.
func ClaimStateOf(p store.Place) ClaimState {
	switch {
	case p.Tier == 0:
		return ""
	case !p.ForfeitedAt.IsZero():
		return Forfeited
	case !p.ClaimedAt.IsZero():
		return Claimed
	case p.Mail == store.MailWaiting:
		return BeingMailed
	case !p.ToldAt.IsZero():
		return Told
	case p.Mail == store.MailFailed:
		return Refused
	}
	return NotTold
}

// Claim is what a winner's link leads to.
type Claim struct {
	Lottery store.Lottery
	store.Place
}

// Prize is its name.
func (c Claim) Prize() string { return c.Lottery.Prizes[c.Tier-1].Name }

// Declined reports whether the winner gave the prize up.
func (c Claim) Declined() bool { return c.Lapse == "lottery.declined" }

// Revision changes with the delivery details.
func (c Claim) Revision() access.Revision { return access.NewRevision(c.LotteryID, c.Delivery) }

// Claim reads a link and changes nothing, since scanners open links.
func (s *Service) Claim(ctx context.Context, token string) (Claim, error) {
	l, values, err := s.follow(ctx, claimLink, token)
	if err != nil {
		return Claim{}, err
	}
	position, _ := strconv.Atoi(values[0]) // it was sealed
	p, err := s.db.Place(ctx, l.ID, position)
	if err == nil && p.Tier == 0 { // a reserve again, in a database that was restored
		err = errBadLink
	}
	return Claim{l, p}, err
}

// byLink acts for a winner, since the audit log names no entrant and no entrant's network address.
var byLink = runner.System(access.Web)

// Accept claims a prize, or changes the details of one that has been claimed.
// Given the revision that a page showed, it keeps any details that have been saved since.
func (s *Service) Accept(ctx context.Context, token string, to store.Delivery, shown access.Revision) error {
	const longestAddress = 1000
	c, err := s.Claim(ctx, token)
	if err != nil {
		return err
	}
	to.DeliverTo, to.DeliverPhone = cleanName(to.DeliverTo), cleanName(to.DeliverPhone)
	if err := words.Paragraphs("deliver_address", "lottery.the_address", &to.DeliverAddress, longestAddress); err != nil {
		return err
	}
	_, err = s.edit(ctx, c.Lottery.ID, func(tx store.Tx, l *store.Lottery) error {
		p, err := s.db.Place(tx, l.ID, c.Position)
		switch {
		case err != nil:
			return err
		case !l.ErasedAt.IsZero():
			return errBadLink
		case !p.HoldsPrize():
			return problem.New(problem.Conflict, "lottery.prize_gone")
		case shown != "" && shown != (Claim{Place: p}).Revision() && to != p.Delivery:
			return problem.New(problem.Conflict, "public.details_changed")
		}
		p.Delivery = to
		if !p.ClaimedAt.IsZero() {
			return s.db.SavePlaces(tx, p)
		}
		p.ClaimedAt = store.Now()
		if err := s.stopClock(tx, &p); err != nil {
			return err
		}
		if err := s.db.SavePlaces(tx, p); err != nil {
			return err
		}
		return s.db.Audit(tx, byLink, l.ID, "lottery.audit_claim", p.Position, l.Name)
	})
	return err
}

// Decline passes a winner's prize to the next reserve. It is safe to repeat.
func (s *Service) Decline(ctx context.Context, token string) error {
	c, err := s.Claim(ctx, token)
	if err != nil {
		return err
	}
	return s.editResult(ctx, c.Lottery.ID, func(tx store.Tx, l store.Lottery, places []store.Place) error {
		p := places[c.Position-1]
		if !p.HoldsPrize() {
			return nil
		}
		p.Lapse = "lottery.declined"
		return s.lapse(tx, byLink, l, places, []store.Place{p})
	})
}

// ClaimRows returns the winners with their links and delivery details, as a table with a header.
func (s *Service) ClaimRows(ctx context.Context, l store.Lottery, language *message.Language) ([][]string, error) {
	base, err := s.BaseURL(ctx)
	if err != nil {
		return nil, err
	}
	zone, err := calendar.Zone(l.Zone)
	if err != nil {
		return nil, err
	}
	places, err := s.db.Places(ctx, l.ID)
	rows := [][]string{language.SayEach("lottery.prize", "lottery.entrant", "lottery.person_name", "common.status", "lottery.claim_link",
		"lottery.claim_by", "lottery.claimed_at", "lottery.deliver_to", "lottery.deliver_phone", "lottery.deliver_address")}
	for _, p := range Winners(places) {
		rows = append(rows, []string{
			l.Prizes[p.Tier-1].Name, p.Entrant.String(), p.Name, language.Say(ClaimStateOf(p).Says()), base + ClaimPath(l, p),
			stamp(p.DueAt, zone), stamp(p.ClaimedAt, zone), p.DeliverTo, p.DeliverPhone, p.DeliverAddress,
		})
	}
	return rows, err
}
