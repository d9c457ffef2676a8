package store

import (
	"context"
	"slices"

	"steward/internal/keyname"
	"steward/internal/message"
)

// EntrantList is a file, a paste or the copy of a linked set, with its receipt.
type EntrantList struct {
	ID, LotteryID string
	Name          message.Message
	FromSet       bool
	Region        string // that its phone numbers were compared in for its receipt

	Entrants, Tickets         int64 // of the list by itself
	Added, Repeated, Rejected int64 // rows, given the entrants that the lottery had before
	Edition                   int   // of its receipt, which is written again when an earlier list is removed

	CreatedAt Time
}

// AddList makes a list's blobs count.
func (s *Store) AddList(ctx context.Context, l EntrantList) error { return add(ctx, s, "lists", l) }

// SaveList writes back a list of a locked lottery.
func (s *Store) SaveList(tx Tx, l EntrantList) error { return put(tx, s, "lists", "id", l) }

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
	Weight    int64
}

// AddJoins stores the joins that are new to a locked lottery. One who joins twice keeps the higher weight.
func (s *Store) AddJoins(ctx context.Context, lotteryID string, joins []Join) error {
	single := slices.Clone(joins)
	for i := range single {
		single[i].Weight = 1
	}
	added, err := insert(ctx, s, "joins", "DO NOTHING", single...)
	if err != nil {
		return err
	}
	var extra int64
	for _, join := range joins {
		raised, err := s.raiseWeight(ctx, join)
		if err != nil {
			return err
		}
		extra += raised
	}
	if added+extra == 0 {
		return nil
	}
	return s.exec(ctx, "UPDATE lotteries SET joined = joined + $2, extra_tickets = extra_tickets + $3 WHERE id = $1", lotteryID, added, extra)
}

// raiseWeight gives a stored join the weight of this one, if that is higher, and returns by how much.
func (s *Store) raiseWeight(ctx context.Context, join Join) (int64, error) {
	const row = " WHERE lottery_id = $1 AND entrant = $2"
	if join.Weight <= 1 {
		return 0, nil
	}
	weight, err := one[int64](ctx, s, "store.row", "SELECT weight FROM joins"+row, join.LotteryID, join.Entrant)
	if err != nil || weight >= join.Weight {
		return 0, err
	}
	return join.Weight - weight, s.exec(ctx, "UPDATE joins SET weight = $3"+row, join.LotteryID, join.Entrant, join.Weight)
}

// Joins returns up to limit of a lottery's joins in byte order, from after an entrant.
func (s *Store) Joins(ctx context.Context, lotteryID string, after keyname.Name, limit int) ([]Join, error) {
	return all[Join](ctx, s, "SELECT entrant, name, weight FROM joins WHERE lottery_id = $1 AND entrant > $2 ORDER BY entrant LIMIT $3", lotteryID, after, limit)
}

// HaveJoined returns those of the entrants who have joined a lottery.
func (s *Store) HaveJoined(ctx context.Context, lotteryID string, entrants []keyname.Name) (map[keyname.Name]bool, error) {
	return present(ctx, s, "SELECT entrant FROM joins WHERE lottery_id = $1 AND entrant IN ", lotteryID, entrants)
}

// Removal is an entrant whom someone has taken out of a lottery.
type Removal struct {
	LotteryID         string
	Entrant           keyname.Name
	Reason, RemovedBy string
	RemovedAt         Time
	Mailbox           string // set if all of its addresses are removed
}

// AddRemovals stores removals, and reports whether any is new.
func (s *Store) AddRemovals(tx Tx, removals ...Removal) (bool, error) {
	added, err := insert(tx, s, "removals", "DO NOTHING", removals...)
	return added > 0, err
}

// DeleteRemoval takes a removal back, and reports whether there was one.
func (s *Store) DeleteRemoval(tx Tx, lotteryID string, entrant keyname.Name) (bool, error) {
	return s.changed(tx, "DELETE FROM removals WHERE lottery_id = $1 AND entrant = $2", lotteryID, entrant)
}

// Removals returns a lottery's removals, in byte order.
func (s *Store) Removals(ctx context.Context, lotteryID string) ([]Removal, error) {
	return all[Removal](ctx, s, "SELECT * FROM removals WHERE lottery_id = $1 ORDER BY entrant", lotteryID)
}

// MailboxRemovals returns those of a lottery's removals that stand for a whole mailbox.
func (s *Store) MailboxRemovals(ctx context.Context, lotteryID string) ([]Removal, error) {
	return all[Removal](ctx, s, "SELECT * FROM removals WHERE lottery_id = $1 AND mailbox <> ''", lotteryID)
}
