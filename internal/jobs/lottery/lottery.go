// Package lottery runs prize draws from first entrant to published winners.
package lottery

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"steward/internal/access"
	"steward/internal/beacon"
	"steward/internal/fair"
	"steward/internal/inbox"
	"steward/internal/mail"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// The names of the kinds that work on lotteries.
const (
	DrawKind   = "draw"
	ImportKind = "import"
)

// Parts are what a Service is built from.
type Parts struct {
	// Inboxes are those whose entries a draw waits for.
	Inboxes *inbox.Service
	Hooks   *notify.Service
	Outbox  *mail.Outbox
	Beacon  beacon.Client
	// NewTicketPool makes a scratch set for tickets.
	NewTicketPool func(name string) redisops.TicketPool
	// SetPrefix begins every set that a marketing user may link.
	SetPrefix string
	// EntrantURL begins links for entrants. Without it they use the address that an admin process has announced.
	EntrantURL string
}

// Service is all that can be done with lotteries.
type Service struct {
	Parts
	// Patience is how long a draw waits before people are told. Zero stands for a minute.
	Patience time.Duration

	db        *store.Store
	runs      *runner.Client
	startedAt time.Time

	joins        batcher[store.Join]
	signUps      batcher[store.SignUp]
	applications batcher[store.SignUp]
	networks     *networkLimit
	records      *rate.Limiter
	lastEntered  atomic.Pointer[reading]
	tallies      sync.Map // of large lotteries
}

// NewService returns a service.
func NewService(db *store.Store, runs *runner.Client, parts Parts) *Service {
	return &Service{Parts: parts, db: db, runs: runs, startedAt: time.Now(), networks: newNetworkLimit(), records: newRecordLimit()}
}

func newToken() string { return strings.ToLower(rand.Text()) }

func newLottery() store.Lottery {
	return store.Lottery{ID: store.NewID(), State: store.Open, Seed: fair.NewSeed(), Secret: rand.Text(), PublicToken: newToken(), CreatedAt: store.Now()}
}

func (s *Service) create(tx store.Tx, by access.Actor, l *store.Lottery, rules Rules) error {
	if err := s.apply(tx, by, l, &rules); err != nil {
		return err
	}
	unset := Rules{}.describeCampaign()
	chosen := slices.DeleteFunc(rules.describeCampaign(), func(m message.Message) bool { return slices.Contains(unset, m) })
	return s.db.Audit(tx, by, l.ID, "lottery.audit_create", l.Name, message.Join("common.clauses", append(rules.describe(), chosen...)...))
}

func excludedOf(l store.Lottery) store.Blob { return store.Blob{Owner: l.ID, Name: "excluded"} }

// Create makes a lottery, and its secret seed.
func (s *Service) Create(ctx context.Context, by access.Actor, rules Rules) (store.Lottery, error) {
	l := newLottery()
	err := s.db.Tx(ctx, func(tx store.Tx) error { return s.create(tx, by, &l, rules) })
	return l, err
}

// Update changes the rules of an undrawn lottery, and opens it again if a draw that came to nothing had closed it.
func (s *Service) Update(ctx context.Context, by access.Actor, ref string, rules Rules) (store.Lottery, error) {
	return s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		if err := s.idle(tx, *l); err != nil {
			return err
		}
		if err := s.checkRevision(tx, by, *l); err != nil {
			return err
		}
		old, err := s.Rules(tx, *l)
		if err != nil {
			return err
		}
		if err := s.reopen(tx, l); err != nil {
			return err
		}
		if err := s.apply(tx, by, l, &rules); err != nil {
			return err
		}
		changes := append(differences(old.describe(), rules.describe()), differences(old.describeCampaign(), rules.describeCampaign())...)
		if old.Name != rules.Name {
			changes = append(changes, message.New("lottery.renamed", old.Name))
		}
		return s.db.Audit(tx, by, l.ID, "lottery.audit_update", l.Name, cmp.Or(message.Join("common.clauses", changes...), "lottery.same_rules"))
	})
}

// differences compares two descriptions of the same rules.
func differences(before, after []message.Message) (changes []message.Message) {
	for i, now := range after {
		if now != before[i] {
			changes = append(changes, message.New("lottery.rule_was", now, before[i]))
		}
	}
	return changes
}

