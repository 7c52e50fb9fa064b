package lake

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/parquetfile"
	"github.com/weir/weir/lake/internal/snapshot"
)

const (
	propertyLedgerLast = "weir.last-checkpoint"
	// A ledger's rows are its history, so its snapshots only serve reads under way.
	ledgerSnapshotsKept = 10
	// With this many an append expires them itself, since nothing else has.
	ledgerSnapshotsMax = 64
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
	if err := g.checkVacant(ctx); err != nil {
		return nil, err
	}
	base, files := g.table.Metadata, g.lake.store
	schema, updates := adoptSchema(base, ledgerColumns())
	location := fmt.Sprintf("%s/data/%d-%d-%s.parquet", base.Location(), entry.Epoch, entry.Number, uuid.New())
	file, err := g.writeEntries(location, []Entry{entry})
	if err != nil {
		return nil, err
	}
	_, added, err := snapshot.Write(files, base, snapshot.Change{Schema: schema, Data: []iceberg.DataFile{file}})
	if err != nil {
		return nil, err
	}
	updates = append(append(updates, added...), table.NewSetPropertiesUpdate(iceberg.Properties{propertyLedgerLast: strconv.FormatUint(entry.Number, 10)}))
	next, expiry, err := g.commit(ctx, updates, ledgerSnapshotsMax)
	_, _ = expiry.Purge(ctx) // A file left behind only takes room.
	return next, err
}

// commit also expires all but the last few snapshots, if there are more than limit.
func (g *Ledger) commit(ctx context.Context, updates []table.Update, limit int) (*Ledger, Expiry, error) {
	var expired []table.Snapshot
	if base := g.table.Metadata; len(base.Snapshots()) > limit {
		byID := snapshotsByID(base)
		line := ancestry(byID, base.CurrentSnapshot().SnapshotID)
		keep := claimed(base, byID, tenures(base, byID))
		for _, s := range line[:min(len(line), ledgerSnapshotsKept)] {
			keep[s.SnapshotID] = true
		}
		var ids []int64
		for id, s := range byID {
			if !keep[id] {
				expired, ids = append(expired, s), append(ids, id)
			}
		}
		if len(ids) > 0 {
			updates = append(updates, table.NewRemoveSnapshotsUpdate(ids, false))
		}
	}
	next, err := g.lake.catalog.Commit(ctx, g.table, updates)
	if err != nil {
		return nil, Expiry{}, err
	}
	return &Ledger{g.lake, next}, Expiry{g.lake, next.Metadata, expired}, nil
}

func (g *Ledger) writeEntries(location string, entries []Entry) (iceberg.DataFile, error) {
	var numbers, epochs, times []int64
	var hashes, bodies []string
	for _, e := range entries {
		numbers, epochs, times = append(numbers, int64(e.Number)), append(epochs, int64(e.Epoch)), append(times, e.Time.UnixMicro())
		hashes, bodies = append(hashes, e.Hash), append(bodies, e.Body)
	}
	values := []arrow.Array{
		parquetfile.Longs(numbers...), parquetfile.Longs(epochs...), parquetfile.Longs(times...), parquetfile.Strings(hashes...), parquetfile.Strings(bodies...),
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
