package lake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/snapshot"
	"github.com/weir/weir/lake/internal/store"
)

const (
	propertyLedgerLast = "weir.last-checkpoint"
	// A ledger's rows are its history, so its snapshots only serve reads under way.
	ledgerSnapshotsKept = 20
)

const (
	idEntryNumber = iota + 1
	idEntryEpoch
	idEntryTime
	idEntryHash
	idEntryBody
)

func ledgerColumns() []cdc.Column {
	return []cdc.Column{
		{ID: idEntryNumber, Name: "checkpoint", Type: cdc.Type{Kind: cdc.Long}},
		{ID: idEntryEpoch, Name: "epoch", Type: cdc.Type{Kind: cdc.Long}},
		{ID: idEntryTime, Name: "committed_at", Type: cdc.Type{Kind: cdc.TimestampTZ}},
		{ID: idEntryHash, Name: "hash", Type: cdc.Type{Kind: cdc.String}},
		{ID: idEntryBody, Name: "body", Type: cdc.Type{Kind: cdc.String}},
	}
}

// Entry is one row of a ledger.
type Entry struct {
	Number, Epoch uint64
	Time          time.Time
	Hash, Body    string
}

// Ledger is one version of an append-only Iceberg table of numbered entries.
type Ledger struct {
	lake  *Lake
	table *catalog.Table
}

// Ledger returns a ledger's current version. One that does not exist is empty.
func (l *Lake) Ledger(ctx context.Context, name cdc.TableName) (*Ledger, error) {
	loaded, err := l.loadOrDraft(ctx, name, iceberg.Properties{propertyLedgerLast: "0"})
	if err != nil {
		return nil, err
	}
	if _, err := strconv.ParseUint(loaded.Metadata.Properties()[propertyLedgerLast], 10, 64); err != nil {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("the lake's table %s is not a log of Weir's", name), Remedy: "rename it or the pipeline", Permanent: true}
	}
	return &Ledger{l, loaded}, l.checkHome(loaded.Metadata.Location())
}

// ID tells the ledger from any earlier one of its name, once it has an entry.
func (g *Ledger) ID() string { return g.table.Metadata.TableUUID().String() }

// Last returns the number of the last entry, or 0.
func (g *Ledger) Last() uint64 {
	last, _ := strconv.ParseUint(g.table.Metadata.Properties()[propertyLedgerLast], 10, 64)
	return last
}

// Append adds an entry if the ledger is still at this version, and returns the
// next. After an error other than ErrConflict the outcome is unknown.
func (g *Ledger) Append(ctx context.Context, entry Entry) (*Ledger, error) {
	base, files := g.table.Metadata, g.lake.store
	schema, updates := adoptSchema(base, ledgerColumns())
	location := fmt.Sprintf("%s/data/%d-%d-%s.parquet", base.Location(), entry.Epoch, entry.Number, uuid.New())
	file, err := g.writeEntry(location, entry)
	if err != nil {
		return nil, err
	}
	_, added, err := snapshot.Write(files, base, snapshot.Change{Schema: schema, Data: []iceberg.DataFile{file}})
	if err != nil {
		return nil, err
	}
	updates = append(append(updates, added...), table.NewSetPropertiesUpdate(iceberg.Properties{propertyLedgerLast: strconv.FormatUint(entry.Number, 10)}))
	expired := base.Snapshots()
	expired = expired[:max(0, len(expired)-ledgerSnapshotsKept)]
	for _, old := range expired {
		updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{old.SnapshotID}, false))
	}
	next, err := g.lake.catalog.Commit(ctx, g.table, updates)
	if err != nil {
		return nil, err
	}
	for _, old := range expired {
		_ = files.Remove(old.ManifestList) // A file left behind only takes room.
	}
	return &Ledger{g.lake, next}, nil
}

func (g *Ledger) writeEntry(location string, entry Entry) (iceberg.DataFile, error) {
	values := []arrow.Array{
		parquetfile.Longs(int64(entry.Number)), parquetfile.Longs(int64(entry.Epoch)), parquetfile.Longs(entry.Time.UnixMicro()),
		parquetfile.Strings(entry.Hash), parquetfile.Strings(entry.Body),
	}
	var columns []parquetfile.Column
	for i, column := range ledgerColumns() {
		columns = append(columns, parquetfile.Column{Column: column, Values: values[i]})
	}
	var content bytes.Buffer
	if err := parquetfile.Write(&content, columns); err != nil {
		return nil, err
	}
	if err := g.lake.store.WriteFile(location, content.Bytes()); err != nil {
		return nil, err
	}
	return describeDataFile(ledgerColumns(), location, content.Bytes())
}

// Read returns the entries that exist from first to last, in order.
func (g *Ledger) Read(ctx context.Context, first, last uint64) ([]Entry, error) {
	var entries []Entry
	err := snapshot.Files(g.lake.store, g.table.Metadata.CurrentSnapshot(), func(listed iceberg.ManifestEntry) error {
		file := listed.DataFile()
		low, high := file.LowerBoundValues()[idEntryNumber], file.UpperBoundValues()[idEntryNumber]
		outside := len(low) == 8 && len(high) == 8 && (binary.LittleEndian.Uint64(low) > last || binary.LittleEndian.Uint64(high) < first)
		if outside || file.ContentType() != iceberg.EntryContentData {
			return nil
		}
		ids := []int{idEntryNumber, idEntryEpoch, idEntryTime, idEntryHash, idEntryBody}
		return g.lake.readColumns(ctx, file.FilePath(), ids, func(_ int, columns []arrow.Array) error {
			read, ok := entriesOf(columns)
			if !ok {
				return store.Unreadable(file.FilePath(), errors.New("it lacks the columns of a log"))
			}
			entries = append(entries, slices.DeleteFunc(read, func(e Entry) bool { return e.Number < first || e.Number > last })...)
			return nil
		})
	})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Number, b.Number) })
	return entries, err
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
