package server_test

import (
	"net/http"
	"testing"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/server/api"
	kit "steward/internal/testkit"
)

func TestEntrantsAreWeightedFoundAndRemovedThroughTheAPI(t *testing.T) {
	t.Parallel()
	marketing := startSite(t).client(access.Marketing)
	kit.Call[api.Lottery](marketing, "POST /lotteries", `{"name": "may", "prizes": [{"name": "Mug", "quantity": 1}], "exclude": ["nobody"]}`)
	const path = " /api/v1/lotteries/may/"
	marketing.Want("POST"+path+"entrants", `{"entrant": "i@x.test", "weight": 5}`)
	marketing.Want("POST"+path+"entrants", `{"entrant": "I@x.test"}`)
	for _, wrong := range []string{`{"entrant": "t", "tickets": 5}`, `{"entrant": "t", "weight": 0}`, `{"entrant": "t", "weight": 1.5}`} {
		kit.Equal(t, "the status of "+wrong, marketing.Send("POST"+path+"entrants", wrong).Status, http.StatusUnprocessableEntity)
	}
	kit.Equal(t, "tickets", kit.Call[lottery.Found](marketing, "GET /lotteries/may/entrants?q=x.test", nil).Entrants[0].Weight, 5)

	marketing.Want("POST"+path+"removals", `{"entrant": "I@X.test", "reason": "On the staff"}`)
	kit.Contains(t, marketing.Want("GET"+path+"exclusions", nil), "On the staff", `"unmatched":["nobody"]`)
	kit.Contains(t, marketing.Want("GET /lotteries/may", nil), "On the staff", "nobody")
	marketing.Want("DELETE"+path+"removals?entrant=i@x.test", nil)
	kit.Equal(t, "excluded", len(kit.Call[lottery.Review](marketing, "GET /lotteries/may/exclusions", nil).Excluded), 0)
}
