package account_test

import (
	"errors"
	"fmt"
	"testing"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/app"
	"steward/internal/problem"
	kit "steward/internal/testkit"
)

const password = "correct horse"

// codeOf is 0 for no error, and for one that is not a refusal.
func codeOf(err error) problem.Code {
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return refusal.Code
	}
	return 0
}

func TestAChangeToAUserEndsTheirSessions(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		accounts, ctx := kit.Open(t, settings).Accounts, t.Context()
		kit.Must(accounts.AddUser(ctx, kit.Admin, " Ana ", access.Marketing, password))(t)
		for _, change := range []struct {
			name string
			make func() error
		}{
			{"a new role", func() error { return accounts.SetRole(ctx, kit.Admin, "ana", access.Viewer) }},
			{"a new password", func() error { return accounts.SetPassword(ctx, kit.Admin, "ana", password) }},
			{"deletion", func() error { return accounts.DeleteUser(ctx, kit.Admin, "ana") }},
		} {
			session := kit.Must(accounts.SignIn(ctx, "ANA", password, "here"))(t)
			kit.Equal(t, "whose session it is", kit.Must(accounts.Session(ctx, session))(t).Name, "ana")
			kit.OK(t, change.make())
			_, err := accounts.Session(ctx, session)
			kit.Equal(t, "the session after "+change.name, codeOf(err), problem.Unauthorized)
		}
	})
}

func TestTheLastAdminStays(t *testing.T) {
	t.Parallel()
	accounts, ctx := kit.New(t).Accounts, t.Context()
	kit.Must(accounts.AddUser(ctx, kit.Admin, "ana", access.Admin, password))(t)
	kit.Equal(t, "demotion", codeOf(accounts.SetRole(ctx, kit.Admin, "ana", access.Viewer)), problem.Conflict)
	kit.Equal(t, "deletion", codeOf(accounts.DeleteUser(ctx, kit.Admin, "ana")), problem.Conflict)
	kit.Equal(t, "the role", kit.Must(accounts.Users(ctx))(t)[0].Role, access.Admin)

	kit.Must(accounts.AddUser(ctx, kit.Admin, "ben", access.Admin, password))(t)
	kit.OK(t, accounts.DeleteUser(ctx, kit.Admin, "ana"))
}

func TestWrongPasswordsLockOutOnePlaceOnly(t *testing.T) {
	t.Parallel()
	accounts, ctx := kit.New(t).Accounts, t.Context()
	kit.Must(accounts.AddUser(ctx, kit.Admin, "ana", access.Viewer, password))(t)
	for try := range 5 {
		_, err := accounts.SignIn(ctx, "ana", "wrong", "there")
		kit.Equal(t, fmt.Sprint("wrong password ", try), codeOf(err), problem.Unauthorized)
	}
	_, err := accounts.SignIn(ctx, "ana", password, "there")
	kit.Equal(t, "the right one from that place", codeOf(err), problem.TooOften)
	kit.Must(accounts.SignIn(ctx, "ana", password, "here"))(t)
}

func TestASetupLinkMakesOneAdmin(t *testing.T) {
	t.Parallel()
	accounts, ctx := kit.New(t).Accounts, t.Context()
	first, second := kit.Must(accounts.SetupLink(ctx))(t), kit.Must(accounts.SetupLink(ctx))(t)
	_, err := accounts.SetUp(ctx, first, "ana", "short", "here")
	kit.Equal(t, "a short password", codeOf(err), problem.Invalid)
	kit.Must(accounts.SetUp(ctx, first, "ana", password, "here"))(t)
	for _, link := range []string{first, second} {
		_, err := accounts.SetUp(ctx, link, "ben", password, "here")
		kit.Equal(t, "a link after that", codeOf(err), problem.Unauthorized)
	}
	kit.Equal(t, "a new link", kit.Must(accounts.SetupLink(ctx))(t), "")
}

func TestATokenIsNoSessionAndEndsWhenRevoked(t *testing.T) {
	t.Parallel()
	accounts, ctx := kit.New(t).Accounts, t.Context()
	secret := kit.Must(accounts.AddToken(ctx, kit.Admin, "shop", account.Grant{Role: access.Marketing}))(t)
	kit.Equal(t, "the actor", kit.Must(accounts.Token(ctx, secret))(t), access.Actor{Name: "token shop", Role: access.Marketing, Origin: access.API, Makers: "tester"})
	_, err := accounts.Session(ctx, secret)
	kit.Equal(t, "as a session", codeOf(err), problem.Unauthorized)
	_, err = accounts.AddToken(ctx, kit.Admin, "shop", account.Grant{Role: access.Admin})
	kit.Equal(t, "another of its name", codeOf(err), problem.Invalid)

	kit.OK(t, accounts.RevokeToken(ctx, kit.Admin, "shop"))
	_, err = accounts.Token(ctx, secret)
	kit.Equal(t, "once revoked", codeOf(err), problem.Unauthorized)
}
