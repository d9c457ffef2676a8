package server

import (
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
)

type historyPages struct {
	Runs     *runner.Client
	Schedule *schedule.Service
}

type historyPage struct {
	listing[store.Run]
	States          []stateCount
	Kinds           []string
	Noun            func(kind string) message.Message
	Targets, Actors []string
	// Narrowed is set if more than a state and a kind are chosen. The states are then not counted.
	Narrowed bool
	// Horizon is how far back the text was looked for, if that was not to the beginning.
	Horizon store.Time

	query url.Values
}

type stateCount struct {
	State store.State
	Count int
}

// With returns the address of the first page with one filter changed.
func (p historyPage) With(name string, value any) string {
	query := maps.Clone(p.query)
	query.Set(name, fmt.Sprint(value))
	maps.DeleteFunc(query, func(name string, values []string) bool { return name == "after" || name == "before" || values[0] == "" })
	return "/runs?" + query.Encode()
}

// quickSearch is how many runs a text is looked for in before the page asks whether to go on. No index can find it.
const quickSearch = 2000

func runID(run store.Run) string { return run.ID }

func (p historyPages) history(r *request) (err error) {
	page := historyPage{Kinds: p.Runs.Kinds.Visible(r.by), Noun: p.Runs.Kinds.Noun, query: r.form.Values}
	if page.Targets, page.Actors, err = p.Runs.Choices(r.ctx, r.by); err != nil {
		return err
	}
	page.Narrowed = r.form.HasAny("q", "from", "to", "target", "job", "person", "dry_run")
	filter, err := p.filter(r)
	if r.form.Fault = problem.As(err); err != nil && r.form.Fault == nil {
		return err
	}
	if err := p.count(r, filter, &page); err != nil || r.form.Fault != nil {
		return r.show("runs", page, err)
	}
	if filter.Text != "" && !r.form.on("everywhere") {
		textless := filter
		textless.Text = ""
		if page.Horizon.Time, err = p.Runs.Horizon(r.ctx, r.by, textless, store.Page{After: r.page().After, Limit: quickSearch}); err != nil {
			return err
		}
		if !page.Horizon.IsZero() {
			filter.From = page.Horizon.Time
		}
	}
	runs, err := p.Runs.List(r.ctx, r.by, filter, r.page())
	page.listing = paged(r, runs, runID)
	return r.show("runs", page, err)
}

func (p historyPages) count(r *request, filter store.RunFilter, page *historyPage) (err error) {
	for _, filter.State = range store.States {
		count := stateCount{State: filter.State}
		if !page.Narrowed {
			if count.Count, err = p.Runs.Count(r.ctx, r.by, filter, mostCounted); err != nil {
				return err
			}
		}
		page.States = append(page.States, count)
	}
	return nil
}

func (p historyPages) filter(r *request) (filter store.RunFilter, err error) {
	f := r.form
	filter = store.RunFilter{State: store.State(f.Get("state")), Target: f.Get("target"), Actor: f.Get("person"), Text: strings.TrimSpace(f.Get("q"))}
	if f.on("kind") {
		filter.Kinds = []string{store.Text(f.Get("kind"))}
	}
	if f.on("dry_run") {
		filter.DryRun = new(f.Get("dry_run") == "only")
	}
	filter.From, filter.Until = f.midnight("from", 0), f.midnight("to", 1)
	if f.on("to") && !filter.Until.After(filter.From) {
		f.refuse(problem.Field("to", "runs.dates_reversed"))
	}
	if f.unreadable != nil || !f.on("job") {
		return filter, f.unreadable
	}
	job, err := p.Schedule.Get(r.ctx, strings.TrimSpace(f.Get("job")))
	filter.JobID = job.ID
	if problem.Is(err, problem.NotFound) {
		err = problem.Field("job", "runs.no_such_job")
	}
	return filter, err
}

// midnight returns when the day begins that is so many after a field's date, in the form's zone. An empty field gives the zero time.
func (f *form) midnight(name string, later int) time.Time {
	if !f.on(name) {
		return time.Time{}
	}
	zone, err := calendar.Zone(strings.TrimSpace(f.Get("zone")))
	if err != nil {
		f.refuse(err)
		return time.Time{}
	}
	day, err := time.ParseInLocation(time.DateOnly, f.Get(name), zone)
	if err != nil {
		f.refuse(problem.Field(name, "page.bad_date"))
	}
	return day.AddDate(0, 0, later)
}
