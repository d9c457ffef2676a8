package store

import (
	"context"
	"strings"

	"steward/internal/access"
)

// Work that will still go to a Redis. Finished runs keep the address that they really used.
var boundWork = []string{
	"runs WHERE state IN ('queued', 'paused', 'running')",
	"jobs WHERE TRUE",
	"lotteries WHERE state <> 'drawn'",
	"tag_indexes WHERE TRUE",
	"inboxes WHERE TRUE",
}

// StrayBindings returns the bindings of stored work that are none of these.
func (s *Store) StrayBindings(ctx context.Context, known []Binding) ([]Binding, error) {
	var a arguments
	stray := " AND NOT " + boundTo(&a, known)
	each := make([]string, len(boundWork))
	for i, rows := range boundWork {
		each[i] = "SELECT target, address FROM " + rows + stray
	}
	return all[Binding](ctx, s, strings.Join(each, " UNION ")+" ORDER BY 1, 2", a...)
}

// Rebind moves stored work from one binding to another, along with the history that can still be retried or undone.
// Whoever moves a job or a run has then asked for it too.
func (s *Store) Rebind(ctx context.Context, from, to Binding, by access.People) error {
	moved := " SET asked_by = asked_by || $3 WHERE target = $1 AND address = $2"
	err := s.execEach(ctx, []string{"UPDATE jobs" + moved, "UPDATE runs" + moved + " AND state IN ('queued', 'paused', 'running', 'failed')"},
		Text(from.Target), Text(from.Address), "\n"+string(by))
	if err != nil {
		return err
	}
	var queries []string
	for _, rows := range append([]string{
		"lotteries WHERE state = 'drawn'",
		"freezes WHERE TRUE",
		"runs WHERE (state = 'failed' OR EXISTS (SELECT 1 FROM blobs WHERE owner = runs.id AND name = '" + BackupBlob + "'))",
	}, boundWork...) {
		table, condition, _ := strings.Cut(rows, " WHERE ")
		queries = append(queries, "UPDATE "+table+" SET target = $3, address = $4 WHERE target = $1 AND address = $2 AND "+condition)
	}
	return s.execEach(ctx, queries, Text(from.Target), Text(from.Address), to.Target, to.Address)
}
