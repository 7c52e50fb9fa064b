package lake

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/snapshot"
)

// A delete file for each data file lets a reader open only what it needs, and
// another engine compact the files that are left alone. So files share one only if
// they are many, or are more than a few and most of their partition.
const (
	fewTargets  = 2
	manyTargets = 32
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
}

func (v *inventory) edit(metadata table.Metadata) *deleteEdit {
	return &deleteEdit{inventory: v, metadata: metadata, pending: positions{}, dissolved: map[string]bool{}}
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
	touched, touchedRows, allRows := map[string]positions{}, map[string]int64{}, map[string]int64{}
	for target, rows := range e.pending {
		partition := layout.PartitionOf(e.byPath[target])
		if touched[partition] == nil {
			touched[partition] = positions{}
		}
		touched[partition][target] = rows
		touchedRows[partition] += e.byPath[target].Count()
	}
	if len(e.pending) > fewTargets {
		for _, file := range e.byPath {
			allRows[layout.PartitionOf(file)] += file.Count()
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(touched)) {
		all := touched[partition]
		widespread := len(all) > manyTargets || len(all) > fewTargets && 2*touchedRows[partition] >= allRows[partition]
		if widespread && all.count() <= maxSharedRows {
			groups = append(groups, all)
			continue
		}
		for _, target := range slices.Sorted(maps.Keys(all)) {
			groups = append(groups, positions{target: all[target]})
		}
	}
	return groups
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
