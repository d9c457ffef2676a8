package calendar

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"steward/internal/message"
	"steward/internal/problem"
)

// Choice is a schedule as a form's picker holds it.
type Choice struct {
	Repeat  string // never, hourly, daily, weekly, monthly or cron
	At      string // 15:04; hourly uses only its minutes
	Weekday string // 0 for Sunday
	Day     string // 1 to 28, so that no month is missed
	Cron    string
}

// Expression returns the cron expression for a choice, or "" for never.
func (c Choice) Expression() (string, error) {
	if c.Repeat == "never" || c.Repeat == "" {
		return "", nil
	}
	if c.Repeat == "cron" {
		_, err := Parse(c.Cron, "")
		return strings.TrimSpace(c.Cron), err
	}
	at, err := time.Parse("15:04", c.At)
	if err != nil {
		return "", problem.Field("at", "calendar.bad_time")
	}
	hour, day, weekday := strconv.Itoa(at.Hour()), "*", "*"
	switch c.Repeat {
	case "hourly":
		hour = "*"
	case "weekly":
		weekday = c.Weekday
	case "monthly":
		day = c.Day
		if !within(day, 1, 28) {
			return "", problem.Field("day", "calendar.bad_day")
		}
	}
	return fmt.Sprintf("%d %s %s * %s", at.Minute(), hour, day, weekday), nil
}

func within(text string, least, most int) bool {
	n, err := strconv.Atoi(text)
	return err == nil && text[0] != '+' && least <= n && n <= most
}

// Choose is the inverse of Expression.
func Choose(expression string) Choice {
	c := Choice{Repeat: "cron", At: "03:00", Weekday: "1", Day: "1", Cron: expression}
	f := strings.Fields(expression)
	if len(f) == 0 {
		c.Repeat = "never"
	}
	if len(f) != 5 || !within(f[0], 0, 59) || f[3] != "*" {
		return c
	}
	switch fixed := within(f[1], 0, 23); {
	case f[1]+f[2]+f[4] == "***":
		c.Repeat, f[1] = "hourly", "0"
	case fixed && f[2]+f[4] == "**":
		c.Repeat = "daily"
	case fixed && f[2] == "*" && within(f[4], 0, 6):
		c.Repeat, c.Weekday = "weekly", f[4]
	case fixed && within(f[2], 1, 28) && f[4] == "*":
		c.Repeat, c.Day = "monthly", f[2]
	default:
		return c
	}
	c.At = fmt.Sprintf("%02s:%02s", f[1], f[0])
	return c
}

// Weekdays are the days' names, from Sunday.
var Weekdays = []message.Message{"calendar.sunday", "calendar.monday", "calendar.tuesday", "calendar.wednesday", "calendar.thursday", "calendar.friday", "calendar.saturday"}

// Describe puts a schedule into words where the picker could have made it.
func Describe(expression, zone string) message.Message {
	switch c := Choose(expression); c.Repeat {
	case "never":
		return "calendar.no_schedule"
	case "hourly":
		return message.New("calendar.hourly_at", c.At[len(c.At)-2:], zone)
	case "daily":
		return message.New("calendar.daily_at", c.At, zone)
	case "weekly":
		weekday, _ := strconv.Atoi(c.Weekday)
		return message.New("calendar.weekly_at", Weekdays[weekday], c.At, zone)
	case "monthly":
		return message.New("calendar.monthly_at", c.Day, c.At, zone)
	}
	return message.New("common.pair", expression, zone)
}
