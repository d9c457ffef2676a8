package calendar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"steward/internal/problem"
)

// otherDialect refuses an expression that was written for another scheduler, and gives the five fields that come closest.
// It is never read as that, since the dialects number their fields and their weekdays differently.
func otherDialect(fields []string) error {
	dialect, five := translate(slices.Clone(fields))
	if _, err := parseFields(five); err != nil {
		return nil
	}
	equivalent := strings.ToUpper(strings.ReplaceAll(strings.Join(five, " "), "?", "*"))
	if step, stepped := strings.CutPrefix(fields[0], "*/"); stepped && dialect != "Jenkins" && dialect != "Amazon EventBridge" {
		return problem.Field("cron", "calendar.seconds_step", dialect, step)
	}
	return problem.Field("cron", "calendar.other_dialect", dialect, equivalent)
}

var (
	hashed        = regexp.MustCompile(`^h(\((\d+)-\d+\))?(/\d+)?$`)
	weekdayNumber = regexp.MustCompile(`(^|[,-])[1-7]`)
)

func translate(fields []string) (dialect string, five []string) {
	open := slices.Index(fields, "?")
	switch {
	case len(fields) == 5 && slices.ContainsFunc(fields, hashed.MatchString):
		return "Jenkins", withoutHashes(fields)
	case len(fields) == 6 && (open == 2 || open == 4):
		return "Amazon EventBridge", sundayAsZero(fields[:5])
	case len(fields) == 7 || len(fields) == 6 && open >= 0:
		return "Quartz", sundayAsZero(fields[1:6])
	case len(fields) == 6:
		return "Spring", fields[1:]
	}
	return "", nil
}

// withoutHashes replaces each H, with which Jenkins picks a value, by the first that it could pick.
func withoutHashes(fields []string) []string {
	for i, text := range fields {
		switch match := hashed.FindStringSubmatch(text); {
		case match == nil:
		case match[3] != "" && match[1] != "":
			fields[i] = strings.Trim(match[1], "()") + match[3]
		case match[3] != "":
			fields[i] = "*" + match[3]
		case match[1] != "":
			fields[i] = match[2]
		default:
			fields[i] = strconv.Itoa(allFields[i].least)
		}
	}
	return fields
}

// sundayAsZero renumbers the weekdays of a dialect that counts them from 1.
func sundayAsZero(five []string) []string {
	five[4] = weekdayNumber.ReplaceAllStringFunc(five[4], func(match string) string {
		last := len(match) - 1
		return match[:last] + string(match[last]-1)
	})
	return five
}
