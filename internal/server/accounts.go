package server

import (
	"cmp"
	"net/url"
	"strings"

	"steward/internal/access"
	"steward/internal/store"
)

func (s *Server) signInForm(r *request) error { return r.show("signin", nil, nil) }

func (s *Server) signIn(r *request) error {
	session, err := s.Accounts.SignIn(r.ctx, r.form.Get("name"), r.form.Get("password"), r.RealIP())
	return r.enter(session, err, s.signInForm, localPath(r.form.Get("next")), "")
}

// enter is submit for a form that yields a session.
func (r *request) enter(session string, err error, page func(*request) error, path, notice string) error {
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

func (s *Server) setUpForm(r *request) error {
	return r.show("setup", nil, s.Accounts.CheckSetupLink(r.ctx, r.ref()))
}

func (s *Server) setUp(r *request) error {
	session, err := s.Accounts.SetUp(r.ctx, r.ref(), r.form.Get("name"), r.form.Get("password"))
	return r.enter(session, err, s.setUpForm, "/", "Welcome. You can add your colleagues under People.")
}

func (s *Server) followLink(r *request) error {
	if _, err := s.Accounts.Session(r.ctx, r.cookie(sessionCookie)); err == nil {
		return r.done(nil, "/", "")
	}
	session, err := s.Accounts.FollowLink(r.ctx, r.ref())
	return r.enter(session, err, s.signInForm, "/", "")
}

func (s *Server) signOut(r *request) error {
	r.setCookie(sessionCookie, "")
	return r.done(s.Accounts.SignOut(r.ctx, r.cookie(sessionCookie)), "/signin", "You are signed out.")
}

func (s *Server) account(r *request) error { return r.show("account", nil, nil) }

func (s *Server) changePassword(r *request) error {
	session, err := s.Accounts.ChangePassword(r.ctx, r.by, r.form.Get("current"), r.form.Get("password"), r.RealIP())
	return r.enter(session, err, s.account, "/account", "Your password is changed, and your other sessions have ended.")
}

type peoplePage struct {
	Users    []store.User
	Tokens   []store.Credential
	NewToken string
}

func (s *Server) people(r *request) error { return s.showPeople(r, "") }

func (s *Server) showPeople(r *request, newToken string) error {
	users, usersErr := s.Store.Users(r.ctx)
	tokens, tokensErr := s.Store.Tokens(r.ctx)
	return r.show("people", peoplePage{users, tokens, newToken}, cmp.Or(usersErr, tokensErr))
}

func (s *Server) addUser(r *request) error {
	user, err := s.Accounts.AddUser(r.ctx, r.by, r.form.Get("name"), access.Role(r.form.Get("role")), r.form.Get("password"))
	return r.submit(err, s.people, "/people", "Added "+user.Name+".")
}

func (s *Server) setRole(r *request) error {
	return r.done(s.Accounts.SetRole(r.ctx, r.by, r.form.Get("user"), access.Role(r.form.Get("role"))), "/people", "The role is changed.")
}

func (s *Server) setPassword(r *request) error {
	return r.done(s.Accounts.SetPassword(r.ctx, r.by, r.form.Get("user"), r.form.Get("password")), "/people", "The password is changed.")
}

func (s *Server) deleteUser(r *request) error {
	return r.done(s.Accounts.DeleteUser(r.ctx, r.by, r.form.Get("user")), "/people", "The user is deleted.")
}

func (s *Server) addToken(r *request) error {
	secret, err := s.Accounts.AddToken(r.ctx, r.by, r.form.Get("token"), access.Role(r.form.Get("token_role")))
	if err != nil {
		return r.retry(atField("token", err), s.people)
	}
	r.form.Del("token")
	return s.showPeople(r, secret)
}

func (s *Server) revokeToken(r *request) error {
	return r.done(s.Accounts.RevokeToken(r.ctx, r.by, r.form.Get("token")), "/people", "The token is revoked.")
}

func (s *Server) audit(r *request) error {
	entries, err := s.Store.AuditLog(r.ctx, "", r.page())
	return r.show("audit", paged(r, entries, func(e store.AuditEntry) string { return e.ID }), err)
}
