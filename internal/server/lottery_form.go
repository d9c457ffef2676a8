package server

import (
	"fmt"
	"net/http"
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
		Beacon: f.on("beacon"), FollowUp: f.followUp(),
		SignUp: f.on("sign_up"), SignUpWith: f.Get("sign_up_with"), Description: f.text("description"), Terms: f.text("terms"),
		Repeat: f.Get("every"), CarryOver: f.on("carry_over"), ExcludeRecent: f.number("exclude_recent"),
	}
	if f.Get("colour") != usualColour {
		rules.Colour = f.Get("colour")
	}
	if rules.Set != "" {
		rules.Target = f.target()
	}
	return rules, f.unreadable
}

// text is what a box of several lines holds, without the carriage returns that a browser adds.
func (f *form) text(name string) string { return strings.ReplaceAll(f.Get(name), "\r\n", "\n") }

func (f *form) followUp() lottery.FollowUp {
	return lottery.FollowUp{
		ClaimWithin: strings.TrimSpace(f.Get("claim_within")), EraseAfter: strings.TrimSpace(f.Get("erase_after")),
		MailWinners: f.on("mail_winners"), MailText: f.text("mail_text"), MailLanguage: f.Get("mail_language"),
	}
}

func (f *form) setFollowUp(rules lottery.FollowUp) {
	f.Set("claim_within", rules.ClaimWithin)
	f.Set("erase_after", rules.EraseAfter)
	f.setOn("mail_winners", rules.MailWinners)
	f.Set("mail_text", rules.MailText)
	f.Set("mail_language", rules.MailLanguage)
}

func (f *form) setCampaign(rules lottery.Rules) {
	f.setOn("beacon", rules.Beacon)
	f.setOn("sign_up", rules.SignUp)
	f.Set("sign_up_with", rules.SignUpWith)
	f.Set("description", rules.Description)
	f.Set("terms", rules.Terms)
	f.Set("colour", colourOf(rules.Colour))
	f.Set("every", rules.Repeat)
	f.setOn("carry_over", rules.CarryOver)
	f.setNumber("exclude_recent", rules.ExcludeRecent)
	f.setFollowUp(rules.FollowUp)
}

func (f *form) setRules(rules lottery.Rules) error {
	f.setCampaign(rules)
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
	CanMail   bool
	// Source is the lottery that is being copied, and AddressFree whether the copy could take over its public address.
	Source      store.Lottery
	AddressFree bool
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
	page := lotteryFormPage{choices: choicesOf(p.Runs), SetPrefix: p.Lotteries.SetPrefix, CanMail: p.Lotteries.Outbox.On()}
	if r.ref() != "" {
		if page.Lottery, err = p.Lotteries.Get(r.ctx, r.ref()); err != nil {
			return err
		}
	}
	if err := p.editor().open(r); err != nil {
		return err
	}
	if r.ref() == "" {
		if err := p.openNew(r, &page); err != nil {
			return err
		}
	}
	err = p.offerEarlier(r, &page)
	return r.show("lottery_form", page, err)
}

// openNew fills in the form for a new lottery, which may be the copy of another.
func (p lotteryPages) openNew(r *request, page *lotteryFormPage) (err error) {
	unsent := r.Request().Method == http.MethodGet
	if r.form.on("copy") {
		page.Source, err = p.Lotteries.Get(r.ctx, r.form.Get("copy"))
	}
	if err != nil && (unsent || !problem.Is(err, problem.NotFound)) {
		return err
	}
	if page.Source.ID == "" {
		if unsent {
			r.form.setCampaign(lottery.Rules{MailLanguage: r.language.Tag})
		}
		return nil
	}
	_, next, err := p.Lotteries.Neighbours(r.ctx, page.Source)
	page.AddressFree = page.Source.State == store.Drawn && next.ID == ""
	if err != nil || !unsent {
		return err
	}
	rules, err := p.Lotteries.RulesForCopy(r.ctx, page.Source)
	if err != nil {
		return err
	}
	rules.Name = r.language.Say(message.New("lottery.copy_name", rules.Name))
	return r.form.setRules(rules)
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
	switch {
	case r.ref() != "":
		l, err = p.Lotteries.Update(r.ctx, r.by, r.ref(), rules)
	case r.form.on("copy"):
		l, err = p.Lotteries.Copy(r.ctx, r.by, r.form.Get("copy"), rules, lottery.Copying{CarryOver: r.form.on("take_entrants"), ExcludeWinners: r.form.on("exclude_source"), KeepAddress: r.form.on("keep_address")})
	default:
		l, err = p.Lotteries.Create(r.ctx, r.by, rules)
	}
	if err != nil {
		return p.editor().retry(r, err, func(f *form) error { return f.setRules(rules) })
	}
	return r.done("/lotteries/"+l.ID, "lottery.saved")
}
