package verify

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weir/weir/cdc"
)

// witness is the pass that follows the table, live, from the baseline to past the end
// of its read. The reader cannot do that: once a read is asked for, the source leaves
// to it, without a word, whatever the binlog does not spell out.
type witness struct {
	pass
	spools map[cdc.TableName]*spool
}

func (a *attempt) witness(ctx context.Context) error {
	if a.parentDoubt != nil {
		return a.parentDoubt
	}
	w := &witness{pass: pass{attempt: a}, spools: map[cdc.TableName]*spool{}}
	defer func() {
		for _, s := range w.spools {
			_ = s.file.Close() // Nothing in it is needed.
		}
	}()
	return w.run(ctx, w, nil, slices.AppendSeq(slices.Clone(a.survey.feeds), maps.Keys(a.survey.parents)))
}

func (w *witness) Decide(d cdc.Decision) { w.check(d) }

func (w *witness) Append(ctx context.Context, changes *cdc.Batch) (err error) {
	if changes.Table == w.table && w.tally.keyed() {
		if err := w.fits(changes); err != nil {
			return err
		}
		if err := w.tally.addChanges(ctx, changes); err != nil {
			return err
		}
	}
	if changes.After.Len() == 0 || w.holdings[changes.Table] == nil {
		return nil
	}
	if w.spools[changes.Table] == nil {
		s, err := newSpool(w.Scratch, changes.Schema)
		if err != nil {
			return err
		}
		w.spools[changes.Table] = s
	}
	return w.spools[changes.Table].add(changes)
}

func (w *witness) Cut(_ context.Context, cut cdc.Cut) error {
	if cut.CaughtUp {
		return errPassOver
	}
	return nil
}

func (w *witness) Recall(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	held := w.holdings[table]
	if held == nil {
		return cdc.ErrUnavailable
	}
	visitAfter := func(rows *cdc.Batch) error {
		if rows.After.Len() == 0 {
			return nil
		}
		return visit(&cdc.Batch{Table: table, Schema: schema, After: rows.After})
	}
	if err := held.rows(ctx, schema, visitAfter); err != nil {
		return err
	}
	if err := held.changes(ctx, schema, visitAfter); err != nil || w.spools[table] == nil {
		return err
	}
	return w.spools[table].each(schema, visitAfter)
}

// spool keeps a table's after images on disk.
type spool struct {
	file   *os.File
	writer *ipc.Writer
	layout *arrow.Schema
	// schema is nil once rows of another have come.
	schema *cdc.Schema
}

func newSpool(folder string, schema *cdc.Schema) (*spool, error) {
	file, err := scratchFile(folder)
	if err != nil {
		return nil, err
	}
	var fields []arrow.Field
	for _, column := range schema.Columns {
		fields = append(fields, arrow.Field{Name: column.Name, Type: column.Type.Arrow(), Nullable: true})
	}
	layout := arrow.NewSchema(fields, nil)
	return &spool{file, ipc.NewWriter(file, ipc.WithSchema(layout)), layout, schema}, nil
}

func (s *spool) add(rows *cdc.Batch) error {
	if s.schema == nil || !sameShape(rows.Schema, s.schema) {
		s.schema = nil
		return nil
	}
	return noScratch(s.writer.Write(array.NewRecordBatch(s.layout, rows.After.Columns, int64(rows.After.Len()))))
}

func (s *spool) each(schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	var places []int
	for _, column := range schema.Columns {
		if s.schema == nil || s.schema.Index(column.ID) < 0 || s.schema.Columns[s.schema.Index(column.ID)].Type != column.Type {
			return cdc.ErrUnavailable
		}
		places = append(places, s.schema.Index(column.ID))
	}
	in, err := ipc.NewReader(fromStart(s.file))
	for err == nil && in.Next() {
		read := in.RecordBatch()
		read.Retain() // Whoever is given the rows may keep them.
		rows := &cdc.Batch{After: cdc.Images{Origins: []cdc.Origin{{Rows: int(read.NumRows())}}}}
		for _, place := range places {
			rows.After.Columns = append(rows.After.Columns, read.Column(place))
		}
		err = visit(rows)
	}
	if err != nil {
		return err
	}
	return noScratch(in.Err())
}
