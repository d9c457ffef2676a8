package server

import (
	"net/url"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/message"
	"steward/internal/store"
)

type accountPages struct{ Accounts *account.Service }

func (p accountPages) signInForm(r *request) error { return r.show("signin", nil, nil) }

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
	session, err := p.Accounts.SetUp(r.ctx, r.ref(), r.form.Get("name"), r.form.Get("password"))
	return r.enter(session, err, p.setUpForm, "/", "account.welcome")
}

func (p accountPages) followLink(r *request) error {
	if _, err := p.Accounts.Session(r.ctx, r.cookie(sessionCookie)); err == nil {
		return r.done("/", "")
	}
	session, err := p.Accounts.FollowLink(r.ctx, r.ref())
	return r.enter(session, err, p.signInForm, "/", "")
}

func (p accountPages) signOut(r *request) error {
	r.setCookie(sessionCookie, "")
	r.Response().Header().Set("Clear-Site-Data", `"cache"`) // which holds the pages that answered a form
	return r.submit(p.Accounts.SignOut(r.ctx, r.cookie(sessionCookie)), p.account, "/signin", "account.signed_out")
}

func (p accountPages) account(r *request) error { return r.show("account", nil, nil) }

func (p accountPages) changePassword(r *request) error {
	session, err := p.Accounts.ChangePassword(r.ctx, r.by, r.form.Get("current"), r.form.Get("password"), r.RealIP())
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
	secret, err := p.Accounts.AddToken(r.ctx, r.by, r.form.Get("token"), access.Role(r.form.Get("token_role")))
	if err != nil {
		return r.retry(atField("token", err), p.people)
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

func (p accountPages) audit(r *request) error {
	entries, err := p.Accounts.AuditLog(r.ctx, r.page())
	return r.show("audit", paged(r, entries, func(e store.AuditEntry) string { return e.ID }), err)
}
