package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/server/api"
	kit "steward/internal/testkit"
)

func TestEveryRefusalIsAProblemDocumentThatNamesItsField(t *testing.T) {
	t.Parallel()
	s := kit.New(t, kit.StartRedis(t).URL)
	server := httptest.NewServer(api.New(s.App))
	t.Cleanup(server.Close)
	as := func(role access.Role) *kit.Client {
		return kit.NewClient(t, server.URL, kit.Must(s.Accounts.AddToken(t.Context(), kit.Admin, string(role), account.Grant{Role: role}))(t))
	}
	admin, viewer, stranger := as(access.Admin), as(access.Viewer), kit.NewClient(t, server.URL, "stw_wrong")
	type refusal struct {
		Status int
		Field  string
	}
	for name, c := range map[string]struct {
		client *kit.Client
		route  string
		body   any
		want   refusal
	}{
		"a wrong token":       {stranger, "GET /api/v1/runs", nil, refusal{Status: http.StatusUnauthorized}},
		"too low a role":      {viewer, "GET /api/v1/inboxes", nil, refusal{Status: http.StatusForbidden}},
		"an unknown call":     {admin, "GET /api/v1/nothing", nil, refusal{Status: http.StatusNotFound}},
		"an unknown run":      {admin, "GET /api/v1/runs/none", nil, refusal{Status: http.StatusNotFound}},
		"an unknown kind":     {admin, "POST /api/v1/runs", `{"kind": "reboot", "params": {}}`, refusal{http.StatusUnprocessableEntity, "kind"}},
		"an unknown field":    {admin, "POST /api/v1/runs", `{"kind": "purge", "params": {"exclude": []}}`, refusal{http.StatusUnprocessableEntity, "params"}},
		"a kind's own reason": {admin, "POST /api/v1/runs", `{"kind": "purge", "params": {"patterns": ["*"]}}`, refusal{http.StatusUnprocessableEntity, "all_keys"}},
	} {
		reply := c.client.Send(c.route, c.body)
		var document struct {
			Status int
			Errors []struct{ Location string }
		}
		kit.OK(t, json.Unmarshal([]byte(reply.Body), &document))
		got := refusal{Status: reply.Status}
		for _, detail := range document.Errors {
			got.Field = detail.Location
		}
		kit.Equal(t, name, got, c.want)
		kit.Equal(t, "the document's status for "+name, document.Status, reply.Status)
	}
}
