package app

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/problem"
	"steward/internal/runner"
)

// guardedAddresses returns those of the --approve targets. Those in the environment count even when there are flags too.
func guardedAddresses(s Settings, targets runner.Targets) (addresses []string, _ error) {
	given := strings.Join(append(slices.Clone(s.Approve), os.Getenv("STEWARD_APPROVE")), ",")
	for name := range strings.FieldsFuncSeq(given, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		binding, err := targets.Bind(name)
		if err != nil { // a slip must not leave production unguarded
			return nil, problem.Flag("approve", "--approve names %q, which is no --target.", name)
		}
		addresses = append(addresses, binding.Address)
	}
	return addresses, nil
}

// The web admin stores its guarded addresses, so that a worker or a terminal that lacks the setting keeps the rule too.
const guardedMeta = "guarded addresses"

func (a *App) adoptGuarded(ctx context.Context) error {
	stored, err := a.Store.Meta(ctx, guardedMeta)
	a.Runs.Guarded = slices.Concat(a.outside.guarded, strings.FieldsFunc(stored, func(r rune) bool { return r == '\n' }))
	return err
}

// ShareGuarded makes this process's --approve targets the stored ones. It must come before any work.
func (a *App) ShareGuarded(ctx context.Context) error {
	a.Runs.Guarded = a.outside.guarded
	return a.Store.SetMeta(ctx, guardedMeta, strings.Join(a.outside.guarded, "\n"))
}

// groupRole is one GROUP=ROLE of several. A group's name may itself hold commas, spaces and equals signs.
var groupRole = regexp.MustCompile(`^(.+?)=(admin|marketing|viewer)(?:[,\s]+|$)`)

// readProvider returns nil if the settings name none.
func readProvider(s Settings) (*account.Provider, error) {
	if s.OIDCIssuer == "" && s.OIDCClientID == "" && len(s.OIDCRole) == 0 {
		return nil, nil
	}
	if s.OIDCIssuer == "" || s.OIDCClientID == "" || len(s.OIDCRole) == 0 {
		return nil, problem.Flag("oidc-issuer", "Single sign-on needs --oidc-issuer, --oidc-client-id and at least one --oidc-role.")
	}
	p := &account.Provider{Issuer: s.OIDCIssuer, ClientID: s.OIDCClientID, ClientSecret: s.OIDCSecret, Roles: map[string]access.Role{}}
	for _, rest := range s.OIDCRole {
		for rest != "" {
			match := groupRole.FindStringSubmatch(rest)
			if match == nil {
				return nil, problem.Flag("oidc-role", "Write --oidc-role as GROUP=ROLE, where the role is admin, marketing or viewer.")
			}
			p.Roles[match[1]] = access.Role(match[2])
			rest = rest[len(match[0]):]
		}
	}
	return p, nil
}
