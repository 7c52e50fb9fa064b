// Package reshape turns a source table's batches into a lake table's, a whole column at a time.
package reshape

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/internal/history"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// The ids of a history table's own columns.
const (
	OpColumn       = history.OpColumn
	SequenceColumn = 1019
)

// The values of OpColumn.
const (
	OpRead   = "read"
	OpInsert = "insert"
	OpUpdate = "update"
	// OpUpdateBefore is the old row of an update whose new row does not identify it.
	OpUpdateBefore = "update_before"
	OpDelete       = "delete"
	OpTruncate     = history.OpTruncate
	OpReread       = history.OpReread
)

// Input says which of a source's columns fills one of the lake's.
type Input struct {
	Place  int
	Type   cdc.Type
	Hashed bool
}

// Plan maps batches of one schema to a lake table. It does not change, so any goroutine may use it.
type Plan struct {
	Table  cdc.TableName
	Schema *cdc.Schema
	Shard  string
	Mode   ruleset.Mode
	// Inputs is by the lake's ids. A column without one is null.
	Inputs map[int]Input
	// Key holds the places of the source's key columns.
	Key     []int
	MaskKey []byte
}

// Changes reshapes changes. In a history they are numbered from sequence on,
// with at most one number for each image.
func (p *Plan) Changes(ctx context.Context, changes *cdc.Batch, sequence int64) (*cdc.Batch, error) {
	out := p.batch(changes)
	after, err := p.project(ctx, changes.After)
	if err != nil {
		return nil, err
	}
	if p.Mode == ruleset.Mirror {
		out.After, out.Retractions = after, changes.Retractions
		out.Before, err = p.project(ctx, changes.Before)
		return out, err
	}
	rows, ops := p.flatten(changes)
	if out.After = after; len(rows) > after.Len() {
		before, err := p.project(ctx, changes.Before)
		if err != nil {
			return nil, err
		}
		if out.After, err = interleave(after, before, rows); err != nil {
			return nil, err
		}
	}
	p.stamp(out.After, func(row int) (string, int64) { return ops[row], sequence + int64(row) })
	return out, nil
}

// Chunk reshapes rows that were read. In a history they all get one sequence number.
func (p *Plan) Chunk(ctx context.Context, rows *cdc.Batch, sequence int64) (_ *cdc.Batch, err error) {
	out := p.batch(rows)
	if out.After, err = p.project(ctx, rows.After); err != nil {
		return nil, err
	}
	p.stamp(out.After, func(int) (string, int64) { return OpRead, sequence })
	return out, nil
}

// Marker returns a history's row that has an operation and no values.
func (p *Plan) Marker(op string, sequence int64, position string, unixMicros int64) *cdc.Batch {
	out := p.batch(&cdc.Batch{})
	out.After.Origins = []cdc.Origin{{Rows: 1, Position: position, UnixMicros: unixMicros}}
	for _, column := range p.Schema.Columns {
		out.After.Columns = append(out.After.Columns, p.constant(column, 1))
	}
	p.stamp(out.After, func(int) (string, int64) { return op, sequence })
	return out
}

func (p *Plan) batch(from *cdc.Batch) *cdc.Batch {
	return &cdc.Batch{Table: p.Table, Schema: p.Schema, Shard: p.Shard, NulledDates: from.NulledDates}
}

// project shares the arrays that stay as they are. The mode's columns are null until stamp.
func (p *Plan) project(ctx context.Context, images cdc.Images) (cdc.Images, error) {
	rows := images.Len()
	if rows == 0 {
		return cdc.Images{}, nil
	}
	out := cdc.Images{Columns: make([]arrow.Array, len(p.Schema.Columns)), Origins: images.Origins}
	var widener column.Widener
	for i, column := range p.Schema.Columns {
		var err error
		switch input, filled := p.Inputs[column.ID]; {
		case !filled:
			out.Columns[i] = p.constant(column, rows)
		case input.Hashed:
			out.Columns[i], err = hashed(p.MaskKey, images.Columns[input.Place])
		default:
			out.Columns[i], err = widener.Widen(ctx, images.Columns[input.Place], input.Type, column.Type)
		}
		if err != nil {
			return cdc.Images{}, err
		}
	}
	return out, nil
}

func (p *Plan) constant(column cdc.Column, rows int) arrow.Array {
	if column.ID == cdc.ShardColumn {
		return texts(rows, func(int) string { return p.Shard })
	}
	return Nulls(column.Type, rows)
}

func (p *Plan) stamp(images cdc.Images, change func(row int) (op string, sequence int64)) {
	rows := images.Len()
	for i := range images.Columns {
		switch p.Schema.Columns[i].ID {
		case cdc.DeletedColumn:
			images.Columns[i] = booleans(rows, func(row int) bool { op, _ := change(row); return op == OpDelete || op == OpUpdateBefore })
		case OpColumn:
			images.Columns[i] = texts(rows, func(row int) string { op, _ := change(row); return op })
		case SequenceColumn:
			images.Columns[i] = longs(rows, func(row int) int64 { _, sequence := change(row); return sequence })
		}
	}
}
