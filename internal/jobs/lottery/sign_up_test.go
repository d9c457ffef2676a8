package lottery_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func (d desk) campaign(rules lottery.Rules, pasted string) store.Lottery {
	rules.SignUp, rules.Region = true, "CN"
	return kit.Must(d.Lotteries.Publish(d.t.Context(), kit.Admin, d.create(rules, pasted).ID, true))(d.t)
}

func signUpForm(id string) lottery.SignUpForm {
	form := lottery.SignUpForm{Name: "Ana", Consent: true, Address: "192.0.2.1", Phone: id}
	if strings.Contains(id, "@") {
		form.Email, form.Phone = id, ""
	}
	return form
}

func (d desk) signUp(l store.Lottery, id string) (receipt string) {
	d.t.Helper()
	return kit.Must(d.Lotteries.SignUp(d.t.Context(), d.reload(l), signUpForm(id)))(d.t)
}

func (d desk) receipt(link string) lottery.EntrantReceipt {
	d.t.Helper()
	return kit.Must(d.Lotteries.EntrantReceipt(d.t.Context(), path.Base(link)))(d.t)
}

func TestAnAddressEntersOnlyOnceItIsConfirmed(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		box, ctx := kit.StartMail(t, &settings), t.Context()
		d := desk{kit.Open(t, settings), t}
		l := d.campaign(lottery.Rules{Terms: "First wording"}, "")
		for _, id := range []string{"Ana@Example.com", "late@example.com", "gone@example.com"} {
			kit.Equal(t, "the receipt before confirming", d.signUp(l, id), "")
		}
		kit.OK(t, d.Lotteries.SendMail(ctx))
		letter := box.Await("ana@", 1)
		kit.Equal(t, "the mail has the name that was typed", strings.Contains(letter.Text, "Ana"), false)
		kit.Equal(t, "the receipt once the link is opened", kit.Must(d.Lotteries.Confirmation(ctx, letter.Token()))(t).Receipt, "")
		kit.Equal(t, "the entrants by then", d.current(l), nil)

		receipt := kit.Must(d.Lotteries.Confirm(ctx, letter.Token()))(t)
		kit.Equal(t, "the entrants", d.current(l), []string{"ana@example.com×1"})
		var consents bytes.Buffer
		kit.OK(t, d.Lotteries.WriteSignUps(ctx, l, message.English, &consents))
		kit.Contains(t, consents.String(), "ana@example.com,Ana,20", l.TermsID, "192.0.2.1")
		sum := kit.Must(d.Lotteries.SignUps(ctx, l))(t)
		kit.Equal(t, "signed up, unconfirmed and undelivered", fmt.Sprint(sum.Total, sum.Unconfirmed, len(sum.Undelivered)), "1 2 1")

		d.draw(l)
		kit.Equal(t, "the receipt from confirming again", kit.Must(d.Lotteries.Confirm(ctx, letter.Token()))(t), receipt)
		kit.Equal(t, "she has won", d.receipt(receipt).Place.HoldsPrize(), true)
		_, err := d.Lotteries.Confirm(ctx, box.Await("late@", 1).Token())
		kit.Says(t, err, "lottery.entries_closed")
	})
}

func TestTheFormCannotFloodAMailbox(t *testing.T) {
	t.Parallel()
	settings := kit.Settings(t)
	box := kit.StartMail(t, &settings)
	d := desk{kit.Open(t, settings), t}
	l := d.campaign(lottery.Rules{}, "")
	for i := range 20 {
		d.signUp(l, fmt.Sprintf("vic.tim+%d@gmail.com", i))
		d.signUp(l, "victim@googlemail.com")
	}
	kit.OK(t, d.Lotteries.SendMail(t.Context()))
	kit.Equal(t, "letters", len(box.To("")), lottery.ConfirmationsADay)
}

func TestAHallFitsBehindOneAddressAndAFloodDoesNot(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	l := d.campaign(lottery.Rules{}, "")
	var guests errgroup.Group
	guests.SetLimit(300)
	var admitted atomic.Int64
	for i := range 2 * lottery.SignUpsAtOnce {
		guests.Go(func() error {
			form := signUpForm(fmt.Sprintf("guest%d@example.com", i))
			form.Address = fmt.Sprintf("2001:db8::%x", i)
			_, err := d.Lotteries.SignUp(t.Context(), l, form)
			if problem.Is(err, problem.TooOften) {
				return nil
			}
			admitted.Add(1)
			return err
		})
	}
	kit.OK(t, guests.Wait())
	kit.Equal(t, "a hall, and not twice that", admitted.Load()/lottery.SignUpsAtOnce, 1)
	kit.Equal(t, "the entries", d.reload(l).Joined, admitted.Load())
	kit.Contains(t, d.signUp(l, "elsewhere@example.com"), "/p/receipt/")
}

func TestTypingSomeoneElsesIDShowsNothingOfThem(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	l := d.campaign(lottery.Rules{Prizes: lottery.Prizes(10)}, "listed@example.com +8613800000002")
	kit.OK(t, d.join(l, "joined@example.com"))
	own := d.signUp(l, "138 0000 0001")
	probes := []string{d.signUp(l, "+8613800000001"), d.signUp(l, "listed@example.com"), d.signUp(l, "13800000002"), d.signUp(l, "joined@example.com")}
	for _, probe := range probes {
		kit.Equal(t, "withheld before the draw", d.receipt(probe).Withheld, false)
	}
	kit.Equal(t, "entrants", d.draw(l).Entrants, 4)
	kit.Equal(t, "the first sees the win", d.receipt(own).Place.HoldsPrize(), true)
	for _, probe := range probes {
		got := d.receipt(probe)
		kit.Equal(t, "what shows of "+got.Entrant.String(), fmt.Sprint(got.Withheld, got.Proof, got.Place), "true <nil> <nil>")
	}
	kit.Equal(t, "marketing's link for another spelling", d.receipt(lottery.ReceiptPath(l, "13800000002")).Place.HoldsPrize(), true)
}

