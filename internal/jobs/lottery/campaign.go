package lottery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// Limits on a campaign's texts, in characters.
const (
	MaxDescription = 2000
	MaxTerms       = 50_000
)

// What a sign-up form may ask for, if not for either.
const (
	WithEmail = "email"
	WithPhone = "phone"
)

// Page is the rules for a lottery's public page.
type Page struct {
	SignUp      bool   `json:"sign_up,omitempty" doc:"The public page takes entries, once it is published."`
	SignUpWith  string `json:"sign_up_with,omitempty" doc:"email or phone. By default, either."`
	Description string `json:"description,omitempty" doc:"Plain text."`
	Terms       string `json:"terms,omitempty" doc:"Plain text, which those who sign up agree to."`
	Colour      string `json:"colour,omitempty" doc:"Such as #c2185b."`
}

var hexColour = regexp.MustCompile(`^#[0-9a-f]{6}$`)

func (p *Page) apply(l *store.Lottery, region string) error {
	p.Colour = strings.ToLower(strings.TrimSpace(p.Colour))
	switch {
	case p.Colour != "" && !hexColour.MatchString(p.Colour):
		return problem.Field("colour", "lottery.bad_colour")
	case !slices.Contains([]string{"", WithEmail, WithPhone}, p.SignUpWith):
		return problem.Field("sign_up_with", "lottery.bad_sign_up_with")
	case p.SignUpWith == WithPhone && region == NoRegion:
		return problem.Field("sign_up_with", "lottery.phone_needs_region")
	}
	if err := words.Paragraphs("description", "lottery.the_description", &p.Description, MaxDescription); err != nil {
		return err
	}
	if err := words.Paragraphs("terms", "lottery.the_terms", &p.Terms, MaxTerms); err != nil {
		return err
	}
	l.SignUp, l.SignUpWith = p.SignUp, p.SignUpWith
	l.Description, l.Colour = p.Description, p.Colour
	l.TermsID = fingerprint(p.Terms)
	return nil
}

// fingerprint names one wording of a text. It is empty for none.
func fingerprint(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

// applyCampaign checks the rules that are about more than the draw itself, and puts them in a lottery.
func (s *Service) applyCampaign(l *store.Lottery, r *Rules) error {
	l.Beacon = r.Beacon
	if err := r.Page.apply(l, r.Region); err != nil {
		return err
	}
	if err := r.FollowUp.apply(l, s.Outbox.On()); err != nil {
		return err
	}
	return r.Repetition.apply(l)
}

// Terms returns the text that those who sign up agree to.
func (s *Service) Terms(ctx context.Context, l store.Lottery) (string, error) {
	return s.db.TermsText(ctx, l)
}

// describeCampaign is describe for those rules.
func (r Rules) describeCampaign() []message.Message {
	return append(r.FollowUp.describe(),
		message.New("lottery.rule_beacon", r.Beacon),
		message.New("lottery.rule_sign_up", message.Join("common.aside", message.New("common.text", r.SignUp), message.Text(r.SignUpWith))),
		message.New("lottery.rule_description", orNone(fingerprint(r.Description))),
		message.New("lottery.rule_terms", orNone(fingerprint(r.Terms))),
		message.New("lottery.rule_colour", orNone(r.Colour)),
		message.New("lottery.rule_repeat", cmp.Or(repeatNames[r.Repeat], "common.no")),
		message.New("lottery.rule_carry_over", r.CarryOver),
		message.New("lottery.rule_recent", r.ExcludeRecent),
	)
}

func orNone(text string) message.Message { return cmp.Or(message.Text(text), "common.none") }
