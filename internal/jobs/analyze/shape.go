package analyze

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"steward/internal/glob"
)

// A name is words with separators after them. Its shape is the same with a wildcard for each word that is an id, a hash, a date or the like.

// wild stands for a wildcard in a token. No word that is kept has that byte.
const wild = "\x00"

const (
	deepest          = 10 // tokens; the rest of a name is one wildcard
	longestWord      = 40
	longestSeparator = 3
)

// The classes of a byte. They are bits, so that a word's classes can be gathered.
const (
	hexLetter byte = 1 << iota
	letter
	digit
	unprintable
	multibyte
	minor // a separator that also stands inside ids, as in a UUID or a date
	major
	address // of a whole word
)

var classes = func() (table [256]byte) {
	for i := range table {
		switch c := byte(i); {
		case c >= utf8.RuneSelf:
			table[i] = multibyte
		case c < ' ' || c == 0x7f:
			table[i] = unprintable
		case '0' <= c && c <= '9':
			table[i] = digit
		case 'a' <= c|0x20 && c|0x20 <= 'f':
			table[i] = hexLetter
		case 'a' <= c|0x20 && c|0x20 <= 'z':
			table[i] = letter
		case strings.IndexByte(":|#{}[](),;", c) >= 0:
			table[i] = major
		default:
			table[i] = minor
		}
	}
	return table
}()

func isSeparator(c byte) bool { return classes[c] >= minor }

// A shape is the tokens of one name, each a word or a wildcard with the separators that follow it. It is used again for each name.
type shape struct {
	text []byte
	ends []int
	// inID is set after a wildcard and a minor separator, where the id may go on.
	inID bool
}

func (s *shape) token(i int) []byte {
	if i == 0 {
		return s.text[:s.ends[0]]
	}
	return s.text[s.ends[i-1]:s.ends[i]]
}

// read makes it the shape of a name.
func (s *shape) read(name string) {
	s.text, s.ends, s.inID = s.text[:0], s.ends[:0], false
	hasAddress := strings.IndexByte(name, '@') > 0
	for name != "" {
		length, found := wordAt(name, hasAddress)
		end := length
		for end < len(name) && isSeparator(name[end]) {
			end++
		}
		word := name[:length]
		if len(s.ends) == deepest || end-length > longestSeparator || isBinary(word, found) {
			s.add("", true, "")
			return
		}
		kept, isID := fold(word, found, s.inID)
		s.add(kept, isID, name[length:end])
		name = name[end:]
	}
}

// wordAt returns the length of the word with which a name begins, and its classes. An e-mail address is one word, which no family keeps.
func wordAt(name string, hasAddress bool) (length int, found byte) {
	if hasAddress {
		end := 0
		for end < len(name) && classes[name[end]] != major && name[end] != '/' {
			end++
		}
		if strings.IndexByte(name[:end], '@') > 0 {
			return end, address
		}
	}
	for length < len(name) && !isSeparator(name[length]) {
		found |= classes[name[length]]
		length++
	}
	return length, found
}

// isBinary reports whether a word is not text. What seem to be separators after it are then more of the same.
func isBinary(word string, found byte) bool {
	return found&unprintable != 0 || found&multibyte != 0 && !utf8.ValidString(word)
}

// fold returns the part of a word that all keys of its family share, and whether an id follows that.
func fold(word string, found byte, inID bool) (kept string, isID bool) {
	onlyHex := found&^(hexLetter|digit) == 0
	switch {
	case found == address || len(word) > longestWord:
		return "", true
	case onlyHex && (len(word) >= 8 || inID && len(word) == 4):
		return "", true
	case found&digit == 0:
		return word, false
	case inID:
		return "", true
	}
	stem := strings.TrimRight(word, "0123456789")
	switch {
	case stem == "v" && len(word) <= 3: // a version
		return word, false
	case strings.ContainsAny(stem, "0123456789"):
		return "", true
	}
	return stem, true // as in user17
}

// add appends a token. A wildcard that goes on from the last one becomes part of that.
func (s *shape) add(kept string, isID bool, separator string) {
	if isID && kept == "" && s.inID {
		s.text, s.ends = s.text[:bytes.LastIndexByte(s.text, wild[0])], s.ends[:len(s.ends)-1]
	}
	s.text = append(s.text, kept...)
	if isID {
		s.text = append(s.text, wild...)
	}
	s.text = append(s.text, separator...)
	s.ends = append(s.ends, len(s.text))
	s.inID = isID && len(separator) == 1 && classes[separator[0]] == minor
}

// widen returns the token that has a wildcard for another's word.
func widen[T string | []byte](token T) string {
	end := len(token)
	for end > 0 && isSeparator(token[end-1]) {
		end--
	}
	return wild + string(token[end:])
}

var joinedWildcards = regexp.MustCompile(`\x00(?:[-._/+= ]?\x00)+`)

// patternOf returns the glob of some tokens that have been run together.
func patternOf(tokens string) string {
	return strings.ReplaceAll(glob.Escape(joinedWildcards.ReplaceAllString(tokens, wild)), wild, "*")
}
