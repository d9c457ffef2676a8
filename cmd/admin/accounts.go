package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/app"
	"steward/internal/command"
)

type member struct {
	Name string      `arg:""`
	Role access.Role `required:"" enum:"admin,marketing,viewer" help:"One of ${enum}."`
}

type addUserCommand struct{ member }

func (c addUserCommand) Run(ctx context.Context, a *app.App) error {
	password, err := readPassword()
	if err != nil {
		return err
	}
	user, err := a.Accounts.AddUser(ctx, command.Operator(), c.Name, c.Role, password)
	if err == nil {
		fmt.Fprintf(os.Stderr, "Added %s as %s.\n", user.Name, user.Role)
	}
	return err
}

type passwordCommand struct {
	Name string `arg:""`
}

func (c passwordCommand) Run(ctx context.Context, a *app.App) error {
	password, err := readPassword()
	if err != nil {
		return err
	}
	return a.Accounts.SetPassword(ctx, command.Operator(), c.Name, password)
}

type addTokenCommand struct {
	Name    string       `arg:""`
	Role    access.Role  `placeholder:"ROLE" help:"One of admin, marketing and viewer."`
	Scope   app.Verbatim `placeholder:"SCOPE" help:"In place of a role: search:INDEX, tag:INDEX, join:LOTTERY or run:JOB, with * for any. Repeatable."`
	Expires string       `placeholder:"TIME" help:"Such as 90d (default: never)."`
}

func (c addTokenCommand) Run(ctx context.Context, a *app.App) error {
	secret, err := a.Accounts.AddToken(ctx, command.Operator(), c.Name, account.Grant{Role: c.Role, Scopes: c.Scope, Expires: c.Expires})
	if err == nil {
		fmt.Println(secret)
	}
	return err
}

func readPassword() (string, error) {
	if !command.IsTerminal(os.Stdin) {
		lines := bufio.NewScanner(os.Stdin)
		lines.Scan()
		return lines.Text(), lines.Err()
	}
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(os.Stderr, prompt)
		password, err := term.ReadPassword(int(os.Stdin.Fd()))
		fmt.Fprintln(os.Stderr)
		if err != nil {
			return "", err
		}
		typed[i] = string(password)
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], nil
}
