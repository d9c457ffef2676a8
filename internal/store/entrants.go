package store

import (
	"context"

	"steward/internal/keyname"
	"steward/internal/message"
)

// EntrantList is a file, a paste or the copy of a linked set, with its receipt.
type EntrantList struct {
	ID, LotteryID string
	Name          message.Message
	FromSet       bool

	Entrants, Tickets         int64 // of the list by itself
	Added, Repeated, Rejected int64 // rows, given the entrants that the lottery had before

	CreatedAt Time
}

// AddList makes a list's blobs count.
func (s *Store) AddList(ctx context.Context, l EntrantList) error { return add(ctx, s, "lists", l) }

// Lists returns a lottery's lists, oldest first.
func (s *Store) Lists(ctx context.Context, lotteryID string) ([]EntrantList, error) {
	return all[EntrantList](ctx, s, "SELECT * FROM lists WHERE lottery_id = $1 ORDER BY id", lotteryID)
}

// List returns one of a lottery's lists.
func (s *Store) List(ctx context.Context, lotteryID, id string) (EntrantList, error) {
	return one[EntrantList](ctx, s, "store.list", "SELECT * FROM lists WHERE lottery_id = $1 AND id = $2", lotteryID, id)
}

// DeleteList removes a list.
func (s *Store) DeleteList(ctx context.Context, l EntrantList) error {
	return s.exec(ctx, "DELETE FROM lists WHERE id = $1", l.ID)
}

// Join is an entrant who came through the API or an event.
type Join struct {
	LotteryID string
	Entrant   keyname.Name
	Name      string
}

// AddJoins stores the joins that are new to a locked lottery.
func (s *Store) AddJoins(ctx context.Context, lotteryID string, joins []Join) error {
	added, err := insert(ctx, s, "joins", "DO NOTHING", joins...)
	if err != nil || added == 0 {
		return err
	}
	return s.exec(ctx, "UPDATE lotteries SET joined = joined + $2 WHERE id = $1", lotteryID, added)
}

// Joins returns up to limit of a lottery's joins in byte order, from after an entrant.
func (s *Store) Joins(ctx context.Context, lotteryID string, after keyname.Name, limit int) ([]Join, error) {
	return all[Join](ctx, s, "SELECT entrant, name FROM joins WHERE lottery_id = $1 AND entrant > $2 ORDER BY entrant LIMIT $3", lotteryID, after, limit)
}

// HaveJoined returns those of the entrants who have joined a lottery.
func (s *Store) HaveJoined(ctx context.Context, lotteryID string, entrants []keyname.Name) (map[keyname.Name]bool, error) {
	return present(ctx, s, "SELECT entrant FROM joins WHERE lottery_id = $1 AND entrant IN ", lotteryID, entrants)
}
