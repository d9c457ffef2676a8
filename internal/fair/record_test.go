package fair_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"steward/internal/beacon"
	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// written returns the auditor's record and the public one, once both verify.
func written(t kit.Fataler, record fair.Record) (full, public string) {
	var file, publicFile bytes.Buffer
	hash := kit.Must(record.Write(&file))(t)
	verified, again, err := fair.Verify(bytes.NewReader(file.Bytes()))
	kit.OK(t, err)
	kit.Equal(t, "the record's hash", again, hash)
	kit.Equal(t, "the entrants", verified.Entrants, record.Entrants)

	kit.OK(t, record.WritePublic(&publicFile, func(yield func([]fair.Entrant, error) bool) { yield(record.Entrants, nil) }))
	verified, _, err = fair.Verify(bytes.NewReader(publicFile.Bytes()))
	kit.OK(t, err)
	for i, p := range record.Places {
		kit.Equal(t, "a public place", verified.Places[i], fair.Place{Ticket: p.Ticket, Leaf: p.Leaf, Prize: p.Prize})
	}
	return file.String(), publicFile.String()
}

func TestAnyDrawVerifies(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		l := listOf(rapid.IntRange(1, 30).Draw(t, "entrants"), rapid.IntRange(2, 40).Draw(t, "winners"), func(int) int64 { return rapid.Int64Range(1, 9).Draw(t, "weight") })
		l.Reserves, l.Entrants[0].Name = rapid.IntRange(0, 3).Draw(t, "reserves"), rapid.String().Draw(t, "name")
		l.Entrants[0].ID += keyname.Name(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		record, _ := draw(t, &orderly{}, fair.SeedHash(rapid.String().Draw(t, "seed")), l, nil, "")
		written(t, record)
		kit.Equal(t, "places", len(record.Places), min(len(l.Entrants), fair.Awards(l.Prizes)+l.Reserves))
	})
}

func TestAnyPathIsOneOfRFC6962(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		l := listOf(rapid.IntRange(1, 7*fair.GroupSize).Draw(t, "entrants"), 2, func(i int) int64 { return int64(1 + i%3) })
		_, tree := draw(t, &orderly{}, "seed", l, nil, "")
		at := rapid.IntRange(0, len(l.Entrants)-1).Draw(t, "entrant")
		first := at / fair.GroupSize * fair.GroupSize
		group := l.Entrants[first:min(first+fair.GroupSize, len(l.Entrants))]
		var proof tlog.RecordProof
		for _, sibling := range append(key.PathInGroup(group, at-first), tree.Path(at/fair.GroupSize)...) {
			proof = append(proof, tlog.Hash(sibling))
		}
		leaf := key.Leaf(l.Entrants[at])
		hash := tlog.RecordHash(binary.BigEndian.AppendUint64(leaf.Tag[:], uint64(leaf.Weight)))
		kit.OK(t, tlog.CheckRecord(proof, int64(len(l.Entrants)), tlog.Hash(tree.Root()), int64(at), hash))
	})
}

func TestALopsidedDrawGoesPastThePool(t *testing.T) {
	t.Parallel()
	l := listOf(4, 4, func(i int) int64 { return 1 + int64(i/3)*60_000 })
	record, _ := draw(t, redisops.NewTicketPool(kit.StartRedis(t).Client, "test"), "seed", l, nil, "")
	written(t, record)
	kit.Equal(t, "places", len(record.Places), 4)
}

func example(tb testing.TB, name string) string {
	return string(kit.Must(os.ReadFile("testdata/" + name + ".json"))(tb))
}

