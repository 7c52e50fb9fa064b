package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/bucket"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/snapshot"
	"github.com/weir/weir/lake/internal/store"
)

const (
	// propertyAdopted holds the last snapshot from before the table was Weir's.
	propertyAdopted = "weir.adopted-snapshot"
	// maxForeignID is the highest field id that Weir leaves to an adopted table.
	maxForeignID = idPosition - 1

	readAfresh = "rename or drop the table, and Weir reads it from the source"
)

// Adopt makes another tool's table a pipeline's, as of a checkpoint of its log. One
// snapshot replaces all files with Weir's own, which hold the rows that [Lake.ForeignRows]
// gave for verifiedSnapshot. Earlier snapshots stay as they are, and other columns stay in those.
//
// The error is ErrConflict if the table has changed since, and ErrRefused if it cannot
// be adopted as it is. After any error it can be called again, also if it took effect.
func (l *Lake) Adopt(ctx context.Context, name cdc.TableName, pipeline, log string, checkpoint uint64, schema *cdc.Schema, verifiedSnapshot int64) error {
	if checkpoint == 0 {
		return errors.New("a table is adopted at a checkpoint, and those begin at 1")
	}
	base, err := l.loadForeign(ctx, name)
	if err != nil {
		return err
	}
	verified, was := strconv.FormatInt(verifiedSnapshot, 10), base.Metadata.Properties()
	if was[propertyPipeline] == pipeline && was[propertyAdopted] == verified && markOf(base, log) >= checkpoint {
		return nil
	}
	if err := checkAdoptable(base); err != nil {
		return err
	}
	if currentID(base) != verifiedSnapshot {
		return changedSinceVerified(name)
	}
	rewritten := l.newRewrite(base, schema)
	defer rewritten.close()
	if err := l.rewriteForeign(ctx, rewritten, checkpoint); err != nil {
		return err
	}
	at := []Change{{Checkpoint: checkpoint, Schema: schema, Reset: true}}
	c, err := l.newCommit(ctx, base, log, &step{changes: at}, Layout{})
	if err != nil {
		return err
	}
	if _, err := c.files.placeAll(ctx, rewritten.segments); err != nil {
		return err
	}
	_, updates, err := c.writeSnapshot()
	if err != nil {
		return err
	}
	properties := ownerProperties(pipeline)
	maps.Copy(properties, housekeeping())
	properties[propertyAdopted] = verified
	_, err = l.catalog.Commit(ctx, base, append(updates, table.NewSetPropertiesUpdate(properties)))
	if rewritten.settle(err); errors.Is(err, ErrConflict) {
		return changedSinceVerified(name)
	}
	return err
}

func (l *Lake) rewriteForeign(ctx context.Context, into *rewrite, checkpoint uint64) error {
	wanted := tableColumns(into.schema)
	checkpointAt := slices.Index(idsOf(wanted), idCheckpoint)
	err := l.readForeign(ctx, into.table, wanted, func(columns []arrow.Array) error {
		columns[checkpointAt] = parquetfile.Longs(slices.Repeat([]int64{int64(checkpoint)}, columns[0].Len())...)
		return into.rows.Add(columns)
	})
	if err != nil {
		return err
	}
	scratch, remove, err := l.scratchFolder()
	if err != nil {
		return err
	}
	defer remove()
	repeated, err := into.repeatsKey(scratch)
	if repeated {
		return unadoptable(into.table, "holds a key twice", "remove the duplicates, or "+readAfresh)
	}
	return err
}

func checkAdoptable(t *catalog.Table) error {
	metadata := t.Metadata
	switch owner := metadata.Properties()[propertyPipeline]; {
	case owner != "":
		return unadoptable(t, "already belongs to the pipeline "+owner, "run that pipeline, or drop the table if it is gone")
	case metadata.Version() > snapshot.FormatVersion:
		return unadoptable(t, fmt.Sprintf("has Iceberg format v%d, and Weir writes v%d", metadata.Version(), snapshot.FormatVersion), readAfresh)
	case metadata.LastColumnID() > maxForeignID:
		return unadoptable(t, fmt.Sprintf("has used field ids up to %d, and Weir needs those above %d", metadata.LastColumnID(), maxForeignID), readAfresh)
	case metadata.PartitionSpecByID(0) == nil, slices.ContainsFunc(metadata.PartitionSpecs(), func(spec iceberg.PartitionSpec) bool { return spec.NumFields() > 0 }):
		// Engines check even old specs against the current schema, where their columns would have other ids.
		return unadoptable(t, "is or was partitioned, and Weir cannot carry a partition spec over", "copy it into a table without partitions, or "+readAfresh)
	case store.Remote(metadata.Location()) && bucket.Provider(metadata.Location()) == "":
		return unadoptable(t, "is in a kind of store that Weir cannot reach", readAfresh)
	}
	return nil
}

func unadoptable(t *catalog.Table, cause, remedy string) error {
	return &cdc.Problem{Cause: fmt.Sprintf("the lake's table %s %s", t.Name, cause), Remedy: remedy, Permanent: true, Err: ErrRefused}
}

func changedSinceVerified(name cdc.TableName) error {
	return &cdc.Problem{
		Cause: fmt.Sprintf("the lake's table %s has changed since it was verified", name), Remedy: "stop the tool that writes it, and adopt it again",
		Permanent: true, Err: ErrConflict,
	}
}
