package mail

import (
	"context"
	"slices"
	"strings"
	"sync"
)

// A Tray is the demo's Transport. It sends nothing, and keeps the latest letters to be shown.
type Tray struct {
	mu      sync.Mutex
	letters []Letter
}

// Send implements Transport.
func (t *Tray) Send(_ context.Context, letter Letter) error {
	const most = 100
	t.mu.Lock()
	defer t.mu.Unlock()
	t.letters = slices.Insert(t.letters[:min(len(t.letters), most-1)], 0, letter)
	return nil
}

// Letters returns them, the latest first.
func (t *Tray) Letters() []Letter {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.letters)
}

// Link returns the last line of a letter that is a web address.
func (l Letter) Link() string {
	for _, line := range slices.Backward(strings.Split(l.Text, "\n")) {
		if strings.HasPrefix(line, "http") {
			return line
		}
	}
	return ""
}
