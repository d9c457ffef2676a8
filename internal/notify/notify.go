package notify

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// Service tells people what became of runs.
type Service struct {
	db    *store.Store
	Hooks []Hook
	// PublicURL begins links. Without it they use the address that an admin process has announced.
	PublicURL string
	// Timeout replaces the ten seconds that a hook has to answer.
	Timeout time.Duration
}

// NewService returns a service that posts to these hooks. The public URL may be empty.
func NewService(db *store.Store, hooks []Hook, publicURL string) *Service {
	return &Service{db: db, Hooks: hooks, PublicURL: publicURL}
}

// Find returns the hook of that name.
func (s *Service) Find(name string) (Hook, error) {
	at := slices.IndexFunc(s.Hooks, func(h Hook) bool { return h.Name == name })
	if at < 0 {
		return Hook{}, problem.Field("hook", "notify.no_hook", name)
	}
	return s.Hooks[at], nil
}

const adminURL = "admin url"

// Announce records where the web admin is, for the links that workers write.
func (s *Service) Announce(ctx context.Context, address string) error {
	return s.db.SetMeta(ctx, adminURL, address)
}

// Choices returns how each hook is used. Until an admin chooses, a hook is notified, in Slack's format if it is Slack's.
func (s *Service) Choices(ctx context.Context) ([]store.HookChoice, error) {
	chosen, err := s.db.HookChoices(ctx)
	choices := make([]store.HookChoice, len(s.Hooks))
	for i, hook := range s.Hooks {
		choices[i] = store.HookChoice{Name: hook.Name, Slack: hook.url.Hostname() == "hooks.slack.com", Notify: true}
		if at := slices.IndexFunc(chosen, func(c store.HookChoice) bool { return c.Name == hook.Name }); at >= 0 {
			choices[i] = chosen[at]
		}
	}
	return choices, err
}

// RevisionOf returns the revision of a hook's choices.
func RevisionOf(choice store.HookChoice) access.Revision {
	return access.NewRevision(choice.Name, choice)
}

// Choose stores how a hook is used.
func (s *Service) Choose(ctx context.Context, by access.Actor, choice store.HookChoice) error {
	if _, err := s.Find(choice.Name); err != nil {
		return err
	}
	return s.db.Audited(ctx, by, "", message.New("notify.audit_choose", choice.Name, choice.Notify, choice.Slack),
		func(tx store.Tx) error {
			if err := s.db.Lock(tx, "hooks"); err != nil {
				return err
			}
			old, err := s.choice(tx, choice.Name)
			if err != nil {
				return err
			}
			if err := by.CheckRevision(RevisionOf(old)); err != nil {
				return err
			}
			if err := s.db.DeleteMeta(tx, goneMeta(choice.Name)); err != nil {
				return err
			}
			return s.db.SaveHookChoice(tx, choice)
		})
}

// Message is a notification. It holds counts and reasons, and nothing about any entrant.
type Message struct {
	Event string          `json:"event"`
	Text  message.Message `json:"text"`
	Link  string          `json:"link,omitempty"`

	Run   string      `json:"run,omitempty"`
	Job   string      `json:"job,omitempty"`
	Kind  string      `json:"kind,omitempty"`
	State store.State `json:"state,omitempty"`
	At    time.Time   `json:"at"`
}

// Alert stores a notification about a run, in the caller's transaction.
func (s *Service) Alert(tx store.Tx, run store.Run, event string, text message.Message) error {
	if len(s.Hooks) == 0 {
		return nil
	}
	choices, err := s.Choices(tx)
	if err != nil {
		return err
	}
	notified := slices.DeleteFunc(choices, func(choice store.HookChoice) bool { return !choice.Notify })
	return s.queue(tx, Message{Event: event, Text: text, Run: run.ID, Job: run.JobID, Kind: run.Kind, State: run.State}, "/runs/"+run.ID, notified...)
}

// queue puts a message, with a link to a page, in the outboxes of some hooks.
func (s *Service) queue(ctx context.Context, m Message, path string, hooks ...store.HookChoice) error {
	for _, hook := range hooks {
		body, err := s.encode(ctx, m, path, hook)
		if err != nil {
			return err
		}
		if err := s.db.SaveNotification(ctx, store.Notification{ID: store.NewID(), Hook: hook.Name, Body: store.Doc(body)}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) choice(ctx context.Context, hook string) (store.HookChoice, error) {
	choices, err := s.Choices(ctx)
	for _, choice := range choices {
		if choice.Name == hook {
			return choice, err
		}
	}
	return store.HookChoice{Name: hook}, err
}

func (s *Service) link(ctx context.Context, path string) (string, error) {
	if s.PublicURL != "" {
		return s.PublicURL + path, nil
	}
	base, err := s.db.InitMeta(ctx, adminURL, "http://127.0.0.1:8080")
	return base + path, err
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (s *Service) encode(ctx context.Context, m Message, path string, choice store.HookChoice) (_ []byte, err error) {
	m.At = time.Now().UTC()
	if m.Link, err = s.link(ctx, path); err != nil {
		return nil, err
	}
	if !choice.Slack {
		return json.Marshal(m)
	}
	return json.Marshal(struct {
		Text   string `json:"text"`
		Markup bool   `json:"mrkdwn"`
	}{Text: slackEscaper.Replace(m.Text.String() + "\n" + m.Link)})
}

// Test sends a hook one message now, in the format of a choice that need not have been stored.
func (s *Service) Test(ctx context.Context, by access.Actor, choice store.HookChoice) error {
	body, err := s.encode(ctx, Message{Event: "test", Text: message.New("notify.test_text", by.Name)}, "/", choice)
	if err != nil {
		return err
	}
	return Explain(s.Post(ctx, choice.Name, store.NewID(), body))
}
