package server

import (
	"cmp"
	"io"
	"net/http"
	"slices"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/server/api"
	"steward/internal/store"
	"steward/internal/table"
)

func (p lotteryPages) paste(r *request) error {
	upload, err := p.Lotteries.Paste(r.ctx, r.ref(), r.form.Get("entrants"))
	return r.submit(err, p.lottery, uploadPath(upload), "")
}

func uploadPath(upload store.Upload) string {
	return "/lotteries/" + upload.Subject + "/uploads/" + upload.ID
}

func (p lotteryPages) upload(r *request) error {
	filename, content := r.file()
	upload, err := p.Lotteries.Upload(r.ctx, r.ref(), filename, content)
	return r.submit(err, p.lottery, uploadPath(upload), "")
}

type uploadPage struct {
	Lottery store.Lottery
	Name    message.Message
	Table   *table.Table
	Remarks []message.Message
	// Question is what has to be answered before anyone can be added.
	Question *problem.Error
	Entries  []lottery.Entry
}

// previewUpload reads the first rows as the import will. It chooses only the columns that the file settles, and asks for the others.
func (p lotteryPages) previewUpload(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	upload, err := p.Lotteries.Uploaded(r.ctx, l, r.Param("upload"))
	if problem.Is(err, problem.NotFound) {
		return r.warn("/lotteries/"+l.ID, "lottery.upload_used")
	}
	if err != nil {
		return err
	}
	release, err := p.Lotteries.ReservePage(r.ctx, store.Lottery{}, upload.Size) // a workbook is opened whole
	if err != nil {
		return err
	}
	defer release()
	content := p.Lotteries.ReadUpload(r.ctx, upload)
	defer content.Close()
	page := uploadPage{Lottery: l, Name: lottery.NameOf(upload)}
	if err := page.read(r.form, content); err != nil && r.form.Fault == nil {
		r.form.Fault = api.Problem(err)
	}
	switch fault := r.form.Fault; {
	case fault == nil:
	case fault.Field == "encoding":
		r.form.Fault = &problem.Error{Code: fault.Code, Field: fault.Field, Message: "table.choose_encoding"}
	case slices.Contains([]string{"column", "weight_column", "hidden_rows"}, fault.Field):
		page.Question, r.form.Fault = fault, nil
	}
	return r.render(http.StatusOK, "upload", page)
}

// read also fixes in the form what was found, so that the import reads what the preview showed.
func (page *uploadPage) read(f *form, content io.Reader) error {
	var columns lottery.Columns
	if err := f.decode(&columns, ""); err != nil {
		return err
	}
	t, err := lottery.Columns{Options: columns.Options}.Open(content)
	if err != nil {
		return err
	}
	defer t.Close()
	page.Table = t
	if t.Doubt != nil && api.Problem(t.Doubt).Field == "header_row" {
		page.Remarks = []message.Message{message.New("lottery.header_unsure", t.Header.Number)}
	}
	t.Doubt = nil // the page shows it
	columns.Sheet, columns.Header = t.Sheet, cmp.Or(t.Header.Number, table.NoHeader)
	if !slices.Contains(t.Columns(), columns.ID) { // the first look, or another sheet
		columns.ID = ""
	}
	for _, name := range []*string{&columns.Name, &columns.Weight} {
		if *name != lottery.NoColumn && !slices.Contains(t.Columns(), *name) {
			*name = ""
		}
	}
	m := lottery.MatcherFor(page.Lottery)
	question := columns.Settle(t, m)
	if err := f.encode(columns, ""); err != nil {
		return err
	}
	page.Remarks = slices.Compact(append(page.Remarks, columns.Remarks(t, m)...))
	if question != nil {
		return question
	}
	if t.HidesRows && columns.HiddenRows == "" {
		return problem.Field("hidden_rows", "table.has_hidden")
	}
	page.Entries, err = firstEntries(columns, t, m)
	return err
}

func firstEntries(columns lottery.Columns, t *table.Table, m lottery.Matcher) (first []lottery.Entry, _ error) {
	entries, err := columns.Entries(t, m)
	if err != nil {
		return nil, err
	}
	for e, err := range entries {
		if err != nil || len(first) == 10 {
			return first, err
		}
		first = append(first, e)
	}
	return first, nil
}

func (p lotteryPages) importUpload(r *request) error {
	params := lottery.ImportParams{Lottery: r.ref(), Upload: r.Param("upload")}
	if err := r.form.decode(&params.Columns, ""); err != nil {
		return r.retry(err, p.previewUpload)
	}
	// The first import uses up the file, so a second tab is led to that run.
	request := runner.Request{Kind: lottery.ImportKind, Key: "import " + string(access.NewRevision(params.Upload, params))}
	run, err := runner.Start(r.ctx, p.Runs, r.by, request, params)
	return r.submit(err, p.previewUpload, "/runs/"+run.ID, "")
}

type receiptPage struct {
	Lottery store.Lottery
	List    store.EntrantList
	Remarks []lottery.Remark
	More    bool
}

// OtherRegion reports whether its repeats were found by other rules than hold now.
func (p receiptPage) OtherRegion() bool { return p.List.Region != lottery.MatcherFor(p.Lottery).Region }

func (p lotteryPages) receipt(r *request) error {
	l, list, err := p.Lotteries.List(r.ctx, r.ref(), r.Param("list"))
	if err != nil {
		return err
	}
	page := receiptPage{Lottery: l, List: list}
	for remark, err := range p.Lotteries.Receipt(r.ctx, list) {
		page.More = len(page.Remarks) == 100
		if err != nil || page.More {
			return r.show("receipt", page, err)
		}
		page.Remarks = append(page.Remarks, remark)
	}
	return r.show("receipt", page, nil)
}

func (p lotteryPages) exportReceipt(r *request) error {
	l, list, err := p.Lotteries.List(r.ctx, r.ref(), r.Param("list"))
	return r.download(message.New("lottery.receipt_file", l.Name), ".csv", err, func(w io.Writer) error { return p.Lotteries.WriteReceipt(r.ctx, list, r.language, w) })
}

func (p lotteryPages) exportEntrants(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err == nil && l.State == store.Drawn {
		err = lottery.CheckHasRecord(l)
	}
	return r.download(message.New("lottery.entrants_file", l.Name), ".csv", err, func(w io.Writer) error { return p.Lotteries.WriteEntrants(r.ctx, l, r.language, w) })
}

func (p lotteryPages) removeList(r *request) error {
	return p.toLottery(r, p.Lotteries.RemoveList(r.ctx, r.by, r.ref(), r.Param("list")), "lottery.list_removed")
}
