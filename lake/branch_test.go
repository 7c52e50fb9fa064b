package lake_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func (r *rig) diversion(review string, changes ...lake.Change) lake.Diversion {
	return lake.Diversion{Table: r.name, Pipeline: "p", Log: r.log, Review: review, Changes: func(uint64) ([]lake.Change, error) { return changes, nil }}
}

func (r *rig) divert(changes ...lake.Change) error {
	return r.Divert(r.t.Context(), r.index, r.diversion("r1", changes...))
}

func (r *rig) expectHeld(schema *cdc.Schema, want ...string) {
	r.t.Helper()
	require.ElementsMatch(r.t, want, r.scan(lake.ScanOptions{Columns: namesOf(schema), Branch: lake.HeldBranch}), "on the branch")
}

func (r *rig) expectNoBranch() {
	r.t.Helper()
	_, err := r.Scan(r.t.Context(), r.name, lake.ScanOptions{Branch: lake.HeldBranch})
	require.ErrorContains(r.t, err, "no branch "+lake.HeldBranch)
	require.NotContains(r.t, fmt.Sprint(r.describeMain()), lake.HeldBranch)
}

func (r *rig) describeMain() map[string]any {
	described, err := r.DescribeMain(r.t.Context(), r.name)
	require.NoError(r.t, err)
	return described
}

// tidyAll deletes all that maintenance ever may.
func (r *rig) tidyAll() {
	r.expireAllBut()
	r.removeOrphans(sweepOf(time.Now().Add(time.Hour)))
}

func TestAHeldBranchHasTheModelsRowsAndLeavesMainAlone(t *testing.T) {
	for name, m := range modes() {
		for seed := range 2 * *seeds {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				t.Parallel()
				r := newRig(t)
				r.layout.FormatVersion = 2 + int(seed%2)
				r.playHeld(history(m, seed, 30), rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(name))))))
			})
		}
	}
}

// playHeld holds and releases a table at random, amid faults and maintenance.
func (r *rig) playHeld(all []happening, draw *rand.Rand) {
	var waiting []lake.Change
	var main *happening
	upkeep, review, diverted := &tender{rig: r, Rand: draw, mishapEvery: 4}, 0, 0
	for i, h := range all {
		change := r.change(uint64(i+1), h.schema)
		change.Reset, change.ResetShards = h.reset, h.shards
		change.Chunks, change.Segments = r.stageAll(change.Checkpoint, h.chunks, 3), r.stageAll(change.Checkpoint, h.segments, 3)
		if waiting = append(waiting, change); !h.whole {
			continue
		}
		if main == nil || i == len(all)-1 || draw.IntN(4) == 0 {
			if draw.IntN(3) == 0 {
				upkeep.relayout(h.schema)
			}
			r.publish(waiting...)
			r.expectNoBranch()
			main, waiting, review = &h, nil, review+draw.IntN(2)
		} else if r.divertAmidFaults(r.diversion(fmt.Sprint("r", review), waiting...), draw) {
			if diverted++; draw.IntN(3) == 0 {
				upkeep.compact()
				r.expireAllBut()
			}
			r.expectHeld(h.schema, linesOf(imagesFrom(r.t, h.schema, h.rows).Columns)...)
		}
		if draw.IntN(3) == 0 && upkeep.pending == nil {
			r.tidyAll()
		}
		r.expect(main.schema, linesOf(imagesFrom(r.t, main.schema, main.rows).Columns)...)
		require.NoError(r.t, r.CheckTable(r.t.Context(), r.name, "p", r.log))
	}
	if upkeep.pending != nil {
		upkeep.pending.Discard()
	}
	require.Positive(r.t, diverted)
}

// divertAmidFaults reports false if a schema stops the branch.
func (r *rig) divertAmidFaults(d lake.Diversion, draw *rand.Rand) bool {
	before, stop := r.describeMain(), (*lake.SchemaError)(nil)
	divert := func() error {
		if err := r.Divert(r.t.Context(), r.index, d); !errors.As(err, &stop) {
			return err
		}
		return nil
	}
	switch draw.IntN(5) {
	case 0:
		require.NoError(r.t, r.index.ReleaseBranches("p"))
	case 1, 2:
		r.failing(draw.Int64N(30), draw.IntN(2) == 0, divert)
	}
	require.NoError(r.t, divert())
	after := r.describeMain()
	delete(before, "weir.mark.log.weir-held")
	delete(after, "weir.mark.log.weir-held")
	require.Equal(r.t, before, after)
	return stop == nil
}

