// Package mail sends plain text through the SMTP server in the settings, and keeps an outbox for mail to entrants.
package mail

import (
	"cmp"
	"context"
	"errors"
	"net"
	netmail "net/mail"
	"net/url"
	"strconv"
	"strings"

	gomail "github.com/wneessen/go-mail"

	"steward/internal/problem"
)

// A Sender is a server, and the address to send from. Its credentials reach no page, log or table.
type Sender struct {
	host    string
	options []gomail.Option
	from    *netmail.Address
}

// NewSender reads an smtp:// or smtps:// address. The first uses STARTTLS if it can, and must before it sends a password to another machine.
func NewSender(address, from string) (*Sender, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "smtp" && u.Scheme != "smtps" {
		return nil, problem.Flag("smtp", "Write --smtp as smtp://[user:password@]host[:port] or smtps://…, with any punctuation in the password percent-encoded.")
	}
	s := &Sender{host: u.Hostname()}
	if s.from, err = netmail.ParseAddress(from); err != nil {
		return nil, problem.Flag("mail-from", "--smtp needs --mail-from, with an e-mail address.")
	}
	port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"smtp": "587", "smtps": "465"}[u.Scheme])) // Parse has checked it
	password, _ := u.User.Password()
	local := s.host == "localhost" || net.ParseIP(s.host).IsLoopback()
	s.options = []gomail.Option{gomail.WithPort(port)}
	switch {
	case u.Scheme == "smtps":
		s.options = append(s.options, gomail.WithSSL())
	case u.User == nil || local:
		s.options = append(s.options, gomail.WithTLSPolicy(gomail.TLSOpportunistic))
	}
	if u.User == nil {
		return s, nil
	}
	method := gomail.SMTPAuthAutoDiscover
	if local && u.Scheme == "smtp" { // without TLS, discovery leaves out the method that every server has
		method = gomail.SMTPAuthPlain
	}
	s.options = append(s.options, gomail.WithSMTPAuth(method), gomail.WithUsername(u.User.Username()), gomail.WithPassword(password))
	return s, nil
}

// A Letter is one message. A repeat has the same ID.
type Letter struct {
	ID            string
	To            []string
	Subject, Text string
}

var errBadAddress = errors.New("that is no e-mail address")

// IsAddress reports whether text is one bare address, at a domain that could be on the internet.
func IsAddress(text string) bool {
	const longest = 254
	parsed, err := netmail.ParseAddress(text)
	if err != nil || parsed.Address != text || len(text) > longest {
		return false
	}
	domain := text[strings.LastIndexByte(text, '@')+1:]
	return strings.Contains(domain, ".") && !strings.HasPrefix(domain, "[") && !strings.ContainsAny(text, "%!") // the last two once chose a route
}

// Send hands a letter to the server.
func (s *Sender) Send(ctx context.Context, letter Letter) error {
	m := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	m.FromMailAddress(s.from)
	if err := m.To(letter.To...); err != nil {
		return errBadAddress
	}
	domain := s.from.Address[strings.LastIndexByte(s.from.Address, '@'):]
	m.SetMessageIDWithValue(letter.ID + domain)
	m.SetGenHeader("Auto-Submitted", "auto-generated")
	m.Subject(strings.Join(strings.Fields(letter.Subject), " "))
	m.SetBodyString(gomail.TypeTextPlain, letter.Text)
	client, err := gomail.NewClient(s.host, s.options...)
	if err != nil {
		return err
	}
	return client.DialAndSendWithContext(ctx, m)
}
