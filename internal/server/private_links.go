package server

import (
	"cmp"
	"encoding/json"
	"net/http"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/store"
)

type confirmationPage struct {
	lottery.Confirmation
	Refusal message.Message
}

func (p entrantPages) confirmation(r *request) error {
	c, err := p.Lotteries.Confirmation(r.ctx, r.ref())
	if err != nil {
		return err
	}
	if c.Receipt != "" {
		return r.onTo(c.Receipt)
	}
	return r.showCampaign("confirm", c.Lottery, confirmationPage{c, message.Of(lottery.CheckTakesSignUps(c.Lottery))})
}

func (p entrantPages) confirm(r *request) error {
	receipt, err := p.Lotteries.Confirm(r.ctx, r.ref())
	if err != nil {
		return r.retry(err, p.confirmation)
	}
	return r.onTo(receipt)
}

type entrantReceiptPage struct{ lottery.EntrantReceipt }

// ProofJSON is the proof as the page's script reads it.
func (p entrantReceiptPage) ProofJSON() (string, error) {
	encoded, err := json.MarshalIndent(p.Proof, "", " ")
	return string(encoded), err
}

// Prize is the name of the one that the entrant has, or had.
func (p entrantReceiptPage) Prize() string { return p.Lottery.Prizes[p.Place.Tier-1].Name }

func (p entrantPages) receipt(r *request) error {
	receipt, err := p.Lotteries.EntrantReceipt(r.ctx, r.ref())
	if err != nil {
		return err
	}
	return r.showCampaign("entrant_receipt", receipt.Lottery, entrantReceiptPage{receipt})
}

func (p entrantPages) claim(r *request) error {
	c, err := p.Lotteries.Claim(r.ctx, r.ref())
	if err != nil {
		return err
	}
	if !c.HoldsPrize() {
		r.form.Fault = nil // the page says so itself
	}
	saved := map[string]string{"deliver_to": cmp.Or(c.DeliverTo, c.Name), "deliver_phone": c.DeliverPhone, "deliver_address": c.DeliverAddress}
	for field, value := range saved {
		if r.Request().Method == http.MethodGet || r.form.Get(field) == "" {
			r.form.Set(field, value)
		}
	}
	return r.showCampaign("claim", c.Lottery, claimPage{c, "/p/claim/" + r.ref()})
}

type claimPage struct {
	lottery.Claim
	Path string
}

func (p entrantPages) accept(r *request) error {
	to := store.Delivery{DeliverTo: r.form.Get("deliver_to"), DeliverPhone: r.form.Get("deliver_phone"), DeliverAddress: r.form.Get("deliver_address")}
	return p.toClaim(r, p.Lotteries.Accept(r.ctx, r.ref(), to, access.Revision(r.form.Get("shown"))))
}

func (p entrantPages) decline(r *request) error {
	return p.toClaim(r, p.Lotteries.Decline(r.ctx, r.ref()))
}

func (p entrantPages) toClaim(r *request, err error) error {
	if err != nil {
		return r.retry(err, p.claim)
	}
	return r.onTo("/p/claim/" + r.ref())
}
