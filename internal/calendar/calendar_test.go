package calendar_test

import (
	"archive/zip"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"pgregory.net/rapid"

	"steward/internal/calendar"
	"steward/internal/problem"
	kit "steward/internal/testkit"
)

func TestUpcoming(t *testing.T) {
	t.Parallel()
	const newYork = "America/New_York"
	for _, c := range []struct{ expression, zone, from, want string }{
		{"30 2 * * *", newYork, "2027-03-13T12:00:00Z", "2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		{"0,30 2,3 * * *", newYork, "2027-03-14T00:00:00Z", "2027-03-14T03:00:00-04:00 2027-03-14T03:30:00-04:00"},
		{"30 1 * * *", newYork, "2027-11-06T12:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"*/15 * * * *", newYork, "2027-11-07T05:30:00Z", "2027-11-07T01:45:00-04:00 2027-11-07T01:00:00-05:00"},
		{"*/15 * * * *", newYork, "2027-03-14T06:30:00Z", "2027-03-14T01:45:00-05:00 2027-03-14T03:00:00-04:00"},
		{"0 9 * * 7", "", "2027-01-01T00:00:00Z", "2027-01-03T09:00:00Z 2027-01-10T09:00:00Z"},
		{"0 9 * * 6-7", "", "2027-01-01T00:00:00Z", "2027-01-02T09:00:00Z 2027-01-03T09:00:00Z 2027-01-09T09:00:00Z"},
		{"0 9 * * SAT-SUN", "", "2027-01-01T00:00:00Z", "2027-01-02T09:00:00Z 2027-01-03T09:00:00Z"},
		{"* 0 * * *", "", "2027-01-01T12:00:00Z", "2027-01-02T00:00:00Z 2027-01-02T00:01:00Z 2027-01-02T00:02:00Z"},
		{"0 0 29 2 *", "", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z"},
		{"0 12 31 12 *", newYork, "2040-06-01T00:00:00Z", "2040-12-31T12:00:00-05:00 2041-12-31T12:00:00-05:00"},
		{"0 3 1-7 * */7", "", "2027-01-04T00:00:00Z", "2027-02-07T03:00:00Z 2027-03-07T03:00:00Z"},
		{"0 0 */2 * 1", "", "2027-01-31T00:00:00Z", "2027-02-01T00:00:00Z 2027-02-15T00:00:00Z 2027-03-01T00:00:00Z"},
		{"0 0 13 * fri", "", "2027-01-09T00:00:00Z", "2027-01-13T00:00:00Z 2027-01-15T00:00:00Z"},
		{"0 18 L * *", "", "2028-02-01T00:00:00Z", "2028-02-29T18:00:00Z 2028-03-31T18:00:00Z"},
		{"0 9 * * 1#1", "", "2027-01-05T00:00:00Z", "2027-02-01T09:00:00Z 2027-03-01T09:00:00Z 2027-04-05T09:00:00Z"},
		{"0 22-2/2 * * *", "", "2027-01-01T12:00:00Z", "2027-01-01T22:00:00Z 2027-01-02T00:00:00Z 2027-01-02T02:00:00Z 2027-01-02T22:00:00Z"},
		{"0 0 1 dec-jan *", "", "2027-01-02T00:00:00Z", "2027-12-01T00:00:00Z 2028-01-01T00:00:00Z"},
		{"*/60 */24 * * *", "", "2027-01-01T12:00:00Z", "2027-01-02T00:00:00Z"},
		{"@every 3d", "", "2027-01-01T00:00:00Z", "2027-01-04T00:00:00Z"},
		{"@every 1d12h", "", "2027-01-01T00:00:00Z", "2027-01-02T12:00:00Z"},
		{"@daily", "Asia/Taipei", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00+08:00"},
		{"@every 1s", "", "2027-01-01T00:00:00Z", "2027-01-01T00:00:01Z 2027-01-01T00:00:02Z"},
	} {
		var got []string
		for _, due := range kit.Must(calendar.Parse(c.expression, c.zone))(t).Upcoming(kit.Must(time.Parse(time.RFC3339, c.from))(t), len(strings.Fields(c.want))) {
			got = append(got, due.Format(time.RFC3339))
		}
		kit.Equal(t, c.expression, strings.Join(got, " "), c.want)
	}
}

var wrong = []string{"", "TZ=UTC", "CRON_TZ=UTC 0 0 * * *", "0 0 30 2 *", "@every -5m", "@every 500ms", "@every", "* * * *", "0 0 0 * * *", "61 * * * *", "@sometimes", ", * * * *"}

func TestWrongExpressionsGetAMessage(t *testing.T) {
	t.Parallel()
	for _, expression := range wrong {
		_, err := calendar.Parse(expression, "")
		kit.Equal(t, "refusal of "+expression, problem.Is(err, problem.Invalid), true)
	}
	for _, zone := range []string{"Local", "Mars/Olympus"} {
		_, err := calendar.Parse("@daily", zone)
		kit.Says(t, err, "calendar.unknown_zone")
	}
}

// bruteForce watches a zone's clocks quarter by quarter, as a person would.
func bruteForce(from, to time.Time, zone *time.Location, realTime bool, due func(wall time.Time) bool) (times []int64) {
	const step = 15 * time.Minute
	wallAt := func(t time.Time) time.Time {
		_, offset := t.In(zone).Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	latest := wallAt(from)
	for t := from.Add(step); t.Before(to); t = t.Add(step) {
		fires := realTime && due(wallAt(t))
		for ; !realTime && latest.Before(wallAt(t)); latest = latest.Add(step) {
			fires = fires || due(latest.Add(step))
		}
		if fires {
			times = append(times, t.Unix())
		}
	}
	return times
}

func TestEveryZoneAgainstBruteForce(t *testing.T) {
	t.Parallel()
	root := strings.TrimSpace(string(kit.Must(kit.Command("go", "env", "GOROOT").Output())(t)))
	database := kit.Must(zip.OpenReader(filepath.Join(root, "lib", "time", "zoneinfo.zip")))(t)
	defer database.Close()
	random, changes := rand.New(rand.NewPCG(1, 2)), 0
	for _, file := range database.File {
		zone := kit.Must(calendar.Zone(file.Name))(t)
		// The two changes of 2027, and whatever came after late 2011, when Samoa skipped a day.
		for _, start := range []string{"2011-12-01", "2027-01-15", "2027-07-15"} {
			_, change := kit.Must(time.Parse(time.DateOnly, start))(t).In(zone).ZoneBounds()
			if change.IsZero() || change.Unix()%900 != 0 {
				continue
			}
			changes++
			from, to, minute := change.Add(-30*time.Hour), change.Add(30*time.Hour), 15*random.IntN(4)
			for _, hour := range []int{-1, change.Hour(), (change.Hour() + 23) % 24, random.IntN(24)} {
				expression := strings.Replace(fmt.Sprintf("%d %d * * *", minute, hour), "-1", "*", 1)
				schedule := kit.Must(calendar.Parse(expression, file.Name))(t)
				var got []int64
				for due := schedule.Next(from); due.Before(to); due = schedule.Next(due) {
					got = append(got, due.Unix())
				}
				kit.Equal(t, fmt.Sprint(expression, " in ", file.Name, " around ", change), got, bruteForce(from, to, zone, hour < 0, func(wall time.Time) bool {
					return wall.Minute() == minute && (hour < 0 || wall.Hour() == hour)
				}))
			}
		}
	}
	if changes < 500 {
		t.Fatalf("checked only %d changes of the clocks", changes)
	}
}

func TestLatestAfterALongOutage(t *testing.T) {
	t.Parallel()
	due, now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2027, 1, 2, 10, 7, 30, 0, time.UTC)
	for expression, want := range map[string]string{"* * * * *": "01-02 10:07", "@daily": "01-02 00:00", "@yearly": "01-01 00:00", "@every 1h": "01-02 10:00"} {
		kit.Equal(t, expression, kit.Must(calendar.Parse(expression, ""))(t).Latest(due, now).Format("2006-01-02 15:04"), "2027-"+want)
	}
}

func TestThePickerRoundTrips(t *testing.T) {
	t.Parallel()
	for expression, repeat := range map[string]string{"": "never", "5 * * * *": "hourly", "0 3 * * *": "daily", "30 9 * * 0": "weekly", "0 0 28 * *": "monthly", "0 0 31 * *": "cron"} {
		choice := calendar.Choose(expression)
		kit.Equal(t, expression+": repeat", choice.Repeat, repeat)
		kit.Equal(t, expression+": choice.Expression()", kit.Must(choice.Expression())(t), expression)
	}
}

func FuzzParse(f *testing.F) {
	for _, expression := range append(wrong, "*/7 1-5 1,15 jan-jun 5-7/2", "@every 90s") {
		f.Add(expression)
	}
	from := time.Date(2027, 3, 14, 6, 59, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, expression string) {
		schedule, err := calendar.Parse(expression, "America/New_York")
		if err != nil {
			kit.Equal(t, "it is a message", problem.Is(err, problem.Invalid), true)
		} else if times := schedule.Upcoming(from, 2); !times[0].After(from) || !times[1].After(times[0]) {
			t.Fatalf("%q does not go forward: %v", expression, times)
		}
	})
}

func TestARefusalSaysWhatToWriteInstead(t *testing.T) {
	t.Parallel()
	for expression, parts := range map[string][]string{
		"*/90 * * * *":        {"@every 90m"},
		"0 */36 * * *":        {"@every 36h"},
		"0 0 7 * * *":         {"Spring", ": 0 7 * * *"},
		"0 15 10 ? * MON-FRI": {"Quartz", ": 15 10 * * MON-FRI"},
		"0 0 9 ? * 2-6 2027":  {"Quartz", ": 0 9 * * 1-5"},
		"0 12 * * ? *":        {"EventBridge", ": 0 12 * * *"},
		"H/15 * * * *":        {"Jenkins", ": */15 * * * *"},
		"H H(2-5) * * *":      {"Jenkins", ": 0 2 * * *"},
		"0 x * * *":           {`"x" is not a valid hour`},
	} {
		_, err := calendar.Parse(expression, "")
		kit.Contains(t, err, parts...)
	}
}

// What robfig/cron read in 0.1.0 comes at the same times, unless a day field begins with a star and is more than that.
func TestPlainExpressionsKeepTheirTimes(t *testing.T) {
	t.Parallel()
	field := func(t *rapid.T, least, most int) string {
		from := rapid.IntRange(least, most).Draw(t, "from")
		to, step := rapid.IntRange(from, most).Draw(t, "to"), rapid.IntRange(1, most).Draw(t, "step")
		return rapid.SampledFrom([]string{"*", fmt.Sprint(from), fmt.Sprint(from, ",", to), fmt.Sprint(from, "-", to, "/", step), fmt.Sprint(from, "/", step)}).Draw(t, "item")
	}
	rapid.Check(t, func(t *rapid.T) {
		expression := strings.Join([]string{field(t, 0, 59), field(t, 0, 23), field(t, 1, 28), field(t, 1, 12), field(t, 0, 6)}, " ")
		before, at := kit.Must(cron.ParseStandard(expression))(t), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		for _, due := range kit.Must(calendar.Parse(expression, ""))(t).Upcoming(at, 20) {
			at = before.Next(at)
			kit.Equal(t, "a time of "+expression, due, at)
		}
	})
}

func TestMain(m *testing.M) { kit.Seeded(m) }
