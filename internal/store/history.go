package store

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

// RunFilter selects runs; an empty field selects all.
type RunFilter struct {
	State   State
	Kinds   []string
	JobID   string
	Subject Subject
	Target  string
	Actor   string
	TokenID string
	DryRun  *bool
	// From and Until bound when the run was made. Until itself is left out.
	From, Until time.Time
	EndedSince  time.Time
	// Text is in the title or, unless TitlesOnly is set, in the detail.
	Text       string
	TitlesOnly bool
}

// rows returns "runs WHERE …". Neither engine knows which condition is the narrowest, so the first here that is set
// is left to its index, and the others' columns are joined with an empty string, which keeps the planner from theirs.
func (f RunFilter) rows(a *arguments) string {
	rows, indexed := "runs WHERE TRUE", false
	column := func(name string) string {
		if indexed {
			return name + " || ''"
		}
		indexed = true
		return name
	}
	equal := func(name, value string) {
		if value != "" {
			rows += " AND " + column(name) + " = " + a.add(Text(value))
		}
	}
	equal("job_id", f.JobID)
	equal("subject", f.Subject.ID())
	rareState := f.State != "" && f.State != Succeeded
	if !indexed && !rareState && f.DryRun != nil && *f.DryRun {
		indexed = true // by the index of dry runs
	}
	if !rareState {
		equal("actor", f.Actor)
		equal("target", f.Target)
	}
	rows += f.stateAndKinds(a, indexed)
	if rareState {
		indexed = true
		equal("actor", f.Actor)
		equal("target", f.Target)
	}
	indexed = true
	equal("token_id", f.TokenID)
	return rows + f.dryRun() + f.dates(a) + f.text(a)
}

// stateAndKinds has indexes to itself, and shares one with a job or a subject.
func (f RunFilter) stateAndKinds(a *arguments, indexed bool) (conditions string) {
	state, kind := "state", "kind"
	if indexed {
		kind = "kind || ''"
	}
	if indexed && f.JobID == "" && f.State == Succeeded {
		state = "state || ''"
	}
	if f.State != "" {
		conditions += " AND " + state + " = " + a.add(Text(string(f.State)))
	}
	switch {
	case f.Subject != "" && len(f.Kinds) == 1:
		conditions += " AND subject <> '' AND kind = " + a.add(f.Kinds[0]) // the condition of the index on both
	case len(f.Kinds) > 0:
		conditions += " AND " + kind + " IN " + list(a, f.Kinds)
	}
	return conditions
}

func (f RunFilter) dryRun() string {
	switch {
	case f.DryRun == nil:
		return ""
	case *f.DryRun:
		return " AND dry_run"
	}
	return " AND NOT dry_run"
}

// dates compares ids, which sort by time and are in every index.
func (f RunFilter) dates(a *arguments) (conditions string) {
	if !f.From.IsZero() {
		conditions += " AND id >= " + a.add(firstID(f.From))
	}
	if !f.Until.IsZero() {
		conditions += " AND id < " + a.add(firstID(f.Until))
	}
	if !f.EndedSince.IsZero() {
		conditions += " AND finished_at >= " + a.add(At(f.EndedSince))
	}
	return conditions
}

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// text looks for the text as it is and, since a stored message is JSON, as JSON spells it.
func (f RunFilter) text(a *arguments) string {
	if f.Text == "" {
		return ""
	}
	searched := "lower(title || ' ' || detail)"
	if f.TitlesOnly {
		searched = "lower(title)"
	}
	like := func(text string) string {
		return searched + " LIKE lower(" + a.add("%"+likeEscaper.Replace(text)+"%") + ") ESCAPE '!'"
	}
	text := Text(f.Text)
	quoted, _ := json.Marshal(text) // any string can be encoded
	if spelt := string(quoted[1 : len(quoted)-1]); spelt != text {
		return " AND (" + like(text) + " OR " + like(spelt) + ")"
	}
	return " AND " + like(text)
}

// Horizon returns when the last run of a page was made, or the zero time if there are too few to fill it. It reads only an index.
func (s *Store) Horizon(ctx context.Context, f RunFilter, page Page) (time.Time, error) {
	var a arguments
	offset := " OFFSET " + strconv.Itoa(page.Limit)
	ids, err := all[string](ctx, s, "SELECT id FROM "+f.rows(&a)+Page{After: page.After, Limit: 1}.newestFirst(&a)+offset, a...)
	if len(ids) == 0 {
		return time.Time{}, err
	}
	return timeOf(ids[0]), nil
}

