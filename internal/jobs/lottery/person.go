package lottery

import (
	"cmp"
	"hash/maphash"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/nyaruka/phonenumbers/v2"
	"github.com/tkuchiki/go-timezone"

	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/store"
)

// A Matcher says which ids are one person, however they came in. Ids are stored and shown as they were given; its forms are only for comparing.
type Matcher struct {
	// Region is the country in which a phone number with no + is dialled. It may be empty, or NoRegion.
	Region string
	tail   int // how many digits every spelling of one of its numbers ends in
}

// NoRegion is the region of a lottery whose ids are never phone numbers.
const NoRegion = "none"

var zones = sync.OnceValue(timezone.New)

// RegionOf returns the country of a time zone, or "" if it has none.
func RegionOf(zone string) string {
	info, err := zones().GetTzInfo(zone)
	if err != nil {
		return ""
	}
	return info.CountryCode()
}

// checkRegion tidies a region that someone gave.
func checkRegion(region *string) error {
	*region = strings.ToUpper(strings.TrimSpace(*region))
	if strings.EqualFold(*region, NoRegion) {
		*region = NoRegion
	} else if *region != "" && phonenumbers.GetCountryCodeForRegion(*region) == 0 {
		return problem.Field("region", "lottery.bad_region", *region)
	}
	return nil
}

// MatcherFor returns a lottery's matcher.
func MatcherFor(l store.Lottery) Matcher {
	m := Matcher{Region: cmp.Or(l.Region, RegionOf(l.Zone)), tail: longestTail}
	if l.BySpelling {
		m.Region = NoRegion
	}
	for _, kind := range []phonenumbers.PhoneNumberType{phonenumbers.MOBILE, phonenumbers.FIXED_LINE} {
		if example := phonenumbers.GetExampleNumberForTypeInRegion(m.Region, kind); example != nil {
			m.tail = min(m.tail, len(phonenumbers.GetNationalSignificantNumber(example)))
		}
	}
	return m
}

const (
	shortestPhone, longestPhone = 7, 17
	// longestTail is also the length from which a number may lack its leading zero, as it does after Excel, and still be a phone's.
	longestTail = 9
)

// canonical is the form in which a list would hold an id. A member of a set is exact bytes, but Ana@example.com
// there is still Ana, and so is Ana <ana@example.com>.
func canonical(id keyname.Name) keyname.Name {
	if isPlain(string(id)) {
		return id
	}
	text := strings.TrimSpace(string(id))
	if at := strings.LastIndexByte(text, '<'); at > 0 && strings.HasSuffix(text, ">") && strings.Contains(text[at:], "@") {
		text = text[at:]
	}
	clean, _ := CleanID(text)
	return cmp.Or(clean, id)
}

// isPlain is a quick test for most of the ids that CleanID would leave as they are.
func isPlain(id string) bool {
	var capitals, address bool
	for i := range len(id) {
		c := id[i]
		if c <= ' ' || c >= utf8.RuneSelf {
			return false
		}
		capitals = capitals || 'A' <= c && c <= 'Z'
		address = address || c == '@'
	}
	return id != "" && id[0] != '=' && (!address || !capitals && bareAddress(id) == id && id[len(id)-1] != '>')
}

// appendDigits appends the digits of an id that is written as a phone number could be. For any other it returns nil.
func appendDigits(digits []byte, id keyname.Name) []byte {
	text := strings.TrimPrefix(string(id), "tel:")
	if whole, fraction, found := strings.Cut(text, "."); found && (fraction == "0" || fraction == "00") { // as a spreadsheet shows a number
		text = whole
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case '0' <= c && c <= '9' && len(digits) < longestPhone:
			digits = append(digits, c)
		case i > 0 && strings.HasPrefix(text[i:], "(0)"): // +44 (0)20…
			i += 2
		case strings.IndexByte(" -.,/()", c) >= 0 || c == '+' && len(digits) == 0:
		default:
			r, size := utf8.DecodeRuneInString(text[i:])
			if c < utf8.RuneSelf || !unicode.Is(unicode.Dash, r) {
				return nil
			}
			i += size - 1
		}
	}
	if len(digits) < shortestPhone {
		return nil
	}
	return digits
}

