package flow

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// randomLine is mostly of one structure, which grows, with numbers that outgrow their types and some garbage.
func randomLine(random *rand.Rand) string {
	pick := func(usual string, rare ...string) string {
		if i := random.IntN(25 * len(rare)); i < len(rare) {
			return rare[i]
		}
		return usual
	}
	id := random.IntN(12)
	members := []string{
		fmt.Sprintf(`"id":%d`, id), pick(`"price":10`, `"price":10.5`, `"price":0.1234567890123`, `"price":"ten"`, `"cost":1`),
		pick(`"at":"2026-01-02"`, `"at":"2026-01-02T03:04:05Z"`, `"at":null`), `"tags":` + pick(`[]`, `[1]`, `[1.5,null]`, `["a"]`),
		`"in":` + pick(`{"l":[{"q":1}]}`, `null`, `{"l":[{"q":2.5},{"r":true}]}`, `{"l":[],"s":"x"}`, `7`),
	}
	if random.IntN(8) == 0 {
		members = append(members, fmt.Sprintf(`"extra%d":%s`, random.IntN(4), pick("1", "null", "{}")))
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	return pick("{"+strings.Join(members, ",")+"}", fmt.Sprintf("%d=>", id), "{")
}

// outcome is all that may not depend on batches, cuts and crashes.
func (r *rig) outcome() []any {
	var drifts []string
	for _, d := range r.decided(cdc.Drifted) {
		drifts = append(drifts, d.Incident+d.Cause+d.Position)
	}
	return []any{r.columns("p.log"), r.rows("p.log"), r.columns("p.keyed"), r.rows("p.keyed"), r.letters, r.filtered, drifts}
}

func TestAnyBatchesCutsAndCrashesGiveTheSameRows(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 6))
		streams := []Stream{{Match: "keyed", Key: []string{"id"}, Evidence: 10}, {Evidence: 10}}
		calm, rough := newRig(t, streams...), newRig(t, streams...)
		if seed%2 == 1 {
			calm.steps = []steps.Step{{Rename: map[string]string{"price": "amount"}}}
			rough.steps = calm.steps
		}
		logged := 0
		for range 200 {
			stream := []string{"log", "keyed"}[random.IntN(2)]
			if calm.produce(stream, randomLine(random)); stream == "log" && calm.tape.records[len(calm.tape.records)-1].Value != nil {
				logged++
			}
		}
		calm.run("")
		ids := map[string]bool{}
		for _, letter := range calm.letters {
			if ids[letter.ID] = true; letter.Stream == "log" {
				logged--
			}
		}
		require.Len(t, ids, len(calm.letters))
		require.Len(t, calm.rows("p.log"), logged)

		rough.tape.records, rough.flushBytes = calm.tape.records, 1+random.IntN(3000)
		rough.tape.size = func() int { return 1 + random.IntN(8) }
		rough.tape.hurry = func() bool { return random.IntN(8) == 0 }
		rough.crash = func() bool { return random.IntN(4) == 0 }
		err := errCrash
		for errors.Is(err, errCrash) {
			err = rough.try()
		}
		require.Equal(t, errStop, err)
		require.Equal(t, calm.outcome(), rough.outcome(), "seed %d", seed)
	}
}

func FuzzAnyRecordsAreRowsOrLetters(f *testing.F) {
	f.Add(`{"a":[{"b":1}],"t":"2026-01-02"}`, `{"a":[{"b":1.5,"":{}}],"A":[[]],"t":1767312000}`, `{"a":null,"m":{"k":"1"},"p":"2026/01/02 03:04 +01"}`)
	f.Fuzz(func(t *testing.T, a, b, c string) {
		r := newRig(t, Stream{Evidence: 2, Columns: map[string]string{"m": "map<string, int>", "p": "timestamp"}})
		r.run("s", `{"first":1}`, a)
		r.run("s", b, c, a)
		require.Len(t, r.rows("p.s"), 5-len(r.letters)-int(r.filtered))
	})
}

// randomValue has any structure over two names, so that fields wait, grow and conflict at every depth.
func randomValue(random *rand.Rand, depth int) string {
	switch choice := random.IntN(10); {
	case depth == 0 || depth < 4 && choice < 3:
		var members []string
		for _, name := range []string{"a", "A"} {
			if random.IntN(3) > 0 {
				members = append(members, `"`+name+`":`+randomValue(random, depth+1))
			}
		}
		return "{" + strings.Join(members, ",") + "}"
	case depth < 4 && choice < 6:
		var elements []string
		for range random.IntN(3) {
			elements = append(elements, randomValue(random, depth+1))
		}
		return "[" + strings.Join(elements, ",") + "]"
	}
	return []string{"null", "null", "null", "1", "1", "0.5", "1e-12", `"2026-01-02"`}[random.IntN(8)]
}

func TestAnyStructureGivesTheSameRowsOneByOne(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 7))
		together, apart := newRig(t, Stream{Evidence: 4}), newRig(t, Stream{Evidence: 4})
		for range 15 {
			line := `{"n":1,"v":` + randomValue(random, 0) + "}"
			together.produce("s", line)
			apart.run("s", line)
		}
		together.run("")
		require.Len(t, together.rows("p.s"), 15-len(together.letters), "seed %d", seed)
		require.Equal(t, together.columns("p.s"), apart.columns("p.s"), "seed %d", seed)
		require.Equal(t, together.rows("p.s"), apart.rows("p.s"), "seed %d", seed)
		require.Equal(t, together.letters, apart.letters, "seed %d", seed)
	}
}
