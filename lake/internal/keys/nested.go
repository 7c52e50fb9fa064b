package keys

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
)

// innerSignature names the fields inside the columns, since a row's key changes when one comes or goes.
func innerSignature(columns []cdc.Column) string {
	var ids []int
	for _, column := range columns {
		for _, field := range column.Type.Inner() {
			ids = append(ids, field.ID)
		}
	}
	if slices.Sort(ids); len(ids) == 0 {
		return ""
	}
	return fmt.Sprint(" holding ", ids)
}

// columnEncoder takes a nested column as a batch or as any file of the table has it.
func columnEncoder(schema *cdc.Schema, place int, values arrow.Array) (cellFunc, error) {
	if values == nil || !arrow.IsNested(values.DataType().ID()) {
		return fieldEncoder(cdc.Type{}, values)
	}
	at := schema.Index(Columns(schema)[place])
	if at < 0 {
		return cellEncoder(values)
	}
	column := schema.Columns[at]
	widened := columnar.Widen(values, column.Type)
	if widened == nil {
		return nil, fmt.Errorf("column %s is stored as %s, which does not widen to %s", column.Name, values.DataType(), column.Type)
	}
	return fieldEncoder(column.Type, widened)
}

func fieldEncoder(t cdc.Type, values arrow.Array) (_ cellFunc, err error) {
	var cell cellFunc
	if t.Nested() {
		cell, err = nestedEncoder(t, values)
	} else {
		cell, err = cellEncoder(values)
	}
	if err != nil || values == nil || values.NullN() == 0 {
		return cell, err
	}
	return func(key []byte, row int) []byte {
		if values.IsNull(row) {
			return append(key, tagNull)
		}
		return cell(key, row)
	}, nil
}

// nestedEncoder puts fields in the order of their ids, which neither a move nor a rename changes.
func nestedEncoder(t cdc.Type, values arrow.Array) (cellFunc, error) {
	fields, children := t.Fields.All(), columnar.Children(values)
	order := make([]int, len(fields))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return fields[a].ID - fields[b].ID })
	inner := &Encoder{}
	for _, i := range order {
		cell, err := fieldEncoder(fields[i].Type, children[i])
		if err != nil {
			return nil, err
		}
		inner.cells = append(inner.cells, cell)
	}
	lists, ok := values.(array.ListLike)
	if !ok {
		return func(key []byte, row int) []byte { return inner.appendCells(append(key, tagValue), row) }, nil
	}
	return func(key []byte, row int) []byte {
		first, end := lists.ValueOffsets(row)
		key = binary.AppendUvarint(append(key, tagValue), uint64(end-first))
		if t.Kind == cdc.Map {
			return inner.appendUnordered(key, int(first), int(end))
		}
		for ; first < end; first++ {
			key = inner.appendCells(key, int(first))
		}
		return key
	}, nil
}

// appendUnordered gives equal maps equal bytes, in whatever order a source lists their entries.
func (e *Encoder) appendUnordered(key []byte, first, end int) []byte {
	entries := make([][]byte, 0, end-first)
	e.scratch = e.scratch[:0]
	for row := first; row < end; row++ {
		start := len(e.scratch)
		e.scratch = e.appendCells(e.scratch, row)
		entries = append(entries, e.scratch[start:])
	}
	slices.SortFunc(entries, bytes.Compare)
	for _, entry := range entries {
		key = append(key, entry...)
	}
	return key
}
