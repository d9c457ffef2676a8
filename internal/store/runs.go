package store

import (
	"context"
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/message"
)

// State is where a run stands. Package runner holds the legal changes.
type State string

// The states of a run.
const (
	Queued    State = "queued"
	Running   State = "running"
	Paused    State = "paused"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

var stateNames = map[State]message.Message{
	Queued: "runner.is_queued", Running: "runner.is_running", Paused: "runner.is_paused", Succeeded: "runner.is_succeeded", Failed: "runner.is_failed", Cancelled: "runner.is_cancelled",
}

// Says implements message.Speaker.
func (s State) Says() message.Message { return stateNames[s] }

// States lists them all, in the order of a run's life.
var States = []State{Queued, Running, Paused, Succeeded, Failed, Cancelled}

// Halt is why Steward paused a run for a person to decide.
type Halt string

// The halts.
const (
	ByCap      Halt = "cap"
	ByGuard    Halt = "guard"
	ByMemory   Halt = "memory"   // the target lacks the room
	ByJob      Halt = "job"      // its saved job has changed
	ByRestore  Halt = "restore"  // the database was restored from a copy
	ByStep     Halt = "step"     // one of its steps is paused
	ByApproval Halt = "approval" // it waits for a second admin
	ByFreeze   Halt = "freeze"   // its target is frozen; this one ends by itself
)

var haltCauses = map[Halt]message.Message{
	ByCap: "runner.by_cap", ByGuard: "runner.by_guard", ByMemory: "runner.by_memory", ByJob: "runner.by_job", ByRestore: "runner.by_restore",
	ByApproval: "runner.by_approval", ByStep: "runner.by_step", ByFreeze: "runner.by_freeze",
}

// Says implements message.Speaker. It completes "stopped by".
func (h Halt) Says() message.Message { return haltCauses[h] }

// Run is one execution of a job.
type Run struct {
	ID      string
	Kind    string
	State   State
	Request State           // Paused or Cancelled while a running run has been asked to stop
	Title   message.Message // safe for every role
	Detail  message.Message // may name keys
	Binding
	Protect List[keyname.Name]

	Origin  access.Origin
	Actor   string
	TokenID string // of the token with scopes that started it, which may read it
	Approval
	IdempotencyKey string
	RequestHash    string // of the request that came with the key
	JobID          string
	ParentID       string // the run that it is a step of
	Subject        Subject
	Goal           string // the same for the runs that do the same work
	Scope          string // two runs never run together if one's scope begins with the other's

	Heavy      bool // counts against its target's limit
	Foreground bool // belongs to a terminal; no worker takes it
	Late       bool
	DryRun     bool
	Writes     bool // changes its target's data, and so is held by a freeze
	Committed  bool // has done something that pausing or cancelling cannot take back

	Attempt    int    // the fence: only the latest attempt may write
	Failures   int    // in a row, without progress
	Worker     string // empty while it is parked
	LeaseUntil Time   // this time and the next two are on the database's clock
	NotBefore  Time
	DeliverAt  Time // until when it counts as being on the queue; zero while it waits to be put there

	Timeout      Duration
	Deadline     Time // when the timeout ends; zero until it starts or goes on after a stop
	Retries      *int // in place of its kind's
	LetThroughAt Time // the freezes made until then do not hold it

	Halt      Halt
	Needs     *int64 // the allowance that would let it go on, if any would
	Allowance *int64 // what an admin allowed

	Progress
	Error message.Message

	CreatedAt, StartedAt, FinishedAt Time

	Checkpoint, Result Doc // not loaded in lists

	// Sequel is what a later run has made of it, such as an undo. The runner fills it in.
	Sequel Sequel `db:"-"`

	// Resolved is set some time after a later run has done this one's work.
	Resolved bool
}

// Approval is what decides whether a run or a job has a second admin's consent.
type Approval struct {
	// AskedBy may not approve it.
	AskedBy access.People
	// ApprovedOn is the address that it was approved on, if it has been.
	ApprovedOn string
	// WorkID changes with what a job does. A run has its job's, as long as approving the one approves the other.
	WorkID string
}

// Parked reports whether the run is under way, and waits for something without holding a worker.
func (r Run) Parked() bool { return r.State == Running && r.Worker == "" }

// A Sequel is a word for what a later run has done to an earlier one, and that run's status.
type Sequel struct{ Mark, Status message.Message }

// Progress is how far a run has come. It names no key or entrant.
type Progress struct {
	Fraction float64
	Status   message.Message
	EndsAt   Time
}

// CreateRun stores a new run, unless another has its idempotency key.
func (s *Store) CreateRun(ctx context.Context, run Run, params Doc) (created bool, err error) {
	n, err := insert(ctx, s, "runs", "DO NOTHING", run)
	if n == 0 {
		return false, err
	}
	return true, s.exec(ctx, "INSERT INTO run_params VALUES ($1, $2)", run.ID, params)
}

// Run returns a run.
func (s *Store) Run(ctx context.Context, id string) (Run, error) {
	return one[Run](ctx, s, "store.run", "SELECT * FROM runs WHERE id = $1", id)
}

// LockRun returns a run that nobody else can change until the transaction ends.
func (s *Store) LockRun(tx Tx, id string) (Run, error) {
	return one[Run](tx, s, "store.run", "SELECT * FROM runs WHERE id = $1"+s.forUpdate(), id)
}

// RunByKey returns the run that was made with an idempotency key.
func (s *Store) RunByKey(ctx context.Context, key string) (Run, error) {
	return one[Run](ctx, s, "store.run", "SELECT * FROM runs WHERE idempotency_key = $1 AND idempotency_key <> ''", key)
}

// SaveRun writes back a run that LockRun returned.
func (s *Store) SaveRun(tx Tx, run Run) error { return put(tx, s, "runs", "id", run) }

// SetSubject names the subject that a run has made for itself.
func (s *Store) SetSubject(ctx context.Context, runID string, subject Subject) error {
	return s.exec(ctx, "UPDATE runs SET subject = $2 WHERE id = $1", runID, subject)
}

// Params returns a run's parameters.
func (s *Store) Params(ctx context.Context, runID string) (Doc, error) {
	return one[Doc](ctx, s, "store.run", "SELECT params FROM run_params WHERE run_id = $1", runID)
}

// SetParams replaces the parameters of a locked run that has not started.
func (s *Store) SetParams(tx Tx, runID string, params Doc) error {
	return s.exec(tx, "UPDATE run_params SET params = $2 WHERE run_id = $1", runID, params)
}

// Renewal is what an attempt writes while it runs. An empty Doc leaves the stored one.
type Renewal struct {
	Lease time.Duration
	Progress
	Checkpoint, Result Doc
	Commit             bool
}

// Renew extends an attempt's lease and saves its work. It returns what has been
// asked of the run, and whether the attempt still holds it.
func (s *Store) Renew(ctx context.Context, runID string, attempt int, r Renewal) (request State, held bool, err error) {
	requests, err := returning[State](ctx, s, `
		UPDATE runs SET lease_until = `+s.now+` + $3, fraction = $4, status = $5, ends_at = $6,
			checkpoint = coalesce(nullif($7, ''), checkpoint), result = coalesce(nullif($8, ''), result), committed = committed OR $9,
			failures = CASE WHEN $4 > fraction THEN 0 ELSE failures END
		WHERE id = $1 AND attempt = $2 AND state = 'running' RETURNING request`,
		runID, attempt, r.Lease.Milliseconds(), r.Fraction, r.Status, r.EndsAt, r.Checkpoint, r.Result, r.Commit)
	if len(requests) == 0 {
		return "", false, err
	}
	return requests[0], true, err
}

var runSummary = columnsExcept[Run]("checkpoint", "result")

// Runs lists runs, newest first, without their checkpoints and results.
func (s *Store) Runs(ctx context.Context, f RunFilter, page Page) ([]Run, error) {
	var a arguments
	return all[Run](ctx, s, "SELECT "+runSummary+" FROM "+f.rows(&a)+page.newestFirst(&a), a...)
}

// CountRuns counts runs as far as most.
func (s *Store) CountRuns(ctx context.Context, f RunFilter, most int) (int, error) {
	var a arguments
	return s.countUpTo(ctx, most, f.rows(&a), a...)
}

// UnfinishedRuns returns the runs that may still run, oldest first. The filter's state is ignored.
func (s *Store) UnfinishedRuns(ctx context.Context, f RunFilter) ([]Run, error) {
	var a arguments
	f.State = ""
	return all[Run](ctx, s, "SELECT "+runSummary+" FROM "+f.rows(&a)+" AND state IN ('queued', 'running', 'paused') ORDER BY id || ''", a...)
}

// UnfinishedSteps returns the ids of a run's steps that may still run.
func (s *Store) UnfinishedSteps(ctx context.Context, parentID string) ([]string, error) {
	return all[string](ctx, s, "SELECT id FROM runs WHERE parent_id = $1 AND parent_id <> '' AND finished_at = 0", parentID)
}

// LapsedRuns returns the ids of runs whose process has stopped renewing them.
func (s *Store) LapsedRuns(ctx context.Context) ([]string, error) {
	return all[string](ctx, s, "SELECT id FROM runs WHERE state IN ('running', 'queued') AND (state = 'running' AND worker <> '' OR foreground) AND lease_until <= "+s.now)
}

// LogLine is an entry in a run's timeline.
type LogLine struct {
	RunID string
	ID    string
	At    Time
	Text  message.Message
}

// Log adds to a run's timeline.
func (s *Store) Log(ctx context.Context, runID string, text message.Message) error {
	return add(ctx, s, "run_log", LogLine{RunID: runID, ID: NewID(), At: Now(), Text: text})
}

// Timeline returns the latest entries of a run's timeline, oldest first.
func (s *Store) Timeline(ctx context.Context, runID string) ([]LogLine, error) {
	return all[LogLine](ctx, s, "SELECT * FROM (SELECT * FROM run_log WHERE run_id = $1 ORDER BY id DESC LIMIT 100) AS latest ORDER BY id", runID)
}

// HasBegun reports whether any run of a kind on the subject has saved a checkpoint.
func (s *Store) HasBegun(ctx context.Context, kind string, subject Subject) (bool, error) {
	n, err := s.countUpTo(ctx, 1, "runs WHERE subject = $1 AND kind || '' = $2 AND checkpoint <> ''", subject, kind)
	return n > 0, err
}
