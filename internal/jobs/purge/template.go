package purge

import (
	"context"
	"math"
	"slices"
	"strings"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/placeholder"
	"steward/internal/problem"
	"steward/internal/runner"
)

const (
	// mergeLimit keeps the cost of adding one more event to a waiting run small.
	mergeLimit = 10_000
	// MaxTemplatePatterns bounds what each event adds to a run.
	MaxTemplatePatterns = 1000
)

// Placeholders implements runner.Template.
func (Kind) Placeholders(_ context.Context, p Params) ([]string, error) {
	var names []string
	for field, globs := range map[string][]string{"patterns": keyname.Convert[string](p.Patterns), "prefixes": p.PrefixGlobs()} {
		for _, source := range globs {
			if !strings.Contains(source, "${") {
				continue
			}
			found, err := placeholder.Names(map[string]string{field: source})
			if err != nil {
				return nil, err
			}
			if !fenced(source, strings.Count(source, "${")) {
				return nil, problem.Field(field, "purge.loose_placeholder")
			}
			names = append(names, found...)
		}
	}
	if placeholder.Pattern.MatchString(strings.Join(append(keyname.Convert[string](p.Excludes), p.Regex, string(p.MembersOf)), " ")) {
		return nil, problem.Field("excludes", "purge.misplaced_placeholder")
	}
	if len(names) > 0 && len(p.Patterns)+len(p.Prefixes) > MaxTemplatePatterns {
		return nil, problem.Field("patterns", "purge.too_many_templates", MaxTemplatePatterns)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// fenced reports whether all of a glob's placeholders are in literal text, each between literal bytes or an end of the glob.
func fenced(source string, count int) bool {
	if strings.Contains(source, `\${`) {
		return false
	}
	literals := glob.Compile(source).Literals()
	for i, literal := range literals {
		previousEnd := -1
		for _, span := range placeholder.Pattern.FindAllStringIndex(literal, -1) {
			if span[0] == 0 && i > 0 || span[1] == len(literal) && i < len(literals)-1 || span[0] == previousEnd {
				return false
			}
			count--
			previousEnd = span[1]
		}
	}
	return count == 0 // the others were inside brackets
}

// Fill implements runner.Template.
func (Kind) Fill(p Params, args runner.Args) (Params, error) {
	fill := func(names []keyname.Name, escape func(string) string) []keyname.Name {
		filled := make([]keyname.Name, len(names))
		for i, name := range names {
			filled[i] = keyname.Name(placeholder.Fill(string(name), args, escape))
		}
		return filled
	}
	p.Patterns = fill(p.Patterns, glob.Escape)
	p.Prefixes = fill(p.Prefixes, placeholder.Literal)
	return p, nil
}

// Merge implements runner.Merger. Purges that differ only in their patterns share
// one scan, and their caps add up. One that brings no new pattern adds nothing to the cap.
func (Kind) Merge(into *Params, more Params) bool {
	sameOptions := into.Rate == more.Rate && into.Backup == more.Backup && into.DryRun == more.DryRun &&
		into.AllKeys == more.AllKeys && into.ScanReplicas == more.ScanReplicas && into.FromRun == more.FromRun && (into.Max == nil) == (more.Max == nil)
	if !sameOptions || !into.sameFilters(more) {
		return false
	}
	patterns, prefixes := notIn(into.Patterns, more.Patterns), notIn(into.Prefixes, more.Prefixes)
	added := len(patterns) + len(prefixes)
	if added == 0 {
		return true
	}
	if len(into.Patterns)+len(into.Prefixes)+added > mergeLimit {
		return false
	}
	into.Patterns = append(into.Patterns, patterns...)
	into.Prefixes = append(into.Prefixes, prefixes...)
	if into.Max != nil {
		into.Max = new(*into.Max + min(*more.Max, math.MaxInt64-*into.Max))
	}
	return true
}

func notIn(known, names []keyname.Name) []keyname.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name keyname.Name) bool { return slices.Contains(known, name) })
}
