package server

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// A prizeRow is a prize as it was typed.
type prizeRow struct{ Name, Quantity string }

// PrizeRows returns the typed rows, and empty ones up to two.
func (f *form) PrizeRows() []prizeRow {
	names, quantities := f.Values["prize"], f.Values["quantity"]
	rows := make([]prizeRow, max(len(names), 2))
	for i := range rows {
		rows[i].Quantity = "1"
		if i < len(names) && i < len(quantities) {
			rows[i] = prizeRow{names[i], quantities[i]}
		}
	}
	return rows
}

func (f *form) prizes() []store.Prize {
	var prizes []store.Prize
	for _, row := range f.PrizeRows() {
		quantity, _ := strconv.Atoi(strings.TrimSpace(row.Quantity)) // 0 is refused with the prize's name
		if strings.TrimSpace(row.Name) != "" || quantity > 1 {
			prizes = append(prizes, store.Prize{Name: row.Name, Quantity: quantity})
		}
	}
	return prizes
}

func (f *form) setPrizes(prizes []store.Prize, reserves int) {
	for _, prize := range prizes {
		f.Add("prizes", fmt.Sprintf("%d × %s", prize.Quantity, prize.Name))
		f.Add("prize", prize.Name)
		f.Add("quantity", strconv.Itoa(prize.Quantity))
	}
	f.setNumber("reserves", reserves)
}

const offsetLayout = "-07:00"

// instants returns the moments that a field's date and time could mean in the form's zone.
func (f *form) instants(name string) ([]time.Time, error) {
	zone, err := calendar.Zone(strings.TrimSpace(f.Get("zone")))
	if err != nil || !f.on(name) {
		return nil, err
	}
	instants, err := calendar.Instants(f.Get(name), zone)
	if err == nil && len(instants) == 0 {
		err = problem.Field(name, "lottery.time_skipped", zone)
	}
	return instants, atField(name, err)
}

// Offsets returns the two meanings of a time that the clocks pass twice, and otherwise nothing.
func (f *form) Offsets() []option {
	instants, _ := f.instants("draw_at")
	if len(instants) < 2 {
		return nil
	}
	return []option{
		{instants[0].Format(offsetLayout), message.New("lottery.first_time", message.Time(instants[0]))},
		{instants[1].Format(offsetLayout), message.New("lottery.second_time", message.Time(instants[1]))},
	}
}

func (f *form) drawAt() (time.Time, error) {
	instants, err := f.instants("draw_at")
	if len(instants) > 1 {
		instants = slices.DeleteFunc(instants, func(t time.Time) bool { return t.Format(offsetLayout) != f.Get("offset") })
		if len(instants) == 0 {
			err = problem.Field("draw_at", "lottery.time_twice")
		}
	}
	if len(instants) == 0 {
		return time.Time{}, err
	}
	return instants[0], err
}

func (f *form) rules() (lottery.Rules, error) {
	drawAt, err := f.drawAt()
	f.refuse(err)
	rules := lottery.Rules{
		Name: f.Get("name"), Prizes: f.prizes(), Reserves: f.number("reserves"), DrawAt: drawAt, Zone: f.Get("zone"), Region: f.Get("region"),
		Set:     keyname.Name(strings.TrimSpace(f.Get("set"))),
		Exclude: words.Lines(f.Get("exclude")), ExcludeWinnersOf: slices.Clone(f.Values["exclude_winners_of"]),
	}
	if rules.Set != "" {
		rules.Target = f.target()
	}
	return rules, f.unreadable
}

func (f *form) setRules(rules lottery.Rules) error {
	f.Set("name", rules.Name)
	f.Set("zone", rules.Zone)
	f.Set("region", rules.Region)
	f.Set("set", string(rules.Set))
	f.Set("target", rules.Target)
	f.Set("exclude", strings.Join(rules.Exclude, "\n"))
	f.Values["exclude_winners_of"] = rules.ExcludeWinnersOf
	f.setPrizes(rules.Prizes, rules.Reserves)
	zone, err := calendar.Zone(rules.Zone)
	if err == nil && !rules.DrawAt.IsZero() {
		f.Set("draw_at", strings.TrimSuffix(rules.DrawAt.In(zone).Format("2006-01-02T15:04:05"), ":00"))
		f.Set("offset", rules.DrawAt.In(zone).Format(offsetLayout))
	}
	return err
}