// docs/draw-method.md works through these records, and later versions must go on verifying them. The round is one that quicknet has published.
func TestTheWorkedExample(t *testing.T) {
	t.Parallel()
	const signature = "8c87caf26bb4f5e9fdfad5ddf739ff8683344f8cf04a8c381225ff067557b5d9d51937eed765fcef21971bf5ddef44bb"
	drawAt := beacon.Quicknet.TimeOf(10024141).Add(-fair.BeaconDelay - time.Second)
	record, _ := draw(t, &orderly{}, strings.Repeat("0123456789abcdef", 4), fair.List{
		Prizes: []store.Prize{{Name: "Bicycle", Quantity: 1}}, Reserves: 1, Excluded: []keyname.Name{"staff"},
		Entrants: []fair.Entrant{{ID: "a", Weight: 1}, {ID: "b", Name: "B", Weight: 3}, {ID: "c", Weight: 1}},
	}, fair.NewBeacon(beacon.Quicknet, drawAt, drawAt.Add(time.Second)), signature)
	record.Deal(drawAt.Add(17 * time.Second))
	full, public := written(t, record)
	kit.Equal(t, "the auditor's record", full, example(t, "version2"))
	kit.Equal(t, "the public record", public, example(t, "version2-public"))
}

func TestALateCommitmentTakesALaterRound(t *testing.T) {
	t.Parallel()
	for late, postponed := range map[time.Duration]bool{0: false, 10 * time.Second: false, 16 * time.Second: true, time.Hour: true} {
		b := fair.NewBeacon(beacon.Quicknet, noon, noon.Add(late))
		kit.Equal(t, "postponed after "+late.String(), b.Postponed(), postponed)
		kit.Equal(t, "the round is still to come", b.RoundTime().After(b.CommittedAt), true)
	}
}

func TestAnyChangeToARecordIsFound(t *testing.T) {
	t.Parallel()
	inAll := [][2]string{
		{`"weight":3`, `"weight":2`}, {`"seed": "0`, `"seed": "1`}, {`"ticket": 0`, `"ticket": 1`}, {`"ticket": 0`, `"ticket": 4`}, {`"ticket": 0`, `"ticket": -1`},
		{`"prize": "Bicycle"`, `"prize": "Car"`}, {`"reserves": 1`, `"reserves": 0`}, {`"drawn_at": "2`, `"drawn_at": "1`}, {`"Example"`, `"Other"`},
		{`"version": `, `"version": 1`}, {"]\n}\n", "]\n}\n{}"},
	}
	named := [][2]string{{`"id":"c"`, `"id":"d"`}, {`"name":"B"`, `"name":"X"`}, {`"entrant": "`, `"entrant": "x`}, {`"staff"`, `"other"`}}
	committed := [][2]string{
		{`"round": 10024141`, `"round": 10024142`}, {`"signature": "8c`, `"signature": "ac`}, {`"period": 3`, `"period": 0`}, {`"period": 3`, `"period": 4`},
		{"    4\n", "    3\n"}, {"    4\n", "    9\n"}, {`"leaf": `, `"leaf": 1`}, {`"version": 2`, `"version": 1`},
	}
	for name, changes := range map[string][][2]string{
		"version1":        slices.Concat(inAll, named, [][2]string{{`"version": 1`, `"version": 2`}}),
		"version2":        slices.Concat(inAll, named, committed, [][2]string{{`"salt_key": "3`, `"salt_key": "4`}}),
		"version2-public": slices.Concat(inAll, committed, [][2]string{{`"weight":1`, `"weight":0`}, {`"leaf"`, `"entrant": "x", "leaf"`}}),
	} {
		file := example(t, name)
		_, _, err := fair.Verify(strings.NewReader(file))
		kit.OK(t, err)
		for _, change := range changes {
			kit.Contains(t, file, change[0])
			_, _, err := fair.Verify(strings.NewReader(strings.Replace(file, change[0], change[1], 1)))
			kit.Equal(t, "refusal of "+change[1]+" in "+name, problem.Is(err, problem.Invalid), true)
		}
	}
}

func FuzzVerify(f *testing.F) {
	var results []string
	for _, name := range []string{"version1", "version2", "version2-public"} {
		f.Add(example(f, name))
		original, _, err := fair.Verify(strings.NewReader(example(f, name)))
		kit.OK(f, err)
		results = append(results, fmt.Sprint(original.Places))
	}
	f.Fuzz(func(t *testing.T, file string) {
		if record, _, err := fair.Verify(strings.NewReader(file)); err == nil {
			kit.Contains(t, results, fmt.Sprint(record.Places))
		}
	})
}
