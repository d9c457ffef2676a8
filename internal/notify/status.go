package notify

import (
	"context"
	"slices"

	"steward/internal/access"
	"steward/internal/store"
)

// Status is how a hook is used, and how it is doing.
type Status struct {
	store.HookChoice
	store.Outbox
	Secret string
	// Gone is set while its notifications are off because it answered 410.
	Gone bool
}

func goneMeta(hook string) string { return "gone hook " + hook }

// Statuses returns the status of each hook.
func (s *Service) Statuses(ctx context.Context) ([]Status, error) {
	choices, err := s.Choices(ctx)
	if err != nil {
		return nil, err
	}
	statuses := make([]Status, len(choices))
	for i, choice := range choices {
		status := Status{HookChoice: choice}
		if status.Outbox, err = s.db.Outbox(ctx, choice.Name); err != nil {
			return nil, err
		}
		if status.Secret, err = s.Secret(ctx, choice.Name); err != nil {
			return nil, err
		}
		statuses[i] = status
	}
	gone, err := s.Gone(ctx)
	for i, status := range statuses {
		statuses[i].Gone = slices.Contains(gone, status.Name)
	}
	return statuses, err
}

// Gone returns the names of the hooks that a 410 has turned off, and no admin has looked at since.
func (s *Service) Gone(ctx context.Context) ([]string, error) {
	var names []string
	for _, hook := range s.Hooks {
		gone, err := s.db.Meta(ctx, goneMeta(hook.Name))
		if err != nil {
			return nil, err
		}
		if gone != "" {
			names = append(names, hook.Name)
		}
	}
	return names, nil
}

// Revision is that of its choices.
func (s Status) Revision() access.Revision { return RevisionOf(s.HookChoice) }
