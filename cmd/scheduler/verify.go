package main

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/words"
)

type verifyCommand struct {
	Record *os.File `arg:"" help:"A record from scheduler draw --record, from a lottery's page, or from its public page."`
}

func (c verifyCommand) Run() error {
	defer c.Record.Close()
	r, hash, err := fair.Verify(c.Record)
	if err != nil {
		return err
	}
	fmt.Printf("The record verifies: these winners follow from its seed, its %s and its tickets.\n\n", words.Count(r.Size(), "entrant"))
	for _, p := range r.Places {
		who := p.Entrant.String()
		if r.IsPublic() {
			who = fmt.Sprintf("entry %d, %s", p.Leaf, r.Leaves[p.Leaf-1].Tag)
		}
		fmt.Printf("  %s: %s (ticket %d)\n", keyname.Name(cmp.Or(p.Prize, "Reserve")), who, p.Ticket)
	}
	fmt.Printf("\nThat is the result as drawn; a later forfeit passes its prize to the next reserve.\nThe record has version %d. %s\n", r.Version, describeBeacon(r.Beacon))
	fmt.Printf("\nIf the lottery has a public page, compare these with it:\n  seed        %s\n  list        %s\n", r.SeedHash, r.ListHash)
	if r.Commitment != "" {
		fmt.Printf("  commitment  %s\n", r.Commitment)
	}
	if !r.IsPublic() {
		fmt.Printf("  record      %s\n", hash)
	}
	return nil
}

func describeBeacon(b *fair.Beacon) string {
	if b == nil {
		return "It uses no beacon, so it does not show that the host was honest."
	}
	chain := "drand's quicknet, " + b.Chain.Hash
	if !b.Chain.IsQuicknet() {
		chain = fmt.Sprintf("an UNKNOWN chain, %s.\nWhoever holds the key %s could have chosen the winners", b.Chain.Hash, b.Chain.PublicKey)
	}
	text := fmt.Sprintf("It uses round %d of %s.\nThat round appeared at %s. A copy of the commitment from before then shows that the draw was fixed in advance.",
		b.Round, chain, b.RoundTime().Format(time.RFC3339))
	if b.Postponed() {
		text += fmt.Sprintf("\nIt is a later round than follows from the draw's time, %s.", b.DrawAt.Format(time.RFC3339))
	}
	return text
}
