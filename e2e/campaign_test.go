package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"steward/internal/fair"
	"steward/internal/server/api"
	kit "steward/internal/testkit"
)

// This is the part of the world's model that is a campaign, with a beacon, mail and a next round.

const campaignPrizes = 3

func (w *world) startCampaign() {
	w.insist("POST /lotteries", fmt.Sprintf(`{"name": "campaign", "prizes": [{"name": "Mug", "quantity": %d}], "sign_up": true, "beacon": true,
		"mail_winners": true, "claim_within": "7d", "repeat": "weekly", "carry_over": true, "draw_at": %q}`, campaignPrizes, time.Now().AddDate(0, 0, 1).Format(time.RFC3339)))
	w.campaign = decode[api.Lottery](w.t, []byte(w.insist("POST /lotteries/campaign/publish", `{"public": true}`).Body))
	for i := range campaignPrizes {
		w.insist("POST /lotteries/campaign/entrants", fmt.Sprintf(`{"entrant": "joined%d@example.com"}`, i))
	}
}

// signUp counts those who were told that they are in the first round.
func (w *world) signUp(round int) {
	guest := kit.NewClient(w.t, w.admin.URL, "")
	form := url.Values{"phone": {fmt.Sprintf("+86138%08d", round)}, "name": {"Guest"}, "consent": {"on"}, "offer": {w.campaign.ID}}
	if guest.Send("POST "+w.campaign.PublicPath+"/enter", form).Status == http.StatusSeeOther {
		w.signedUp++
	}
}

func (w *world) finishCampaign() {
	t := w.t
	kit.Eventually(t, "the campaign is drawn, mailed and repeated", func() bool {
		return w.count("lotteries WHERE previous <> ''") > 0 && w.count("mails WHERE state = 'waiting'") == 0
	})
	l := decode[api.Lottery](t, []byte(w.insist("GET /lotteries/campaign", nil).Body))
	record, _, err := fair.Verify(strings.NewReader(w.insist("GET /lotteries/campaign/public-record", nil).Body))
	kit.OK(t, err)
	kit.Equal(t, "the commitment", record.Commitment, l.Commitment)
	kit.Equal(t, "everyone who signed up is in it", record.Size() >= campaignPrizes+w.signedUp, true)
	kit.Equal(t, "next rounds", w.count("lotteries WHERE previous <> ''"), 1)
	kit.Equal(t, "entrants carried over", w.count("joins WHERE lottery_id = '"+l.Next+"'") >= record.Size(), true)
	for _, place := range l.Places {
		address := string(place.Entrant)
		hasAddress := strings.Contains(address, "@")
		kit.Equal(t, address+" has mail", len(w.mail.To(address)) > 0, hasAddress)
		kit.Equal(t, address+" has a deadline", !place.ClaimBy.IsZero(), hasAddress)
	}
}
