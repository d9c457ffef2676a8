package migrations

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"strings"
)

// hashEventIDs replaces each remembered event id, which may be an address, with its hash.
func hashEventIDs(ctx context.Context, tx *sql.Tx) error {
	for {
		marks, err := pairs(ctx, tx, "SELECT inbox_id, mark FROM inbox_seen WHERE mark LIKE 'event %' LIMIT 100000")
		if err != nil || len(marks) == 0 {
			return err
		}
		for _, mark := range marks {
			sum := sha256.Sum256([]byte(strings.TrimPrefix(mark.value, "event ")))
			hashed := "id " + base64.RawStdEncoding.EncodeToString(sum[:16])
			if _, err := tx.ExecContext(ctx, "UPDATE inbox_seen SET mark = $3 WHERE inbox_id = $1 AND mark = $2", mark.key, mark.value, hashed); err != nil {
				return err
			}
		}
	}
}
