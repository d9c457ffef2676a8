package store

import "context"

// Terms is one wording of a lottery's terms. Its ID is a hash of the text.
type Terms struct {
	LotteryID, ID, Text string
	CreatedAt           Time
}

// AddTerms stores a wording, unless the lottery has had it before.
func (s *Store) AddTerms(tx Tx, t Terms) error {
	_, err := insert(tx, s, "terms", "DO NOTHING", t)
	return err
}

// TermsText returns a lottery's present terms.
func (s *Store) TermsText(ctx context.Context, l Lottery) (string, error) {
	if l.TermsID == "" {
		return "", nil
	}
	return one[string](ctx, s, "store.page", "SELECT text FROM terms WHERE lottery_id = $1 AND id = $2", l.ID, l.TermsID)
}

// AllTerms returns the wordings that a lottery's terms have had, the latest first.
func (s *Store) AllTerms(ctx context.Context, lotteryID string) ([]Terms, error) {
	return all[Terms](ctx, s, "SELECT * FROM terms WHERE lottery_id = $1 ORDER BY created_at DESC", lotteryID)
}

// Picture is the one on a lottery's public page.
type Picture struct {
	LotteryID, Type string
	Data            []byte
}

// SavePicture stores a lottery's picture. One with no data removes it.
func (s *Store) SavePicture(tx Tx, p Picture) error {
	if len(p.Data) == 0 {
		return s.exec(tx, "DELETE FROM pictures WHERE lottery_id = $1", p.LotteryID)
	}
	return put(tx, s, "pictures", "lottery_id", p)
}

// Picture returns a lottery's picture.
func (s *Store) Picture(ctx context.Context, lotteryID string) (Picture, error) {
	return one[Picture](ctx, s, "store.page", "SELECT * FROM pictures WHERE lottery_id = $1", lotteryID)
}

// CopyCampaign gives a new lottery another's picture and removals, and with consents the terms that those name.
func (s *Store) CopyCampaign(tx Tx, fromID, toID string, consents bool) error {
	queries := []string{
		"INSERT INTO pictures SELECT $2, type, data FROM pictures WHERE lottery_id = $1",
		"INSERT INTO removals SELECT $2, entrant, reason, removed_by, removed_at, mailbox FROM removals WHERE lottery_id = $1",
	}
	if consents {
		queries = append(queries, "INSERT INTO terms SELECT $2, id, text, created_at FROM terms WHERE lottery_id = $1 ON CONFLICT DO NOTHING")
	}
	return s.execEach(tx, queries, fromID, toID)
}
