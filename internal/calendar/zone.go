package calendar

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // the programs work on machines without zone files

	"steward/internal/message"
	"steward/internal/problem"
)

var zones sync.Map // by name; loading one reads a file

// Zone loads a zone by its IANA name. No name means UTC.
func Zone(name string) (*time.Location, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// "Local" would mean another zone on each machine.
	if err != nil || name == "Local" || strings.Contains(name, "//") || strings.Contains(name, "./") {
		return nil, problem.Field("zone", "calendar.unknown_zone", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// In says a time in a named zone, or in UTC if this machine lacks that zone.
func In(t time.Time, zoneName string) message.Message {
	zone, err := Zone(zoneName)
	if err != nil {
		zone = time.UTC
	}
	return message.Time(t.In(zone))
}

// A period is a stretch of time in which a zone's offset does not change. A zero bound is open.
type period struct {
	start, end time.Time
	offset     time.Duration
}

func periodAt(t time.Time) period {
	start, end := t.ZoneBounds()
	if !end.IsZero() && !end.After(t) { // Go ends a leap year a day early where a rule stands in for the zone's table
		start = end
		end = end.Add(24 * time.Hour)
	}
	_, seconds := t.Zone()
	return period{start, end, time.Duration(seconds) * time.Second}
}

// Instants returns the moments at which a zone's clocks show a time such as
// 2027-03-14T02:30: none if the clocks skip it, and two if they pass it twice.
func Instants(wallClock string, zone *time.Location) ([]time.Time, error) {
	wall, err := time.Parse("2006-01-02T15:04:05", wallClock)
	if err != nil {
		if wall, err = time.Parse("2006-01-02T15:04", wallClock); err != nil {
			return nil, problem.Field("draw_at", "calendar.date_and_time")
		}
	}
	var instants []time.Time
	for _, side := range []time.Duration{-26 * time.Hour, 26 * time.Hour} {
		offset := periodAt(wall.Add(side).In(zone)).offset
		if t := wall.Add(-offset).In(zone); periodAt(t).offset == offset && (len(instants) == 0 || !instants[0].Equal(t)) {
			instants = append(instants, t)
		}
	}
	return instants, nil
}
