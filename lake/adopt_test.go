package lake_test

import (
	"bytes"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/snapshot"
	"github.com/weir/weir/lake/internal/store"
)

func (r *rig) foreignRows(schema *cdc.Schema) (id int64, lines []string, err error) {
	id, err = r.ForeignRows(r.t.Context(), r.name, schema, func(batch *cdc.Batch) error {
		lines = append(lines, linesOf(batch.After.Columns)...)
		return nil
	})
	return id, lines, err
}

func (r *rig) adopt(schema *cdc.Schema, verified int64) error {
	return r.Adopt(r.t.Context(), r.name, "p", r.log, 7, schema, verified)
}

func TestAdoptingTablesOfPyiceberg(t *testing.T) {
	needPython(t)
	t.Parallel()
	r := newRig(t)
	r.peer("write")
	schema := altered(simple(), func(s *cdc.Schema) {
		s.Columns = append(s.Columns, cdc.Column{ID: colMore, Name: "price", Type: cdc.Type{Kind: cdc.Decimal, Precision: 5, Scale: 2}},
			column(colMore+1, "at", cdc.Timestamp), column(colMore+2, "_weir_at_text", cdc.String))
	})
	old := []string{"1|a|1.5|2024-02-29T01:02:03|-", "2|-|-|-|-", "3|c|-0.01|-|-"}
	var readings []reading
	for name, had := range map[string][]string{"v1": old, "v2": old, "empty": nil} {
		r.name.Name = name
		assert.ErrorIs(t, r.publishWith(r.index, r.change(1, schema)), lake.ErrRefused)
		_, _, err := r.foreignRows(altered(schema, func(s *cdc.Schema) { s.Columns[1].Type.Kind = cdc.Date }))
		assert.ErrorContains(t, err, "has the column tag as string, which cannot become date")
		verified, got, err := r.foreignRows(schema)
		require.NoError(t, err, name)
		assert.ElementsMatch(t, had, got, name)

		snapshots := len(r.metadata().Snapshots())
		require.NoError(t, r.adopt(schema, verified), name)
		assert.Len(t, r.metadata().Snapshots(), snapshots+1)
		assert.Equal(t, lake.Snapshot{ID: r.current().ID, Log: "log", Checkpoint: 7}, r.current())
		r.expect(schema, had...)

		r.publish(r.upserts(7, schema, "9|early"), r.upserts(8, schema, "2|b"))
		want := []string{"2|b|-|-|-"}
		if had != nil {
			want = append(want, had[0], had[2])
			readings = append(readings, reading{Table: name, Columns: []string{"ID", "tag"}, Snapshot: verified, want: []string{"1|a", "2|-", "3|c"}})
			assert.ElementsMatch(t, []string{"1", "2", "3"}, r.scan(lake.ScanOptions{Snapshot: verified, Columns: []string{"ID"}}))
		}
		r.expect(schema, want...)
		readings = append(readings, reading{Table: name, Columns: namesOf(schema), want: want})
	}
	r.expectOfPeer(readings...)

	r.name.Name = "partitioned"
	assert.ErrorContains(t, r.adopt(schema, r.current().ID), "partitioned")
}