type lotteryFormPage struct {
	choices
	Lottery   store.Lottery
	Earlier   []store.Lottery
	Older     bool // there are more than Earlier has
	SetPrefix string
}

func (p lotteryPages) editor() editor {
	return editor{page: p.lotteryForm, saved: func(r *request, f *form) (access.Revision, error) {
		l, err := p.Lotteries.Get(r.ctx, r.ref())
		if err != nil {
			return "", err
		}
		if err := lottery.CheckUndrawn(l); err != nil {
			return "", err
		}
		rules, err := p.Lotteries.Rules(r.ctx, l)
		if err != nil {
			return "", err
		}
		return lottery.RevisionOf(l, rules), f.setRules(rules)
	}}
}

func (p lotteryPages) lotteryForm(r *request) (err error) {
	page := lotteryFormPage{choices: choicesOf(p.Runs), SetPrefix: p.Lotteries.SetPrefix}
	if r.ref() != "" {
		if page.Lottery, err = p.Lotteries.Get(r.ctx, r.ref()); err != nil {
			return err
		}
	}
	if err := p.editor().open(r); err != nil {
		return err
	}
	err = p.offerEarlier(r, &page)
	return r.show("lottery_form", page, err)
}

// offerEarlier lists the lotteries whose winners can be excluded: the latest, and however old those that are ticked.
func (p lotteryPages) offerEarlier(r *request, page *lotteryFormPage) error {
	const offered = 200
	latest, err := p.Lotteries.All(r.ctx, store.Page{Limit: offered + 1})
	if err != nil {
		return err
	}
	page.Earlier, page.Older = latest[:min(len(latest), offered)], len(latest) > offered
	ticked := r.form.Values["exclude_winners_of"]
	for _, id := range ticked[:min(len(ticked), lottery.MaxTiers)] {
		if slices.ContainsFunc(page.Earlier, func(l store.Lottery) bool { return l.ID == id }) {
			continue
		}
		old, err := p.Lotteries.Get(r.ctx, id)
		if problem.Is(err, problem.NotFound) {
			continue
		}
		if err != nil {
			return err
		}
		page.Earlier = append(page.Earlier, old)
	}
	page.Earlier = slices.DeleteFunc(page.Earlier, func(l store.Lottery) bool { return l.ID == page.Lottery.ID || !l.ErasedAt.IsZero() })
	return nil
}

func (p lotteryPages) saveLottery(r *request) error {
	rules, err := r.form.rules()
	if err != nil {
		return p.editor().retry(r, err, nil)
	}
	var l store.Lottery
	if r.ref() == "" {
		l, err = p.Lotteries.Create(r.ctx, r.by, rules)
	} else {
		l, err = p.Lotteries.Update(r.ctx, r.by, r.ref(), rules)
	}
	if err != nil {
		return p.editor().retry(r, err, func(f *form) error { return f.setRules(rules) })
	}
	return r.done("/lotteries/"+l.ID, "lottery.saved")
}

// drawJobForm is the fields of a recurring draw.
type drawJobForm struct{}

func (drawJobForm) fill(f *form, params store.Doc) error {
	var p lottery.DrawParams
	if err := params.Decode(&p); err != nil {
		return err
	}
	f.Set("set", string(p.Set))
	f.Set("target", p.Target)
	f.Set("region", p.Region)
	f.setPrizes(p.Prizes, p.Reserves)
	return nil
}

func (drawJobForm) read(f *form, _ store.Doc) (store.Doc, error) {
	return store.NewDoc(lottery.DrawParams{Set: keyname.Name(f.Get("set")), Target: f.target(), Prizes: f.prizes(), Reserves: f.number("reserves"),
		Region: strings.TrimSpace(f.Get("region")),
	})
}
