package calendar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"steward/internal/message"
	"steward/internal/problem"
)

// A field is one of the five in an expression.
type field struct {
	label       message.Message
	least, most int
	names       []string // from least
	unit        string   // of @every; empty where there is none
}

var (
	minutes   = field{label: "calendar.the_minute", most: 59, unit: "m"}
	hours     = field{label: "calendar.the_hour", most: 23, unit: "h"}
	monthDays = field{label: "calendar.the_day", least: 1, most: 31, unit: "d"}
	months    = field{label: "calendar.the_month", least: 1, most: 12, names: strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")}
	weekdays  = field{label: "calendar.the_weekday", most: 6, names: strings.Fields("sun mon tue wed thu fri sat"), unit: "d"}
	allFields = []field{minutes, hours, monthDays, months, weekdays}
)

var shorthands = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
	"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}

// Parse reads five fields as Vixie cron does, a name such as @daily, or @every and a duration.
func Parse(expression, zoneName string) (Schedule, error) {
	zone, err := Zone(zoneName)
	if err != nil {
		return Schedule{}, err
	}
	fields := strings.Fields(strings.ToLower(expression))
	if len(fields) == 1 {
		fields = strings.Fields(shorthands[fields[0]])
	}
	switch {
	case strings.Contains(expression, "="):
		return Schedule{}, problem.Field("cron", "calendar.zone_inside")
	case len(fields) == 0 || len(expression) > 1000:
		return Schedule{}, problem.Field("cron", "calendar.hint")
	case fields[0] == "@every":
		every, err := parseEvery(strings.Join(fields[1:], ""))
		return Schedule{every: every, zone: zone}, err
	}
	if refusal := otherDialect(fields); refusal != nil {
		return Schedule{}, refusal
	}
	s, err := parseFields(fields)
	s.zone = zone
	return s, err
}

var leadingDays = regexp.MustCompile(`^([0-9]{1,4})d`)

func parseEvery(text string) (time.Duration, error) {
	var days time.Duration
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		count, _ := strconv.Atoi(match[1])
		days = time.Duration(count) * 24 * time.Hour
		text = "0s" + text[len(match[0]):]
	}
	every, err := time.ParseDuration(text)
	every += days
	if err != nil || every < time.Second || every%time.Second != 0 {
		return 0, problem.Field("cron", "calendar.bad_every")
	}
	return every, nil
}

func parseFields(texts []string) (Schedule, error) {
	if len(texts) != len(allFields) {
		return Schedule{}, problem.Field("cron", "calendar.hint")
	}
	days := dayRule{both: isStar(texts[2]) || isStar(texts[4])}
	var bits [5]uint64
	for i, f := range allFields {
		for item := range strings.FieldsFuncSeq(texts[i], func(r rune) bool { return r == ',' }) {
			if i == 2 && item == "l" {
				days.last = true
				continue
			}
			if weekday, nth, ok := nthWeekday(item); i == 4 && ok {
				days.nth[nth-1] |= 1 << weekday
				continue
			}
			some, err := f.parse(item)
			if err != nil {
				return Schedule{}, err
			}
			bits[i] |= some
		}
		if strings.Trim(texts[i], ",") == "" {
			return Schedule{}, f.refuse(texts[i])
		}
	}
	days.ofMonth, days.ofWeek = bits[2], bits[4]
	const everyHour, everyDay = 1<<24 - 1, 1<<32 - 1
	s := Schedule{
		times:    cron.SpecSchedule{Second: 1, Minute: bits[0], Hour: bits[1], Month: bits[3], Dom: everyDay, Dow: everyDay, Location: time.UTC},
		days:     days,
		realTime: bits[1] == everyHour,
	}
	if s.step(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Schedule{}, problem.Field("cron", "calendar.never_comes")
	}
	return s, nil
}

func isStar(text string) bool { return strings.HasPrefix(text, "*") || strings.HasPrefix(text, "?") }

// nthWeekday reads mon#1, the first Monday of the month.
func nthWeekday(item string) (weekday, nth int, ok bool) {
	name, count, _ := strings.Cut(item, "#")
	weekday, ok = weekdays.value(name)
	nth, err := strconv.Atoi(count)
	return weekday % 7, nth, ok && err == nil && nth >= 1 && nth <= 5
}

func (f field) size() int { return f.most - f.least + 1 }

// value reads a number or a name. A weekday may be 7, which is Sunday again.
func (f field) value(text string) (int, bool) {
	if at := slices.Index(f.names, text); at >= 0 {
		return f.least + at, true
	}
	n, err := strconv.Atoi(text)
	return n, err == nil && n >= f.least && (n <= f.most || n == 7)
}

// parse returns a bit for each value of an item: a star, a value or a range, perhaps with a step. A range may pass the field's end.
func (f field) parse(item string) (bits uint64, err error) {
	span, stepText, stepped := strings.Cut(item, "/")
	step := 1
	if stepped {
		if step, err = strconv.Atoi(stepText); err != nil || step < 1 {
			return 0, f.refuse(item)
		}
	}
	first, last, ok := f.span(span, stepped)
	switch {
	case !ok:
		return 0, f.refuse(item)
	case step > f.size() && f.unit == "":
		return 0, problem.Field("cron", "calendar.long_month_step", item)
	case step > f.size():
		return 0, problem.Field("cron", "calendar.long_step", item, stepText+f.unit)
	}
	for n := first; n <= last; n += step {
		bits |= 1 << (f.least + (n-f.least)%f.size())
	}
	return bits, nil
}

func (f field) span(text string, stepped bool) (first, last int, ok bool) {
	from, to, ranged := strings.Cut(text, "-")
	if from == "*" || from == "?" {
		return f.least, f.most, true
	}
	first, ok = f.value(from)
	switch {
	case !ranged && stepped:
		return first, max(first, f.most), ok
	case !ranged || !ok:
		return first, first, ok
	}
	last, ok = f.value(to)
	if last < first {
		last += f.size()
	}
	return first, last, ok
}

func (f field) refuse(item string) error {
	return problem.Field("cron", "calendar.bad_field", item, f.label, f.least, f.most)
}
