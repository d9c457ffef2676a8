package store

import (
	"context"

	"github.com/klauspost/compress/s2"

	"steward/internal/keyname"
)

// A ListGroup is some entrants of a frozen list.
type ListGroup struct {
	LotteryID, Edition string
	Start              keyname.Name // its first id, of which only so much is kept
	Seq                int
	Data               []byte
}

// groupStart cuts an id to what PostgreSQL can index.
func groupStart(id keyname.Name) keyname.Name { return id[:min(len(id), 400)] }

// AddListGroups stores groups, which count only once their edition is the lottery's.
func (s *Store) AddListGroups(ctx context.Context, groups []ListGroup) error {
	for i, g := range groups {
		groups[i].Start = groupStart(g.Start)
		groups[i].Data = s2.Encode(nil, g.Data) //nolint:staticcheck // as blobs are
	}
	return add(ctx, s, "list_groups", groups...)
}

// ListGroupsAfter returns the next few groups of a lottery's frozen list. For the first, give a group whose Seq is -1.
func (s *Store) ListGroupsAfter(ctx context.Context, l Lottery, after ListGroup) ([]ListGroup, error) {
	return s.listGroups(ctx, l, "(start, seq) > ($3, $4) ORDER BY start, seq LIMIT 200", after.Start, after.Seq)
}

// ListGroupBefore returns the last group below a number that could hold an id, or none.
func (s *Store) ListGroupBefore(ctx context.Context, l Lottery, id keyname.Name, seq int) ([]ListGroup, error) {
	return s.listGroups(ctx, l, "start <= $3 AND seq < $4 ORDER BY start DESC, seq DESC LIMIT 1", groupStart(id), seq)
}

func (s *Store) listGroups(ctx context.Context, l Lottery, condition string, start keyname.Name, seq int) ([]ListGroup, error) {
	groups, err := all[ListGroup](ctx, s, "SELECT * FROM list_groups WHERE lottery_id = $1 AND edition = $2 AND "+condition, l.ID, l.Edition, start, seq)
	if err != nil {
		return nil, err
	}
	for i, g := range groups {
		if groups[i].Data, err = s2.Decode(nil, g.Data); err != nil {
			return nil, err
		}
	}
	return groups, nil
}
