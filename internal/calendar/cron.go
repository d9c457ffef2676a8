// Package calendar works out when things are due: cron expressions and wall-clock times, in named zones.
package calendar

import (
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"steward/internal/message"
	"steward/internal/problem"
)

// Schedule is a cron expression in a zone.
//
// A schedule whose hour is * keeps real time across a change of the clocks. For any
// other, a time in a gap comes once as the gap ends, and a repeated time comes once, the first time.
type Schedule struct {
	every    time.Duration
	spec     cron.SpecSchedule // steps through wall-clock times, written as if they were UTC
	realTime bool
	zone     *time.Location
}

const hint message.Message = "calendar.hint"

// Parse reads five fields, a name such as @daily, or @every and a duration.
func Parse(expression, zoneName string) (Schedule, error) {
	zone, err := Zone(zoneName)
	if err != nil {
		return Schedule{}, err
	}
	fields := strings.Fields(strings.ToLower(expression))
	switch {
	case len(fields) == 0 || len(expression) > 1000:
		return Schedule{}, problem.Field("cron", hint)
	case strings.Contains(expression, "="):
		return Schedule{}, problem.Field("cron", "calendar.zone_inside")
	case fields[0] == "@every":
		every, err := time.ParseDuration(strings.Join(fields[1:], ""))
		if err != nil || every < time.Second || every%time.Second != 0 {
			return Schedule{}, problem.Field("cron", "calendar.bad_every")
		}
		return Schedule{every: every, zone: zone}, nil
	case len(fields) == 5:
		fields[4] = sundayAsZero(fields[4])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return Schedule{}, problem.Field("cron", message.Sentences(message.New("calendar.not_cron", err), hint))
	}
	const everyHour = 1<<24 - 1
	s := Schedule{spec: *spec, realTime: spec.Hour&everyHour == everyHour, zone: zone}
	s.spec.Location = time.UTC
	if s.spec.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Schedule{}, problem.Field("cron", "calendar.never_comes")
	}
	return s, nil
}

// sundayAsZero rewrites the 7 that crontabs allow for Sunday, and robfig/cron does not.
func sundayAsZero(weekdays string) string {
	items := strings.Split(weekdays, ",")
	for i, item := range items {
		span, stepText, stepped := strings.Cut(item, "/")
		from, to, _ := strings.Cut(span, "-")
		if span == "7" || span == "7-7" {
			items[i] = "0"
		} else if first, err := strconv.Atoi(from); to == "7" && err == nil {
			items[i] = strings.Replace(item, "-7", "-6", 1)
			if step, _ := strconv.Atoi(stepText); !stepped || step > 0 && (7-first)%step == 0 {
				items[i] += ",0"
			}
		} else if to == "sun" && from != "sun" && !stepped {
			items[i] = from + "-6,0"
		}
	}
	return strings.Join(items, ",")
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

// step is robfig/cron's Next, which gives up after five years; 29 February can take eight.
func (s Schedule) step(wall time.Time) time.Time {
	if next := s.spec.Next(wall); !next.IsZero() {
		return next
	}
	return s.spec.Next(wall.AddDate(4, 0, 0))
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
