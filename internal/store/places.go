package store

import (
	"cmp"
	"context"

	"steward/internal/keyname"
	"steward/internal/message"
)

// Place is one entrant who was drawn.
type Place struct {
	LotteryID string
	Position  int // from 1, in the order drawn
	Ticket    int64
	Entrant   keyname.Name
	Name      string
	Tier      int // from 1; 0 for a reserve who waits
	Replaces  int // the position that a reserve took over

	Mail      MailState // of the message that tells them; empty if there is none
	MailError message.Message
	Allowed   Duration // the time to claim that they were promised
	// RemindAt and DueAt are set only while the clock runs.
	ToldAt, RemindAt, DueAt, ClaimedAt Time
	Delivery

	ForfeitedAt Time
	ForfeitedBy string
	Reason      string          // as a person gave it
	Lapse       message.Message // the reason, where no person gave one
}

// Delivery is where a winner wants their prize.
type Delivery struct {
	DeliverTo      string `json:"deliver_to,omitempty"`
	DeliverPhone   string `json:"deliver_phone,omitempty"`
	DeliverAddress string `json:"deliver_address,omitempty"`
}

// HoldsPrize reports whether the place has a prize now.
func (p Place) HoldsPrize() bool { return p.Tier > 0 && p.ForfeitedAt.IsZero() }

// Why is the reason for a forfeit.
func (p Place) Why() message.Message { return cmp.Or(p.Lapse, message.Text(p.Reason)) }

// AddPlaces stores the result of a draw.
func (s *Store) AddPlaces(ctx context.Context, places []Place) error {
	return add(ctx, s, "places", places...)
}

// SavePlaces writes back places of a locked lottery.
func (s *Store) SavePlaces(tx Tx, places ...Place) error {
	return put(tx, s, "places", "lottery_id, position", places...)
}

// Places returns everyone drawn in a lottery, in order.
func (s *Store) Places(ctx context.Context, lotteryID string) ([]Place, error) {
	return all[Place](ctx, s, "SELECT * FROM places WHERE lottery_id = $1 ORDER BY position", lotteryID)
}

// Place returns the one at a position.
func (s *Store) Place(ctx context.Context, lotteryID string, position int) (Place, error) {
	return one[Place](ctx, s, "store.page", "SELECT * FROM places WHERE lottery_id = $1 AND position = $2", lotteryID, position)
}

// PlacesOf returns an entrant's place, if they have one.
func (s *Store) PlacesOf(ctx context.Context, lotteryID string, entrant keyname.Name) ([]Place, error) {
	return all[Place](ctx, s, "SELECT * FROM places WHERE lottery_id = $1 AND entrant = $2", lotteryID, entrant)
}

// LotteriesWithClaimsDue returns the ids of those in which a reminder or a deadline has come.
func (s *Store) LotteriesWithClaimsDue(ctx context.Context) ([]string, error) {
	return all[string](ctx, s, `SELECT lottery_id FROM places WHERE due_at > 0 AND due_at <= $1
		UNION SELECT lottery_id FROM places WHERE remind_at > 0 AND remind_at <= $1`, Now())
}

// StopClocks takes away the deadlines of a locked lottery's winners.
func (s *Store) StopClocks(tx Tx, lotteryID string) error {
	return s.exec(tx, "UPDATE places SET allowed = 0, remind_at = 0, due_at = 0 WHERE lottery_id = $1 AND allowed > 0", lotteryID)
}
