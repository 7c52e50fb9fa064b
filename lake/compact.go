package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/snapshot"
)

// ErrOutdated says that a compaction was overtaken by a reset, a change of key or
// format, or another compaction. The table is as it was, and can be planned again.
var ErrOutdated = errors.New("the table has changed under the compaction")

// CompactionOptions say what is worth compacting. The zero value suits a table that is being written.
type CompactionOptions struct {
	// MinFiles is how many files of like size a partition gathers before they are merged.
	// The default is 4. Fewer make scans faster and rewrite rows more often.
	MinFiles int
	// DeletedShare is the share of a file's rows that are deleted before it is rewritten.
	// The default is 0.1. Each deleted row then costs the rewriting of at most 1/DeletedShare.
	DeletedShare float64
	// Everything leaves no delete, no file of an earlier layout, and at most one small file a partition.
	Everything bool
	// Beside is a compaction of the table that is under way, on the same goroutine. Only the files
	// that have come since it was planned are taken, so that both can be committed.
	Beside *Compaction
}

// CompactionSummary counts what a compaction removes and, once it has run, adds.
type CompactionSummary struct {
	DataFiles, DeleteFiles int
	Bytes                  int64
	AddedDataFiles         int
	AddedBytes             int64
	// More says that work was left for another compaction, to keep this one short.
	More bool
}

// Compaction rewrites some of a table's files and changes no row. It is planned, run
// beside publishing, and committed between two publications. One goroutine at a time may use it.
type Compaction struct {
	lake    *Lake
	base    *catalog.Table
	columns []cdc.Column
	// identity has the columns that rows are known by.
	identity    *cdc.Schema
	targetBytes int64

	files *inventory
	// groups holds the data files to rewrite, by partition, and inputs their locations.
	groups [][]dataFile
	inputs map[string]bool
	// merged are the delete files that are rewritten in the background.
	merged []deleteFile
	more   bool

	// What Run makes: the rows that it left out, and the files.
	ran           bool
	deleted       positions
	data, deletes []iceberg.DataFile
	moves         *moves
	removeScratch func()
	// offered says that a commit may have made the files part of the table.
	offered bool
}

// PlanCompaction chooses files to rewrite, and returns nil if that is not worth it.
// It reads no data file. The caller ends a compaction with Commit or Discard.
func (l *Lake) PlanCompaction(ctx context.Context, name cdc.TableName, options CompactionOptions) (*Compaction, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	properties := t.Metadata.Properties()
	if err := l.checkTable(ctx, t, properties[propertyPipeline], properties[summaryLog]); err != nil {
		return nil, err
	}
	c := &Compaction{lake: l, base: t, columns: slices.DeleteFunc(columnsOf(t.Metadata.CurrentSchema()), isRetained), inputs: map[string]bool{}}
	c.targetBytes = min(max(int64(properties.GetInt(table.WriteTargetFileSizeBytesKey, defaultTargetBytes)), minTargetBytes), maxTargetBytes)
	c.identity = keys.Identify(properties[propertyKey], c.columns)
	if c.identity == nil || slices.ContainsFunc(c.columns, func(c cdc.Column) bool { return c.Type.Kind == "" }) || !c.partitioning().Bound() || !c.sorting().Bound() {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("another writer changed the columns or the layout of %s", name), Remedy: "Weir restores them with the table's next change", Err: ErrRefused}
	}
	if c.files, err = l.inventory(name, t.Metadata.CurrentSnapshot(), &l.cache); err != nil {
		return nil, err
	}
	options.MinFiles = max(cmp.Or(options.MinFiles, defaultMinFiles), 2)
	options.DeletedShare = cmp.Or(options.DeletedShare, defaultDeletedShare)
	if worthwhile, err := c.choose(ctx, options); err != nil || !worthwhile {
		return nil, err
	}
	return c, nil
}

// Summary counts the compaction's files.
func (c *Compaction) Summary() CompactionSummary {
	s := CompactionSummary{DataFiles: len(c.inputs), DeleteFiles: len(c.merged), AddedDataFiles: len(c.data), More: c.more}
	for _, file := range slices.Concat(c.groups...) {
		s.Bytes += file.FileSizeBytes()
	}
	for _, file := range c.data {
		s.AddedBytes += file.FileSizeBytes()
	}
	return s
}

// Discard deletes what the compaction wrote, unless a commit may have used it. It may follow any call.
func (c *Compaction) Discard() {
	if c.ran = false; !c.offered {
		c.lake.removeUnused(slices.Concat(c.data, c.deletes))
		c.data, c.deletes = nil, nil
	}
	if c.removeScratch != nil {
		c.removeScratch()
		c.removeScratch = nil
	}
}

func (c *Compaction) hasVectors() bool { return c.base.Metadata.Version() >= snapshot.VectorVersion }
