package lottery

import (
	"context"
	"io"
	"iter"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
)

// ImportParams name an uploaded file and where its entrants are.
type ImportParams struct {
	Lottery string `json:"lottery"`
	Upload  string `json:"upload"`
	Columns
}

// ImportResult is the head of the receipt.
type ImportResult struct {
	List     string `json:"list"`
	Added    int64  `json:"added" public:"true"`
	Repeated int64  `json:"repeated" public:"true"`
	Rejected int64  `json:"rejected" public:"true"`
}

// Importer adds an uploaded file's entrants to a lottery.
type Importer struct{ Lotteries *Service }

// Traits implements runner.Kind.
func (Importer) Traits() runner.Traits {
	return runner.Traits{Name: ImportKind, Noun: "lottery.import_kind", Right: access.Lotteries}
}

func (k Importer) find(ctx context.Context, p ImportParams, open func(store.Lottery) error) (store.Lottery, store.Upload, error) {
	l, err := k.Lotteries.db.Lottery(ctx, p.Lottery)
	if err != nil {
		return l, store.Upload{}, err
	}
	if err := open(l); err != nil {
		return l, store.Upload{}, err
	}
	upload, err := k.Lotteries.db.Upload(ctx, l.ID, p.Upload)
	return l, upload, err
}

// Plan implements runner.Kind. Once its run is stored the file has come in time, and the draw waits for it.
func (k Importer) Plan(ctx context.Context, _ access.Actor, p *ImportParams) (runner.Plan, error) {
	l, upload, err := k.find(ctx, *p, CheckTakesEntries)
	p.Lottery = l.ID
	stillOpen := func(tx store.Tx) error {
		locked, err := k.Lotteries.db.LockLottery(tx, l.ID)
		if err != nil {
			return err
		}
		return CheckTakesEntries(locked)
	}
	return runner.Plan{
		Title: message.New("lottery.import_title", l.Name), Detail: NameOf(upload), Subject: l.AsSubject(), Scope: "import " + l.ID, Once: "lottery.imported_once", Guard: stillOpen,
		Goal: l.ID + upload.Filename,
	}, err
}

// Work implements runner.Kind. An import that is stopped has added nobody, and starts again.
func (k Importer) Work(ctx context.Context, a *runner.Attempt[runner.None, ImportResult], p ImportParams) error {
	if a.Run.Committed {
		r := a.Result
		a.Report(0.99, Summary(store.EntrantList{Added: r.Added, Repeated: r.Repeated, Rejected: r.Rejected}))
		return nil
	}
	l, upload, err := k.find(ctx, p, CheckUndrawn)
	if err != nil {
		return err
	}
	release, err := k.Lotteries.ReserveImport(ctx, l, upload.Size)
	if err != nil {
		return err
	}
	defer release()
	content := k.Lotteries.db.ReadBlob(ctx, upload.Content())
	defer content.Close()
	file := &counted{Reader: content}
	return p.ReadFile(file, MatcherFor(l), func(entries iter.Seq2[Entry, error]) error {
		watched := func(yield func(Entry, error) bool) {
			for e, err := range entries {
				if err == nil && e.Row%4096 == 0 {
					a.Report(0.7*float64(file.bytes)/float64(upload.Size), "lottery.read_rows", message.New("count.rows", e.Row))
					err = context.Cause(ctx)
				}
				if !yield(e, err) {
					return
				}
			}
		}
		list, err := k.Lotteries.Import(ctx, a.Starter(), l, NameOf(upload), watched,
			func(ctx context.Context, list store.EntrantList, write func(store.Tx) error) error {
				result := ImportResult{List: list.ID, Added: list.Added, Repeated: list.Repeated, Rejected: list.Rejected}
				return a.Save(ctx, runner.Step[runner.None, ImportResult]{Result: &result, Write: write, Final: true})
			})
		if err != nil {
			return err
		}
		a.Report(0.99, Summary(list))
		return k.Lotteries.db.DeleteUpload(ctx, upload)
	})
}

type counted struct {
	io.Reader
	bytes int
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += n
	return n, err
}
