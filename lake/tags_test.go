package lake_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func TestATagKeepsItsSnapshotUntilItMovesOrGoes(t *testing.T) {
	r, schema, ctx := newRig(t), simple(), t.Context()
	first, second := r.published(r.upserts(1, schema, "1|a")), r.published(r.upserts(2, schema, "1|b"))
	r.publish(resetting(r.upserts(3, schema, "1|c")))
	require.NoError(t, r.Tag(ctx, r.name, "p", "kept", first))
	require.NoError(t, r.Tag(ctx, r.name, "p", "moved", first))
	require.NoError(t, r.Tag(ctx, r.name, "p", "moved", second))
	require.Zero(t, r.expireAllBut())
	require.NoError(t, r.Untag(ctx, r.name, "p", "kept"))
	require.Equal(t, 1, r.expireAllBut())
	require.Zero(t, r.removeOrphans(sweepOf(time.Now().Add(time.Hour))))
	assert.Equal(t, []string{"1|b"}, r.scan(lake.ScanOptions{Snapshot: second}))

	assert.ErrorIs(t, r.Tag(ctx, r.name, "p", "moved", first), cdc.ErrUnavailable)
	assert.Equal(t, second, r.metadata().SnapshotByName("moved").SnapshotID)
	assert.NoError(t, r.Untag(ctx, r.name, "p", "kept"))
}

func TestWhatCannotBeTagged(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	assert.ErrorIs(t, r.Tag(ctx, r.name, "p", "x", 1), cdc.ErrUnavailable)
	assert.NoError(t, r.Untag(ctx, r.name, "p", "x"))
	id := r.published(r.upserts(1, simple(), "1|a"))
	r.meddle(table.NewSetSnapshotRefUpdate("trial", id, table.BranchRef, -1, -1, -1))
	for tag, pipeline := range map[string]string{"x": "q", "": "p", "main": "p", "trial": "p", "weir-until-x": "p", "weir-before-x": "p"} {
		assert.ErrorIs(t, r.Tag(ctx, r.name, pipeline, tag, id), lake.ErrRefused, tag)
		assert.ErrorIs(t, r.Untag(ctx, r.name, pipeline, tag), lake.ErrRefused, tag)
	}
}

func TestTaggingAndOtherCommitsRideEachOtherOut(t *testing.T) {
	r, schema, ctx := newRig(t), simple(), t.Context()
	id := r.published(r.upserts(1, schema, "1|a"))
	r.publish(r.upserts(2, schema, "1|b"))
	overtaken := func(slow, fast func() error) {
		r.intercept(func(operation, _ string, do func() error) error {
			if operation == "catalog-commit" {
				r.intercept(nil)
				require.NoError(t, fast())
			}
			return do()
		})
		require.NoError(t, slow())
	}
	tag := func(name string) func() error { return func() error { return r.Tag(ctx, r.name, "p", name, id) } }
	publish := func(checkpoint uint64) func() error {
		change := r.upserts(checkpoint, schema, fmt.Sprint(checkpoint, "|c"))
		return func() error { return r.publishWith(r.index, change) }
	}
	c := r.prepared()
	overtaken(tag("a"), publish(3))
	overtaken(publish(4), tag("b"))
	overtaken(func() error { return r.Untag(ctx, r.name, "p", "a") }, publish(5))
	overtaken(func() error { return c.Commit(ctx, r.index) }, tag("c"))
	assert.Nil(t, r.metadata().SnapshotByName("a"))
	assert.NotNil(t, r.metadata().SnapshotByName("b"))
	assert.NotNil(t, r.metadata().SnapshotByName("c"))
	assert.Zero(t, r.countOpens(func() { r.publish(r.upserts(6, schema, "1|d")) }))
	r.expect(schema, "1|d", "3|c", "4|c", "5|c")
}

func TestEachOperationOfTaggingMayFail(t *testing.T) {
	r := newRig(t)
	id := r.published(r.upserts(1, simple(), "1|a"))
	for _, tookEffect := range []bool{false, true} {
		for operation, failed := int64(0), true; failed; operation++ {
			tag := func() error { return r.Tag(t.Context(), r.name, "p", "x", id) }
			untag := func() error { return r.Untag(t.Context(), r.name, "p", "x") }
			failed = r.failing(operation, tookEffect, tag)
			require.NoError(t, tag())
			require.NotNil(t, r.metadata().SnapshotByName("x"))
			r.failing(operation, tookEffect, untag)
			require.NoError(t, untag())
			require.Nil(t, r.metadata().SnapshotByName("x"))
		}
	}
}
