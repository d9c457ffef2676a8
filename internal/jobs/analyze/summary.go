package analyze

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/words"
)

// Summarize implements runner.Summarizer.
func (Kind) Summarize(_ context.Context, o Analysis) (s summary.Summary, _ error) {
	s.Links = []summary.Link{{Text: "analyze.open_map", Path: "/memory?run=" + o.ID, Primary: true}}
	r := o.Result
	if r == nil {
		return s, nil
	}
	s.Count("analyze.keys", r.Keys)
	s.Count("analyze.families", int64(r.Families))
	if o.State != store.Succeeded {
		return s, nil
	}
	for _, remark := range r.Remarks() {
		s.Notes = append(s.Notes, summary.Note{Text: remark})
	}
	grown := slices.DeleteFunc(slices.Clone(r.Groups), func(g Group) bool { return g.Grown() <= 0 })
	slices.SortFunc(grown, func(a, b Group) int { return cmp.Compare(b.Grown(), a.Grown()) })
	for _, g := range grown[:min(len(grown), 5)] {
		s.List(message.New("analyze.grown_by", Size(g.Grown(), g.Estimated)), []keyname.Name{g.Pattern})
	}
	s.Output = r.write
	return s, nil
}

// Server says how full the server is.
func (r Result) Server() message.Message {
	switch {
	case r.Used == 0:
		return ""
	case r.Limit == 0:
		return message.New("analyze.no_limit", Size(r.Used, false))
	}
	usage := message.New("analyze.of_limit", Size(r.Used, false), Size(r.Limit, false), 100*r.Used/r.Limit, r.Policy)
	if r.Used > r.Limit {
		return message.Sentences(usage, "analyze.over_limit")
	}
	return usage
}

// Remarks say what a finished analysis knows of the server, and what it does not know.
func (r Result) Remarks() (remarks []message.Message) {
	if r.Used > 0 {
		remarks = append(remarks, r.Server(), message.New("analyze.unaccounted", Size(r.Unaccounted, false)))
	}
	if r.Estimated {
		remarks = append(remarks, "analyze.estimates")
	}
	if r.IdleDoubt != "" {
		remarks = append(remarks, r.IdleDoubt.Says())
	}
	return remarks
}

// Change says how a family has grown, or nothing if it has not.
func (g Group) Change() string {
	switch grown := g.Grown(); {
	case grown > 0:
		return "+" + Size(grown, g.Estimated)
	case grown < 0:
		return "−" + Size(-grown, g.Estimated)
	}
	return ""
}

// write prints the largest families and keys for a terminal.
func (r Result) write(w io.Writer) error {
	const families, keys = 30, 10
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "MEMORY\tCHANGE\tKEYS\tNO EXPIRY\tIDLE\tTYPES\tFAMILY")
	for _, g := range r.Groups[:min(len(r.Groups), families)] {
		fmt.Fprintf(out, "%s\t%s\t%s\t%d%%\t%s\t%s\t%s\n", Size(g.Bytes, g.Estimated), g.Change(), words.Number(g.Keys), g.NoTTLPercent(), g.Idleness(), g.TypeNames(), g.Pattern)
	}
	if more := r.Families - families; more > 0 {
		fmt.Fprintf(out, "and %s more; --json has the first %s\n", words.Number(more), words.Number(mostGroups))
	}
	fmt.Fprintln(out, "\nMEMORY\tLARGEST KEYS MEASURED")
	for _, key := range r.Largest[:min(len(r.Largest), keys)] {
		fmt.Fprintf(out, "%s\t%s\n", Size(key.Bytes, false), key.Key)
	}
	return out.Flush()
}
