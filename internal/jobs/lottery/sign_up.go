package lottery

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"steward/internal/keyname"
	"steward/internal/mail"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// SignUpForm is what someone sends from a public page.
type SignUpForm struct {
	Email, Phone, Name string
	Consent            bool
	// Shown is the Offer that the page had. If it is set and no longer holds, nothing is done.
	Shown string
	// Key is a secret of the sender's browser, so that entering again from there gives the same receipt.
	Key string

	Address  string // on the network
	Language string // its tag
}

// Offer stands for the round and the terms that a public page shows.
func Offer(l store.Lottery) string { return l.ID + l.TermsID }

// Asks reports whether a lottery's form takes e-mail addresses, or phone numbers.
func Asks(l store.Lottery, with string) bool {
	if with == WithPhone && l.Region == NoRegion {
		return false
	}
	return l.SignUpWith == "" || l.SignUpWith == with
}

// CheckTakesSignUps refuses a lottery whose public page takes no entries now.
func CheckTakesSignUps(l store.Lottery) error {
	if !l.SignUp || !l.Public {
		return problem.New(problem.Conflict, "lottery.no_sign_up")
	}
	return CheckTakesEntries(l)
}

// PublicToEnter is Public for a form that showed an offer. In a rush one reading serves many forms, since SignUp looks again as it commits.
func (s *Service) PublicToEnter(ctx context.Context, token, shown string) (store.Lottery, error) {
	const reused = 50 * time.Millisecond
	last := s.lastEntered.Load()
	if last != nil && last.PublicToken == token && time.Since(last.readAt) < reused && (shown == "" || shown == Offer(last.Lottery)) {
		return last.Lottery, nil
	}
	l, err := s.Public(ctx, token)
	if err == nil && CheckTakesSignUps(l) == nil {
		s.lastEntered.Store(&reading{l, time.Now()})
	}
	return l, err
}

type reading struct {
	store.Lottery
	readAt time.Time
}

// SignUp enters someone, and returns the path of their receipt. An address that has to be confirmed is sent a link
// instead, and there is no path. The answer is the same whether or not they have entered before, or may win.
func (s *Service) SignUp(ctx context.Context, l store.Lottery, form SignUpForm) (receipt string, err error) {
	if err := CheckTakesSignUps(l); err != nil {
		return "", err
	}
	if form.Shown != "" && form.Shown != Offer(l) {
		return "", problem.Field("consent", "lottery.offer_changed")
	}
	entry, err := form.read(l)
	if err != nil {
		return "", err
	}
	if !s.networks.allow(l.ID, entry.Network) {
		return "", problem.New(problem.TooOften, "lottery.too_many_sign_ups")
	}
	if s.Outbox.On() && strings.Contains(string(entry.Entrant), "@") {
		return "", s.applications.add(l.ID, entry, func(all []store.SignUp) error { return s.askToConfirm(ctx, l.ID, all) })
	}
	entry.Form = fingerprint(cmp.Or(form.Key, rand.Text()) + string(entry.Person)) // which does not show that two came from one browser
	if err := s.signUp(ctx, l, entry); err != nil {
		return "", err
	}
	return receiptLink.path(l, string(entry.Entrant), entry.Form), nil
}

// read checks a form, and returns what is kept of it.
func (form SignUpForm) read(l store.Lottery) (store.SignUp, error) {
	entry := store.SignUp{LotteryID: l.ID, Name: cleanName(form.Name), Network: networkOf(form.Address), Language: form.Language, TermsID: l.TermsID, ConsentedAt: store.Now()}
	if err := words.Name(&entry.Name); err != nil {
		return entry, problem.Field("name", "lottery.name_needed")
	}
	email, phone := strings.TrimSpace(form.Email), strings.TrimSpace(form.Phone)
	switch {
	case Asks(l, WithEmail) && email != "":
		entry.Entrant, _ = CleanID(email)
		if !mail.IsAddress(string(entry.Entrant)) {
			return entry, problem.Field("email", "lottery.bad_email")
		}
		entry.Person = entry.Entrant
	case Asks(l, WithPhone) && (phone != "" || !Asks(l, WithEmail)):
		entry.Entrant, _ = CleanID(phone)
		if entry.Person = MatcherFor(l).phone(entry.Entrant); entry.Person == "" {
			return entry, problem.Field("phone", "lottery.bad_phone")
		}
	case Asks(l, WithPhone):
		return entry, problem.Field("email", "lottery.contact_needed")
	default:
		return entry, problem.Field("email", "lottery.bad_email")
	}
	if !form.Consent {
		return entry, problem.Field("consent", "lottery.consent_needed")
	}
	return entry, nil
}

