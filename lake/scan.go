package lake

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/filter"
)

// A scan reads one file at a time, since iceberg-go would hold the whole of a second one.
const (
	scanBatchRows = 4096
	scanFiles     = 1
)

// ScanOptions narrow a scan. The zero value reads the source's columns of every current row.
type ScanOptions struct {
	// Columns are the columns to return, in order.
	Columns []string
	// WeirColumns adds Weir's own columns.
	WeirColumns bool
	// Filter is a condition like those of SQL's WHERE: comparisons, IN and IS
	// NULL, joined with AND, OR, NOT and parentheses.
	Filter string
	// Limit is the most rows to return; 0 means all.
	Limit int64
	// Snapshot, or else AsOf, reads the table as it was then.
	Snapshot int64
	AsOf     time.Time
	// Branch, without either, reads that branch or tag instead of main.
	Branch string
}

// Rows is the result of a scan.
type Rows struct {
	Schema *arrow.Schema
	// Batches reads the rows as it is iterated, in no particular order, and ends
	// at the first error. A batch is valid until the next one.
	Batches iter.Seq2[arrow.RecordBatch, error]
}

// Scan reads one snapshot of a table.
func (l *Lake) Scan(ctx context.Context, name cdc.TableName, options ScanOptions) (*Rows, error) {
	loaded, err := l.load(ctx, name)
	if errors.Is(err, ErrNoTable) {
		return nil, l.suggestTable(ctx, name, err)
	}
	if err != nil {
		return nil, err
	}
	return l.scanTable(ctx, loaded, options)
}

