package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/words"
)

// shown is how many names or rows of a list the terminal prints.
const shown = 10

// describe prints a run's summary for a person. Standard output has only its Output or, without one, its status.
func describe(ctx context.Context, a *app.App, run store.Run, stdout, stderr io.Writer) error {
	if run.Result == "" || run.Status == "" {
		return nil
	}
	s, err := a.Runs.Summarize(ctx, command.Operator(), run)
	if err != nil {
		return err
	}
	status := fmt.Sprintf("%s Run %s.", run.Status, run.ID)
	if len(a.Runs.Targets) > 1 && run.Target != "" {
		status = fmt.Sprintf("On %s: %s", run.Target, status)
	}
	if s.Output == nil {
		fmt.Fprintln(stdout, status)
	} else {
		if err := s.Output(stdout); err != nil {
			return err
		}
		fmt.Fprintln(stderr, status)
	}
	printDetails(stderr, s)
	return nil
}

func printDetails(w io.Writer, s summary.Summary) {
	for _, figure := range s.Figures {
		fmt.Fprintf(w, "%s: %s.\n", figure.Label, words.Number(figure.Value))
	}
	for i, step := range s.Steps {
		fmt.Fprintf(w, "%3d. %s: %s. %s\n", i+1, step.Name, step.Says, step.Outcome)
	}
	for _, row := range s.Table.Rows[:min(len(s.Table.Rows), shown)] {
		cells := make([]string, len(row.Counts))
		for i, count := range row.Counts {
			cells[i] = strings.ToLower(s.Table.Headings[i+1].String()) + " " + words.Number(count)
		}
		fmt.Fprintf(w, "    %s: %s\n", row.Name, strings.Join(cells, ", "))
	}
	for _, note := range s.Notes {
		fmt.Fprintln(w, note.Text)
		for _, name := range note.Names[:min(len(note.Names), shown)] {
			fmt.Fprintln(w, "   ", name)
		}
	}
	links := s.Links
	for _, action := range s.Actions {
		links = append(links, action.Link)
	}
	for _, link := range links {
		if link.Command != "" {
			fmt.Fprintln(w, link.Command)
		}
	}
}