func TestASignUpIsChecked(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	l := d.campaign(lottery.Rules{Terms: "New"}, "")
	for id, change := range map[message.Message]func(*lottery.SignUpForm){
		"lottery.name_needed":    func(f *lottery.SignUpForm) { f.Name = " " },
		"lottery.bad_email":      func(f *lottery.SignUpForm) { f.Email = "a@example.com\r\nBcc: b@example.com" },
		"lottery.bad_phone":      func(f *lottery.SignUpForm) { f.Email, f.Phone = "", "12345" },
		"lottery.contact_needed": func(f *lottery.SignUpForm) { f.Email = "" },
		"lottery.consent_needed": func(f *lottery.SignUpForm) { f.Consent = false },
		"lottery.offer_changed":  func(f *lottery.SignUpForm) { f.Shown = l.ID + "old" },
	} {
		form := signUpForm("a@example.com")
		change(&form)
		_, err := d.Lotteries.SignUp(t.Context(), l, form)
		kit.Says(t, err, id)
	}
	kit.Must(d.Lotteries.Publish(t.Context(), kit.Admin, l.ID, false))(t)
	_, err := d.Lotteries.SignUp(t.Context(), l, signUpForm("a@example.com"))
	kit.Says(t, err, "lottery.no_sign_up")
	kit.Equal(t, "the entrants", d.current(l), nil)
}

func TestClustersAreFoundAndRemovedAsTheyWereSeen(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d := desk{kit.Open(t, settings), t}
		l := d.campaign(lottery.Rules{}, "")
		for id := range strings.FieldsSeq("a.na@gmail.com ana+2@gmail.com bot1@example.com bot2@example.com bot33@example.com ola@example.com") {
			d.signUp(l, id)
		}
		var found []string
		for _, c := range kit.Must(d.Lotteries.SignUps(t.Context(), l))(t).Clusters {
			found = append(found, fmt.Sprintf("%s %s %d %d", c.Trait, c.Value, c.Count, len(c.First)))
		}
		kit.Equal(t, "the clusters", found, []string{"mailbox ana@gmail.com 2 2", "stem bot…@example.com 3 3", "network 192.0.2.1 6 6"})
		d.signUp(l, "bot9@example.com")
		kit.OK(t, d.Lotteries.RemoveCluster(t.Context(), kit.Admin, l.ID, lottery.ClusterRemoval{Trait: "stem", Value: "bot…@example.com", Count: 3, Reason: "Bots"}))
		kit.Equal(t, "who is left", d.current(l), []string{"a.na@gmail.com×1", "ana+2@gmail.com×1", "bot9@example.com×1", "ola@example.com×1"})
		kit.OK(t, d.Lotteries.RemoveCluster(t.Context(), kit.Admin, l.ID, lottery.ClusterRemoval{Trait: "mailbox", Value: "ana@gmail.com", Count: 2, Reason: "Twice"}))
		d.signUp(l, "ana+3@gmail.com")
		kit.Equal(t, "who is left once a mailbox is removed", d.current(l), []string{"bot9@example.com×1", "ola@example.com×1"})
	})
}

func picture(tb testing.TB, width int) string {
	var file bytes.Buffer
	kit.OK(tb, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 10))))
	return file.String()
}

func TestAPictureStaysAPicture(t *testing.T) {
	t.Parallel()
	d := desk{kit.New(t), t}
	l := d.campaign(lottery.Rules{}, "")
	set := func(file string) error {
		return d.Lotteries.SetPicture(t.Context(), kit.Admin, l.ID, strings.NewReader(file))
	}
	kit.Says(t, set(`<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`), "lottery.bad_picture")
	kit.Says(t, set(picture(t, 3000)[:60]), "lottery.bad_picture")
	kit.Says(t, set("GIF89a\xff\xff\xff\xff\x00\x00\x00"), "lottery.large_picture")
	kit.OK(t, set(picture(t, 2800)+"<script>"))
	stored := kit.Must(d.Lotteries.Picture(t.Context(), l))(t)
	size, format, err := image.DecodeConfig(bytes.NewReader(stored.Data))
	kit.OK(t, err)
	kit.Equal(t, "what is kept", fmt.Sprint(format, size.Width, bytes.Contains(stored.Data, []byte("<script>"))), "jpeg1400 false")
}

func FuzzLink(f *testing.F) {
	d := kit.New(f)
	l := kit.Must(d.Lotteries.Create(f.Context(), kit.Admin, lottery.Rules{Name: "l", Prizes: lottery.Prizes(1)}))(f)
	f.Add(path.Base(lottery.ReceiptPath(l, "ana")))
	f.Add(l.ID)
	f.Fuzz(func(t *testing.T, token string) {
		got, err := d.Lotteries.EntrantReceipt(t.Context(), token)
		kit.Equal(t, "it is Ana's, or refused", got.Entrant == "ana" || problem.Is(err, problem.NotFound), true)
		_, err = d.Lotteries.Claim(t.Context(), token)
		kit.Says(t, err, "lottery.bad_link")
	})
}
