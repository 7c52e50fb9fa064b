package lake_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func appendOnly() *cdc.Schema {
	return altered(simple(), func(s *cdc.Schema) { s.Key, s.AppendOnly = nil, true })
}

func (r *rig) share(log string, changes ...lake.Change) error {
	p := lake.Publication{Table: r.name, Pipeline: "p", Log: log, Changes: changes, Shared: true, Layout: r.layout}
	if log != r.log {
		p.Host = r.log
	}
	return r.Publish(r.t.Context(), r.index, p)
}

func TestSeveralLogsAddRowsToOneTableOnceEach(t *testing.T) {
	for name, partitions := range map[string][]string{"whole": nil, "partitioned": {"bucket(2, id)"}} {
		t.Run(name, func(t *testing.T) {
			r, schema := newRig(t), appendOnly()
			r.layout.PartitionBy = partitions
			r.publish(r.upserts(1, schema, "0|first"))
			want := []string{"0|first"}
			var writers sync.WaitGroup
			for _, log := range []string{r.log, "one", "two", "three"} {
				var changes []lake.Change
				for checkpoint := range uint64(4) {
					lines := []string{fmt.Sprintf("%d|%s", checkpoint, log), fmt.Sprintf("%d|%s", checkpoint+10, log)}
					changes, want = append(changes, r.upserts(checkpoint+2, schema, lines...)), append(want, lines...)
				}
				// The second stands for an owner that has been fenced.
				for range 2 {
					writers.Go(func() {
						for i := range changes {
							assert.NoError(t, r.share(log, changes[:i+1]...))
						}
					})
				}
			}
			writers.Wait()
			r.expect(schema, want...)

			compaction := r.prepared()
			require.NoError(t, r.share("one", r.upserts(9, schema, "9|meanwhile")))
			require.NoError(t, compaction.Commit(t.Context(), r.index))
			require.NoError(t, r.share("two", r.upserts(9, schema, "9|after")))
			require.Positive(t, r.expireAllBut())
			require.NoError(t, r.CheckTable(t.Context(), r.name, "p", r.log))
			r.expect(schema, append(want, "9|meanwhile", "9|after")...)
		})
	}
}

func TestAGuestLeavesTheSchemaAlone(t *testing.T) {
	r, old := newRig(t), appendOnly()
	wider := altered(old, func(s *cdc.Schema) { s.Columns = append(s.Columns, column(cdc.FirstColumnID+50, "more", cdc.String)) })
	other := altered(old, func(s *cdc.Schema) { s.Columns = append(s.Columns, column(cdc.FirstColumnID+50, "more", cdc.Long)) })
	require.ErrorIs(t, r.share("guest", r.upserts(2, old, "1|early")), lake.ErrDiverged)
	r.publish(r.upserts(1, old, "1|host"))
	require.ErrorIs(t, r.share("guest", r.upserts(2, wider, "2|guest|x")), lake.ErrRefused)
	r.publish(r.upserts(2, wider, "2|host|x"))
	require.ErrorIs(t, r.share("guest", r.upserts(2, other, "2|guest|5")), lake.ErrRefused)
	require.NoError(t, r.share("guest", r.upserts(2, old, "2|guest")))
	require.ElementsMatch(t, []string{"host", "host", "guest"}, r.scan(lake.ScanOptions{Columns: namesOf(old)[1:2]}))
	require.Len(t, r.scan(lake.ScanOptions{Filter: "more = 'x'"}), 1)
}

func TestASharedTableLosesNoRowsAndNoticesAnotherWriter(t *testing.T) {
	r, schema := newRig(t), appendOnly()
	require.NoError(t, r.share(r.log, r.upserts(1, schema, "1|host")))
	require.NoError(t, r.share("guest", r.upserts(2, schema, "2|guest")))
	require.ErrorIs(t, r.share(r.log, resetting(r.upserts(2, schema, "3|host"))), lake.ErrRefused)
	require.ErrorIs(t, r.share("guest", resetting(r.upserts(3, schema, "3|guest"))), lake.ErrRefused)
	r.expect(schema, "1|host", "2|guest")

	r.meddle(table.NewSetSnapshotRefUpdate(table.MainBranch, *r.metadata().CurrentSnapshot().ParentSnapshotID, table.BranchRef, -1, -1, -1))
	require.ErrorIs(t, r.share(r.log, r.upserts(2, schema, "3|host")), lake.ErrDiverged)
	require.ErrorIs(t, r.share("guest", r.upserts(3, schema, "3|guest")), lake.ErrDiverged)
}