// longDigits returns the digits of an id that is a long number, without its leading zeros, and otherwise "".
func longDigits(id keyname.Name) string {
	digits := strings.TrimLeft(string(appendDigits(nil, canonical(id))), "0")
	if len(digits) < longestTail {
		return ""
	}
	return digits
}

// phone returns the international form of a canonical id that is a phone number, and otherwise "".
func (m Matcher) phone(id keyname.Name) keyname.Name {
	digits := appendDigits(nil, id)
	if digits == nil || m.Region == NoRegion {
		return ""
	}
	plus := ""
	if strings.Contains(string(id), "+") {
		plus = "+"
	}
	number, err := phonenumbers.Parse(plus+string(digits), m.Region)
	if err != nil || !phonenumbers.IsValidNumber(number) {
		return ""
	}
	// A short run of digits is as likely a staff number. It is a phone's only if it is written as one is dialled.
	dialled := phonenumbers.NormalizeDigitsOnly(phonenumbers.Format(number, phonenumbers.NATIONAL))
	if len(strings.TrimLeft(string(digits), "0")) < longestTail && plus == "" && string(digits) != dialled {
		return ""
	}
	return keyname.Name(phonenumbers.Format(number, phonenumbers.E164))
}

// national returns a phone number without its country's code, and any other id as it is.
func (m Matcher) national(id keyname.Name) keyname.Name {
	number, err := phonenumbers.Parse(string(m.phone(canonical(id))), "")
	if err != nil {
		return id
	}
	return keyname.Name(phonenumbers.GetNationalSignificantNumber(number))
}

// key is the same for just those ids that are one person. For a phone number it takes 15 µs, so it is asked only where digests agree.
func (m Matcher) key(id keyname.Name) keyname.Name {
	id = canonical(id)
	return cmp.Or(m.phone(id), id)
}

var digestSeed = maphash.MakeSeed()

// digest is a quick hash that is the same for the ids of one person, for ids that differ only by letter case, and for few others.
func (m Matcher) digest(id keyname.Name) uint64 {
	id = canonical(id)
	var room [longestPhone]byte
	if digits := appendDigits(room[:0], id); digits != nil {
		return maphash.Bytes(digestSeed, digits[max(len(digits)-m.tail, 0):])
	}
	return maphash.String(digestSeed, strings.ToLower(string(id)))
}

// couldBeOne is a quick test that two ids with one digest pass if they are one person: two numbers must differ only in how they begin.
func couldBeOne(a, b keyname.Name) bool {
	short := strings.TrimLeft(string(appendDigits(nil, canonical(a))), "0")
	long := strings.TrimLeft(string(appendDigits(nil, canonical(b))), "0")
	if len(short) > len(long) {
		short, long = long, short
	}
	return short == "" || strings.HasSuffix(long, short[1:])
}

// same reports whether two ids are one person.
func (m Matcher) same(a, b keyname.Name) bool {
	return a == b || couldBeOne(a, b) && m.key(a) == m.key(b)
}

// A roster finds what is filed under a person, whichever way their id is spelt.
type roster[T any] struct {
	Matcher
	byDigest map[uint64][]filed[T]
}

type filed[T any] struct {
	id    keyname.Name
	value T
}

func newRoster[T any](m Matcher) roster[T] { return roster[T]{m, map[uint64][]filed[T]{}} }

func (r roster[T]) add(id keyname.Name, value T) {
	digest := r.digest(id)
	r.byDigest[digest] = append(r.byDigest[digest], filed[T]{id, value})
}

// find returns what is filed under that person.
func (r roster[T]) find(id keyname.Name) (found []T) {
	for _, f := range r.byDigest[r.digest(id)] {
		if r.same(f.id, id) {
			found = append(found, f.value)
		}
	}
	return found
}
