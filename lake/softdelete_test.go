package lake_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/store"
)

func TestAResetKeepsRowsThatStillHaveAKey(t *testing.T) {
	old := simple(cdc.DeletedColumn)
	for name, c := range map[string]struct {
		alter func(*cdc.Schema)
		fresh string
		want  []string
	}{
		"a longer key":   {func(s *cdc.Schema) { s.Key = []int{colID, colTag} }, "1|a|false", []string{"1|a|false", "2|a|true", "3|b|true"}},
		"a repeated key": {func(s *cdc.Schema) { s.Key = []int{colTag} }, "1|c|false", []string{"1|c|false"}},
		"a new key":      {func(s *cdc.Schema) { s.Columns[0].ID, s.Key = colMore, []int{colMore} }, "1|c|false", []string{"1|c|false"}},
		"a retyped key":  {func(s *cdc.Schema) { s.Columns[0].Type.Kind = cdc.String }, "1|c|false", []string{"1|c|false"}},
		"a new column":   {func(s *cdc.Schema) { s.Columns[1].ID = colMore }, "1|c|false", []string{"1|c|false", "2|-|true", "3|-|true"}},
		"a retyped one":  {func(s *cdc.Schema) { s.Columns[1].Type.Kind = cdc.Int }, "1|7|false", []string{"1|7|false", "2|-|true", "3|-|true"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, next := newRig(t), altered(old, c.alter)
			r.publish(r.upserts(1, old, "1|a|false", "2|a|false"))
			r.publish(r.upserts(2, old, "3|b|false"), resetting(r.upserts(3, next, c.fresh)))
			r.expect(next, c.want...)
			assert.Len(t, r.metadata().Snapshots(), 2)
			left, err := r.List(".rewrites")
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}

func TestARowIsStampedWithTheResetThatDeletedIt(t *testing.T) {
	r, schema := newRig(t), simple(cdc.DeletedColumn)
	r.publish(r.upserts(1, schema, "1|a|false", "2|a|true"))
	r.publish(resetting(r.change(5, schema)))
	assert.ElementsMatch(t, []string{"1|5|at 1", "2|1|at 2"}, r.scan(lake.ScanOptions{Columns: []string{"id", "_weir_checkpoint", "_weir_position"}}))
}

func TestAReReadStoresNoRowTwice(t *testing.T) {
	r, schema := newRig(t), simple(cdc.DeletedColumn)
	r.publish(r.upserts(1, schema, "1|a|false", "2|a|false", "3|a|false"))
	r.publish(r.upserts(2, schema, "3|b|false"), resetting(r.upserts(3, schema, "1|c|false", "2|c|false")))
	r.expect(schema, "1|c|false", "2|c|false", "3|b|true")
	assert.Equal(t, "3", r.metadata().CurrentSnapshot().Summary.Properties["total-records"])
}

func TestAResetGetsPastDamage(t *testing.T) {
	r, schema := newRig(t), simple(cdc.DeletedColumn)
	r.publish(r.upserts(1, schema, "1|a|false"))
	require.NoError(t, os.Remove(store.Path(r.dataFiles()[0].FilePath())))
	r.publish(r.upserts(2, schema, "2|b|false"))
	lost := r.upserts(3, schema, "3|c|false")
	require.NoError(t, os.Remove(filepath.Join(r.warehouse, lost.Segments[0].After.Path)))
	r.publish(lost, resetting(r.upserts(4, schema, "4|d|false")))
	r.expect(schema, "2|b|true", "4|d|false")
}

func TestANewLogKeepsDeletedRowsByColumnName(t *testing.T) {
	r, old := newRig(t), simple(cdc.DeletedColumn)
	r.publish(r.upserts(1, old, "1|a|true"))
	r.log = "another"
	renumbered := altered(old, func(s *cdc.Schema) { s.Columns[0].ID, s.Columns[1].ID, s.Key = colTag, colID, []int{colTag} })
	r.publish(r.upserts(1, renumbered, "2|b|false"))
	r.expect(renumbered, "1|a|true", "2|b|false")
}

func TestAShardsResetReadsNoOtherShardsFiles(t *testing.T) {
	r, schema := newRig(t), simple(cdc.ShardColumn, cdc.DeletedColumn)
	r.publish(r.upserts(1, schema, "1|a|x|false"), r.upserts(2, schema, "1|b|y|false"), r.upserts(3, schema, "1|c|z|false"))
	assert.Equal(t, 1, r.countOpens(func() { r.publish(resetting(r.change(4, schema), "y")) }))
	r.expect(schema, "1|a|x|false", "1|b|y|true", "1|c|z|false")
}
