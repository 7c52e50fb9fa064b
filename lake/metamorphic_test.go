package lake_test

import (
	"cmp"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
)

var seeds = flag.Uint64("seeds", 1, "the number of histories for each kind of table")

func modes() map[string]mode {
	return map[string]mode{
		"keyed": {}, "keyless": {keyless: true}, "history": {keyless: true, appendOnly: true},
		"sharded": {sharded: true}, "soft": {soft: true}, "soft-sharded": {soft: true, sharded: true},
		"grouped": {grouped: true}, "grouped-sharded": {grouped: true, sharded: true},
	}
}

// schedule is how a history is cut up and what goes wrong. It may not show in the rows.
type schedule struct {
	batchEvents int
	// One in publishEvery checkpoints is published, and one in mishapEvery publications meets each mishap.
	publishEvery, mishapEvery int
	// tended has the table compacted, and its layout and format changed, at random.
	tended bool
}

func TestAnyScheduleGivesTheModelsRows(t *testing.T) {
	for name, m := range modes() {
		for seed := range *seeds {
			for _, s := range []schedule{{100, 1, 1 << 30, false}, {2, 4, 3, false}, {100, 1 << 30, 1, false}, {100, 1, 1 << 30, true}, {3, 2, 3, true}} {
				t.Run(fmt.Sprint(name, seed, s), func(t *testing.T) {
					t.Parallel()
					newRig(t).play(history(m, seed, 24), s, rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(t.Name()))))))
				})
			}
		}
	}
}

func (r *rig) play(all []happening, s schedule, draw *rand.Rand) {
	var changes []lake.Change
	published, upkeep := 0, &tender{rig: r, Rand: draw, mishapEvery: s.mishapEvery}
	for i, h := range all {
		change := r.change(uint64(i+1), h.schema)
		change.Reset, change.ResetShards = h.reset, h.shards
		change.Chunks, change.Segments = r.stageAll(change.Checkpoint, h.chunks, s.batchEvents), r.stageAll(change.Checkpoint, h.segments, s.batchEvents)
		if changes = append(changes, change); !h.whole || i < len(all)-1 && draw.IntN(s.publishEvery) > 0 {
			continue
		}
		if s.tended {
			upkeep.relayout(h.schema)
		}
		if draw.IntN(s.mishapEvery) == 0 {
			require.NoError(r.t, r.index.Forget(r.name))
		}
		if draw.IntN(s.mishapEvery) == 0 {
			r.failing(draw.Int64N(40), draw.IntN(2) == 0, func() error { return r.publishWith(r.index, changes[published:]...) })
		}
		if draw.IntN(s.mishapEvery) == 0 {
			published = draw.IntN(published + 1)
		}
		r.publish(changes[published:]...)
		if published = len(changes); s.tended {
			upkeep.compact()
		}
		require.Equal(r.t, change.Checkpoint, r.current().Checkpoint)
		r.expect(h.schema, linesOf(imagesFrom(r.t, h.schema, h.rows).Columns)...)
	}
	if upkeep.pending != nil {
		upkeep.pending.Discard()
	}
}

func (r *rig) stageAll(checkpoint uint64, deliveries []delivery, batchEvents int) (segments []lake.Segment) {
	for _, d := range deliveries {
		for events := range slices.Chunk(d.events, batchEvents) {
			segments = append(segments, r.stage(checkpoint, r.batch(d.schema, events...)))
		}
	}
	return segments
}

// failing fails one operation of a call, before or after it takes effect, and reports whether there were so many.
func (r *rig) failing(operation int64, tookEffect bool, call func() error) bool {
	var count atomic.Int64
	r.intercept(func(_, _ string, do func() error) error {
		if count.Add(1) != operation+1 {
			return do()
		} else if tookEffect {
			return cmp.Or(do(), errInjected)
		}
		return errInjected
	})
	defer r.intercept(nil)
	if err := call(); err != nil {
		require.ErrorIs(r.t, err, errInjected)
		require.NotErrorIs(r.t, err, lake.ErrDamaged, "a passing fault would cause a re-read")
	}
	return count.Load() > operation
}