// edit lets change work on a locked lottery.
func (s *Service) edit(ctx context.Context, ref string, change func(store.Tx, *store.Lottery) error) (l store.Lottery, err error) {
	err = s.db.Tx(ctx, func(tx store.Tx) error {
		if l, err = s.db.LockLottery(tx, ref); err != nil {
			return err
		}
		return change(tx, &l)
	})
	return l, err
}

// apply checks rules and stores them in a lottery.
func (s *Service) apply(tx store.Tx, by access.Actor, l *store.Lottery, rules *Rules) error {
	if err := s.db.Lock(tx, "lotteries"); err != nil {
		return err
	}
	binding, err := s.Check(tx, by, *l, rules)
	if err != nil {
		return err
	}
	if drawAt := store.At(rules.DrawAt); !drawAt.Equal(l.DrawAt.Time) {
		l.DrawAt, l.RepeatFrom, l.Fired = drawAt, drawAt, false
	}
	if l.RepeatFrom.IsZero() {
		l.RepeatFrom = l.DrawAt
	}
	if err := s.applyCampaign(l, rules); err != nil {
		return err
	}
	l.Name = rules.Name
	l.Prizes = rules.Prizes
	l.Reserves = rules.Reserves
	l.ExcludeWinnersOf = rules.ExcludeWinnersOf
	l.SetKey = rules.Set
	l.Binding = binding
	l.Zone = rules.Zone
	l.Region = rules.Region
	l.OneOff = rules.OneOff
	oneOffs, err := s.rivals(tx, l.ID, l.SetKey, binding)
	if err != nil {
		return err
	}
	for _, other := range oneOffs {
		if err := s.displace(tx, by, other, l.OneOff); err != nil {
			return err
		}
	}
	if err := s.db.SaveLottery(tx, *l); err != nil {
		return err
	}
	if l.TermsID != "" {
		if err := s.db.AddTerms(tx, store.Terms{LotteryID: l.ID, ID: l.TermsID, Text: rules.Terms, CreatedAt: store.Now()}); err != nil {
			return err
		}
	}
	return s.db.PutChunk(tx, excludedOf(*l), 0, pack.Strings(rules.Exclude))
}

// displace deletes the lottery that a cancelled or failed draw has left behind.
// If that draw is still going on, another that can wait is told to try again.
func (s *Service) displace(ctx context.Context, by access.Actor, oneOff store.Lottery, canWait bool) error {
	run, err := s.LatestDraw(ctx, oneOff)
	switch {
	case err != nil || run.Committed:
		return err
	case run.ID == "" || runner.Finished(run.State):
		_, err := s.remove(ctx, by.Unconditional(), oneOff.ID)
		return err
	}
	taken := setTaken(oneOff)
	if canWait && runner.Active(run.State) {
		taken.Code = problem.Unavailable
	}
	return taken
}

// Rules returns a lottery's rules as they stand.
func (s *Service) Rules(ctx context.Context, l store.Lottery) (Rules, error) {
	rules := Rules{
		Name: l.Name, Prizes: l.Prizes, Reserves: l.Reserves, ExcludeWinnersOf: l.ExcludeWinnersOf,
		Set: l.SetKey, Target: l.Target, DrawAt: l.DrawAt.Time, Zone: l.Zone, Region: l.Region,
		Beacon: l.Beacon, FollowUp: FollowUpOf(l),
		SignUp: l.SignUp, SignUpWith: l.SignUpWith, Description: l.Description, Colour: l.Colour,
		Repeat: l.Repeat, CarryOver: l.CarryOver, ExcludeRecent: l.ExcludeRecent,
	}
	var err error
	if rules.Terms, err = s.db.TermsText(ctx, l); err != nil {
		return rules, err
	}
	chunk, err := s.db.Chunk(ctx, excludedOf(l), 0)
	if problem.Is(err, problem.NotFound) {
		return rules, nil
	} else if err != nil {
		return rules, err
	}
	rules.Exclude, err = pack.ReadStrings(chunk.Data)
	return rules, err
}

var errDrawn = problem.New(problem.Conflict, "lottery.final")

// CheckUndrawn refuses a lottery that has its result.
func CheckUndrawn(l store.Lottery) error {
	if l.State == store.Drawn {
		return errDrawn
	}
	return nil
}

