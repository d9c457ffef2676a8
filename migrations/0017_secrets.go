package migrations

import (
	"context"
	"crypto/rand"
	"database/sql"
)

// giveLotteriesSecrets lets the lotteries that exist have salts and private links too.
func giveLotteriesSecrets(ctx context.Context, tx *sql.Tx) error {
	return rewrite(ctx, tx, "SELECT id, secret FROM lotteries WHERE erased_at = 0", "UPDATE lotteries SET secret = $2 WHERE id = $1",
		func(string) (string, error) { return rand.Text(), nil })
}
