package lottery

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/store"
	"steward/internal/table"
	"steward/internal/words"
)

// MaxIDBytes is the length of the longest id or display name.
const MaxIDBytes = 320

const emptyID message.Message = "lottery.id_empty"

// CleanID returns the form in which ids are compared: trimmed, in Unicode NFKC, and in lower
// case if it is an e-mail address. If the text cannot be an id it says why, without quoting it.
func CleanID(text string) (id keyname.Name, fault message.Message) {
	text = strings.TrimFunc(norm.NFKC.String(text), invisible)
	if inner, ok := strings.CutPrefix(text, `="`); ok { // how a CSV file keeps Excel from reading digits as a number
		text = strings.TrimFunc(strings.TrimSuffix(inner, `"`), invisible)
	}
	address := strings.IndexByte(text, '@') > 0
	if address {
		text = bareAddress(strings.ToLower(text))
	}
	switch {
	case text == "":
		return "", emptyID
	case len(text) > MaxIDBytes:
		return "", "lottery.id_long"
	case !words.Plain(text):
		return "", "lottery.id_not_plain"
	case table.Damaged(text):
		return "", "lottery.id_damaged"
	case address && strings.ContainsAny(text, " ,;<"):
		return "", "lottery.id_address_and_more"
	}
	return keyname.Name(text), ""
}

// bareAddress drops what a link, a mail program or a sentence puts around an address, lest one person count as two.
func bareAddress(text string) string {
	for _, marks := range [...][2]string{{"", "."}, {"'", "'"}, {`"`, `"`}, {"<", ">"}, {"mailto:", ""}} {
		if strings.HasPrefix(text, marks[0]) && strings.HasSuffix(text, marks[1]) {
			text = text[len(marks[0]) : len(text)-len(marks[1])]
		}
	}
	return text
}

func invisible(r rune) bool {
	return unicode.IsSpace(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r)
}

// cleanName makes a display name one tidy line. A name never keeps anybody out.
func cleanName(text string) string {
	text = strings.TrimFunc(norm.NFC.String(text), invisible)
	if !words.Plain(text) {
		text = strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
	}
	return strings.ToValidUTF8(text[:min(len(text), MaxIDBytes)], "")
}

// topLevel is all of an address that is shown whole. A member of a set may go on after it with anything.
var topLevel = regexp.MustCompile(`^\.[A-Za-z]{2,6}$`)

// Mask hides most of a winner's name or id: enough stays for winners to recognise themselves.
func Mask(text string) string {
	const stars = "***"
	text = strings.ToValidUTF8(text, "")
	runes := []rune(text)
	digits := []rune(strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text))
	switch user, domain, address := strings.Cut(text, "@"); {
	case len(runes) < 2:
		return stars
	case address && user != "" && strings.Contains(domain, "."):
		dot := strings.LastIndex(domain, ".")
		ending := topLevel.FindString(domain[dot:])
		return initial(user) + stars + "@" + initial(domain[:dot]) + stars + ending
	case len(digits) >= 10:
		return string(digits[:3]) + stars + string(digits[len(digits)-3:])
	case len(digits) >= 5:
		return stars + string(digits[len(digits)-2:])
	case unicode.In(runes[0], unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana):
		return string(runes[0]) + strings.Repeat("＊", min(len(runes)-1, 3))
	}
	parts := strings.Fields(text)
	parts = parts[:min(len(parts), 3)]
	for i, part := range parts {
		parts[i] = initial(part) + stars
	}
	return strings.Join(parts, " ")
}

// initial is the first character, unless that is all there is.
func initial(s string) string {
	if _, size := utf8.DecodeRuneInString(s); size < len(s) {
		return s[:size]
	}
	return ""
}

// MaskPlace masks a winner's name and id, for the public.
func MaskPlace(p store.Place) message.Message {
	switch {
	case p.Entrant == "" && p.Name == "":
		return "lottery.erased_name"
	case p.Name == "":
		return message.Text(Mask(string(p.Entrant)))
	}
	return message.New("common.aside", Mask(p.Name), Mask(string(p.Entrant)))
}
