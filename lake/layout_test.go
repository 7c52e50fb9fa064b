package lake_test

import (
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func TestWhatALayoutCannotSay(t *testing.T) {
	for cause, layout := range map[string]lake.Layout{
		"no transform week":   {PartitionBy: []string{"week(at)"}},
		"a number above 0":    {PartitionBy: []string{"bucket(0, id)"}},
		"repeats an earlier":  {PartitionBy: []string{"year(at)", "day(at)"}},
		"neither a column":    {SortBy: []string{"id downwards"}},
		`size is "12 apples"`: {TargetFileSize: "12 apples"},
		"format_version is 1": {FormatVersion: 1},
		`"weir.key" cannot`:   {Properties: map[string]string{"weir.key": ""}},
		"no such column":      {PartitionBy: []string{"tog"}},
		"column of type int":  {PartitionBy: []string{"day(id)"}},
	} {
		r := newRig(t)
		r.layout = layout
		err := r.publishWith(r.index, r.upserts(1, simple(), "1|a"))
		assert.ErrorIs(t, err, lake.ErrRefused, cause)
		assert.ErrorContains(t, err, cause)
	}
}

func TestALayoutFollowsItsColumnThroughARenameAndADrop(t *testing.T) {
	r, schema := newRig(t), simple()
	r.layout = lake.Layout{PartitionBy: []string{"tag"}, SortBy: []string{"tag"}}
	r.publish(r.upserts(1, schema, "1|a", "2|b"))
	renamed := altered(schema, func(s *cdc.Schema) { s.Columns[0].Name, s.Columns[1].Name = "tag", "label" })
	r.publish(r.upserts(2, renamed, "1|b"))
	r.expect(renamed, "1|b", "2|b")
	spec := r.metadata().PartitionSpec()
	assert.Equal(t, colTag, spec.Field(0).SourceID())

	dropped := altered(schema, func(s *cdc.Schema) { s.Columns = s.Columns[:1] })
	r.publish(r.upserts(3, dropped, "2"))
	assert.True(t, r.metadata().PartitionSpec().IsUnpartitioned())
	assert.True(t, r.metadata().SortOrder().IsUnsorted())
	assert.ElementsMatch(t, []string{"1", "2"}, r.scan(lake.ScanOptions{}))
	r.compactAll()
	assert.Len(t, r.dataFiles(), 1)
	r.expect(dropped, "1", "2")
}

func TestPropertiesComeAndGoWithTheLayout(t *testing.T) {
	r, schema := newRig(t), simple()
	r.layout = lake.Layout{TargetFileSize: "1 MiB", Properties: map[string]string{"owner": "ops", "write.metadata.previous-versions-max": "3"}}
	r.publish(r.upserts(1, schema, "1|a"))
	assert.Subset(t, r.metadata().Properties(), map[string]string{"owner": "ops", "write.target-file-size-bytes": "1048576"})
	r.layout = lake.Layout{}
	r.publish(r.change(2, schema))
	assert.NotContains(t, r.metadata().Properties(), "owner")
	assert.Equal(t, "50", r.metadata().Properties()["write.metadata.previous-versions-max"])
}

func TestAQuietPartitionsDeleteFilesStayInTheirManifest(t *testing.T) {
	r, schema := newRig(t), simple()
	r.layout = lake.Layout{PartitionBy: []string{"truncate(10, id)"}}
	deleteManifests := func() (paths []string) {
		all, err := r.metadata().CurrentSnapshot().Manifests(icebergio.LocalFS{})
		require.NoError(t, err)
		for _, manifest := range all {
			if manifest.ManifestContent() == iceberg.ManifestContentDeletes {
				paths = append(paths, manifest.FilePath())
			}
		}
		return paths
	}
	r.publish(r.upserts(1, schema, "1|a", "11|a"))
	r.publish(r.upserts(2, schema, "1|b"))
	quiet := deleteManifests()
	for checkpoint := range uint64(4) {
		r.publish(r.upserts(3+checkpoint, schema, "11|b"))
	}
	assert.Subset(t, deleteManifests(), quiet)
	assert.Len(t, deleteManifests(), 2)
}

func TestALostReplyCostsAPartitionedTableNoRebuild(t *testing.T) {
	r, schema := newRig(t), simple()
	r.layout.PartitionBy = []string{"tag"}
	r.publish(r.upserts(1, schema, "1|a", "2|b"))
	moved := r.upserts(2, schema, "1|b", "3|c", "2|a")
	require.NoError(t, r.publishWith(newIndex(t), moved))
	assert.Zero(t, r.countOpens(func() { r.publish(moved, r.upserts(3, schema, "2|c")) }))
	r.expect(schema, "1|b", "2|c", "3|c")
}

// A reader skips a file whose partition is not the one that it works out for itself.
func TestPyicebergFindsEachRowInItsPartition(t *testing.T) {
	needPython(t)
	t.Parallel()
	r := newRig(t)
	schema := altered(simple(), func(s *cdc.Schema) {
		s.Columns = append(s.Columns, column(colMore, "at", cdc.Timestamp), cdc.Column{ID: colMore + 1, Name: "price", Type: cdc.Type{Kind: cdc.Decimal, Precision: 5, Scale: 2}})
	})
	lines := []string{"-7|ééé|1969-12-31T23:59:59.999999|-1.28", "12|x|2024-02-29T01:02:03|999.99"}
	var readings []reading
	for name, terms := range map[string][]string{
		"buckets": {"bucket(97, id)", "bucket(97, tag)", "bucket(97, at)", "bucket(97, price)"}, "identity": {"id", "tag", "at", "price"},
		"days": {"truncate(5, id)", "truncate(2, tag)", "day(at)", "truncate(50, price)"}, "hours": {"hour(at)"}, "months": {"month(at)"},
	} {
		r.name.Name, r.layout.PartitionBy = name, terms
		r.publish(r.upserts(1, schema, lines...))
		for _, line := range lines {
			cells := strings.Split(line, "|")
			where := "id = " + cells[0] + " and tag = '" + cells[1] + "' and at = '" + cells[2] + "' and price = '" + cells[3] + "'"
			readings = append(readings, reading{Table: name, Columns: []string{"id"}, Where: where, want: cells[:1]})
		}
	}
	r.expectOfPeer(readings...)
}
