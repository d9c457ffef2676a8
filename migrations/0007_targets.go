package migrations

import (
	"context"
	"database/sql"
	"encoding/json"
)

// storeTargetsOnce takes the target's name out of the parameters of whatever may still run. The row's own columns hold it.
func storeTargetsOnce(ctx context.Context, tx *sql.Tx) error {
	err := rewrite(ctx, tx, "SELECT id, params FROM jobs", "UPDATE jobs SET params = $2 WHERE id = $1", withoutTarget)
	if err != nil {
		return err
	}
	err = rewrite(ctx, tx,
		"SELECT run_id, params FROM run_params JOIN runs ON id = run_id WHERE state IN ('queued', 'running', 'paused', 'failed')",
		"UPDATE run_params SET params = $2 WHERE run_id = $1", withoutTarget)
	if err != nil {
		return err
	}
	return noteLatestUploads(ctx, tx)
}

func withoutTarget(params string) (string, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(params), &fields); err != nil {
		return "", err
	}
	delete(fields, "target")
	data, err := json.Marshal(fields)
	return string(data), err
}

// noteLatestUploads records for each index the newest file that has rebuilt it.
func noteLatestUploads(ctx context.Context, tx *sql.Tx) error {
	rebuilds, err := pairs(ctx, tx, "SELECT subject, params FROM runs JOIN run_params ON id = run_id WHERE kind = 'reindex' AND state = 'succeeded' AND subject <> ''")
	if err != nil {
		return err
	}
	latest := map[string]string{}
	for _, rebuild := range rebuilds {
		var params struct {
			Upload string `json:"upload"`
			DryRun bool   `json:"dry_run"`
		}
		if err := json.Unmarshal([]byte(rebuild.value), &params); err != nil {
			return err
		}
		if !params.DryRun && params.Upload > latest[rebuild.key] {
			latest[rebuild.key] = params.Upload
		}
	}
	for index, upload := range latest {
		if _, err := tx.ExecContext(ctx, "INSERT INTO meta VALUES ($1, $2)", "latest upload "+index, upload); err != nil {
			return err
		}
	}
	return nil
}
