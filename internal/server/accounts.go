package server

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

type accountPages struct {
	Accounts *account.Service
	// URL is where people reach the admin.
	URL string
}

func (p accountPages) signInForm(r *request) error {
	return r.show("signin", p.Accounts.Provider != nil, nil)
}

// tripCookie holds a sign-in that is under way at the identity provider.
const tripCookie = "steward_trip"

func (p accountPages) toProvider(r *request) error {
	trip, address, err := p.Accounts.BeginTrip(r.ctx, p.URL+"/sso/callback", localPath(r.form.Get("next")))
	if err != nil {
		return r.retry(err, p.signInForm)
	}
	kept, err := json.Marshal(trip)
	if err != nil {
		return err
	}
	r.keepCookie(tripCookie, string(kept), 10*time.Minute)
	return r.Redirect(http.StatusSeeOther, address)
}

func (p accountPages) fromProvider(r *request) error {
	var trip account.Trip
	_ = json.Unmarshal([]byte(r.cookie(tripCookie)), &trip) // without one, the state does not match
	r.setCookie(tripCookie, "")
	session, err := p.Accounts.EndTrip(r.ctx, trip, r.form.Get("state"), r.form.Get("code"), r.RealIP())
	return r.enter(session, err, p.signInForm, localPath(trip.Next), "")
}

func (p accountPages) signIn(r *request) error {
	session, err := p.Accounts.SignIn(r.ctx, r.form.Get("name"), r.form.Get("password"), r.RealIP())
	return r.enter(session, err, p.signInForm, localPath(r.form.Get("next")), "")
}

// enter is submit for a form that yields a session.
func (r *request) enter(session string, err error, page func(*request) error, path string, notice message.Message) error {
	if err == nil {
		r.setCookie(sessionCookie, session)
	}
	return r.submit(err, page, path, notice)
}

// localPath keeps a sign-in from leading to another site.
func localPath(next string) string {
	if _, err := url.ParseRequestURI(next); err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}

func (p accountPages) setUpForm(r *request) error {
	return r.show("setup", nil, p.Accounts.CheckSetupLink(r.ctx, r.ref()))
}

func (p accountPages) setUp(r *request) error {
	session, err := p.Accounts.SetUp(r.ctx, r.ref(), r.form.Get("name"), r.form.Get("password"), r.RealIP())
	return r.enter(session, err, p.setUpForm, "/", "account.welcome")
}

func (p accountPages) followLink(r *request) error {
	if _, err := p.Accounts.Session(r.ctx, r.cookie(sessionCookie)); err == nil {
		return r.done("/", "")
	}
	session, err := p.Accounts.FollowLink(r.ctx, r.ref(), r.RealIP())
	return r.enter(session, err, p.signInForm, "/", "")
}

func (p accountPages) signOut(r *request) error {
	r.setCookie(sessionCookie, "")
	r.Response().Header().Set("Clear-Site-Data", `"cache"`) // which holds the pages that answered a form
	return r.submit(p.Accounts.SignOut(r.ctx, r.by, r.cookie(sessionCookie)), p.account, "/signin", "account.signed_out")
}

func (p accountPages) account(r *request) error { return r.show("account", nil, nil) }

func (p accountPages) changePassword(r *request) error {
	session, err := p.Accounts.ChangePassword(r.ctx, r.by, r.form.Get("current"), r.form.Get("password"))
	return r.enter(session, err, p.account, "/account", "account.own_password_changed")
}

type peoplePage struct {
	Users    []store.User
	Tokens   []store.Credential
	NewToken string
}

// tokenCookie takes a new token to the page that shows it once.
const tokenCookie = "steward_new_token"

func (p accountPages) people(r *request) error {
	users, err := p.Accounts.Users(r.ctx)
	if err != nil {
		return err
	}
	tokens, err := p.Accounts.Tokens(r.ctx)
	page := peoplePage{users, tokens, r.cookie(tokenCookie)}
	if page.NewToken != "" {
		r.setCookie(tokenCookie, "")
	}
	return r.show("people", page, err)
}

// toPeople ends an action in the list of users or tokens. Its fault belongs to no field of the forms below that.
func (p accountPages) toPeople(r *request, err error, notice message.Message) error {
	clear(r.form.Values)
	return r.submit(atField("", err), p.people, "/people", notice)
}

func (p accountPages) setRole(r *request) error {
	return p.toPeople(r, p.Accounts.SetRole(r.ctx, r.by, r.form.Get("user"), access.Role(r.form.Get("role"))), "account.role_changed")
}

func (p accountPages) setPassword(r *request) error {
	return p.toPeople(r, p.Accounts.SetPassword(r.ctx, r.by, r.form.Get("user"), r.form.Get("password")), "account.password_changed")
}

func (p accountPages) deleteUser(r *request) error {
	return p.toPeople(r, p.Accounts.DeleteUser(r.ctx, r.by, r.form.Get("user")), "account.user_deleted")
}

func (p accountPages) addToken(r *request) error {
	grant := account.Grant{Role: access.Role(r.form.Get("token_role")), Expires: r.form.Get("expires")}
	if grant.Role == "scopes" {
		grant.Role, grant.Scopes = "", words.Lines(r.form.Get("scope"))
	}
	secret, err := p.Accounts.AddToken(r.ctx, r.by, r.form.Get("token"), grant)
	if refusal := problem.As(err); refusal != nil && refusal.Field == "name" { // that is the user's form's field
		err = atField("token", err)
	}
	if err != nil {
		return r.retry(err, p.people)
	}
	r.keepCookie(tokenCookie, secret, time.Minute)
	return r.done("/people", "")
}

func (p accountPages) revokeToken(r *request) error {
	return p.toPeople(r, p.Accounts.RevokeToken(r.ctx, r.by, r.form.Get("token")), "account.token_revoked")
}

func (p accountPages) addUser(r *request) error {
	user, err := p.Accounts.AddUser(r.ctx, r.by, r.form.Get("name"), access.Role(r.form.Get("role")), r.form.Get("password"))
	return r.submit(err, p.people, "/people", message.New("account.user_added", user.Name))
}

func (r *request) auditQuery() account.AuditQuery {
	f := r.form
	return account.AuditQuery{
		Actor: strings.TrimSpace(f.Get("person")), Target: strings.TrimSpace(f.Get("target")), From: f.midnight("from", 0), Until: f.midnight("to", 1),
		Text: f.Get("q"), Language: r.language,
	}
}

func (p accountPages) audit(r *request) error {
	query := r.auditQuery()
	if r.form.Fault = problem.As(r.form.unreadable); r.form.Fault != nil {
		return r.show("audit", listing[store.AuditEntry]{}, nil)
	}
	entries, err := p.Accounts.AuditLog(r.ctx, query, r.page())
	return r.show("audit", paged(r, entries, func(e store.AuditEntry) string { return e.ID }), err)
}

func (p accountPages) exportAudit(r *request) error {
	query := r.auditQuery()
	return r.download("account.audit_log", ".csv", r.form.unreadable, func(w io.Writer) error { return p.Accounts.WriteAuditLog(r.ctx, query, w) })
}
