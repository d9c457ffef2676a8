package migrations

import "testing"

func TestARefusedExpressionBecomesTheOneThatItFollowed(t *testing.T) {
	for stored, want := range map[string]string{
		"*/90 * * * *": "0 * * * *", "0 */36 * * *": "0 0 * * *", "5-50/61,7 0 */45 */18 */14": "5,7 0 1 1 0",
		"0 0 5,* * 1": "0 0 * * 1", "0 0 30 2 */2": "0 0 * 2 */2", "*/60 */24 * * MON": "*/60 */24 * * MON", "0 0 */2 * 1": "0 0 */2 * 1",
	} {
		if got, err := asFollowed(stored); got != want || err != nil {
			t.Errorf("%q became %q, %v; want %q", stored, got, err, want)
		}
	}
}