func (l *Lake) suggestTable(ctx context.Context, name cdc.TableName, missing error) error {
	tables, err := l.Tables(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, table := range tables {
		names = append(names, table.String())
	}
	remedy := "it appears once `weir run` has copied it"
	if len(names) > 0 {
		remedy = "the nearest is " + filter.Nearest(name.String(), names)
	}
	return &cdc.Problem{Cause: fmt.Sprintf("the lake has no table %s", name), Remedy: remedy, Permanent: true, Err: missing}
}

func (l *Lake) scanTable(ctx context.Context, source *table.Table, options ScanOptions) (*Rows, error) {
	at, err := scanPoint(source, options)
	if err != nil {
		return nil, err
	}
	schema, err := source.Scan(at).Projection()
	if err != nil {
		return nil, err
	}
	shown, err := scanColumns(schema, options)
	if err != nil {
		return nil, err
	}
	var where *filter.Filter
	needed, pruning := shown, iceberg.BooleanExpression(iceberg.AlwaysTrue{})
	if options.Filter != "" {
		if where, err = filter.Parse(options.Filter, schema); err != nil {
			return nil, err
		}
		needed, pruning = slices.Concat(shown, where.Columns()), where.Expression()
	}

	tasks, err := source.Scan(at, table.WithRowFilter(pruning)).PlanFiles(ctx)
	if err != nil && where != nil {
		// iceberg-go cannot read the statistics of a file written before a column was widened.
		tasks, err = source.Scan(at).PlanFiles(ctx)
	}
	if err != nil {
		return nil, unreadableTable(err)
	}
	for i := range tasks {
		tasks[i].Residual = nil // The filter tests the rows itself.
	}
	if columns := nestedScanColumns(source, schema, needed, tasks); columns != nil {
		read, batches := l.readNested(ctx, columns, tasks)
		selection := newRowSelection(read, shown, where, options.Limit)
		return &Rows{Schema: selection.schema, Batches: selection.apply(ctx, batches)}, nil
	}
	read, batches, err := l.readTasks(ctx, source.Scan(at, selectFields(needed), table.WithArrowBatchSize(scanBatchRows), table.WithMaxConcurrency(scanFiles)), tasks)
	if err != nil {
		return nil, unreadableTable(err)
	}
	selection := newRowSelection(read, shown, where, options.Limit)
	return &Rows{Schema: selection.schema, Batches: selection.apply(ctx, batches)}, nil
}

// scanPoint returns the option that picks the snapshot.
func scanPoint(source *table.Table, options ScanOptions) (table.ScanOption, error) {
	id := options.Snapshot
	if id == 0 && options.AsOf.IsZero() {
		return branchPoint(source.Metadata(), options.Branch)
	}
	if id == 0 {
		if snapshot := source.SnapshotAsOf(options.AsOf.UnixMilli(), true); snapshot != nil {
			return table.WithSnapshotID(snapshot.SnapshotID), nil
		}
		if kept, found := currentAt(source.Metadata(), options.AsOf); found {
			return table.WithSnapshotID(kept), nil
		}
		return nil, noSuchSnapshot(source, "as old as "+options.AsOf.UTC().Format(time.RFC3339Nano))
	}
	if source.SnapshotByID(id) == nil {
		return nil, noSuchSnapshot(source, fmt.Sprint(id))
	}
	return table.WithSnapshotID(id), nil
}

func branchPoint(metadata table.Metadata, branch string) (table.ScanOption, error) {
	if branch == "" || branch == table.MainBranch {
		return func(*table.Scan) {}, nil
	}
	if head, _ := refOf(metadata, branch); head != nil {
		return table.WithSnapshotID(head.SnapshotID), nil
	}
	remedy := "Weir writes only main and, while a contract holds the table, " + HeldBranch
	if branch == HeldBranch {
		remedy = "it has one only while a contract holds its changes; see `weir status`"
	}
	return nil, &cdc.Problem{Cause: "the table has no branch " + branch, Remedy: remedy, Permanent: true}
}

func noSuchSnapshot(source *table.Table, which string) error {
	problem := &cdc.Problem{Cause: "the table has no snapshot " + which, Remedy: "nothing has been published to it yet", Permanent: true}
	if history := slices.Collect(source.Metadata().SnapshotLogs()); len(history) > 0 {
		describe := func(entry table.SnapshotLogEntry) string {
			return fmt.Sprintf("%d at %s", entry.SnapshotID, time.UnixMilli(entry.TimestampMs).UTC().Format(time.RFC3339Nano))
		}
		problem.Remedy = fmt.Sprintf("its history runs from %s to %s", describe(history[0]), describe(history[len(history)-1]))
	}
	return problem
}

// scanColumns returns the exact names of the columns to show, each once.
func scanColumns(schema *iceberg.Schema, options ScanOptions) ([]string, error) {
	var names []string
	add := func(name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range options.Columns {
		column, err := filter.Column(schema, name)
		if err != nil {
			return nil, err
		}
		add(column.Name)
	}
	for _, field := range schema.Fields() {
		if own := strings.HasPrefix(field.Name, cdc.ReservedPrefix); own && options.WeirColumns || (!own || describesRow(field.Name)) && len(options.Columns) == 0 {
			add(field.Name)
		}
	}
	return names, nil
}

// selectFields reads every column if one is wanted whose name iceberg-go takes for its own.
func selectFields(names []string) table.ScanOption {
	if slices.Contains(names, iceberg.RowIDColumnName) || slices.Contains(names, iceberg.LastUpdatedSequenceNumberColumnName) {
		return table.WithSelectedFields("*")
	}
	return table.WithSelectedFields(names...)
}

func unreadableTable(err error) error {
	return &cdc.Problem{Cause: fmt.Sprintf("the table's files cannot be read (%v)", err), Remedy: "check that the warehouse is whole and has not been moved", Err: err}
}

// rowSelection keeps the wanted rows and columns of the batches that are read.
type rowSelection struct {
	schema *arrow.Schema
	// places says where each column of schema is in a batch.
	places []int
	where  *filter.Filter
	limit  int64
}

func newRowSelection(read *arrow.Schema, shown []string, where *filter.Filter, limit int64) rowSelection {
	places, fields := make([]int, len(shown)), make([]arrow.Field, len(shown))
	for i, name := range shown {
		places[i] = read.FieldIndices(name)[0]
		fields[i] = read.Field(places[i])
	}
	return rowSelection{arrow.NewSchema(fields, nil), places, where, limit}
}

func (s rowSelection) apply(ctx context.Context, batches iter.Seq2[arrow.RecordBatch, error]) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		var count int64
		for batch, err := range batches {
			if err == nil {
				batch, err = s.keep(ctx, batch)
			}
			if err != nil {
				yield(nil, unreadableTable(err))
				return
			}
			if s.limit > 0 && count+batch.NumRows() >= s.limit {
				yield(batch.NewSlice(0, s.limit-count), nil)
				return
			}
			if count += batch.NumRows(); batch.NumRows() > 0 && !yield(batch, nil) {
				return
			}
		}
	}
}

func (s rowSelection) keep(ctx context.Context, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(s.places))
	for i, place := range s.places {
		columns[i] = batch.Column(place)
	}
	shown := array.NewRecordBatch(s.schema, columns, batch.NumRows())
	if s.where == nil {
		return shown, nil
	}
	passed := s.where.Match(batch)
	rows, columns, err := columnar.Filter(ctx, len(passed), columns, func(row int) bool { return passed[row] })
	if err != nil || rows == 0 {
		return shown.NewSlice(0, 0), err
	}
	return array.NewRecordBatch(s.schema, columns, int64(rows)), nil
}

// describesRow reports whether a row would be misread without one of Weir's own columns.
func describesRow(name string) bool {
	return slices.Contains([]string{"deleted", "op", "sequence", "shard"}, strings.TrimPrefix(name, cdc.ReservedPrefix))
}
