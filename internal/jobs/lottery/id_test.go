package lottery_test

import (
	"strings"
	"testing"

	"steward/internal/jobs/lottery"
)

func TestCleanID(t *testing.T) {
	for text, want := range map[string]string{
		"\tIda@X.test\u00A0": "ida@x.test",
		"\u200Bida＠x.test":   "ida@x.test",
		"MAILTO:ida@x.test":  "ida@x.test",
		"'ida@x.test'":       "ida@x.test",
		"<ida@x.test>":       "ida@x.test",
		"o'hara@x.test":      "o'hara@x.test",
		"００７":                "007",
		`="00007"`:           "00007",
		"Jo\u0308rg":         "Jörg",
		"@Ida":               "@Ida",
		"12E45":              "12E45",
		"#1001":              "#1001",
		"320101198801012000": "320101198801012000",
	} {
		if id, fault := lottery.CleanID(text); string(id) != want || fault != "" {
			t.Errorf("CleanID(%q) = %q, %q; want %q", text, id, fault, want)
		}
	}
}

func TestCleanIDFaults(t *testing.T) {
	for text, want := range map[string]string{
		" \uFEFF":            "empty",
		`=" "`:               "empty",
		"a\tb":               "cannot be shown",
		"1,55E+10":           "damaged by Excel",
		"#REF!":              "damaged by Excel",
		"Ida <ida@x.test>":   "one address alone",
		"i@x.test; t@x.test": "one address alone",

		strings.Repeat("a", lottery.MaxIDBytes+1): "longer than",
	} {
		if id, fault := lottery.CleanID(text); id != "" || !strings.Contains(fault.String(), want) {
			t.Errorf("CleanID(%q) = %q, %q; want a fault with %q", text, id, fault, want)
		}
	}
}

func TestMask(t *testing.T) {
	for text, want := range map[string]string{
		"":                 "***",
		"I":                "***",
		"ida@example.test": "i***@e***.test",
		"i@x.test":         "***@***.test",
		"+49 155 0000 123": "491***123",
		"000310":           "***10",
		"趙華文":              "趙＊＊",
		"Ida Núñez":        "I*** N***",
		"Élo\xFF":          "É***",
	} {
		if got := lottery.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestMaskShowsNothingThatFollowsAnAddress(t *testing.T) {
	t.Parallel()
	for _, member := range []string{"bob@example.com|13900000002", `{"email":"ana@example.com","phone":"13900000002"}`} {
		if masked := lottery.Mask(member); strings.Contains(masked, "139") {
			t.Errorf("%s is shown as %s", member, masked)
		}
	}
}
