package server_test

import (
	"encoding/json"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/server"
	"steward/internal/server/api"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func (s *site) lastEntry() store.AuditEntry {
	return kit.Must(s.Store.AuditLog(s.t.Context(), store.AuditFilter{}, store.Page{Limit: 1}))(s.t)[0]
}

// changesNothing matches the routes that are posted to, and need no entry: they show what would happen, keep a file for that, or are an entrant's own.
var changesNothing = regexp.MustCompile(`/(preview|search|change|draft|paste|uploads)$|^POST /(purge|expire|trim|runs/./purge|jobs/file|language|p/.*)$`)

// auditedCalls has every call that changes something, in an order in which each works. A name in capitals stands for an id.
var auditedCalls = []string{
	`POST /jobs {"name": "j", "kind": "purge", "params": {"patterns": ["secret:session:*"], "max": 5, "backup": true}}`,
	`PUT /jobs/j {"name": "j", "kind": "purge", "params": {"patterns": ["none:*"]}}`,
	`POST /freezes {"until": "2047-01-01T00:00:00Z", "reason": "Sale"}`,
	`POST /runs {"kind": "purge", "params": {"patterns": ["secret:session:*"], "rate": 1}}`,
	`POST /runs/RUN/pause`, `POST /runs/RUN/resume`, `POST /runs/RUN/let-through {"reason": "Full"}`, `POST /runs/RUN/cancel`,
	`DELETE /freezes/FREEZE`, `POST /jobs/j/run`, `DELETE /jobs/j`,
	`POST /apply jobs: [{name: filed, kind: analyze}]`,
	`POST /runs/PURGE/undo`, `GET /runs/PURGE/report`, `DELETE /runs/BACKUP/backup`,
	`POST /lotteries {"name": "l", "prizes": [{"name": "Mug", "quantity": 1}]}`, `PUT /lotteries/l {"name": "l", "prizes": [{"name": "Cup", "quantity": 1}]}`,
	`POST /lotteries/l/entrants {"entrant": "entrant-a"}`, `POST /lotteries/l/lists?column=id id` + "\nentrant-b",
	`GET /lotteries/l/lists/LIST/receipt`, `DELETE /lotteries/l/lists/LIST`,
	`POST /lotteries/l/removals {"entrant": "entrant-a", "reason": "entrant-a is staff"}`, `DELETE /lotteries/l/removals?entrant=entrant-a`,
	`POST /lotteries/l/publish {"public": true}`, `POST /lotteries/l/language {"language": "en"}`, `POST /lotteries/l/draw`,
	`PUT /lotteries/l/follow-up {"claim_within": "7d"}`, `POST /lotteries/l/told {"positions": [1]}`, `GET /lotteries/l/claims`, `GET /lotteries/l/public-record`,
	`POST /lotteries/l/copy {"name": "m"}`, `PUT /lotteries/m/picture PICTURE`, `DELETE /lotteries/m/picture`,
	`POST /lotteries/DRAWN/mail`, `GET /lotteries/CAMPAIGN/consents`,
	`POST /lotteries/CAMPAIGN/sign-ups/removals {"trait": "stem", "value": "+86138000000…", "count": 3, "reason": "Bots"}`,
	`POST /lotteries/l/forfeits {"position": 1, "reason": "entrant-a moved"}`, `GET /lotteries/l/record`, `POST /lotteries/l/erase`,
	`POST /lotteries/waiting/stop-waiting`, `DELETE /lotteries/OPEN`,
	`POST /indexes {"name": "x", "prefix": "x:", "hashes": "secret:product:*", "field": "tags"}`, `PUT /indexes/x {"name": "x", "prefix": "y:", "hashes": "secret:product:*", "field": "tags"}`,
	`POST /indexes/x/rebuild`, `POST /indexes/x/items/p1/tags {"add": ["new"]}`, `POST /indexes/x/items/p1/refresh`, `DELETE /indexes/x`,
	`POST /inboxes {"name": "i", "lists": ["i"], "disabled": true}`, `PUT /inboxes/i {"name": "i", "lists": ["j"], "disabled": true}`, `DELETE /inboxes/i`,
	`POST /inboxes/INBOX/dead-letters/LETTER/replay`, `DELETE /inboxes/INBOX/dead-letters/LETTER`, `POST /inboxes/INBOX/dead-letters/replay`, `DELETE /inboxes/INBOX/dead-letters`,
	`POST /runs/UNAPPROVED/approve`, `POST /jobs/unapproved/approve`,
}

func TestEveryChangingRouteLeavesAnEntry(t *testing.T) {
	t.Parallel()
	s, ctx := startShop(t, "Spring"), t.Context()
	admin := s.client(access.Admin)
	s.awaitFile()
	idOf := func(page string) string { return path.Base(s.pages[page]) }
	s.redis.Run("SET", "backed up", 1)
	ids := map[string]string{
		"PURGE": idOf("run-purge"), "OPEN": idOf("lottery-open"), "INBOX": idOf("inbox"), "DRAWN": idOf("lottery-drawn"), "CAMPAIGN": idOf("lottery-campaign"),
		"BACKUP": s.Do(purge.Name, purge.Params{Patterns: []keyname.Name{"backed up"}, Backup: true}).ID,
	}
	var made []string
	for _, c := range auditedCalls {
		if letters := kit.Call[[]api.DeadLetter](admin, "GET /inboxes/"+ids["INBOX"]+"/dead-letters", nil); len(letters) > 0 {
			ids["LETTER"] = letters[0].ID
		}
		if strings.Contains(c, "UNAPPROVED") {
			s.awaitApproval()
			ids["UNAPPROVED"] = idOf("unapproved-run")
		}
		for name, id := range ids {
			c = strings.ReplaceAll(c, "/"+name, "/"+id)
		}
		parts := append(strings.SplitN(c, " ", 3), "")
		if parts[2] == "PICTURE" {
			parts[2] = string(picture(t))
		}
		route, before := parts[0]+" /api/v1"+parts[1], s.lastEntry().ID
		var reply runner.View
		_ = json.Unmarshal([]byte(admin.Want(route, parts[2]).Body), &reply) // some answers have no id
		entries := kit.Must(s.Store.AuditLog(ctx, store.AuditFilter{Actor: "token admin"}, store.Page{Limit: 1}))(t)
		kit.Equal(t, route+" left an entry with its address", len(entries) > 0 && entries[0].ID > before && (entries[0].Place == "127.0.0.1"), true)
		made = append(made, strings.Split(route, "?")[0])
		switch {
		case parts[1] == "/runs":
			ids["RUN"] = reply.ID
		case parts[1] == "/freezes":
			ids["FREEZE"] = reply.ID
		case strings.Contains(parts[1], "/lists?"):
			ids["LIST"] = kit.Result[lottery.ImportResult](t, s.Await(reply.ID, store.Succeeded)).List
		case strings.HasSuffix(parts[1], "/draw"):
			s.Await(reply.ID, store.Succeeded)
		}
	}
	for _, route := range s.allRoutes() {
		pattern := regexp.MustCompile("^" + regexp.MustCompile(`/x\b`).ReplaceAllString(route, "/[^/]+") + "$")
		inForms := slices.ContainsFunc(allForms(), func(c formCase) bool { return c.entries != none && pattern.MatchString("POST "+c.route) })
		withoutSession := regexp.MustCompile(`^POST /(signin|signout|setup/x)$`).MatchString(route) // see the next test
		if !strings.HasPrefix(route, "GET") && !changesNothing.MatchString(route) && !slices.ContainsFunc(made, pattern.MatchString) && !inForms && !withoutSession {
			t.Errorf("nothing shows that %s leaves an entry", route)
		}
	}
	lacks(t, admin.Want("GET /audit.csv", nil).Body, "entrant-", "@example.com", "stw_")
}

func TestTheAuditLogSaysWhatHappenedAndNoMore(t *testing.T) {
	t.Parallel()
	staging, production := kit.StartRedis(t), kit.StartRedis(t)
	settings := kit.Settings(t, "staging="+staging.URL, "production="+production.URL)
	settings.Endpoint = []string{"shop=" + kit.StartApplication(t, nil).URL}
	s := serve(t, kit.Open(t, settings), staging, server.Options{})
	admin := s.client(access.Admin)
	latest := func() api.AuditEntry { return kit.Call[[]api.AuditEntry](admin, "GET /audit?limit=1", nil)[0] }

	admin.Want("POST /api/v1/jobs", `{"name": "j", "kind": "purge", "events": true, "params": {"target": "staging", "patterns": ["u:${id}"], "max": 10, "backup": true}}`)
	admin.Want("PUT /api/v1/jobs/j", `{"name": "j", "kind": "purge", "events": true, "params": {"target": "production", "patterns": ["u:${id}"]}}`)
	kit.Equal(t, "the changes", latest().Changes, []store.Change{{Field: "backup", From: "true"}, {Field: "max", From: "10"}, {Field: "target", From: "staging", To: "production"}})

	drafts, _, err := s.Runs.PrepareEach(t.Context(), runner.System(access.Event), kit.Must(s.Schedule.Get(t.Context(), "j"))(t), []runner.Args{{"id": "1"}})
	kit.OK(t, err)
	waiting := kit.Must(s.Runs.Create(t.Context(), drafts[0]))(t)
	admin.Want("POST /jobs/j/run", url.Values{"arg_id": {"2"}})
	kit.Contains(t, latest(), "admin web 127.0.0.1 production", "Added to purge run "+waiting.ID, "u:2")
	kit.Contains(t, admin.Want("GET /runs/"+waiting.ID, nil), "admin added to it: u:2")

	admin.Want("POST /api/v1/runs", `{"kind": "purge", "params": {"target": "staging", "patterns": ["a:*"], "dry_run": true}}`)
	kit.Contains(t, latest().Text, "as a dry run")
	admin.Want("POST /api/v1/jobs", `{"name": "c", "kind": "call", "params": {"path": "/a?key=hush", "body": "hush"}}`)
	admin.Want("POST /api/v1/jobs/c/run", nil)

	stranger := kit.NewClient(t, s.url, "")
	stranger.Send("POST /signin", url.Values{"name": {"hush"}, "password": {"hush"}})
	stranger.Send("POST /signin", url.Values{"name": {"admin"}, "password": {"hush"}})
	admin.Want("POST /account", url.Values{"current": {password}, "password": {"hush hush"}})
	lacks(t, admin.Want("GET /audit.csv", nil).Body, "hush")
	admin.Want("POST /signout", url.Values{})
	var story []string
	for _, e := range slices.Backward(kit.Call[[]api.AuditEntry](admin, "GET /audit?q=SIGN", nil)) {
		story = append(story, e.Actor+" "+strings.Split(e.Text, ":")[0])
	}
	kit.Equal(t, "sign-ins", story, []string{"admin Signed in", "? Failed to sign in", "admin Failed to sign in", "admin Signed out"})
	kit.Equal(t, "entries on production", len(kit.Call[[]api.AuditEntry](admin, "GET /audit?target=production", nil)), 2)
	kit.Equal(t, "entries to come", len(kit.Call[[]api.AuditEntry](admin, "GET /audit?from=2047-01-01T00:00:00Z", nil)), 0)
}
