package lake

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/weir/weir/lake/internal/snapshot"
	"github.com/weir/weir/lake/internal/store"
)

// A ledger's files of like length merge 32 at a time until they are full, so that an entry
// is rewritten three times or so, and a year of them fills a few hundred files.
const (
	ledgerMergeBits = 5
	// LedgerMergeWidth is the number of appends after which a merge is due.
	LedgerMergeWidth = 1 << ledgerMergeBits

	fullSegmentBytes = 4 << 20
	// maxSegmentText bounds a segment in memory, however well it compresses.
	maxSegmentText = 32 << 20
	maxMergedFiles = 1024
	fullSuffix     = ".full.parquet"
)

// Merge is a segment that has been written to replace some of a ledger's files.
type Merge struct {
	segment  iceberg.DataFile
	replaced []iceberg.DataFile
}

// Bytes returns the segment's size.
func (m *Merge) Bytes() int64 { return m.segment.FileSizeBytes() }

// PrepareMerge writes the next segment, or returns nil if none is due. Appends may go on meanwhile.
func (g *Ledger) PrepareMerge(ctx context.Context) (*Merge, error) {
	// The last entry stays by itself, since every reader begins with it.
	files, err := g.files(1, max(g.Last(), 1)-1)
	if err != nil {
		return nil, err
	}
	due, oldest := dueForMerge(files)
	if len(due) == 0 {
		return nil, nil
	}
	var merge Merge
	var entries []Entry
	var text, size int64
	for _, file := range due[:min(len(due), maxMergedFiles)] {
		if oldest && size >= fullSegmentBytes || text >= maxSegmentText {
			break
		}
		read, err := g.readFiles(ctx, []ledgerFile{file}, file.low, file.high)
		if err != nil {
			return nil, err
		}
		if int64(len(read)) != file.Count() {
			return nil, store.Unreadable(file.FilePath(), errors.New("it lacks some of its entries"))
		}
		for _, entry := range read {
			text += int64(len(entry.Body))
		}
		entries, merge.replaced = append(entries, read...), append(merge.replaced, file.DataFile)
		size += weightOf(file)
	}
	suffix := ".parquet"
	if oldest && size >= fullSegmentBytes || text >= maxSegmentText {
		suffix = fullSuffix
	}
	location := fmt.Sprintf("%s/data/segment-%d-%s%s", g.table.Metadata.Location(), entries[0].Number, uuid.New(), suffix)
	merge.segment, err = g.writeEntries(location, entries)
	return &merge, err
}

// weightOf leaves out about what a small file spends on its footer and loses by being compressed alone.
func weightOf(file ledgerFile) int64 {
	const overheadBytes = 4 << 10
	return max(file.FileSizeBytes()-overheadBytes, 0)
}

// dueForMerge chooses among the files after the last full one, and says whether it begins with the oldest of them.
func dueForMerge(files []ledgerFile) (due []ledgerFile, oldest bool) {
	var size int64
	open := len(files)
	for ; open > 0; open-- {
		file := files[open-1]
		if strings.HasSuffix(file.FilePath(), fullSuffix) || !file.dense() || file.FileSizeBytes() >= maxSegmentText {
			break
		}
		size += weightOf(file)
	}
	if files = files[open:]; size >= fullSegmentBytes {
		return files, true
	}
	tierOf := func(file ledgerFile) int { return (bits.Len64(uint64(file.Count())) - 1) / ledgerMergeBits }
	// The newest files, back to the oldest of the highest tier that has enough.
	highest, peers := 0, 0
	for i, file := range slices.Backward(files) {
		if tierOf(file) > highest {
			highest, peers = tierOf(file), 0
		}
		if tierOf(file) == highest {
			peers++
		}
		if peers >= LedgerMergeWidth {
			due, oldest = files[i:], i == 0
		}
	}
	return due, oldest
}

// CommitMerge puts a segment in the place of its files if the ledger is still at this
// version, and expires old snapshots. After an error other than ErrConflict the outcome is unknown.
func (g *Ledger) CommitMerge(ctx context.Context, merge *Merge) (*Ledger, Expiry, error) {
	base := g.table.Metadata
	change := snapshot.Change{Schema: base.CurrentSchema(), Rewrite: true, Removed: merge.replaced, Data: []iceberg.DataFile{merge.segment}}
	_, updates, err := snapshot.Write(g.lake.store, base, change)
	if err != nil {
		_ = g.lake.store.Remove(merge.segment.FilePath()) // A file left behind only takes room.
		return nil, Expiry{}, err
	}
	return g.commit(ctx, updates, ledgerSnapshotsKept)
}

// RemoveOrphans deletes the files in the ledger's folder that nothing reaches.
func (g *Ledger) RemoveOrphans(ctx context.Context, sweep Sweep) (Removed, error) {
	return g.lake.sweepTable(ctx, g.table, sweep, false)
}