func TestMaintenanceKeepsOnlyTheHeadOfTheBranchAndThenNothing(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a", "2|b"))
	var held []lake.Change
	for checkpoint := range uint64(5) {
		held = append(held, r.upserts(checkpoint+2, schema, fmt.Sprint("1|held", checkpoint)))
		require.NoError(t, r.divert(held...))
	}
	week := lake.Retention{Total: 7 * 24 * time.Hour, Unbroken: time.Minute, Now: time.Now()}
	assert.Zero(t, r.expireBy(week), "readers may be using them")
	week.Now = week.Now.Add(time.Hour)
	assert.Equal(t, 4, r.expireBy(week))
	r.removeOrphans(sweepOf(week.Now))
	r.expectHeld(schema, "1|held4", "2|b")

	r.publish(held...)
	assert.Equal(t, 1, r.expireBy(week))
	assert.NotContains(t, strings.Join(r.storedData(), " "), "held-")
	r.expect(schema, "1|held4", "2|b")
}

func TestALatePurgeHarmsNeitherMainNorALaterBranch(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a"))
	first, second := r.upserts(2, schema, "2|b"), r.upserts(3, schema, "3|c")
	require.NoError(t, r.divert(first, second))
	require.NoError(t, r.RemoveBranch(t.Context(), r.name, "p"))
	r.expectNoBranch()
	expiry, err := r.Expire(t.Context(), r.name, "p", func() (lake.Retention, error) { return lake.Retention{Now: time.Now().Add(time.Hour)}, nil })
	require.NoError(t, err)
	r.publish(first)
	require.NoError(t, r.divert(first, second))

	removed, err := expiry.Purge(t.Context())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, removed.Files, int64(2))
	r.expect(schema, "1|a", "2|b")
	r.expectHeld(schema, "1|a", "2|b", "3|c")
}

func TestABranchForAnotherReviewStartsFromMain(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a"))
	require.NoError(t, r.divert(r.upserts(2, schema, "2|given up")))
	require.NoError(t, r.Divert(t.Context(), r.index, r.diversion("r2", r.upserts(3, schema, "3|c"))))
	r.expectHeld(schema, "1|a", "3|c")
}

func TestAHeldRestoreShowsOnlyOnTheBranch(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a", "2|b"))
	back := r.upserts(3, schema, "2|replayed")
	back.Restore = r.current().ID
	r.publish(r.upserts(2, schema, "1|fixed", "3|c"))
	before, later := r.describeMain(), r.upserts(4, schema, "1|later")
	require.NoError(t, r.divert(back))
	require.NoError(t, r.divert(back, later))
	r.expectHeld(schema, "1|later", "2|replayed")
	r.expect(schema, "1|fixed", "2|b", "3|c")
	assert.Subset(t, r.describeMain(), before)
	r.publish(back, later)
	r.expect(schema, "1|later", "2|replayed")
}

func TestWhichSchemasStopTheBranch(t *testing.T) {
	for cause, alter := range map[string]func(*cdc.Schema){
		"id changes from int to long": func(s *cdc.Schema) { s.Columns[0].Type.Kind = cdc.Long },
		"tag is dropped":              func(s *cdc.Schema) { s.Columns = s.Columns[:1] },
		"more has a default": func(s *cdc.Schema) {
			s.Columns = append(s.Columns, cdc.Column{ID: colMore, Name: "more", Type: cdc.Type{Kind: cdc.Int}, Default: "7"})
		},
	} {
		r, schema := newRig(t), simple()
		r.layout.PartitionBy = []string{"tag"}
		r.publish(r.upserts(1, schema, "1|a"))
		changes := []lake.Change{r.upserts(2, schema, "2|b"), r.change(3, altered(schema, alter))}
		var stop *lake.SchemaError
		require.ErrorAs(t, r.divert(changes...), &stop, cause)
		assert.Equal(t, uint64(3), stop.Checkpoint)
		assert.Contains(t, stop.Cause, cause)
		require.NoError(t, r.divert(changes[0]))
		r.expectHeld(schema, "1|a", "2|b")
	}
}

