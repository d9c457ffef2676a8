package keyspace

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"steward/internal/problem"
)

var (
	durationPart = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) *(\pL+) *`)
	timeUnits    = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second, "秒": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "分钟": time.Minute,
		"h": time.Hour, "hour": time.Hour, "小时": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour, "天": 24 * time.Hour,
		"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour, "周": 7 * 24 * time.Hour,
	}
)

// Duration reads a field such as 30d, 1h30m or 7 days. An empty one is 0. A bare number, or an M that may mean months, is refused.
func Duration(field, text string) (time.Duration, error) {
	const longest = 50 * 365 * 24 * time.Hour
	refusal := problem.Field(field, "keyspace.bad_duration", text)
	var total float64
	for rest := strings.TrimSpace(text); rest != ""; {
		match := durationPart.FindStringSubmatch(rest)
		if match == nil || match[2] == "M" {
			return 0, refusal
		}
		name := strings.ToLower(match[2])
		if len(name) > 3 {
			name = strings.TrimSuffix(name, "s")
		}
		count, _ := strconv.ParseFloat(match[1], 64)
		if timeUnits[name] == 0 {
			return 0, refusal
		}
		total += count * float64(timeUnits[name])
		rest = rest[len(match[0]):]
	}
	if text != "" && (total < float64(time.Second) || total > float64(longest)) {
		return 0, refusal
	}
	return time.Duration(total), nil
}

// Size reads a field such as 1MB, 512KiB or a number of bytes. An empty one is 0.
func Size(field, text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || bytes == 0 || bytes > math.MaxInt64/2 || strings.Contains(text, ",") { // 1,5MB would be read as 15
		return 0, problem.Field(field, "keyspace.bad_size", text)
	}
	return int64(bytes), nil
}
