package store

import (
	"context"
	"slices"
	"time"

	"steward/internal/keyname"
)

// SignUp is someone who entered on a lottery's public page, and their consent.
type SignUp struct {
	LotteryID string
	Person    keyname.Name // the same for every spelling of their id
	Entrant   keyname.Name
	Name      string
	// Form is the key of the form that made the entry, whose receipt may show the result. It is empty if the person entered another way too.
	Form string
	// These are what entries by one person may have in common.
	Network, Mailbox, Stem string

	TermsID                  string
	ConsentedAt, ConfirmedAt Time // the second only where mail was sent
}

// AddSignUps stores those of people who have none yet.
func (s *Store) AddSignUps(tx Tx, signUps []SignUp) error {
	_, err := insert(tx, s, "sign_ups", "DO NOTHING", signUps...)
	return err
}

// HaveSignedUp returns those of the people who have.
func (s *Store) HaveSignedUp(ctx context.Context, lotteryID string, people []keyname.Name) (map[keyname.Name]bool, error) {
	return present(ctx, s, "SELECT person FROM sign_ups WHERE lottery_id = $1 AND person IN ", lotteryID, people)
}

// SignUp returns a person's.
func (s *Store) SignUp(ctx context.Context, lotteryID string, person keyname.Name) (SignUp, error) {
	return one[SignUp](ctx, s, "store.row", "SELECT * FROM sign_ups WHERE lottery_id = $1 AND person = $2", lotteryID, person)
}

// SignUps returns the next few of a lottery's, from after a person.
func (s *Store) SignUps(ctx context.Context, lotteryID string, after keyname.Name) ([]SignUp, error) {
	return all[SignUp](ctx, s, "SELECT * FROM sign_ups WHERE lottery_id = $1 AND person > $2 ORDER BY person LIMIT 5000", lotteryID, after)
}

// DisownSignUps keeps some people's results from the forms that entered them.
func (s *Store) DisownSignUps(ctx context.Context, lotteryID string, people []keyname.Name) error {
	for some := range slices.Chunk(people, 500) {
		a := arguments{lotteryID}
		if err := s.exec(ctx, "UPDATE sign_ups SET form = '' WHERE lottery_id = $1 AND person IN "+list(&a, some), a...); err != nil {
			return err
		}
	}
	return nil
}

// A Period is how many signed up from a time on.
type Period struct {
	From  Time `db:"since"`
	Count int64
}

// SignUpsByPeriod counts a lottery's sign-ups in the periods of a length that have any, the earliest first.
func (s *Store) SignUpsByPeriod(ctx context.Context, lotteryID string, length time.Duration) ([]Period, error) {
	return all[Period](ctx, s, "SELECT consented_at / $2 * $2 AS since, count(*) AS count FROM sign_ups WHERE lottery_id = $1 GROUP BY 1 ORDER BY 1",
		lotteryID, length.Milliseconds())
}

// A Trait is something that sign-ups can have in common.
type Trait string

// The traits, which are also columns.
const (
	SameMailbox Trait = "mailbox"
	SameStem    Trait = "stem"
	SameNetwork Trait = "network"
)

// Value returns what a sign-up has for a trait.
func (s SignUp) Value(trait Trait) string {
	return map[Trait]string{SameMailbox: s.Mailbox, SameStem: s.Stem, SameNetwork: s.Network}[trait]
}

// A Cluster is the sign-ups that share one value of a trait.
type Cluster struct {
	Value string `json:"value"`
	Count int    `json:"count"`
}

// Clusters returns the few largest that have at least so many. Addresses that are alike because they are one mailbox do not count as such.
func (s *Store) Clusters(ctx context.Context, lotteryID string, trait Trait, least int) ([]Cluster, error) {
	counted := "*"
	if trait == SameStem {
		counted = "DISTINCT mailbox"
	}
	return all[Cluster](ctx, s, "SELECT "+string(trait)+" AS value, count(*) AS count FROM sign_ups WHERE lottery_id = $1 "+
		"GROUP BY 1 HAVING count("+counted+") >= $2 ORDER BY 2 DESC, 1 LIMIT 10", lotteryID, least)
}

// ClusterMembers returns the first sign-ups that have some values of a trait, up to a limit for each value.
func (s *Store) ClusterMembers(ctx context.Context, lotteryID string, trait Trait, values []string, limit int) ([]SignUp, error) {
	a := arguments{lotteryID, limit}
	column := string(trait)
	return all[SignUp](ctx, s, "SELECT "+columnsExcept[SignUp]()+" FROM (SELECT *, row_number() OVER (PARTITION BY "+column+" ORDER BY consented_at, person) AS turn "+
		"FROM sign_ups WHERE lottery_id = $1 AND "+column+" IN "+list(&a, values)+") AS members WHERE turn <= $2 ORDER BY turn", a...)
}
