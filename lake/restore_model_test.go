package lake_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
)

// savepoint is a tagged snapshot, and what the model held then.
type savepoint struct {
	tag      string
	snapshot int64
	happening
}

// traveller plays a history that keeps going back to its savepoints, also to abandoned ones.
type traveller struct {
	*tender
	source  *source
	saved   []savepoint
	changes []lake.Change
	// published counts the changes that the table has.
	published, restores int
}

func TestRestoresGiveTheModelsRows(t *testing.T) {
	for name, m := range modes() {
		for seed := range *seeds {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				t.Parallel()
				newRig(t).travel(m, seed, []int{0, 3}[(int(seed)+len(name))%2])
			})
		}
	}
}

func TestPyicebergSeesRestoredRows(t *testing.T) {
	needPython(t)
	t.Parallel()
	r := newRig(t)
	var readings []reading
	for _, version := range []int{2, 3} {
		r.name.Name = fmt.Sprint("v", version)
		last := r.travel(mode{}, uint64(70+version), version)
		readings = append(readings, reading{Table: r.name.Name, Columns: namesOf(last.schema), want: r.linesAt(last)})
	}
	r.expectOfPeer(readings...)
}

func (r *rig) linesAt(h happening) []string {
	return linesOf(imagesFrom(r.t, h.schema, h.rows).Columns)
}

func (r *rig) travel(m mode, seed uint64, version int) (last happening) {
	const checkpoints = 36
	r.layout = lake.Layout{FormatVersion: version}
	v := &traveller{tender: &tender{rig: r, Rand: rand.New(rand.NewPCG(seed, 5)), mishapEvery: 4}, source: newSource(m, seed)}
	for i := range checkpoints {
		if last = v.happen(i == checkpoints-1); last.whole && (i == checkpoints-1 || v.IntN(3) > 0) {
			v.show(last)
			v.save(last)
			v.tidy()
		}
	}
	if v.pending != nil {
		v.pending.Discard()
	}
	require.Positive(r.t, v.restores)
	return last
}

func (v *traveller) happen(last bool) (h happening) {
	var back savepoint
	if len(v.saved) > 0 && (v.IntN(4) == 0 || last && v.restores == 0) {
		back, v.restores = v.saved[v.IntN(len(v.saved))], v.restores+1
		v.source.schema, v.source.rows = back.schema, slices.Clone(back.rows)
		clear(v.source.unread)
	}
	if h = (happening{schema: back.schema, rows: back.rows, whole: true}); back.snapshot == 0 || v.IntN(3) > 0 {
		h = v.source.checkpoint(len(v.changes) == 0, last)
	}
	change := v.change(uint64(len(v.changes)+1), h.schema)
	change.Reset, change.ResetShards, change.Restore = h.reset, h.shards, back.snapshot
	change.Chunks, change.Segments = v.derive(h.chunks), v.derive(h.segments)
	v.changes = append(v.changes, change)
	return h
}

// derive stages deliveries as steps would, with nothing but the key in a before image.
func (r *rig) derive(deliveries []delivery) (segments []lake.Segment) {
	for _, d := range deliveries {
		batch := r.batch(d.schema, d.events...)
		for i := range batch.Before.Columns {
			if len(d.schema.Key) > 0 && !slices.Contains(d.schema.Key, d.schema.Columns[i].ID) {
				batch.Before.Columns[i] = nil
			}
		}
		segment, err := r.Stage(batch, lake.Staging{Path: "staged/" + uuid.NewString(), Derived: true})
		require.NoError(r.t, err)
		require.Zero(r.t, segment.Before)
		segments = append(segments, segment)
	}
	return segments
}

func (v *traveller) show(h happening) {
	v.relayout(h.schema)
	if v.IntN(v.mishapEvery) == 0 {
		require.NoError(v.t, v.index.Forget(v.name))
	}
	if v.IntN(v.mishapEvery) == 0 {
		v.failing(v.Int64N(40), v.IntN(2) == 0, func() error { return v.publishWith(v.index, v.changes[v.published:]...) })
	}
	v.publish(v.changes[v.IntN(v.published+1):]...)
	v.published = len(v.changes)
	v.compact()
	require.EqualValues(v.t, v.published, v.current().Checkpoint)
	require.NoError(v.t, v.CheckTable(v.t.Context(), v.name, "p", v.log))
	v.expect(h.schema, v.linesAt(h)...)
}

func (v *traveller) save(h happening) {
	if len(v.saved) == 0 || v.IntN(2) == 0 {
		v.saved = append(v.saved, savepoint{fmt.Sprint("saved-", v.published), v.current().ID, h})
		require.NoError(v.t, v.Tag(v.t.Context(), v.name, "p", v.saved[len(v.saved)-1].tag, v.current().ID))
	}
	if i := v.IntN(len(v.saved)); len(v.saved) > 3 {
		require.NoError(v.t, v.Untag(v.t.Context(), v.name, "p", v.saved[i].tag))
		v.saved = slices.Delete(v.saved, i, i+1)
	}
}

// tidy expires snapshots at random and removes orphans, which must spare every savepoint.
func (v *traveller) tidy() {
	if v.IntN(3) > 0 {
		return
	}
	var held []int64
	for _, s := range v.metadata().Snapshots() {
		if v.IntN(3) == 0 {
			held = append(held, s.SnapshotID)
		}
	}
	if v.expireAllBut(held...); v.pending == nil {
		v.removeOrphans(sweepOf(time.Now().Add(time.Hour)))
	}
	v.checkRefs()
	for _, saved := range v.saved {
		got, err := v.read(saved.snapshot, saved.schema)
		require.NoError(v.t, err)
		require.ElementsMatch(v.t, v.linesAt(saved.happening), got, saved.tag)
	}
}

// checkRefs makes sure that each snapshot is on the way back from main or from one of Weir's tags.
// Iceberg Java's expiry would take any other for one that was rolled back, and delete the files that it added.
func (r *rig) checkRefs() {
	metadata, reached := r.metadata(), map[int64]bool{}
	for name, ref := range metadata.Refs() {
		for s := metadata.SnapshotByID(ref.SnapshotID); s != nil && (name == "main" || strings.HasPrefix(name, "weir-")); s = metadata.SnapshotByID(*s.ParentSnapshotID) {
			if reached[s.SnapshotID] = true; s.ParentSnapshotID == nil {
				break
			}
		}
	}
	require.Len(r.t, reached, len(metadata.Snapshots()))
}
