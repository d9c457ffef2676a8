package lottery

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/store"
	"steward/internal/table"
)

// SignUps is how a lottery's public page has been used.
type SignUps struct {
	Total       int           `json:"total"`
	Unconfirmed int64         `json:"unconfirmed" doc:"Addresses that were sent a link, and have not confirmed."`
	Periods     []Period      `json:"periods" doc:"Of equal length, from the first sign-up to the last."`
	Clusters    []Cluster     `json:"clusters" doc:"The largest groups that may be one person."`
	Undelivered []Undelivered `json:"undelivered,omitempty" doc:"The latest links that the mail server has not taken."`
	Terms       []store.Terms `json:"-"`
	Period      time.Duration `json:"-"`
}

// A Period is how many signed up from a time on.
type Period struct {
	From  time.Time `json:"from"`
	Count int64     `json:"count"`
}

// Undelivered is a mail that has not reached its server.
type Undelivered struct {
	Address string          `json:"address"`
	Reason  message.Message `json:"reason"`
}

// enteredAt is when a sign-up began to count.
func enteredAt(e store.SignUp) time.Time { return later(e.ConsentedAt.Time, e.ConfirmedAt.Time) }

// signUpsInOrder returns those that are wanted, the earliest first.
func (s *Service) signUpsInOrder(ctx context.Context, l store.Lottery, wanted func(store.SignUp) bool) (entries []store.SignUp, err error) {
	err = s.eachSignUp(ctx, l, func(e store.SignUp) bool {
		if wanted(e) {
			entries = append(entries, e)
		}
		return true
	})
	slices.SortFunc(entries, func(a, b store.SignUp) int {
		return cmp.Or(enteredAt(a).Compare(enteredAt(b)), cmp.Compare(a.Person, b.Person))
	})
	return entries, err
}

// SignUps sums up a lottery's sign-ups.
func (s *Service) SignUps(ctx context.Context, l store.Lottery) (sum SignUps, err error) {
	if !l.ErasedAt.IsZero() {
		return sum, errErased
	}
	release, err := s.ReservePage(ctx, l, 0)
	if err != nil {
		return sum, err
	}
	defer release()
	entries, err := s.signUpsInOrder(ctx, l, func(store.SignUp) bool { return true })
	if err != nil {
		return sum, err
	}
	sum.Total = len(entries)
	sum.Periods, sum.Period = overTime(entries, l.Zone)
	if sum.Unconfirmed, err = s.db.CountUnconfirmed(ctx, l.ID, confirmationMail); err != nil {
		return sum, err
	}
	troubled, err := s.db.TroubledMails(ctx, l.ID, confirmationMail, 20)
	if err != nil {
		return sum, err
	}
	for _, m := range troubled {
		sum.Undelivered = append(sum.Undelivered, Undelivered{m.Recipient, m.Error})
	}
	if sum.Clusters, err = s.clusters(ctx, l, entries); err != nil {
		return sum, err
	}
	sum.Terms, err = s.db.AllTerms(ctx, l.ID)
	return sum, err
}

// overTime counts entries, which are in order, in as many periods as a chart can show. Those begin on the hour or at midnight in a zone.
func overTime(entries []store.SignUp, zoneName string) (periods []Period, length time.Duration) {
	const most = 60
	if len(entries) == 0 {
		return []Period{}, 0
	}
	first, last := enteredAt(entries[0]), enteredAt(entries[len(entries)-1])
	for _, length = range []time.Duration{time.Minute, 10 * time.Minute, time.Hour, day, 7 * day} {
		if last.Sub(first) < most*length {
			break
		}
	}
	if zone, err := calendar.Zone(zoneName); err == nil {
		_, seconds := first.In(zone).Zone()
		offset := time.Duration(seconds) * time.Second
		first = first.Add(offset).Truncate(length).Add(-offset)
	}
	for from := first; !from.After(last); from = from.Add(length) {
		periods = append(periods, Period{From: from})
	}
	for _, e := range entries {
		periods[enteredAt(e).Sub(first)/length].Count++
	}
	return periods, length
}

// WriteSignUps writes each consent as CSV.
func (s *Service) WriteSignUps(ctx context.Context, l store.Lottery, language *message.Language, w io.Writer) error {
	zone, err := calendar.Zone(l.Zone)
	if err != nil {
		return err
	}
	var failure error
	err = table.WriteCSV(w, func(yield func([]string) bool) {
		if !yield(language.SayEach("lottery.entrant", "lottery.person_name", "lottery.consented_at", "lottery.terms_version", "lottery.confirmed_at", "lottery.network")) {
			return
		}
		failure = s.eachSignUp(ctx, l, func(e store.SignUp) bool {
			return yield([]string{e.Entrant.String(), e.Name, stamp(e.ConsentedAt, zone), e.TermsID, stamp(e.ConfirmedAt, zone), e.Network})
		})
	})
	return cmp.Or(failure, err)
}

// stamp writes a time for a spreadsheet.
func stamp(t store.Time, zone *time.Location) string {
	if t.IsZero() {
		return ""
	}
	return t.In(zone).Format(time.RFC3339)
}
