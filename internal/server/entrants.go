package server

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"

	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/server/api"
	"steward/internal/store"
	"steward/internal/table"
)

func (p lotteryPages) paste(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	list, err := p.Lotteries.Add(r.ctx, r.by, l, "lottery.pasted_list", lottery.Pasted(r.form.Get("entrants")))
	return r.submit(err, p.lottery, "/lotteries/"+l.ID+"/lists/"+list.ID, "")
}

func (p lotteryPages) upload(r *request) error {
	filename, content := r.file()
	upload, err := p.Lotteries.Upload(r.ctx, r.ref(), filename, content)
	return r.submit(err, p.lottery, "/lotteries/"+upload.Subject+"/uploads/"+upload.ID, "")
}

func (f *form) tableOptions() table.Options {
	return table.Options{Sheet: f.Get("sheet"), Encoding: f.Get("encoding"), Header: f.number("header_row")}
}

func (f *form) columns() lottery.Columns {
	return lottery.Columns{Options: f.tableOptions(), ID: f.Get("column"), Name: f.Get("name_column"), Weight: f.Get("weight_column")}
}

type uploadPage struct {
	Lottery store.Lottery
	Upload  store.Upload
	Table   *table.Table
	Unsure  bool // of the header
	Entries []lottery.Entry
}

// previewUpload reads the first rows as the import will, and suggests columns where none fit.
func (p lotteryPages) previewUpload(r *request) (err error) {
	var page uploadPage
	if page.Lottery, err = p.Lotteries.Get(r.ctx, r.ref()); err != nil {
		return err
	}
	if page.Upload, err = p.Lotteries.Uploaded(r.ctx, page.Lottery, r.Param("upload")); err != nil {
		return err
	}
	release, err := p.Lotteries.ReservePage(r.ctx, store.Lottery{}, page.Upload.Size) // a workbook is opened whole
	if err != nil {
		return err
	}
	defer release()
	content := p.Lotteries.ReadUpload(r.ctx, page.Upload)
	defer content.Close()
	t, err := table.Open(content, r.form.tableOptions(), "")
	if err == nil {
		defer t.Close()
		page.Table, page.Unsure = t, t.Doubt != nil && api.Problem(t.Doubt).Field == "header_row"
		t.Doubt = nil // the page shows it
		page.Entries, err = firstEntries(r.form, t)
	}
	if err != nil && r.form.Fault == nil {
		r.form.Fault = api.Problem(err)
	}
	if fault := r.form.Fault; fault != nil && fault.Field == "encoding" {
		r.form.Fault = &problem.Error{Code: fault.Code, Field: fault.Field, Message: "table.choose_encoding"}
	}
	return r.render(http.StatusOK, "upload", page)
}

// firstEntries also fixes in the form what was found, so that the import reads what the preview showed.
func firstEntries(f *form, t *table.Table) ([]lottery.Entry, error) {
	f.Set("sheet", t.Sheet)
	f.setNumber("header_row", cmp.Or(t.Header.Number, table.NoHeader))
	columns := t.Columns()
	if len(columns) > 0 && !slices.Contains(columns, f.Get("column")) { // the first look, or another sheet
		f.Set("column", cmp.Or(t.Guess(table.IDHeaders...), addressColumn(t), columns[0]))
		f.Set("name_column", t.Guess(table.NameHeaders...))
		f.Set("weight_column", t.Guess("tickets", "number of tickets", "票数", "票數"))
	}
	entries, err := f.columns().Entries(t)
	if err != nil {
		return nil, err
	}
	var first []lottery.Entry
	for e, err := range entries {
		if err != nil || len(first) == 10 {
			return first, err
		}
		first = append(first, e)
	}
	return first, nil
}

// addressColumn returns the column whose first cell is an e-mail address, if there is one.
func addressColumn(t *table.Table) string {
	for i, column := range t.Columns() {
		if len(t.Head) > 0 && strings.Contains(t.Head[0].Cell(i), "@") {
			return column
		}
	}
	return ""
}

func (p lotteryPages) importUpload(r *request) error {
	params := lottery.ImportParams{Lottery: r.ref(), Upload: r.Param("upload"), Columns: r.form.columns()}
	run, err := runner.Start(r.ctx, p.Runs, r.by, runner.Request{Kind: lottery.ImportKind}, params)
	return r.submit(err, p.previewUpload, "/runs/"+run.ID, "")
}

type receiptPage struct {
	Lottery store.Lottery
	List    store.EntrantList
	Remarks []lottery.Remark
	More    bool
}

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
