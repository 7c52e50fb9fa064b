package stateful

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

const partitions = 3

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomOptions(random *rand.Rand) options {
	return options{
		deduplicate: random.IntN(2) == 0, while: random.IntN(3) > 0, filter: random.IntN(3) == 0,
		lookup: oneOf(random, sortedKeys(lookups)...), late: oneOf(random, lateDrop, lateLetter, lateUpdate, lateUpdate),
		tumble: oneOf[int64](random, 0, 0, 0, 7, 60), gap: oneOf[int64](random, 1, 4, 15), maxLength: oneOf[int64](random, 20, 9999),
		delay: oneOf[int64](random, 0, 3, 20), updateFor: oneOf[int64](random, 5, 30, 9999),
		windowEvents: oneOf(random, 4, 1000), inputs: oneOf(random, 1, 3, 100),
	}
}

func randomPolicy(random *rand.Rand, id int64, position string) policy {
	return policy{position, id, random.Int64N(2), random.Int64N(3), 20 + random.Int64N(40)}
}

// randomStreams starts before 1970, has many equal times, and has events up to disorder seconds behind their partition's newest.
func randomStreams(random *rand.Rand, disorder int64, copiesCross bool) (streams [partitions][]reading) {
	var newest [partitions]int64
	var all []reading
	for id := range int64(240) {
		p := random.IntN(partitions)
		newest[p] += oneOf[int64](random, 0, 0, 1, 1, 2, 9)
		e := reading{
			id: id, at: (newest[p] - 50 - oneOf(random, 0, 0, random.Int64N(disorder+1))) * second, car: oneOf(random, "a", "b", ""),
			speed: random.Int64N(130), profile: random.Int64N(2), zone: random.Int64N(3), fuel: random.NormFloat64() * math.Pow(10, float64(random.IntN(30))),
		}
		if copiesCross && len(all) > 0 && random.IntN(8) == 0 {
			e = oneOf(random, all...)
		} else if len(streams[p]) > 0 && random.IntN(8) == 0 {
			e = streams[p][len(streams[p])-1]
		}
		e.position = fmt.Sprintf("t/%d@%d", p, len(streams[p]))
		streams[p], all = append(streams[p], e), append(all, e)
	}
	return streams
}

// stretch is what one cut had.
type stretch struct {
	events  []reading
	changes []*cdc.Batch
	record  Record
}

// feed batches a stretch at random, with the changes of the policies anywhere among the events.
func (g *rig) feed(random *rand.Rand, s stretch) {
	for events, changes := s.events, s.changes; len(events)+len(changes) > 0; {
		if len(events) == 0 || len(changes) > 0 && random.IntN(2) == 0 {
			g.give(changes[0])
			changes = changes[1:]
			continue
		}
		var rows []row
		for _, e := range events[:1+random.IntN(len(events))] {
			rows = append(rows, e.row())
		}
		g.give(inserts(eventTable, eventSchema, rows...))
		events = events[len(rows):]
	}
}

// scenario runs streams in a random interleaving, and keeps what the oracle needs.
type scenario struct {
	*rig
	options
	random   *rand.Rand
	policies map[int64]policy
	log      []stretch

	mark       int64
	newest     map[byte]int64
	seen       map[int64]bool
	taken      []pair
	lateEvents int64
}

func newScenario(t *testing.T, o options, policies map[int64]policy, random *rand.Rand) *scenario {
	s := &scenario{rig: newRig(t, o.yaml()), options: o, random: random, policies: maps.Clone(policies), mark: math.MinInt64, newest: map[byte]int64{}, seen: map[int64]bool{}}
	s.budget = oneOf(random, 2, dueRows)
	s.restart()
	s.decide(cdc.TableCreated, policyTable, policySchema)
	var first stretch
	for _, id := range slices.Sorted(maps.Keys(policies)) {
		first.changes = append(first.changes, inserts(policyTable, policySchema, policies[id].row()))
	}
	s.step(first)
	return s
}

func (s *scenario) expect(e reading) {
	if newest, known := s.newest[e.position[2]]; !known || e.at > newest {
		s.newest[e.position[2]] = e.at
	}
	if s.deduplicate && s.seen[e.id] {
		return
	}
	s.seen[e.id] = true
	for _, p := range s.policies {
		if !lookups[s.lookup](e, p) {
			continue
		}
		if e.at < s.mark {
			s.lateEvents++
		}
		if e.at >= s.mark || s.late == lateUpdate && e.at >= s.mark-s.updateFor*second {
			s.taken = append(s.taken, pair{e, p})
		}
	}
}

