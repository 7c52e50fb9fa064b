package lake

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/weir/weir/lake/internal/snapshot"
	"github.com/weir/weir/lake/internal/store"
)

var errEnough = errors.New("nothing more is needed")

// ledgerFile is a data file of a ledger. Where a bound is unknown it is the widest.
type ledgerFile struct {
	iceberg.DataFile
	low, high uint64
}

func boundOf(bounds map[int][]byte, id int, unknown uint64) uint64 {
	if len(bounds[id]) != 8 {
		return unknown
	}
	return binary.LittleEndian.Uint64(bounds[id])
}

// dense reports whether the file has every entry between its bounds, which another engine's may not.
func (f ledgerFile) dense() bool { return f.high-f.low+1 == uint64(f.Count()) }

// files returns, in order, those that may hold entries from first to last.
func (g *Ledger) files(first, last uint64) (files []ledgerFile, err error) {
	first, last = max(first, 1), min(last, g.Last())
	var found uint64
	err = snapshot.Files(g.lake.store, g.table.Metadata.CurrentSnapshot(), func(listed iceberg.ManifestEntry) error {
		data := listed.DataFile()
		file := ledgerFile{data, boundOf(data.LowerBoundValues(), idEntryNumber, 0), boundOf(data.UpperBoundValues(), idEntryNumber, math.MaxUint64)}
		if data.ContentType() != iceberg.EntryContentData || max(file.low, first) > min(file.high, last) {
			return nil
		}
		if files = append(files, file); file.dense() {
			found += min(file.high, last) - max(file.low, first) + 1
		}
		if found > last-first {
			return errEnough // The newest entries are in the first manifests.
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	slices.SortFunc(files, func(a, b ledgerFile) int { return cmp.Compare(a.low, b.low) })
	return files, err
}

// Read returns the entries that exist from first to last, in order.
func (g *Ledger) Read(ctx context.Context, first, last uint64) ([]Entry, error) {
	files, err := g.files(first, last)
	if err != nil {
		return nil, err
	}
	return g.readFiles(ctx, files, first, last)
}

// ReadSome is Read that may stop early, but only at the end of a file, and not before it has some entries.
func (g *Ledger) ReadSome(ctx context.Context, first, last, some uint64) ([]Entry, error) {
	files, err := g.files(first, min(last, first+some-1))
	if err != nil || len(files) == 0 {
		return nil, err
	}
	if end := files[len(files)-1]; end.dense() {
		return g.readFiles(ctx, files, first, min(last, end.high))
	}
	return g.readFiles(ctx, files, first, min(last, first+some-1))
}

func (g *Ledger) readFiles(ctx context.Context, files []ledgerFile, first, last uint64) (entries []Entry, err error) {
	ids := []int{idEntryNumber, idEntryEpoch, idEntryTime, idEntryHash, idEntryBody}
	for _, file := range files {
		if err := g.lake.readColumns(ctx, file.FilePath(), ids, func(_ int, columns []arrow.Array) error {
			read, ok := entriesOf(columns)
			if !ok {
				return errNoLog(file)
			}
			entries = append(entries, slices.DeleteFunc(read, func(e Entry) bool { return e.Number < first || e.Number > last })...)
			return nil
		}); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Number, b.Number) })
	return entries, nil
}

func errNoLog(file ledgerFile) error {
	return store.Unreadable(file.FilePath(), errors.New("it lacks the columns of a log"))
}

// FirstSince returns the lowest number from first on whose entry is not older than a time, or else Last.
func (g *Ledger) FirstSince(ctx context.Context, first uint64, since time.Time) (uint64, error) {
	files, err := g.files(first, g.Last())
	lowest := g.Last()
	for _, file := range files {
		if err != nil || file.low >= lowest || int64(boundOf(file.UpperBoundValues(), idEntryTime, math.MaxInt64)) < since.UnixMicro() {
			continue
		}
		err = g.lake.readColumns(ctx, file.FilePath(), []int{idEntryNumber, idEntryTime}, func(rows int, columns []arrow.Array) error {
			numbers, ok1 := columns[0].(*array.Int64)
			times, ok2 := columns[1].(*array.Timestamp)
			if !ok1 || !ok2 {
				return errNoLog(file)
			}
			for row := range rows {
				if number := uint64(numbers.Value(row)); number >= first && int64(times.Value(row)) >= since.UnixMicro() {
					lowest = min(lowest, number)
				}
			}
			return nil
		})
	}
	return lowest, err
}

func entriesOf(columns []arrow.Array) (entries []Entry, ok bool) {
	numbers, ok1 := columns[0].(*array.Int64)
	epochs, ok2 := columns[1].(*array.Int64)
	times, ok3 := columns[2].(*array.Timestamp)
	hashes, ok4 := columns[3].(*array.String)
	bodies, ok5 := columns[4].(*array.String)
	if !ok1 || !ok2 || !ok3 || !ok4 || !ok5 {
		return nil, false
	}
	for row := range numbers.Len() {
		entries = append(entries, Entry{uint64(numbers.Value(row)), uint64(epochs.Value(row)), time.UnixMicro(int64(times.Value(row))), hashes.Value(row), bodies.Value(row)})
	}
	return entries, true
}
