package lake

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/snapshot"
)

// A delete file for each data file lets a reader open only what it needs, and
// another engine compact the files that are left alone. So files share one only if
// they are many, or are more than a few and most of their partition. They also do while
// compaction is behind, or else each commit would add a file for each commit before it.
const (
	fewTargets  = 2
	manyTargets = 32
	// filesPerTarget is how many delete files a data file has on average before compaction counts as behind.
	filesPerTarget = defaultMinFiles
	// maxSharedRows bounds what every reader of a partition has to read.
	maxSharedRows = 1 << 16
)

// fileWriters overlaps the fsyncs or uploads of small files.
const fileWriters = 4

// deleteEdit gathers what one commit does to a table's delete files.
type deleteEdit struct {
	*inventory
	// metadata has the format and the specs that hold after the commit.
	metadata table.Metadata
	// pending are the rows that the new files have to hold.
	pending        positions
	added, removed []iceberg.DataFile
	dissolved      map[string]bool
	// wasShared holds the partitions of the shared files that are dissolved, whose rows stay together.
	wasShared map[string]bool
}

func (v *inventory) edit(metadata table.Metadata) *deleteEdit {
	return &deleteEdit{inventory: v, metadata: metadata, pending: positions{}, dissolved: map[string]bool{}, wasShared: map[string]bool{}}
}

// admit makes files that the commit adds possible targets.
func (e *deleteEdit) admit(files []iceberg.DataFile) {
	for _, file := range files {
		e.byPath[file.FilePath()] = dataFile{DataFile: file}
	}
}

// drop removes a delete file whose rows are seen to already.
func (e *deleteEdit) drop(file deleteFile) {
	e.removed, e.dissolved[snapshot.Identity(file)] = append(e.removed, file.DataFile), true
}

// dissolve removes a delete file, and keeps those of its rows that do not dangle.
func (e *deleteEdit) dissolve(ctx context.Context, file deleteFile) error {
	if e.dissolved[snapshot.Identity(file)] {
		return nil
	}
	if e.drop(file); file.target != "" && !e.holds(file.target) {
		return nil
	}
	if file.target == "" {
		e.wasShared[layout.PartitionOf(file)] = true
	}
	some, err := e.read(ctx, file)
	for target, rows := range some {
		if e.holds(target) {
			e.pending.of(target).Or(rows)
		}
	}
	return err
}

// write stores the pending rows, whose data files the table holds.
func (e *deleteEdit) write(ctx context.Context) error {
	if e.metadata.Version() >= snapshot.VectorVersion {
		return e.writeAsVectors(ctx)
	}
	groups := e.groupTargets()
	files := make([]iceberg.DataFile, len(groups))
	var writers errgroup.Group
	writers.SetLimit(fileWriters)
	for i, group := range groups {
		writers.Go(func() (err error) {
			files[i], err = e.writePositionDeletes(e.metadata, group)
			return err
		})
	}
	err := writers.Wait()
	e.added = slices.DeleteFunc(files, func(file iceberg.DataFile) bool { return file == nil })
	return err
}

// writeAsVectors leaves each data file one vector, which holds all its earlier
// deletes. Position delete files from before an upgrade all go at once.
func (e *deleteEdit) writeAsVectors(ctx context.Context) (err error) {
	for _, goes := range []func(deleteFile) bool{
		func(file deleteFile) bool { return !file.isVector() },
		func(file deleteFile) bool { return e.pending[file.target] != nil },
	} {
		for i := 0; i < len(e.deletes) && err == nil; i++ {
			if goes(e.deletes[i]) {
				err = e.dissolve(ctx, e.deletes[i])
			}
		}
	}
	if err == nil && len(e.pending) > 0 {
		e.added, err = e.writeVectors(e.metadata, e.pending)
	}
	return err
}

// groupTargets returns the content of each position delete file.
func (e *deleteEdit) groupTargets() (groups []positions) {
	touched := map[string]positions{}
	for target, rows := range e.pending {
		partition := layout.PartitionOf(e.byPath[target])
		if touched[partition] == nil {
			touched[partition] = positions{}
		}
		touched[partition][target] = rows
	}
	var sizes map[string]partitionSize
	if len(e.pending) > fewTargets {
		sizes = e.partitionSizes()
	}
	for _, partition := range slices.Sorted(maps.Keys(touched)) {
		// Many rows of one data file stay apart, so that they are not rewritten whenever another goes.
		shared := maps.Clone(touched[partition])
		maps.DeleteFunc(shared, func(_ string, rows *roaring.Bitmap) bool { return rows.GetCardinality() >= slightDeletes })
		if len(shared) > 1 && shared.count() <= maxSharedRows && (e.wasShared[partition] || e.widespread(touched[partition], sizes[partition])) {
			groups = append(groups, shared)
		} else {
			shared = nil
		}
		for _, target := range slices.Sorted(maps.Keys(touched[partition])) {
			if shared[target] == nil {
				groups = append(groups, positions{target: e.pending[target]})
			}
		}
	}
	return groups
}

type partitionSize struct {
	rows                   int64
	dataFiles, deleteFiles int
}

func (e *deleteEdit) partitionSizes() map[string]partitionSize {
	sizes := map[string]partitionSize{}
	for _, file := range e.byPath {
		partition := layout.PartitionOf(file)
		size := sizes[partition]
		size.rows, size.dataFiles = size.rows+file.Count(), size.dataFiles+1
		sizes[partition] = size
	}
	for _, file := range e.deletes {
		partition := layout.PartitionOf(file)
		size := sizes[partition]
		size.deleteFiles++
		sizes[partition] = size
	}
	return sizes
}

// widespread reports whether the data files of one partition that lose rows should share a delete file.
func (e *deleteEdit) widespread(touched positions, partition partitionSize) bool {
	var rows int64
	for target := range touched {
		rows += e.byPath[target].Count()
	}
	crowded := partition.deleteFiles > manyTargets+filesPerTarget*partition.dataFiles
	return len(touched) > manyTargets || len(touched) > fewTargets && (2*rows >= partition.rows || crowded)
}

// committed frees the cache of the files that are gone.
func (e *deleteEdit) committed() {
	for identity := range e.dissolved {
		e.known.Drop(identity)
	}
}

// removeUnused deletes files that no commit can have made a table's. A file left behind only takes room.
func (l *Lake) removeUnused(files []iceberg.DataFile) {
	for i, file := range files {
		if i == 0 || file.FilePath() != files[i-1].FilePath() {
			_ = l.store.Remove(file.FilePath())
		}
	}
}
