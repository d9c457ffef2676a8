package store

import (
	"context"
	"slices"

	"steward/internal/keyname"
)

// SignUp is someone who entered on a lottery's public page, and their consent.
type SignUp struct {
	LotteryID string
	Person    keyname.Name // the same for every spelling of their id
	Entrant   keyname.Name
	Name      string
	// Form is the key of the form that made the entry, whose receipt may show the result. It is empty if the person entered another way too.
	Form     string
	Network  string
	Language string // that they read the form in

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
