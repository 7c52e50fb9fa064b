package lake_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
)

func (r *rig) deleteFileCount() int {
	return r.metadata().CurrentSnapshot().Summary.Properties.GetInt("total-delete-files", 0)
}

func TestDeleteFilesGrowLinearlyWhileNothingIsCompacted(t *testing.T) {
	t.Parallel()
	const commits = 30
	r, schema := newRig(t), simple()
	want := numbered(-5000, 0, "cold")
	r.publish(r.upserts(1, schema, want...))
	// Each commit adds rows, and updates one of every commit before it.
	for commit := range commits {
		lines := numbered(commit*commits, (commit+1)*commits, "a")
		want = append(want, lines...)
		for earlier := range commit {
			id := earlier*commits + commit
			want[5000+id] = fmt.Sprint(id, "|b")
			lines = append(lines, want[5000+id])
		}
		r.publish(r.upserts(uint64(commit+2), schema, lines...))
	}
	assert.Less(t, r.deleteFileCount(), 7*commits, "one for each pair of commits would be 435")
	r.expect(schema, want...)
}

func TestACompactionDoesNotSplitSharedDeletes(t *testing.T) {
	t.Parallel()
	r, schema := newRig(t), simple()
	for i := range 3 {
		r.publish(r.upserts(uint64(i+1), schema, numbered(i*100_000, i*100_000+2000<<i, "a")...))
	}
	// The first file is then due. Deletes from only two others would not begin to share a file.
	r.publish(r.upserts(4, schema, append(numbered(0, 1500, "b"), "100000|b", "200000|b")...))
	require.Equal(t, 1, r.deleteFileCount())
	want := r.scan(lake.ScanOptions{})
	c, err := r.PlanCompaction(t.Context(), r.name, lake.CompactionOptions{MinFiles: 100})
	require.NoError(t, err)
	require.NoError(t, c.Run(t.Context(), nil))
	require.NoError(t, c.Commit(t.Context(), r.index))
	assert.Equal(t, 1, r.deleteFileCount())
	r.expect(schema, want...)
}