func (s *scenario) step(next stretch) Record {
	s.feed(s.random, next)
	next.record = s.cut(true, true, true)
	if mark := next.record.Tables[outTable].Watermark; len(s.newest) < partitions {
		require.Zero(s, mark)
	} else {
		allowed := slices.Min(slices.Collect(maps.Values(s.newest))) - s.delay*second
		require.True(s, s.mark <= mark.UnixMicro() && mark.UnixMicro() <= allowed && (next.record.More || mark.UnixMicro() == allowed))
		s.mark = mark.UnixMicro()
	}
	if s.log = append(s.log, next); s.random.IntN(3) == 0 {
		s.restart()
	}
	return next.record
}

func (s *scenario) play(streams [partitions][]reading, changing bool) {
	for len(slices.Concat(streams[:]...)) > 0 {
		var next stretch
		for range s.random.IntN(6) {
			p := s.random.IntN(partitions)
			run := min(len(streams[p]), s.random.IntN(10))
			next.events, streams[p] = append(next.events, streams[p][:run]...), streams[p][run:]
		}
		for _, e := range next.events {
			s.expect(e)
		}
		for changing && s.random.IntN(3) == 0 {
			p := randomPolicy(s.random, s.random.Int64N(5), fmt.Sprint("g:", len(s.log), "-", len(next.changes)))
			if s.policies[p.id] = p; s.random.IntN(4) == 0 {
				delete(s.policies, p.id)
				next.changes = append(next.changes, deletes(policyTable, policySchema, p.row()))
			} else {
				next.changes = append(next.changes, inserts(policyTable, policySchema, p.row()))
			}
		}
		s.step(next)
	}
	// An event far on, which matches nothing, closes all windows.
	var last stretch
	for p := range partitions {
		last.events = append(last.events, reading{position: fmt.Sprintf("t/%d@999", p), id: int64(-1 - p), at: 50_000 * second, profile: -1, zone: -1})
		s.expect(last.events[p])
	}
	for s.step(last).More {
		last = stretch{}
	}
}

func eachSeed(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand, options, map[int64]policy)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, policies := rand.New(rand.NewPCG(seed, 9)), map[int64]policy{}
			for id := range int64(4) {
				policies[id] = randomPolicy(random, id, "g:0")
			}
			test(t, random, randomOptions(random), policies)
		})
	}
}

func TestResultsEqualABatchComputationAndTheirReplay(t *testing.T) {
	var windows, late int64
	eachSeed(t, 60, func(t *testing.T, random *rand.Rand, o options, policies map[int64]policy) {
		s := newScenario(t, o, policies, random)
		s.play(randomStreams(random, 40, true), true)
		require.Equal(t, o.windows(s.taken), s.results(), o.yaml())
		require.Equal(t, []int64{int64(len(s.taken)), s.lateEvents}, []int64{s.total.Taken, s.total.Late})
		end := s.log[len(s.log)-1].record.Tables[outTable]
		require.Zero(t, end.Open+end.Buffered)
		windows, late = windows+s.total.Windows, late+s.total.Late

		again := newRig(t, o.yaml())
		again.budget, again.now = s.budget, time.Unix(0, 0)
		again.restart()
		for i, was := range s.log {
			var record Record
			encoded, err := json.Marshal(was.record)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(encoded, &record))
			if again.Replay(record); i == 0 {
				again.decide(cdc.TableCreated, policyTable, policySchema)
			}
			again.feed(random, was)
			require.Equal(t, was.record.Tables, again.cut().Tables)
			if random.IntN(3) == 0 {
				again.restart()
			}
		}
		require.Equal(t, s.rows, again.rows)
		require.Equal(t, s.letters, again.letters)
		require.Equal(t, s.entries(), again.entries())
	})
	require.Greater(t, min(windows, late), int64(1000))
}

func TestInterleavingChangesNothingWithinTheDelay(t *testing.T) {
	eachSeed(t, 15, func(t *testing.T, random *rand.Rand, o options, policies map[int64]policy) {
		o.delay = 20
		streams := randomStreams(random, o.delay, false)
		one, other := newScenario(t, o, policies, random), newScenario(t, o, policies, random)
		one.play(streams, false)
		other.play(streams, false)
		require.Zero(t, one.total.Late+other.total.Late)
		require.Equal(t, one.rows, other.rows)
		require.Equal(t, o.windows(one.taken), other.results())
	})
}
