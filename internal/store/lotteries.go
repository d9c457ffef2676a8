package store

import (
	"context"

	"steward/internal/keyname"
	"steward/internal/message"
)

// LotteryState is how far a lottery has come.
type LotteryState string

// The states of a lottery.
const (
	Open   LotteryState = "open"
	Closed LotteryState = "closed" // its draw has begun
	Drawn  LotteryState = "drawn"
)

var lotteryStateNames = map[LotteryState]message.Message{Open: "lottery.is_open", Closed: "lottery.is_closed", Drawn: "lottery.is_drawn"}

// Says implements message.Speaker.
func (s LotteryState) Says() message.Message { return lotteryStateNames[s] }

// Prize is a tier of equal prizes.
type Prize struct {
	Name     string `json:"name"`
	Quantity int    `json:"quantity"`
}

// Lottery is a prize draw, before and after it takes place.
type Lottery struct {
	ID, Name         string
	State            LotteryState
	Prizes           List[Prize]
	Reserves         int
	ExcludeWinnersOf List[string]
	SetKey           keyname.Name
	Binding

	DrawAt Time
	Zone   string
	Fired  bool   // the run for DrawAt has been made
	Seed   string // in hex; secret until the draw
	// Joined counts those who came through the API or an event, and ExtraTickets what they hold beyond one each.
	Joined, ExtraTickets int64
	Region               string // of its entrants' phone numbers; empty follows the zone
	// BySpelling is set if it was drawn when each spelling of a phone number was an entrant.
	BySpelling bool
	WaitingFor message.Message // what its draw is waiting for
	WaivedRun  string          // a draw that a person has told not to wait

	Language string // of its public page, reveal and certificate; empty for the visitor's
	Revision int    // counts the times that it was edited or opened again
	OneOff   bool   // a draw from a set made it for itself

	Entrants, Tickets    int64 // these and the hashes are set by the draw
	Excluded             int64 // -1 if only the record says
	ListHash, RecordHash string
	Late                 bool

	Secret     string // the key to its salts and private links; empty once it is erased
	Beacon     bool   // it asks for one
	Edition    string // of the frozen list that counts; empty for a record of version 1
	Commitment string
	Round      Doc // the beacon's, from the commitment on

	PublicToken                                         string
	Public                                              bool
	SignUp                                              bool
	SignUpWith, Description, Colour, TermsID, PictureID string

	ClaimWithin, EraseAfter Duration
	MailWinners             bool
	MailText, MailLanguage  string
	EraseAt                 Time // when to try next

	Repeat        string
	RepeatFrom    Time // the draw time that a person last set, which later rounds count from
	CarryOver     bool
	ExcludeRecent int
	Previous      string // the lottery whose public address it has taken over
	RepeatAt      Time   // when to try making its next round
	RepeatFault   message.Message

	PublishedAt, CreatedAt, DrawnAt, ErasedAt Time
}

// SaveLottery makes a lottery, or writes back one that LockLottery returned.
func (s *Store) SaveLottery(tx Tx, l Lottery) error {
	return putNamed(tx, s, "lotteries", l.ID, l.Name, l)
}

// Lottery finds a lottery by id or name.
func (s *Store) Lottery(ctx context.Context, ref string) (Lottery, error) {
	return named[Lottery](ctx, s, "store.lottery", "lotteries", ref, "")
}

// LockLottery is Lottery for a transaction that will change it or its entrants.
func (s *Store) LockLottery(tx Tx, ref string) (Lottery, error) {
	return named[Lottery](tx, s, "store.lottery", "lotteries", ref, s.forUpdate())
}

// PublicLottery finds a published lottery by the token in its address.
func (s *Store) PublicLottery(ctx context.Context, token string) (Lottery, error) {
	return one[Lottery](ctx, s, "store.campaign", "SELECT * FROM lotteries WHERE public_token = $1 AND public", token)
}

// Lotteries lists lotteries, newest first.
func (s *Store) Lotteries(ctx context.Context, page Page) ([]Lottery, error) {
	var a arguments
	return all[Lottery](ctx, s, "SELECT * FROM lotteries WHERE TRUE"+page.newestFirst(&a), a...)
}

// UndrawnLotteries returns the lotteries that have no result yet.
func (s *Store) UndrawnLotteries(ctx context.Context) ([]Lottery, error) {
	return all[Lottery](ctx, s, "SELECT * FROM lotteries WHERE state <> 'drawn'")
}

