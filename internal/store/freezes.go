package store

import "context"

// A Freeze is a time during which no run may change a target's data.
type Freeze struct {
	ID string
	Binding
	StartsAt, EndsAt Time
	Reason, Actor    string
	CreatedAt        Time
}

// AddFreeze stores a new freeze.
func (s *Store) AddFreeze(tx Tx, f Freeze) error { return add(tx, s, "freezes", f) }

// Freeze returns a freeze.
func (s *Store) Freeze(ctx context.Context, id string) (Freeze, error) {
	return one[Freeze](ctx, s, "store.freeze", "SELECT * FROM freezes WHERE id = $1", id)
}

// Freezes returns those that have not ended, soonest first.
func (s *Store) Freezes(ctx context.Context) ([]Freeze, error) {
	return all[Freeze](ctx, s, "SELECT * FROM freezes WHERE ends_at > "+s.now+" ORDER BY starts_at, id")
}

// DeleteFreeze removes a freeze.
func (s *Store) DeleteFreeze(tx Tx, id string) error {
	return s.exec(tx, "DELETE FROM freezes WHERE id = $1", id)
}

// holds is the condition that a freeze holds a run now. It goes by the address, which a target has under any name.
func (s *Store) holds() string {
	return "freezes.address = runs.address AND freezes.starts_at <= " + s.now + " AND freezes.ends_at > (SELECT " + s.now + ")" +
		" AND freezes.created_at > runs.let_through_at"
}

// frozen is the condition on a run that some freeze holds it.
func (s *Store) frozen() string {
	return "(writes AND EXISTS (SELECT 1 FROM freezes WHERE " + s.holds() + "))"
}

// FreezeOn returns the freeze that holds a run for longest, or nil.
func (s *Store) FreezeOn(ctx context.Context, run Run) (*Freeze, error) {
	if !run.Writes {
		return nil, nil
	}
	found, err := all[Freeze](ctx, s, "SELECT freezes.* FROM freezes, runs WHERE runs.id = $1 AND "+s.holds()+" ORDER BY freezes.ends_at DESC LIMIT 1", run.ID)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

// ThawedRuns returns the ids of the runs that a freeze has paused, and none holds any longer.
func (s *Store) ThawedRuns(ctx context.Context) ([]string, error) {
	return all[string](ctx, s, "SELECT id FROM runs WHERE state = 'paused' AND halt = 'freeze' AND NOT "+s.frozen()+" ORDER BY id")
}
