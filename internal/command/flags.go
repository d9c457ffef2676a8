package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"steward/internal/message"
	"steward/internal/problem"
)

// flagsFor has the refusals whose flag does not follow from their field.
var flagsFor = map[message.Message]string{
	"runner.no_target":        "--target redis://host:6379, or STEWARD_TARGET",
	"runner.choose_target":    "--on NAME",
	"runner.unknown_target":   "--on NAME",
	"runner.other_target":     "--target",
	"tagindex.no_database":    "--source NAME=URL",
	"notify.no_hook":          "--hook NAME=URL",
	"call.no_endpoint":        "--endpoint NAME=URL",
	"runner.missing_argument": "--arg NAME=VALUE",
	"calendar.zone_inside":    "--zone",

	// These reach the terminal as the reason why a run stopped, which has no field.
	"lottery.needs_region":      "--region",
	"tagindex.choose_id_column": "--id-column",
	"trim.needs_end":            "--newest",
	"trim.needs_unit":           "--score-unit",
	"trim.not_times":            "--score-unit",
	"trim.no_ages":              "--keep, or --type",
	"trim.age_or_length":        "--older-than, or --keep",
	"table.bad_encoding":        "--encoding",
	"table.which_sheet":         "--sheet",
	"table.ask_hidden":          "--hidden-rows",
	"sweep.hint_byte_escapes":   "--patterns-from",
}

// Say puts a message into words, with the flag that could put it right if there is one.
func Say(m message.Message) string {
	for _, id := range slices.Sorted(maps.Keys(flagsFor)) {
		if m.Has(id) {
			return fmt.Sprintf("%s (%s)", m, flagsFor[id])
		}
	}
	return m.String()
}

// withFlag adds to a refusal the flag that could put it right. Messages name none, since pages and the API show them too.
func withFlag(err error, parsed *kong.Context) error {
	refusal := problem.As(err)
	if refusal == nil {
		return err
	}
	if flag, listed := flagsFor[refusal.Message.ID()]; listed {
		return fmt.Errorf("%w (%s)", err, flag)
	}
	name := strings.ReplaceAll(refusal.Field, "_", "-")
	typed := slices.ContainsFunc(parsed.Flags(), func(flag *kong.Flag) bool { return flag.Name == name })
	if !typed || name == "file" || refusal.Message.ID() == "common.text" { // problem.Flag names its own
		return err
	}
	return fmt.Errorf("%w (--%s)", err, name)
}