func TestABranchMakesNoTableAndTakesNobodysRef(t *testing.T) {
	r, schema := newRig(t), simple()
	first, second := r.upserts(1, schema, "1|a"), r.upserts(2, schema, "2|b")
	require.ErrorIs(t, r.divert(first), lake.ErrRefused)
	_, err := r.Snapshot(t.Context(), r.name)
	require.ErrorIs(t, err, lake.ErrNoTable)

	r.publish(first)
	require.NoError(t, r.BranchAsAnother(t.Context(), r.name, lake.HeldBranch, r.current().ID))
	require.ErrorContains(t, r.divert(second), "not Weir's")
	require.NoError(t, r.RemoveBranch(t.Context(), r.name, "p"))
	r.publish(second)
	r.expectHeld(schema, "1|a")
}

func TestABranchThatAnotherWriterMovedIsMadeAgain(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a"))
	held := []lake.Change{r.upserts(2, schema, "2|b"), r.upserts(3, schema, "1|c")}
	require.NoError(t, r.divert(held[0]))
	require.NoError(t, r.BranchAsAnother(t.Context(), r.name, lake.HeldBranch, r.current().ID))
	require.NoError(t, r.divert(held...))
	r.expectHeld(schema, "1|c", "2|b")
}

func TestASleepingWriterBringsNoBranchBack(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a"))
	held := r.upserts(2, schema, "1|b")
	late := r.diversion("r1", held)
	late.Turn = func(commit func(context.Context) error) error {
		r.publish(held)
		return commit(t.Context())
	}
	require.NoError(t, r.Divert(t.Context(), newIndex(t), late))
	r.expectNoBranch()
	r.expect(schema, "1|b")
	assert.NotContains(t, strings.Join(r.storedData(), " "), "held-")
}

func TestASweepGetsPastACommitToTheBranch(t *testing.T) {
	r, schema := newRig(t), simple()
	r.publish(r.upserts(1, schema, "1|a"))
	held := r.upserts(2, schema, "1|b")
	lost := r.diversion("r1", held)
	lost.Turn = func(func(context.Context) error) error { return errInjected }
	require.ErrorIs(t, r.Divert(t.Context(), r.index, lost), errInjected)

	removed, err := r.RemoveOrphans(lake.WhileOwner(t.Context(), func() error { return r.divert(held) }), r.name, "p", sweepOf(time.Now().Add(time.Hour)))
	require.NoError(t, err)
	assert.Positive(t, removed.Files)
	r.expectHeld(schema, "1|b")
}

func TestPyicebergReadsTheBranchAndMain(t *testing.T) {
	needPython(t)
	t.Parallel()
	r, schema := newRig(t), simple()
	renamed := altered(schema, func(s *cdc.Schema) {
		s.Columns[1].Name, s.Columns = "label", append(s.Columns, column(colMore, "more", cdc.Long))
	})
	var readings []reading
	for _, version := range []int{2, 3} {
		r.name.Name, r.layout = fmt.Sprint("v", version), lake.Layout{FormatVersion: version, PartitionBy: []string{"bucket(2, id)"}}
		r.publish(r.upserts(1, schema, "1|a", "2|b", "3|c", "4|d"))
		r.publish(r.upserts(2, schema, "2|B"))
		held := []lake.Change{r.change(3, schema, event{before: rows(schema, "3|c")[0]}), r.upserts(4, renamed, "1|held|7")}
		require.NoError(t, r.divert(held[0]))
		require.NoError(t, r.divert(slices.Clone(held)...))
		r.tidyAll()
		readings = append(readings,
			reading{Table: r.name.Name, Columns: namesOf(schema), want: []string{"1|a", "2|B", "3|c", "4|d"}},
			reading{Table: r.name.Name, Branch: lake.HeldBranch, Columns: namesOf(renamed), want: []string{"1|held|7", "2|B|-", "4|d|-"}},
			reading{Table: r.name.Name, Branch: lake.HeldBranch, Columns: []string{"id"}, Where: "id < 2", want: []string{"1"}})
	}
	r.expectOfPeer(readings...)
}