// upserted makes a table as Flink or Kafka Connect would: rows, then an equality delete of id 2 with its new row.
func upserted(t *testing.T) (*rig, *cdc.Schema) {
	t.Helper()
	r := newRig(t)
	theirs := &cdc.Schema{Columns: []cdc.Column{column(1, "id", cdc.Long), column(2, "tag", cdc.String), column(3, "flag", cdc.Boolean)}}
	types, files := iceberg.PrimitiveTypes, store.New(r.warehouse, nil)
	metadata, err := table.NewMetadata(iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: types.Int64},
		iceberg.NestedField{ID: 2, Name: "tag", Type: types.String}, iceberg.NestedField{ID: 3, Name: "flag", Type: types.Bool}),
		iceberg.UnpartitionedSpec, table.UnsortedSortOrder, files.Location("theirs"), nil)
	require.NoError(t, err)
	file := func(content iceberg.ManifestEntryContent, name string, lines ...string) []iceberg.DataFile {
		var columns []parquetfile.Column
		for i, values := range imagesFrom(t, theirs, rows(theirs, lines...)).Columns {
			columns = append(columns, parquetfile.Column{Column: theirs.Columns[i], Values: values})
		}
		var encoded bytes.Buffer
		require.NoError(t, parquetfile.Write(&encoded, columns))
		require.NoError(t, files.WriteFile(files.Location(name), encoded.Bytes()))
		built, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, content, files.Location(name), iceberg.ParquetFile, nil, nil, nil, int64(len(lines)), int64(encoded.Len()))
		require.NoError(t, err)
		if content == iceberg.EntryContentEqDeletes {
			built.EqualityFieldIDs([]int{1})
		}
		return []iceberg.DataFile{built.Build()}
	}
	tables, err := catalog.Open(t.Context(), files, false)
	require.NoError(t, err)
	defer tables.Close()
	base := &catalog.Table{Name: r.name, Metadata: metadata}
	for _, change := range []snapshot.Change{
		{Data: file(iceberg.EntryContentData, "a", "1|a|-", "2|b|true", "300|a|false", "4|d|true")},
		{Data: file(iceberg.EntryContentData, "b", "2|c|-"), Deletes: file(iceberg.EntryContentEqDeletes, "c", "2")},
	} {
		change.Schema = metadata.CurrentSchema()
		_, updates, err := snapshot.Write(files, base.Metadata, change)
		require.NoError(t, err)
		base, err = tables.Commit(t.Context(), base, updates)
		require.NoError(t, err)
	}
	return r, altered(simple(cdc.DeletedColumn), func(s *cdc.Schema) { s.Columns = append(s.Columns, column(colMore, "flag", cdc.Int)) })
}

func TestAdoptionHonoursEqualityDeletesWhateverFails(t *testing.T) {
	t.Parallel()
	r, schema := upserted(t)
	want := []string{"1|a|false|-", "2|c|false|-", "300|a|false|0", "4|d|false|1"}
	verified, got, err := r.foreignRows(schema)
	require.NoError(t, err)
	assert.ElementsMatch(t, want, got)
	for operation := int64(0); r.failing(operation, true, func() error { return r.adopt(schema, verified) }); operation++ {
		require.Contains(t, []int{2, 3}, len(r.metadata().Snapshots()))
	}
	r.expect(schema, want...)
	assert.Len(t, r.metadata().Snapshots(), 3)
	assert.ErrorContains(t, r.Adopt(t.Context(), r.name, "q", "other", 1, schema, r.current().ID), "already belongs to the pipeline p")
}

func TestAdoptionIsConditionalOnTheVerifiedSnapshot(t *testing.T) {
	r, schema := upserted(t)
	verified := r.current().ID
	r.intercept(func(operation, _ string, do func() error) error {
		if operation == "catalog-commit" {
			r.meddleSnapshot(table.OpAppend)
		}
		return do()
	})
	assert.ErrorIs(t, r.adopt(schema, verified), lake.ErrConflict, "during")
	r.intercept(nil)
	assert.ErrorIs(t, r.adopt(schema, verified), lake.ErrConflict, "before")
	assert.Zero(t, r.current().Checkpoint)
	for _, folder := range []string{"theirs/data", ".rewrites"} {
		left, err := r.List(folder)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestWhatIsNotAdopted(t *testing.T) {
	r, schema := upserted(t)
	refused := func(cause string, alter func(*cdc.Schema)) {
		t.Helper()
		err := r.adopt(altered(schema, alter), r.current().ID)
		assert.ErrorIs(t, err, lake.ErrRefused)
		assert.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "300")
	}
	refused("has no column other", func(s *cdc.Schema) { s.Columns[1].Name = "other" })
	refused("has no column _weir_shard", func(s *cdc.Schema) { *s = *simple(cdc.ShardColumn) })
	refused("does not fit", func(s *cdc.Schema) { s.Columns[0].Type = cdc.Type{Kind: cdc.Decimal, Precision: 2} })
	refused("holds a key twice", func(s *cdc.Schema) { s.Key = []int{colTag} })
	r.meddle(table.NewAddSchemaUpdate(iceberg.NewSchema(1, iceberg.NestedField{ID: 1001, Name: "x", Type: iceberg.PrimitiveTypes.Int32})))
	refused("field ids up to 1001", func(*cdc.Schema) {})
	r.meddle(table.NewUpgradeFormatVersionUpdate(3))
	refused("format v3", func(*cdc.Schema) {})
	r.name.Name = "missing"
	assert.ErrorIs(t, r.adopt(schema, 0), lake.ErrNoTable)
}
