package testkit

import (
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	netmail "net/mail"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"

	"steward/internal/app"
)

// MailServer takes mail on loopback, and refuses every address that begins with "gone".
type MailServer struct {
	// Down makes it ask for every letter to be sent again later.
	Down atomic.Bool

	tb      testing.TB
	mu      sync.Mutex
	letters []Letter
}

// Letter is one that a MailServer has taken.
type Letter struct {
	Header        netmail.Header
	Subject, Text string
}

var link = regexp.MustCompile(`http://[^/\s]+(/\S+)`)

// Path returns the first link in a letter, without its host.
func (l Letter) Path() string { return link.FindStringSubmatch(l.Text)[1] }

// Token returns the last part of that path.
func (l Letter) Token() string {
	path, _, _ := strings.Cut(l.Path(), "?")
	return path[strings.LastIndexByte(path, '/')+1:]
}

// StartMail starts a server, and points the settings at it.
func StartMail(tb testing.TB, settings *app.Settings) *MailServer {
	m := &MailServer{tb: tb}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return mailSession{m}, nil }))
	listener := Must(new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0"))(tb)
	go func() { _ = server.Serve(listener) }() // until it is closed
	tb.Cleanup(func() { _ = server.Close() })
	settings.SMTP, settings.MailFrom = "smtp://"+listener.Addr().String(), "Steward <steward@example.com>"
	return m
}

// To returns the letters so far whose recipients have some text in them.
func (m *MailServer) To(text string) []Letter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.letters), func(l Letter) bool { return !strings.Contains(l.Header.Get("To"), text) })
}

// Await returns the nth of those, from 1, once it has come.
func (m *MailServer) Await(text string, n int) Letter {
	m.tb.Helper()
	Eventually(m.tb, "there is mail for "+text, func() bool { return len(m.To(text)) >= n })
	return m.To(text)[n-1]
}

type mailSession struct{ server *MailServer }

func (mailSession) Reset()                               {}
func (mailSession) Logout() error                        { return nil }
func (mailSession) Mail(string, *smtp.MailOptions) error { return nil }

func (s mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	switch {
	case s.server.Down.Load():
		return &smtp.SMTPError{Code: 451, Message: "try again later"}
	case strings.HasPrefix(to, "gone"):
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func (s mailSession) Data(r io.Reader) error {
	m, err := netmail.ReadMessage(r)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(quotedprintable.NewReader(m.Body))
	if err != nil {
		return err
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.letters = append(s.server.letters, Letter{m.Header, subject, string(text)})
	return err
}
