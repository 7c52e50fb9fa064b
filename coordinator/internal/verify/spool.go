package verify

import (
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weir/weir/cdc"
)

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
