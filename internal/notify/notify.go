package notify

import (
	"cmp"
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

// Names lists the hooks.
func (s *Service) Names() (names []string) {
	for _, hook := range s.Hooks {
		names = append(names, hook.Name)
	}
	return names
}

const adminURL = "admin url"

// Announce records where the web admin is, for the links that workers write.
func (s *Service) Announce(ctx context.Context, address string) error {
	return s.db.SetMeta(ctx, adminURL, address)
}

// Choices returns how each hook is used. Until an admin chooses, a hook is notified, in the format that suits its address.
func (s *Service) Choices(ctx context.Context) ([]store.HookChoice, error) {
	chosen, err := s.db.HookChoices(ctx)
	choices := make([]store.HookChoice, len(s.Hooks))
	for i, hook := range s.Hooks {
		choices[i] = store.HookChoice{Name: hook.Name, Notify: true}
		if at := slices.IndexFunc(chosen, func(c store.HookChoice) bool { return c.Name == hook.Name }); at >= 0 {
			choices[i] = chosen[at]
		}
		choices[i] = hook.settle(choices[i])
	}
	return choices, err
}

// settle gives a choice a format that the hook can take.
func (h Hook) settle(choice store.HookChoice) store.HookChoice {
	if h.IsMail() || !slices.Contains([]string{JSON, Slack, DingTalk, Feishu, WeCom}, choice.Format) {
		choice.Format = h.usualFormat()
	}
	return choice
}

// RevisionOf returns the revision of a hook's choices.
func RevisionOf(choice store.HookChoice) access.Revision {
	return access.NewRevision(choice.Name, choice)
}

// Choose stores how a hook is used.
func (s *Service) Choose(ctx context.Context, by access.Actor, choice store.HookChoice) error {
	hook, err := s.Find(choice.Name)
	if err != nil {
		return err
	}
	choice = hook.settle(choice)
	return s.db.Audited(ctx, by, store.HookSubject(choice.Name), message.New("notify.audit_choose", choice.Name, choice.Notify, choice.Format),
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

	Run     string      `json:"run,omitempty"`
	Job     string      `json:"job,omitempty"`
	JobName string      `json:"job_name,omitempty"`
	Kind    string      `json:"kind,omitempty"`
	State   store.State `json:"state,omitempty"`
	At      time.Time   `json:"at"`
}

// Alert stores a notification about a run, in the caller's transaction.
func (s *Service) Alert(tx store.Tx, run store.Run, event string, text message.Message) error {
	if left, err := s.leftToWorkflow(tx, run, event); left || err != nil {
		return err
	}
	return s.alert(tx, Message{Event: event, Text: text, Run: run.ID, Job: run.JobID, Kind: run.Kind, State: run.State}, "/runs/"+run.ID)
}

// leftToWorkflow reports whether the run is a step with no hooks of its own, whose workflow is about to tell of the same trouble.
func (s *Service) leftToWorkflow(tx store.Tx, run store.Run, event string) (bool, error) {
	if run.ParentID == "" || event != "run.failed" && event != "run.stopped" {
		return false, nil
	}
	parent, err := s.db.Run(tx, run.ParentID)
	if err != nil {
		return false, ignoreMissing(err)
	}
	job, err := s.db.Job(tx, run.JobID)
	goingOn := parent.State == store.Queued || parent.State == store.Running
	return goingOn && len(job.Hooks) == 0, ignoreMissing(err)
}

// AlertJob is Alert about a saved job.
func (s *Service) AlertJob(tx store.Tx, jobID, event string, text message.Message) error {
	return s.alert(tx, Message{Event: event, Text: text, Job: jobID}, "/jobs/"+jobID)
}

// AlertPage is Alert about whatever a page of the admin shows.
func (s *Service) AlertPage(tx store.Tx, path, event string, text message.Message) error {
	return s.alert(tx, Message{Event: event, Text: text}, path)
}

func (s *Service) alert(tx store.Tx, m Message, path string) (err error) {
	if len(s.Hooks) == 0 {
		return nil
	}
	var job store.Job
	if m.Job != "" {
		if job, err = s.db.Job(tx, m.Job); ignoreMissing(err) != nil {
			return err
		}
	}
	m.JobName, m.Kind = job.Name, cmp.Or(m.Kind, job.Kind)
	if strings.HasSuffix(m.Event, ".approval") { // whoever asks must not choose who hears of it
		job.Hooks = nil
	}
	hooks, err := s.audience(tx, job)
	if err != nil {
		return err
	}
	return s.queue(tx, m, path, hooks...)
}

// audience returns a job's own hooks. If it has none that is still there, it returns those that are notified of everything.
func (s *Service) audience(ctx context.Context, job store.Job) ([]string, error) {
	choices, err := s.Choices(ctx)
	if err != nil {
		return nil, err
	}
	gone, err := s.Gone(ctx)
	var own, general []string
	for _, choice := range choices {
		if slices.Contains(job.Hooks, choice.Name) && !slices.Contains(gone, choice.Name) {
			own = append(own, choice.Name)
		}
		if choice.Notify {
			general = append(general, choice.Name)
		}
	}
	if len(own) > 0 {
		return own, err
	}
	return general, err
}

// queue puts a message, with a link to a page, in the outboxes of some hooks. It is put into a hook's format as it is sent.
func (s *Service) queue(ctx context.Context, m Message, path string, hooks ...string) error {
	body, err := s.encode(ctx, m, path)
	if err != nil {
		return err
	}
	for _, hook := range hooks {
		if err := s.db.SaveNotification(ctx, store.Notification{ID: store.NewID(), Hook: hook, Body: store.Doc(body)}); err != nil {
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

func (s *Service) encode(ctx context.Context, m Message, path string) (_ []byte, err error) {
	m.At = time.Now().UTC()
	if m.Link, err = s.link(ctx, path); err != nil {
		return nil, err
	}
	return json.Marshal(m)
}

// Test sends a hook one message now, in the format of a choice that need not have been stored.
func (s *Service) Test(ctx context.Context, by access.Actor, choice store.HookChoice) error {
	hook, err := s.Find(choice.Name)
	if err != nil {
		return err
	}
	body, err := s.encode(ctx, Message{Event: "test", Text: message.New("notify.test_text", by.Name)}, "/")
	if err != nil {
		return err
	}
	if err := s.db.Record(ctx, by, store.HookSubject(hook.Name), message.New("notify.audit_test", hook.Name)); err != nil {
		return err
	}
	return Explain(s.tell(ctx, hook.settle(choice), store.NewID(), body))
}
