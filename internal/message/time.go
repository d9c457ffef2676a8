package message

import "time"

var weekdays = [...]Message{"time.sun", "time.mon", "time.tue", "time.wed", "time.thu", "time.fri", "time.sat"}

// Time says a time with its zone. Each language takes the parts of the date that it needs.
func Time(t time.Time) Message {
	clock := t.Format("15:04")
	if t.Second() != 0 {
		clock = t.Format(time.TimeOnly)
	}
	moment := New("time.moment", weekdays[t.Weekday()], t.Day(), t.Format("Jan"), int(t.Month()), t.Format("2006"), clock)
	if t.Location() == time.UTC {
		return New("time.in_utc", moment)
	}
	return New("time.in_zone", moment, t.Location(), t.Format("-07:00"))
}

// Roughly says a duration in its largest sensible unit.
func Roughly(d time.Duration) Message {
	switch {
	case d < time.Second:
		return "time.under_a_second"
	case d < 2*time.Minute:
		return New("time.seconds", int(d.Seconds()))
	case d < 2*time.Hour:
		return New("time.minutes", int(d.Minutes()))
	case d < 48*time.Hour:
		return New("time.hours", int(d.Hours()))
	}
	return New("time.days", int(d.Hours()/24))
}

// Exactly says a duration in the largest unit that it is a whole number of, as a promise needs.
func Exactly(d time.Duration) Message {
	switch {
	case d%(24*time.Hour) == 0:
		return New("time.days", int(d.Hours()/24))
	case d%time.Hour == 0:
		return New("time.hours", int(d.Hours()))
	case d%time.Minute == 0:
		return New("time.minutes", int(d.Minutes()))
	}
	return New("time.seconds", int(d.Seconds()))
}
