package lottery

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/table"
	"steward/internal/words"
)

// stemOf is the same for ana1@ and ana22@ at one domain, and for numbers that differ in their last two digits.
func stemOf(mailbox string) string {
	user, domain, isAddress := strings.Cut(mailbox, "@")
	stem := strings.TrimRight(user, "0123456789._-")
	if len(stem) < 2 { // a phone number, or an address that is a number
		stem = user[:max(len(user)-2, 0)]
	}
	if !isAddress {
		return stem + "…"
	}
	return stem + "…@" + domain
}

// SignUps is how a lottery's public page has been used.
type SignUps struct {
	Total       int64         `json:"total"`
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

// A Cluster is sign-ups that have something in common.
type Cluster struct {
	Trait store.Trait `json:"trait" enum:"mailbox,stem,network"`
	store.Cluster
	First []Exclusion `json:"first" doc:"Some of them. Those who are removed have a reason."`
}

// A suspicion is how many must share a trait for it to be pointed out. A household shares a network.
type suspicion struct {
	trait store.Trait
	least int
}

var suspicions = []suspicion{{store.SameMailbox, 2}, {store.SameStem, 3}, {store.SameNetwork, 5}}

// SignUps sums up a lottery's sign-ups.
func (s *Service) SignUps(ctx context.Context, l store.Lottery) (sum SignUps, err error) {
	if !l.ErasedAt.IsZero() {
		return sum, errErased
	}
	const finest = 5 * time.Minute
	counted, err := s.db.SignUpsByPeriod(ctx, l.ID, finest)
	if err != nil {
		return sum, err
	}
	sum.spread(counted, l.Zone)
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
	if sum.Clusters, err = s.clusters(ctx, l); err != nil {
		return sum, err
	}
	sum.Terms, err = s.db.AllTerms(ctx, l.ID)
	return sum, err
}

// spread gathers short periods into as many as a chart can show. They begin on the hour or at midnight in a zone.
func (sum *SignUps) spread(counted []store.Period, zoneName string) {
	const most = 60
	sum.Periods = []Period{}
	if len(counted) == 0 {
		return
	}
	first, last := counted[0].From.Time, counted[len(counted)-1].From.Time
	for _, sum.Period = range []time.Duration{5 * time.Minute, time.Hour, day, 7 * day} {
		if last.Sub(first) < most*sum.Period {
			break
		}
	}
	if zone, err := calendar.Zone(zoneName); err == nil {
		_, seconds := first.In(zone).Zone()
		offset := time.Duration(seconds) * time.Second
		first = first.Add(offset).Truncate(sum.Period).Add(-offset)
	}
	for _, period := range counted {
		at := int(period.From.Sub(first) / sum.Period)
		for len(sum.Periods) <= at {
			sum.Periods = append(sum.Periods, Period{From: first.Add(time.Duration(len(sum.Periods)) * sum.Period)})
		}
		sum.Periods[at].Count += period.Count
		sum.Total += period.Count
	}
}

func (s *Service) clusters(ctx context.Context, l store.Lottery) ([]Cluster, error) {
	const shown = 8
	removals, err := s.db.Removals(ctx, l.ID)
	if err != nil {
		return nil, err
	}
	reasons := map[keyname.Name]message.Message{}
	for _, r := range removals {
		reasons[r.Entrant] = message.New("lottery.removed_by", r.RemovedBy, r.Reason)
	}
	clusters := []Cluster{}
	for _, suspect := range suspicions {
		found, err := s.db.Clusters(ctx, l.ID, suspect.trait, suspect.least)
		if err != nil {
			return nil, err
		}
		var values []string
		for _, c := range found {
			values = append(values, c.Value)
		}
		members, err := s.db.ClusterMembers(ctx, l.ID, suspect.trait, values, shown)
		if err != nil {
			return nil, err
		}
		for _, c := range found {
			cluster := Cluster{Trait: suspect.trait, Cluster: c}
			for _, m := range members {
				if m.Value(suspect.trait) == c.Value {
					cluster.First = append(cluster.First, Exclusion{Entrant: m.Entrant, Name: m.Name, Reason: reasons[m.Entrant], Removed: reasons[m.Entrant] != ""})
				}
			}
			clusters = append(clusters, cluster)
		}
	}
	return clusters, nil
}

// ClusterRemoval asks for everyone in a cluster to be removed.
type ClusterRemoval struct {
	Trait  string `json:"trait" enum:"mailbox,stem,network"`
	Value  string `json:"value"`
	Count  int    `json:"count" doc:"As you saw it. Those who signed up after that many stay in."`
	Reason string `json:"reason"`
}

// RemoveCluster is Remove for each of a cluster's entrants.
func (s *Service) RemoveCluster(ctx context.Context, by access.Actor, ref string, c ClusterRemoval) error {
	if err := words.Line("reason", "lottery.the_reason", &c.Reason); err != nil {
		return err
	}
	l, err := s.db.Lottery(ctx, ref)
	if err != nil {
		return err
	}
	trait := store.Trait(c.Trait)
	if !slices.ContainsFunc(suspicions, func(known suspicion) bool { return known.trait == trait }) || c.Count < 1 || c.Count > MaxExclusions {
		return problem.Field("count", "lottery.bad_cluster", MaxExclusions)
	}
	members, err := s.db.ClusterMembers(ctx, l.ID, trait, []string{store.Text(c.Value)}, c.Count)
	if err != nil {
		return err
	}
	removals := make([]store.Removal, len(members))
	for i, m := range members {
		removals[i] = store.Removal{LotteryID: l.ID, Entrant: m.Entrant, Reason: c.Reason, RemovedBy: by.Name, RemovedAt: store.Now()}
	}
	audit := message.New("lottery.audit_remove_cluster", message.New("count.entrants", len(members)), l.Name)
	return s.whileOpen(ctx, by, l.ID, audit, func(tx store.Tx) (bool, error) { return s.db.AddRemovals(tx, removals...) })
}

// WriteSignUps writes each consent as CSV.
func (s *Service) WriteSignUps(ctx context.Context, l store.Lottery, language *message.Language, w io.Writer) error {
	var failure error
	err := table.WriteCSV(w, func(yield func([]string) bool) {
		header := language.SayEach("lottery.entrant", "lottery.person_name", "lottery.consented_at", "lottery.terms_version", "lottery.confirmed_at", "lottery.network")
		if !yield(header) {
			return
		}
		failure = s.eachSignUp(ctx, l, func(e store.SignUp) bool {
			return yield([]string{e.Entrant.String(), e.Name, stamp(e.ConsentedAt), e.TermsID, stamp(e.ConfirmedAt), e.Network})
		})
	})
	return cmp.Or(failure, err)
}

// stamp writes a time for a spreadsheet.
func stamp(t store.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}