const (
	stoppedRun = "(state = 'failed' OR state = 'paused') AND NOT resolved" // the condition of an index
	laterRun   = "SELECT 1 FROM runs AS later WHERE later.state = 'succeeded' AND later.id > runs.id AND "
	// A run that could not even be planned has no goal, and is resolved by any run of its job.
	workIsDone = "(goal <> '' AND EXISTS (" + laterRun + "later.goal = runs.goal AND later.goal <> '' AND later.address = runs.address)" +
		" OR goal = '' AND attempt = 0 AND job_id <> '' AND EXISTS (" + laterRun + "later.job_id = runs.job_id))"
)

// UnresolvedRuns returns the latest runs whose work no later run has done.
func (s *Store) UnresolvedRuns(ctx context.Context, f RunFilter, most int) ([]Run, error) {
	var a arguments
	return all[Run](ctx, s, "SELECT "+runSummary+" FROM "+f.rows(&a)+" AND "+stoppedRun+" AND NOT "+workIsDone+
		" ORDER BY finished_at DESC, id DESC LIMIT "+strconv.Itoa(most), a...)
}

// MarkResolved spares UnresolvedRuns the recent failures whose work has been done. It changes no answer.
func (s *Store) MarkResolved(ctx context.Context) error {
	const recently = 3 * 24 * time.Hour
	ids, err := all[string](ctx, s, "SELECT id FROM runs WHERE state = 'failed' AND finished_at >= $1 AND "+stoppedRun+" AND "+workIsDone, At(time.Now().Add(-recently)))
	for some := range slices.Chunk(ids, 500) {
		var a arguments
		if err := s.exec(ctx, "UPDATE runs SET resolved = TRUE WHERE id IN "+list(&a, some), a...); err != nil {
			return err
		}
	}
	return err
}

// LastWithGoal returns the latest run before one that did the same work on the same Redis, and succeeded.
func (s *Store) LastWithGoal(ctx context.Context, run Run) (Run, error) {
	return one[Run](ctx, s, "store.run", "SELECT * FROM runs WHERE state = 'succeeded' AND goal <> '' AND goal = $1 AND address = $2 AND id < $3 ORDER BY id DESC LIMIT 1",
		run.Goal, run.Address, run.ID)
}

// Sequels returns the successful runs that are about these runs, oldest first.
func (s *Store) Sequels(ctx context.Context, runs []Run) ([]Run, error) {
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
	}
	var a arguments
	return all[Run](ctx, s, "SELECT kind, subject, status FROM runs WHERE subject IN "+list(&a, ids)+" AND state || '' = 'succeeded' ORDER BY id || ''", a...)
}

// RunTargets returns the names of the targets that the runs have worked on.
func (s *Store) RunTargets(ctx context.Context) ([]string, error) { return s.distinct(ctx, "target") }

// RunActors returns the names of those who have started the runs.
func (s *Store) RunActors(ctx context.Context) ([]string, error) { return s.distinct(ctx, "actor") }

// distinct hops through a column's index from each value to the next, so a long history costs no more than a short one.
func (s *Store) distinct(ctx context.Context, column string) ([]string, error) {
	next := "SELECT min(" + column + ") FROM runs WHERE " + column + " > "
	return all[string](ctx, s, "WITH RECURSIVE found (name) AS ("+next+"'' UNION ALL SELECT ("+next+"found.name) FROM found WHERE name IS NOT NULL)"+
		" SELECT name FROM found WHERE name IS NOT NULL")
}

// Exists reports whether there is still a run, job, lottery, list of entrants, index or inbox with that id.
func (s *Store) Exists(ctx context.Context, id string) (bool, error) {
	var each []string
	for _, table := range []string{"runs", "jobs", "lotteries", "lists", "tag_indexes", "inboxes"} {
		each = append(each, "SELECT id FROM "+table+" WHERE id = $1")
	}
	found, err := all[string](ctx, s, strings.Join(each, " UNION ALL "), id)
	return len(found) > 0, err
}