// signUp stores an entry. Concurrent callers share commits.
func (s *Service) signUp(ctx context.Context, l store.Lottery, entry store.SignUp) error {
	return s.signUps.add(l.ID, entry, func(entries []store.SignUp) error {
		_, err := s.edit(ctx, l.ID, func(tx store.Tx, l *store.Lottery) error {
			if err := CheckTakesSignUps(*l); err != nil {
				return err
			}
			return s.addSignUps(tx, *l, entries)
		})
		return err
	})
}

// addSignUps keeps each person's first, so that nobody can change another's name by entering them again.
func (s *Service) addSignUps(tx store.Tx, l store.Lottery, entries []store.SignUp) error {
	var people, entrants []keyname.Name
	for _, entry := range entries {
		people = append(people, entry.Person)
		entrants = append(entrants, entry.Entrant)
	}
	known, err := s.db.HaveSignedUp(tx, l.ID, people)
	if err != nil {
		return err
	}
	joined, err := s.db.HaveJoined(tx, l.ID, entrants)
	if err != nil {
		return err
	}
	var fresh []store.SignUp
	var joins []store.Join
	for _, entry := range entries {
		if known[entry.Person] {
			continue
		}
		known[entry.Person] = true
		if joined[entry.Entrant] {
			entry.Form = ""
		}
		fresh = append(fresh, entry)
		joins = append(joins, store.Join{Entrant: entry.Entrant, Name: entry.Name, Weight: 1})
	}
	if err := s.addJoins(tx, l, joins); err != nil {
		return err
	}
	if err := s.keepMailboxesOut(tx, l, fresh); err != nil {
		return err
	}
	return s.db.AddSignUps(tx, fresh)
}

// eachSignUp streams a lottery's sign-ups.
func (s *Service) eachSignUp(ctx context.Context, l store.Lottery, visit func(store.SignUp) bool) error {
	for after := keyname.Name(""); ; {
		some, err := s.db.SignUps(ctx, l.ID, after)
		if len(some) == 0 {
			return err
		}
		for _, entry := range some {
			if !visit(entry) {
				return nil
			}
		}
		after = some[len(some)-1].Person
	}
}

// disownShared finds the unconfirmed sign-ups of people who also came by a list, a set or another
// spelling. Anyone could have typed those ids, to see whether their owners win.
func (s *Service) disownShared(ctx context.Context, l store.Lottery, lists []store.EntrantList, spellings [][]keyname.Name) error {
	if l.Joined == 0 || len(lists)+len(spellings) == 0 {
		return nil
	}
	owners := map[keyname.Name]keyname.Name{} // the person of each id
	err := s.eachSignUp(ctx, l, func(entry store.SignUp) bool {
		if entry.Form != "" {
			owners[entry.Entrant] = entry.Person
		}
		return true
	})
	if err != nil || len(owners) == 0 {
		return err
	}
	var shared []keyname.Name
	note := func(id keyname.Name) {
		if person, owned := owners[id]; owned {
			shared = append(shared, person)
		}
	}
	for _, id := range slices.Concat(spellings...) {
		note(id)
	}
	for _, list := range lists {
		for some, err := range s.listed(ctx, list) {
			if err != nil {
				return err
			}
			for _, e := range some {
				note(e.ID)
			}
		}
	}
	return s.db.DisownSignUps(ctx, l.ID, shared)
}
