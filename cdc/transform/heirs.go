package transform

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

// A field that gets a type which Iceberg cannot read its old values as has a new id. Heirs map that to the former one.

// hasFormer reports whether a column, or a field inside it, has an heir.
func hasFormer(heirs map[int]int, in ...cdc.Column) bool {
	formers := slices.Collect(maps.Values(heirs))
	return len(formers) > 0 && slices.ContainsFunc(fieldsOf(in), func(c cdc.Column) bool { return slices.Contains(formers, c.ID) })
}

// descends reports whether a field is another, or has taken its place.
func descends(heirs map[int]int, id, from int) bool {
	for range len(heirs) {
		if id != from {
			id = heirs[id]
		}
	}
	return id == from
}

// converted returns changes under a later schema, or [cdc.ErrUnavailable] if that cannot hold a value.
func converted(ctx context.Context, changes *cdc.Batch, to *cdc.Schema, heirs map[int]int) (_ *cdc.Batch, err error) {
	var unfit error
	fields := fieldsOf(to.Columns)
	widener := column.Widener{Fill: func(id int, had []cdc.Column, values []arrow.Array) arrow.Array {
		former := slices.IndexFunc(had, func(c cdc.Column) bool { return descends(heirs, id, c.ID) })
		if former < 0 {
			return nil
		}
		field := fields[slices.IndexFunc(fields, func(c cdc.Column) bool { return c.ID == id })]
		fail := func(int, error) {
			unfit = fmt.Errorf("%w: %s has old values that are no %s", cdc.ErrUnavailable, field.Name, field.Type)
		}
		cast, err := column.Cast(had[former].Type, field.Type)
		if err != nil {
			fail(0, err)
			return nil
		}
		return cast(values[former], fail)
	}}
	out := *changes
	out.Schema = to
	for _, images := range []*cdc.Images{&out.After, &out.Before} {
		if rows := images.Len(); rows > 0 && err == nil {
			images.Columns, err = widener.Columns(ctx, images.Columns, rows, changes.Schema.Columns, to.Columns)
		}
	}
	if unfit != nil {
		return nil, unfit
	}
	return &out, err
}

// fieldsOf returns some columns and the fields inside them.
func fieldsOf(columns []cdc.Column) []cdc.Column {
	return cdc.Type{Fields: cdc.FieldsOf(columns...)}.Inner()
}

// Revised reads events of an earlier schema as a table's present one has them, also where a field has had another type since.
func (r *Rebuild) Revised(ctx context.Context, table Table, then *cdc.Schema, read func(*cdc.Schema) (*cdc.Batch, error)) (*cdc.Batch, error) {
	heirs := r.machine.Feeds[table.Name].Heirs
	if !hasFormer(heirs, then.Columns...) {
		return read(table.Schema)
	}
	events, err := read(then)
	if err != nil {
		return nil, err
	}
	return converted(ctx, events, table.Schema, heirs)
}