// CheckTakesEntries refuses a lottery whose entries have closed.
func CheckTakesEntries(l store.Lottery) error {
	if l.State != store.Open || !l.DrawAt.IsZero() && !time.Now().Before(l.DrawAt.Time) {
		return problem.New(problem.Conflict, "lottery.entries_closed", l.Name)
	}
	return nil
}

// LatestDraw returns the lottery's latest draw run; its ID is empty if there is none.
func (s *Service) LatestDraw(ctx context.Context, l store.Lottery) (store.Run, error) {
	runs, err := s.db.Runs(ctx, store.RunFilter{Subject: l.AsSubject(), Kinds: []string{DrawKind}}, store.Page{Limit: 1})
	if len(runs) == 0 {
		return store.Run{}, err
	}
	return runs[0], err
}

// idle refuses a lottery that is drawn or being drawn.
func (s *Service) idle(ctx context.Context, l store.Lottery) error {
	if err := checkUncommitted(l); err != nil {
		return err
	}
	run, err := s.LatestDraw(ctx, l)
	if err == nil && run.ID != "" && !runner.Finished(run.State) {
		err = problem.New(problem.Conflict, "lottery.draw_started", run.ID)
	}
	return err
}

// Delete removes an undrawn lottery and its entrants.
func (s *Service) Delete(ctx context.Context, by access.Actor, ref string) error {
	l, err := s.remove(ctx, by, ref)
	if err != nil {
		return err
	}
	return s.db.EraseBulk(ctx, l.ID)
}

// remove leaves the bulk of the entrants for FinishErasures, so it can be part of a larger transaction.
func (s *Service) remove(ctx context.Context, by access.Actor, ref string) (store.Lottery, error) {
	return s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		if err := s.idle(tx, *l); err != nil {
			return err
		}
		if err := s.checkRevision(tx, by, *l); err != nil {
			return err
		}
		if err := s.db.Lock(tx, "lotteries"); err != nil {
			return err
		}
		if err := s.unreferenced(tx, *l); err != nil {
			return err
		}
		if err := s.runs.Withdraw(tx, by, importsOf(*l), runner.Withdrawal{Reason: "lottery.was_deleted"}); err != nil {
			return err
		}
		if err := s.db.DeleteLottery(tx, l.ID, ImportKind); err != nil {
			return err
		}
		if err := s.giveAddressBack(tx, *l); err != nil {
			return err
		}
		return s.db.Audit(tx, by, l.ID, "lottery.audit_delete", l.Name)
	})
}

// unreferenced refuses a lottery whose winners an undrawn one must still exclude.
func (s *Service) unreferenced(ctx context.Context, l store.Lottery) error {
	others, err := s.db.UndrawnLotteries(ctx)
	for _, other := range others {
		if slices.Contains(other.ExcludeWinnersOf, l.ID) {
			return problem.New(problem.Conflict, "lottery.still_referenced", other.Name)
		}
	}
	return err
}

// Publish turns the public page on or off. The time when it was first on is kept for good.
func (s *Service) Publish(ctx context.Context, by access.Actor, ref string, public bool) (store.Lottery, error) {
	return s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		l.Public = public
		if !public {
			return s.save(tx, by, *l, "lottery.audit_unpublish", l.Name)
		}
		l.PublishedAt = cmp.Or(l.PublishedAt, store.Now())
		return s.save(tx, by, *l, "lottery.audit_publish", l.Name)
	})
}

// SetLanguage fixes the language of a lottery's public page, reveal and certificate. With no tag they follow the visitor's.
func (s *Service) SetLanguage(ctx context.Context, by access.Actor, ref, tag string) (store.Lottery, error) {
	if tag != "" && message.Named(tag) == nil {
		return store.Lottery{}, problem.Field("language", "lottery.bad_language")
	}
	return s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		l.Language = tag
		return s.save(tx, by, *l, "lottery.audit_language", l.Name, cmp.Or(message.Text(tag), "lottery.visitors_language"))
	})
}

// save writes back a locked lottery, with an entry in the audit log.
func (s *Service) save(tx store.Tx, by access.Actor, l store.Lottery, id message.Message, args ...any) error {
	if err := s.db.SaveLottery(tx, l); err != nil {
		return err
	}
	return s.db.Audit(tx, by, l.ID, id, args...)
}
