package migrations

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"time"

	"steward/internal/calendar"
)

// followVixieCron rewrites the expressions that are now refused as what they really did. Where the rule for day and weekday
// has changed, it finds the job's next time again.
func followVixieCron(ctx context.Context, tx *sql.Tx) error {
	const scheduled = " FROM jobs WHERE cron <> '' AND cron NOT LIKE '@%'"
	if err := rewrite(ctx, tx, "SELECT id, cron"+scheduled, "UPDATE jobs SET cron = $2 WHERE id = $1", asFollowed); err != nil {
		return err
	}
	now := time.Now()
	jobs, err := pairs(ctx, tx, "SELECT id, zone || ' ' || cron"+scheduled+" AND next_at > $1", now.UnixMilli())
	if err != nil {
		return err
	}
	for _, job := range jobs {
		zone, expression, _ := strings.Cut(job.value, " ")
		schedule, err := calendar.Parse(expression, zone)
		if err != nil { // this machine lacks the zone, so the job cannot fire here
			continue
		}
		if _, err := tx.ExecContext(ctx, "UPDATE jobs SET next_at = $2 WHERE id = $1", job.key, schedule.Next(now).UnixMilli()); err != nil {
			return err
		}
	}
	return nil
}

func asFollowed(expression string) (string, error) {
	fields := strings.Fields(expression)
	if len(fields) != 5 {
		return expression, nil
	}
	for i, f := range []struct {
		least string
		size  int
	}{{"0", 60}, {"0", 24}, {"1", 31}, {"1", 12}, {"0", 7}} {
		items := strings.Split(fields[i], ",")
		for j, item := range items {
			span, stepText, _ := strings.Cut(item, "/")
			if step, _ := strconv.Atoi(stepText); step > f.size { // only its first value ever came
				first, _, _ := strings.Cut(span, "-")
				items[j] = strings.NewReplacer("*", f.least, "?", f.least).Replace(first)
			}
		}
		fields[i] = strings.Join(items, ",")
		if slices.ContainsFunc(items[1:], func(item string) bool { return item == "*" || item == "?" || item == "*/1" }) { // a star counted wherever it stood
			fields[i] = "*"
		}
	}
	if _, err := calendar.Parse(strings.Join(fields, " "), ""); err != nil { // its day never comes, and it ran on its weekdays alone
		fields[2] = "*"
	}
	return strings.Join(fields, " "), nil
}
