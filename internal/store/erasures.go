package store

import "context"

// BeginErasure removes what pages show of a lottery's entrants, in its places and in its runs
// of the kind that reads files. It leaves the bulk for EraseBulk. The counts stay. It is safe to repeat.
func (s *Store) BeginErasure(ctx context.Context, lotteryID, importKind string) error {
	err := s.execEach(ctx, []string{
		"DELETE FROM run_log WHERE run_id IN (SELECT id FROM runs WHERE subject = $1 AND kind = $2)",
		"UPDATE run_params SET params = '{}' WHERE run_id IN (SELECT id FROM runs WHERE subject = $1 AND kind = $2)",
		"UPDATE runs SET error = '' WHERE subject = $1 AND kind = $2",
	}, lotteryID, importKind)
	if err != nil {
		return err
	}
	return s.execEach(ctx, []string{
		"INSERT INTO erasures VALUES ($1) ON CONFLICT DO NOTHING",
		"DELETE FROM removals WHERE lottery_id = $1",
		"DELETE FROM mails WHERE owner = $1 AND state = 'waiting'",
		`UPDATE places SET entrant = substr(entrant, 1, 0), name = '', reason = '', mail_error = '', remind_at = 0, due_at = 0,
			deliver_to = '', deliver_phone = '', deliver_address = '' WHERE lottery_id = $1 AND length(entrant) > 0`,
	}, lotteryID)
}

// EraseBulk removes a lottery's lists, record, uploads, entries, mail and dead letters, in small steps. It is safe to repeat.
func (s *Store) EraseBulk(ctx context.Context, lotteryID string) error {
	if err := s.deleteBlobsOf(ctx, lotteryID); err != nil {
		return err
	}
	uploads, err := all[Upload](ctx, s, "SELECT * FROM uploads WHERE subject = $1", lotteryID)
	if err != nil {
		return err
	}
	for _, upload := range uploads {
		if err := s.DeleteUpload(ctx, upload); err != nil {
			return err
		}
	}
	for _, query := range []string{
		"DELETE FROM joins WHERE lottery_id = $1 AND entrant IN (SELECT entrant FROM joins WHERE lottery_id = $1 LIMIT 2000)",
		"DELETE FROM sign_ups WHERE lottery_id = $1 AND person IN (SELECT person FROM sign_ups WHERE lottery_id = $1 LIMIT 2000)",
		"DELETE FROM list_groups WHERE (lottery_id, edition, start, seq) IN (SELECT lottery_id, edition, start, seq FROM list_groups WHERE lottery_id = $1 LIMIT 500)",
		"DELETE FROM mails WHERE id IN (SELECT id FROM mails WHERE owner = $1 LIMIT 1000)",
		"DELETE FROM dead_letters WHERE id IN (SELECT id FROM dead_letters WHERE subject = $1 LIMIT 500)",
	} {
		if err := s.inSteps(ctx, query, lotteryID); err != nil {
			return err
		}
	}
	return nil
}

// Erasures returns the ids of the lotteries whose erasure is not complete.
func (s *Store) Erasures(ctx context.Context) ([]string, error) {
	return all[string](ctx, s, "SELECT lottery_id FROM erasures")
}

// EndErasure records that an erasure is complete.
func (s *Store) EndErasure(ctx context.Context, lotteryID string) error {
	return s.exec(ctx, "DELETE FROM erasures WHERE lottery_id = $1", lotteryID)
}