// LotteriesExcluding returns the drawn lotteries that excluded the winners of one.
func (s *Store) LotteriesExcluding(ctx context.Context, l Lottery) ([]Lottery, error) {
	return all[Lottery](ctx, s, "SELECT * FROM lotteries WHERE state = 'drawn' AND exclude_winners_of LIKE $1", `%"`+l.ID+`"%`)
}

// LinkedLotteries returns the undrawn lotteries that take entrants from a Redis set.
func (s *Store) LinkedLotteries(ctx context.Context) ([]Lottery, error) {
	return all[Lottery](ctx, s, "SELECT * FROM lotteries WHERE state <> 'drawn' AND target <> ''")
}

// UnsettledDraws returns the runs that have drawn from a lottery's set, and may not have taken their winners out of it.
func (s *Store) UnsettledDraws(ctx context.Context, l Lottery) ([]Run, error) {
	return all[Run](ctx, s, "SELECT "+runSummary+` FROM runs WHERE kind = 'draw' AND state IN ('queued', 'running', 'paused', 'failed') AND committed
		AND EXISTS (SELECT 1 FROM lotteries AS l WHERE l.id = runs.subject AND l.set_key = $1 AND l.address = $2 AND l.erased_at = 0)`, l.SetKey, l.Address)
}

// NextLotteries returns those on these targets that wait for their time, soonest first.
func (s *Store) NextLotteries(ctx context.Context, bindings []Binding, limit int) ([]Lottery, error) {
	var a arguments
	return all[Lottery](ctx, s, "SELECT * FROM lotteries WHERE state <> 'drawn' AND NOT fired AND draw_at > 0 AND "+
		boundTo(&a, bindings)+" ORDER BY draw_at LIMIT "+a.add(limit), a...)
}

// WaitingLotteries returns those whose draw is under way and waiting for entries.
func (s *Store) WaitingLotteries(ctx context.Context) ([]Lottery, error) {
	return all[Lottery](ctx, s, "SELECT * FROM lotteries WHERE waiting_for <> '' AND id IN (SELECT subject FROM runs WHERE state = 'running')")
}

// LotteriesToRepeat returns the drawn lotteries whose next round is to be made now.
func (s *Store) LotteriesToRepeat(ctx context.Context) ([]Lottery, error) {
	return all[Lottery](ctx, s, "SELECT * FROM lotteries WHERE repeat_at > 0 AND repeat_at <= $1", Now())
}

// LotteriesToErase returns those whose time to be erased has come.
func (s *Store) LotteriesToErase(ctx context.Context) ([]Lottery, error) {
	return all[Lottery](ctx, s, "SELECT * FROM lotteries WHERE erase_at > 0 AND erase_at <= $1", Now())
}

// LotteriesWithUntold returns the latest in which a winner has to be told by hand: their mail was refused, or their time to claim has not begun.
func (s *Store) LotteriesWithUntold(ctx context.Context, limit int) ([]Lottery, error) {
	const open = "tier > 0 AND forfeited_at = 0 AND claimed_at = 0"
	return all[Lottery](ctx, s, `SELECT * FROM lotteries WHERE state = 'drawn' AND erased_at = 0 AND (
		id IN (SELECT lottery_id FROM places WHERE mail = 'failed' AND told_at = 0 AND `+open+`)
		OR claim_within > 0 AND EXISTS (SELECT 1 FROM places WHERE lottery_id = lotteries.id AND due_at = 0 AND mail <> 'waiting' AND `+open+`)
	) ORDER BY id DESC LIMIT $1`, limit)
}

// NextRound returns the lottery that has taken over this one's public address.
func (s *Store) NextRound(ctx context.Context, id string) (Lottery, error) {
	return one[Lottery](ctx, s, "store.lottery", "SELECT * FROM lotteries WHERE previous = $1", id)
}

// SetWaitingFor records what a lottery's draw is waiting for, or with an empty text that it is not.
func (s *Store) SetWaitingFor(ctx context.Context, id string, reason message.Message) error {
	return s.exec(ctx, "UPDATE lotteries SET waiting_for = $2 WHERE id = $1", id, reason)
}

// DeleteLottery removes a lottery, and begins the erasure of its entrants.
func (s *Store) DeleteLottery(ctx context.Context, id, importKind string) error {
	if err := s.BeginErasure(ctx, id, importKind); err != nil {
		return err
	}
	return s.exec(ctx, "DELETE FROM lotteries WHERE id = $1", id)
}
