package app

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/alecthomas/kong"

	"steward/internal/keyname"
	"steward/internal/problem"
)

// Settings are the flags of every command.
type Settings struct {
	Data          string        `env:"STEWARD_DATA" placeholder:"DIR" help:"Folder of the SQLite file and the private queue (default: steward in your data folder)."`
	DB            string        `env:"STEWARD_DB" placeholder:"URL" help:"PostgreSQL to use instead of SQLite."`
	Queue         string        `env:"STEWARD_QUEUE" placeholder:"URL" help:"Redis for the queue, instead of a private one."`
	Target        Verbatim      `env:"STEWARD_TARGET" placeholder:"[NAME=]URL" help:"A Redis to work on. Repeatable."`
	Protect       Verbatim      `env:"STEWARD_PROTECT" placeholder:"GLOB" help:"Keys that no purge, expiry or trim touches. Repeatable."`
	LotteryPrefix string        `env:"STEWARD_LOTTERY_PREFIX" default:"lottery:" placeholder:"TEXT" help:"Begins the only sets that marketing users may link (default: ${default})."`
	Source        Verbatim      `env:"STEWARD_SOURCE" placeholder:"NAME=URL" help:"A SQL database that tag indexes may read. Repeatable."`
	Hook          Verbatim      `env:"STEWARD_HOOK" placeholder:"NAME=URL" help:"Where notifications and inbox batches may be sent. Repeatable."`
	Endpoint      Verbatim      `env:"STEWARD_ENDPOINT" placeholder:"NAME=URL" help:"An application that call jobs may reach. Repeatable."`
	SMTP          string        `env:"STEWARD_SMTP" placeholder:"URL" help:"The mail server for entrants and mailto: hooks, as smtp:// or smtps://."`
	MailFrom      string        `env:"STEWARD_MAIL_FROM" placeholder:"ADDRESS" help:"The sender of that mail."`
	Beacon        string        `env:"STEWARD_BEACON" default:"https://api.drand.sh/52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971" placeholder:"URL" help:"The drand chain for the lotteries that ask for one (default: quicknet)."`
	Approve       Verbatim      `env:"STEWARD_APPROVE" placeholder:"TARGET" help:"A target whose data only two admins together may remove. Repeatable."`
	OIDCIssuer    string        `name:"oidc-issuer" env:"STEWARD_OIDC_ISSUER" placeholder:"URL" help:"An OpenID Connect provider, for single sign-on."`
	OIDCClientID  string        `name:"oidc-client-id" env:"STEWARD_OIDC_CLIENT_ID" placeholder:"ID" help:"Steward's id there."`
	OIDCSecret    string        `name:"oidc-client-secret" env:"STEWARD_OIDC_CLIENT_SECRET" placeholder:"SECRET" help:"Its secret."`
	OIDCRole      Verbatim      `name:"oidc-role" env:"STEWARD_OIDC_ROLE" placeholder:"GROUP=ROLE" help:"The role of a group's members. Repeatable."`
	PublicURL     string        `env:"STEWARD_PUBLIC_URL" placeholder:"URL" help:"The address at which people reach the admin."`
	EntrantURL    string        `env:"STEWARD_ENTRANT_URL" placeholder:"URL" help:"The address at which entrants reach their pages, if it is not the admin's."`
	KeepDays      int           `env:"STEWARD_KEEP_DAYS" default:"90" placeholder:"N" help:"Days to keep finished runs, reports and uploads (default: ${default})."`
	HeavyLimit    int           `env:"STEWARD_HEAVY_LIMIT" default:"2" placeholder:"N" help:"Purges, undos and rebuilds at once on one target (default: ${default})."`
	Lease         time.Duration `env:"STEWARD_LEASE" default:"10s" placeholder:"TIME" help:"How long a silent process keeps its runs (default: ${default})."`
}

// Verbatim is a repeatable flag or argument whose values stay byte for byte; kong's own would split them at commas and fix their UTF-8.
type Verbatim []string

