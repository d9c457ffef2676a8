package server

import (
	"time"

	"steward/internal/calendar"
	"steward/internal/store"
)

// A week is the seven days from a moment, drawn as a strip with a unit for each hour.
type week struct{ from time.Time }

const weekHours = 7 * 24

// A weekMark is a time at which a job is due. Those that follow it closely have no mark of their own.
type weekMark struct {
	Hour int
	At   store.Time
}

// Marks returns when a job is due in the week.
func (w week) Marks(job store.Job) (marks []weekMark) {
	const closest = 3 * time.Hour
	schedule, err := calendar.Parse(job.Cron, job.Zone)
	if err != nil { // it has none
		return nil
	}
	for at := job.NextAt.Time; !at.IsZero() && at.Sub(w.from) < weekHours*time.Hour; {
		marks = append(marks, weekMark{max(int(at.Sub(w.from).Hours()), 0), store.At(at)})
		at = schedule.Next(schedule.Latest(at, at.Add(closest-time.Second)))
	}
	return marks
}

// Bar returns how high, out of 20, to draw a run among a job's latest.
func (jobsPage) Bar(run store.Outcome, latest []store.Outcome) int {
	const lowest, highest = 5, 20
	longest := time.Millisecond
	for _, other := range latest {
		longest = max(longest, other.Took())
	}
	return lowest + int((highest-lowest)*run.Took()/longest)
}
