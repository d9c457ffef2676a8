package server

import (
	"time"

	"steward/internal/calendar"
	"steward/internal/message"
)

// The schedule picker, which jobs and indexes share.

// cron returns the expression that was picked.
func (f *form) cron() string {
	choice := calendar.Choice{Repeat: f.Get("repeat"), At: f.Get("at"), Weekday: f.Get("weekday"), Day: f.Get("day"), Cron: f.Get("cron")}
	expression, err := choice.Expression()
	f.refuse(err)
	return expression
}

func (f *form) setCron(expression, zone string) {
	c := calendar.Choose(expression)
	for name, value := range map[string]string{"repeat": c.Repeat, "at": c.At, "weekday": c.Weekday, "day": c.Day, "cron": c.Cron, "zone": zone, "schedule": expression} {
		f.Set(name, value)
	}
}

// Schedules has a conflict between two cron expressions shown in words.
func (f field) Schedules(zone string) field {
	if f.Conflict == nil {
		return f
	}
	saved, typed := f.Conflict.Saved, f.Conflict.Typed
	return f.Choice(saved, calendar.Describe(saved, zone)).Choice(typed, calendar.Describe(typed, zone))
}

// NextTimes returns the next five times of the form's schedule, or what is wrong with it.
func (f *form) NextTimes() []message.Message {
	picker := &form{Values: f.Values} // the faults of other fields do not count
	expression := picker.cron()
	if picker.unreadable != nil {
		return []message.Message{message.Of(picker.unreadable)}
	}
	if expression == "" {
		return nil
	}
	parsed, err := calendar.Parse(expression, f.Get("zone"))
	if err != nil {
		return []message.Message{message.Of(err)}
	}
	var times []message.Message
	for _, due := range parsed.Upcoming(time.Now(), 5) {
		times = append(times, message.Time(due))
	}
	return times
}

func (jobPages) nextTimes(r *request) error { return r.show("times", nil, nil) }
