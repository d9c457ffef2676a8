// Package calendar works out when things are due: cron expressions and wall-clock times, in named zones.
package calendar

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a cron expression in a zone.
//
// A schedule whose hour is * keeps real time across a change of the clocks. For any
// other, a time in a gap comes once as the gap ends, and a repeated time comes once, the first time.
type Schedule struct {
	every    time.Duration
	times    cron.SpecSchedule // steps through the wall-clock times of every day in its months, written as if they were UTC
	days     dayRule
	realTime bool
	zone     *time.Location
}

// Next returns the first due time after a moment, in the schedule's zone.
func (s Schedule) Next(after time.Time) time.Time {
	after = after.Truncate(time.Second).In(s.zone)
	if s.every > 0 {
		return after.Add(s.every)
	}
	// Within a period the zone's offset is fixed, so robfig/cron's stepping is right.
	for p := periodAt(after); ; p = periodAt(p.end) {
		from := after.UTC().Add(p.offset)
		if !p.start.IsZero() {
			start, before := p.start.UTC().Add(-time.Second), periodAt(p.start.Add(-time.Second)).offset
			from = later(from, start.Add(p.offset))
			if !s.realTime {
				if skipped := s.step(start.Add(before)); p.start.After(after) && !skipped.After(start.Add(p.offset)) {
					return p.start
				}
				from = later(from, start.Add(before)) // these times have been once already
			}
		}
		if due := s.step(from).Add(-p.offset); p.end.IsZero() || due.Before(p.end) {
			return due.In(s.zone)
		}
	}
}

// step returns the next wall-clock time, or zero if there is none. robfig/cron finds the times, and the days are checked here.
func (s Schedule) step(wall time.Time) time.Time {
	const longestGap = 41 // years between two Mondays that are 29 February
	for end := wall.AddDate(longestGap, 0, 0); wall.Before(end); {
		next := s.times.Next(wall)
		if s.days.allow(next) {
			return next
		}
		wall = next.Truncate(24 * time.Hour).Add(24*time.Hour - time.Second)
	}
	return time.Time{}
}

// A dayRule is the day and weekday fields, with a bit for each value.
type dayRule struct {
	ofMonth, ofWeek uint64
	last            bool      // the last day of the month
	nth             [5]uint64 // the weekdays that count only as the first, second… of their month
	// both is set if either field begins with a star. Otherwise a day that matches one of them is enough.
	both bool
}

func (r dayRule) allow(t time.Time) bool {
	day := r.ofMonth&(1<<t.Day()) != 0 || r.last && t.AddDate(0, 0, 1).Day() == 1
	weekday := (r.ofWeek|r.nth[(t.Day()-1)/7])&(1<<t.Weekday()) != 0
	if r.both {
		return day && weekday
	}
	return day || weekday
}

// Upcoming returns the next count due times.
func (s Schedule) Upcoming(after time.Time, count int) []time.Time {
	times := make([]time.Time, count)
	for i := range times {
		after = s.Next(after)
		times[i] = after
	}
	return times
}

// Latest returns the last due time that is not after now, counting from one that was due.
func (s Schedule) Latest(due, now time.Time) time.Time {
	if s.every > 0 {
		return due.Add(now.Sub(due).Truncate(s.every))
	}
	for back := time.Minute; back < now.Sub(due); back *= 2 { // skip most of a long outage
		if recent := s.Next(now.Add(-back)); !recent.After(now) {
			due = recent
			break
		}
	}
	for next := s.Next(due); !next.After(now); next = s.Next(due) {
		due = next
	}
	return due
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