// Decode implements kong.MapperValue.
func (v *Verbatim) Decode(ctx *kong.DecodeContext) error {
	for {
		token, err := ctx.Scan.PopValue("value")
		if err != nil {
			return err
		}
		*v = append(*v, fmt.Sprint(token.Value))
		if ctx.Value.Flag != nil || !ctx.Scan.Peek().IsValue() {
			return nil
		}
	}
}

// Names returns the values as Redis names.
func (v Verbatim) Names() []keyname.Name { return keyname.Convert[keyname.Name](v) }

// Validate is called by kong.
func (s *Settings) Validate() error {
	switch {
	case !tidyOrigin(&s.PublicURL):
		return problem.Flag("", "--public-url must be a scheme and a host, such as https://steward.example.com")
	case !tidyOrigin(&s.EntrantURL):
		return problem.Flag("", "--entrant-url must be a scheme and a host, such as https://win.example.com")
	case s.KeepDays < 1 || s.KeepDays > 36500 || s.HeavyLimit < 1 || s.Lease < time.Second:
		return problem.Flag("", "--keep-days (up to 36500) and --heavy-limit must be at least 1, and --lease at least 1s")
	}
	return nil
}

// tidyOrigin drops a last slash, and reports whether what is left is empty or just a scheme and a host.
func tidyOrigin(address *string) bool {
	*address = strings.TrimRight(*address, "/")
	u, err := url.Parse(*address)
	return *address == "" || err == nil && u.Host != "" && strings.EqualFold(*address, u.Scheme+"://"+u.Host) && (u.Scheme == "http" || u.Scheme == "https")
}

// protected returns the --protect globs. Those in the environment count even when there are flags
// too, both whole and split at commas and spaces: protecting too much is the safe mistake.
func (s Settings) protected() []keyname.Name {
	inherited := os.Getenv("STEWARD_PROTECT")
	globs := slices.Concat(s.Protect, []string{inherited}, strings.FieldsFunc(inherited, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }))
	slices.Sort(globs)
	return slices.DeleteFunc(slices.Compact(globs), func(glob string) bool { return glob == "" }).Names()
}

// SQLiteFile is the name of the database in the data folder.
const SQLiteFile = "steward.db"

// DataDir returns the data folder, made if need be for its owner alone.
func (s Settings) DataDir() (string, error) {
	dir := s.Data
	if dir == "" {
		home, err := os.UserHomeDir()
		base := filepath.Join(home, ".local", "share")
		if runtime.GOOS == "darwin" {
			base = filepath.Join(home, "Library", "Application Support")
		}
		if xdg := os.Getenv("XDG_DATA_HOME"); xdg != "" {
			base = xdg
		} else if err != nil {
			return "", problem.Flag("", "There is no home folder to keep data in. Name a folder with --data.")
		}
		dir = filepath.Join(base, "steward")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

var (
	// Several addresses in one value, as an environment variable needs, are separated by spaces or commas.
	nextAddress = regexp.MustCompile(`[,\s]+((?:[\w.-]+=)?(?:[a-z]+://|sqlite:|mailto:))`)
	addressName = regexp.MustCompile(`^([\w.-]+)=(.*)$`)
)

// eachNamed passes the NAME=URL values of a flag to use. A value without a name gets the fallback, if there is one.
func eachNamed(flag string, values []string, fallback string, use func(name, address string) error) error {
	var names []string
	for entry := range strings.Lines(nextAddress.ReplaceAllString(strings.Join(values, "\n"), "\n$1")) {
		name, address := fallback, strings.TrimSpace(entry)
		if match := addressName.FindStringSubmatch(address); match != nil {
			name, address = match[1], match[2]
		}
		switch {
		case address == "":
			continue
		case name == "":
			return problem.Flag(flag, "Write --%s as NAME=URL.", flag)
		case slices.Contains(names, name):
			return problem.Flag(flag, "Two values of --%s are called %q. Name each: --%s NAME=URL.", flag, name, flag)
		}
		if err := use(name, address); err != nil {
			return err
		}
		names = append(names, name)
	}
	return nil
}
