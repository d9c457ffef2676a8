package store

import (
	"context"
	"strconv"
	"time"
)

// A Turn is as much of a run as decides who waits for whom.
type Turn struct {
	ID, Kind, JobID, Scope, Address string
	State                           State
	Heavy                           bool
}

// Turn returns the part of the run that decides who waits for whom.
func (r Run) Turn() Turn {
	return Turn{ID: r.ID, Kind: r.Kind, JobID: r.JobID, Scope: r.Scope, Address: r.Address, State: r.State, Heavy: r.Heavy}
}

const selectTurns = "SELECT id, kind, job_id, scope, address, state, heavy FROM runs WHERE "

// Occupants returns the runs that others may have to wait for: those that are under way, those
// about to start, which are on the queue or in a terminal, and the runs of saved jobs that a cap has stopped.
func (s *Store) Occupants(ctx context.Context) ([]Turn, error) {
	return all[Turn](ctx, s, selectTurns+"state = 'running' AND (worker = '' OR lease_until > "+s.now+")"+
		" UNION ALL "+selectTurns+"state = 'queued' AND deliver_at > (SELECT "+s.now+")"+
		" UNION ALL "+selectTurns+"state = 'paused' AND halt = 'cap' AND job_id <> ''")
}

// WaitingFilter selects runs that wait for a worker.
type WaitingFilter struct {
	Kinds    []string
	Bindings []Binding
	// Full are the addresses that have no place for another heavy run.
	Full []string
	// Overdue adds the runs that were put on the queue and have not been taken from it in time.
	Overdue bool
}

// WaitingRuns returns a page of the runs that could be put on the queue, oldest first.
func (s *Store) WaitingRuns(ctx context.Context, f WaitingFilter, page Page) ([]Turn, error) {
	a := arguments{page.After}
	query := selectTurns + "state = 'queued' AND id > $1 AND NOT foreground AND NOT " + s.frozen()
	if len(f.Full) > 0 {
		query += " AND NOT (heavy AND address IN " + list(&a, f.Full) + ")"
	}
	return all[Turn](ctx, s, query+s.deliverable(&a, f)+" ORDER BY id LIMIT "+strconv.Itoa(page.Limit), a...)
}

// WokenRuns returns the ids of the parked runs whose wait is over.
func (s *Store) WokenRuns(ctx context.Context, f WaitingFilter, most int) ([]string, error) {
	var a arguments
	return all[string](ctx, s, "SELECT id FROM runs WHERE state = 'running' AND worker = ''"+s.deliverable(&a, f)+" ORDER BY not_before LIMIT "+strconv.Itoa(most), a...)
}

// deliverable is the conditions that a run's time has come, that it is not on the queue, and that the filter's worker can take it.
func (s *Store) deliverable(a *arguments, f WaitingFilter) string {
	offQueue := "deliver_at + 0 = 0"
	if f.Overdue {
		offQueue = "deliver_at + 0 <= (SELECT " + s.now + ")"
	}
	return " AND not_before <= (SELECT " + s.now + ") AND " + offQueue + " AND kind || '' IN " + list(a, f.Kinds) + " AND " + boundTo(a, f.Bindings)
}

// MarkDelivered makes runs count as being on the queue for a while. It returns those that nobody else has just marked.
func (s *Store) MarkDelivered(ctx context.Context, ids []string, length time.Duration) ([]string, error) {
	a := arguments{length.Milliseconds()}
	return returning[string](ctx, s, "UPDATE runs SET deliver_at = "+s.now+" + $1 WHERE id IN "+list(&a, ids)+
		" AND (state || '' = 'queued' OR worker = '') AND deliver_at <= "+s.now+" RETURNING id", a...)
}
