package store

import (
	"context"
	"slices"
	"time"

	"steward/internal/message"
)

// Inbox is an ordered set of Redis lists that applications push to.
type Inbox struct {
	ID, Name string
	Binding
	Lists   List[string]
	PopFrom string
	Batch   int
	// LongestWait is how long a list may go unserved because those above it are busy. Zero is for ever.
	LongestWait Duration
	Hook        string // where batches are posted; empty when the items are Steward events
	Enabled     bool
	Trouble     message.Message // why its consumer is stuck, if it is
	CreatedAt   Time
}

// SaveInbox makes or replaces an inbox.
func (s *Store) SaveInbox(ctx context.Context, in Inbox) error {
	return putNamed(ctx, s, "inboxes", in.ID, in.Name, in)
}

// Inbox finds an inbox by id or name.
func (s *Store) Inbox(ctx context.Context, ref string) (Inbox, error) {
	return named[Inbox](ctx, s, "store.inbox", "inboxes", ref, "")
}

// Inboxes lists all inboxes by name.
func (s *Store) Inboxes(ctx context.Context) ([]Inbox, error) {
	return all[Inbox](ctx, s, "SELECT * FROM inboxes ORDER BY name")
}

// DeleteInbox removes an inbox with its counts and dead letters.
func (s *Store) DeleteInbox(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM inboxes WHERE id = $1", id)
}

// SetTrouble records why an inbox is stuck, or with an empty text that it is not.
func (s *Store) SetTrouble(ctx context.Context, inboxID string, trouble message.Message) error {
	return s.exec(ctx, "UPDATE inboxes SET trouble = $2 WHERE id = $1", inboxID, trouble)
}

// Seen returns those of the marks that an inbox has recorded.
func (s *Store) Seen(ctx context.Context, inboxID string, marks []string) (map[string]bool, error) {
	return present(ctx, s, "SELECT mark FROM inbox_seen WHERE inbox_id = $1 AND mark IN ", inboxID, marks)
}

// MarkSeen records batches and event ids that have had their effect.
func (s *Store) MarkSeen(ctx context.Context, inboxID string, marks []string) error {
	type seen struct {
		InboxID, Mark string
		At            Time
	}
	rows, now := make([]seen, len(marks)), Now()
	for i, mark := range marks {
		rows[i] = seen{inboxID, mark, now}
	}
	_, err := insert(ctx, s, "inbox_seen", "DO NOTHING", rows...)
	return err
}

// CountItems adds to this minute's throughput of a list.
func (s *Store) CountItems(ctx context.Context, inboxID, list string, items int) error {
	return s.exec(ctx, `INSERT INTO inbox_counts AS c VALUES ($1, $2, $3, $4)
		ON CONFLICT (inbox_id, minute, list) DO UPDATE SET items = c.items + excluded.items`,
		inboxID, At(time.Now().Truncate(time.Minute)), list, items)
}

// Throughput is how many items were taken from a list recently.
type Throughput struct {
	List              string
	LastHour, LastDay int64
}

// Throughput returns a row for each list that was busy in the last day.
func (s *Store) Throughput(ctx context.Context, inboxID string) ([]Throughput, error) {
	return all[Throughput](ctx, s, `
		SELECT list, CAST(sum(CASE WHEN minute > $2 THEN items ELSE 0 END) AS BIGINT) AS last_hour, CAST(sum(items) AS BIGINT) AS last_day
		FROM inbox_counts WHERE inbox_id = $1 AND minute > $3 GROUP BY list`,
		inboxID, At(time.Now().Add(-time.Hour)), At(time.Now().Add(-24*time.Hour)))
}

// DeadLetter is an item that could not be handled.
type DeadLetter struct {
	ID, InboxID string
	Subject     string // the lottery whose entrant it names, if any
	List        string
	Reason      message.Message
	CreatedAt   Time
	Item        []byte
}

// AddDeadLetters keeps items.
func (s *Store) AddDeadLetters(ctx context.Context, letters []DeadLetter) error {
	return add(ctx, s, "dead_letters", letters...)
}

// DeadLetters lists an inbox's dead letters, newest first, with only the start of each item.
func (s *Store) DeadLetters(ctx context.Context, inboxID string, page Page) ([]DeadLetter, error) {
	a := arguments{inboxID}
	return all[DeadLetter](ctx, s, "SELECT "+columnsExcept[DeadLetter]("item")+
		", substr(item, 1, 500) AS item FROM dead_letters WHERE inbox_id = $1"+page.newestFirst(&a), a...)
}

// DeadLetter returns a whole dead letter.
func (s *Store) DeadLetter(ctx context.Context, inboxID, id string) (DeadLetter, error) {
	return one[DeadLetter](ctx, s, "store.dead_letter", "SELECT * FROM dead_letters WHERE inbox_id = $1 AND id = $2", inboxID, id)
}

// CountDeadLetters counts an inbox's dead letters as far as most.
func (s *Store) CountDeadLetters(ctx context.Context, inboxID string, most int) (int, error) {
	return s.countUpTo(ctx, most, "dead_letters WHERE inbox_id = $1", inboxID)
}

// LetterRange selects dead letters by their ids.
type LetterRange struct {
	InboxID     string
	After, UpTo string
	// Unattributed keeps only those that name no known lottery.
	Unattributed bool
}

// WholeDeadLetters returns the oldest dead letters of a range: at most so many, and about a megabyte of them.
func (s *Store) WholeDeadLetters(ctx context.Context, r LetterRange, most int) ([]DeadLetter, error) {
	rows := "dead_letters WHERE inbox_id = $1 AND id > $2 AND id <= $3"
	if r.Unattributed {
		rows += " AND subject || '' = ''"
	}
	sizes, err := all[int](ctx, s, "SELECT length(item) FROM "+rows+" ORDER BY id LIMIT $4", r.InboxID, r.After, r.UpTo, most)
	if err != nil {
		return nil, err
	}
	count := 0
	for room := streamChunk; count < len(sizes) && room > 0; count++ {
		room -= sizes[count]
	}
	return all[DeadLetter](ctx, s, "SELECT * FROM "+rows+" ORDER BY id LIMIT $4", r.InboxID, r.After, r.UpTo, count)
}

// DeleteDeadLetters removes dead letters, and reports whether all of them were there.
func (s *Store) DeleteDeadLetters(ctx context.Context, letters []DeadLetter) (bool, error) {
	var deleted int64
	for some := range slices.Chunk(letters, 100) {
		ids := make([]string, len(some))
		for i, letter := range some {
			ids[i] = letter.ID
		}
		var a arguments
		n, err := s.affected(ctx, "DELETE FROM dead_letters WHERE id IN "+list(&a, ids), a...)
		if err != nil {
			return false, err
		}
		deleted += n
	}
	return deleted == int64(len(letters)), nil
}

// ClearDeadLetters removes all of an inbox's dead letters, in small steps.
func (s *Store) ClearDeadLetters(ctx context.Context, inboxID string) error {
	return s.inSteps(ctx, "DELETE FROM dead_letters WHERE id IN (SELECT id FROM dead_letters WHERE inbox_id = $1 LIMIT 500)", inboxID)
}
