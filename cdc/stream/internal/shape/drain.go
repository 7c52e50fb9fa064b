package shape

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	arrays "github.com/weir/weir/cdc/internal/column"
)

// maxJoinedCells bounds the batches that are joined, which spells out the nulls that they share.
const maxJoinedCells = 2 << 20

// Rows visits some columns of the rows that the lake has of a table. It may return [cdc.ErrUnavailable].
type Rows func(schema *cdc.Schema, visit func(*cdc.Batch) error) error

// Settlement is what has become of the old values of the fields whose columns were replaced.
type Settlement struct {
	// Rewrite says that the lake's rows have to be written again, through [Table.Convert].
	Rewrite bool
	// Aside has the columns in which old values stay, beside the new ones.
	Aside []Aside
	// Replaced has their ids by those of the new ones, if the only reason is that the lake cannot give them back.
	Replaced map[int]int
}

// Aside is a column that holds the values from before a field had another type.
type Aside struct{ heir, former *field }

// Paths returns that of the field, and that of its old values.
func (a Aside) Paths() (field, former string) {
	return a.heir.path().String(), a.former.path().String()
}

// Settle comes before a drain, and decides about the fields whose columns were replaced. Values that
// cannot be converted, or that the lake cannot give back, are set aside.
func (t *Table) Settle(ctx context.Context, lake Rows) (s Settlement, err error) {
	replaced := t.replaced()
	if len(replaced) == 0 {
		return s, nil
	}
	t.seal()
	stuck := map[int]bool{}
	try := func(batch *cdc.Batch) error {
		_, err := t.convert(ctx, batch, stuck)
		return err
	}
	for _, batch := range t.sealed {
		if err := try(batch); err != nil {
			return s, err
		}
	}
	held, inLake := t.heldOf(replaced)
	if len(inLake) > 0 {
		if err := lake(held, try); errors.Is(err, cdc.ErrUnavailable) {
			if len(stuck) == 0 {
				s.Replaced = map[int]int{}
			}
			for _, id := range inLake {
				stuck[id] = true
			}
		} else if err != nil {
			return s, err
		}
	}
	for _, f := range replaced {
		if err := t.retire(f, stuck, &s); err != nil {
			return s, err
		}
	}
	t.rebuild()
	s.Rewrite = slices.ContainsFunc(inLake, func(id int) bool { return !stuck[id] })
	return s, nil
}

// TakeBack drops the columns that were set aside, since the lake converts their values by itself.
func (t *Table) TakeBack(aside []Aside) {
	for _, a := range aside {
		parent := a.heir.parent
		parent.Fields = slices.DeleteFunc(parent.Fields, func(f *field) bool { return f == a.former })
		a.heir.formers = append(a.heir.formers, a.former)
	}
	t.rebuild()
}

func (t *Table) replaced() (fields []*field) {
	t.Root.walk(func(f *field) {
		if len(f.formers) > 0 {
			fields = append(fields, f)
		}
	})
	return fields
}

// heldOf returns the lake's columns that have former fields in them, and the ids of those.
func (t *Table) heldOf(replaced []*field) (held *cdc.Schema, ids []int) {
	held = &cdc.Schema{}
	for i := 0; t.told != nil && i < len(t.told.Columns); i++ {
		column, before := t.told.Columns[i], len(ids)
		for _, inner := range append(column.Type.Inner(), column) {
			if slices.ContainsFunc(replaced, func(f *field) bool { return f.former(inner.ID) }) {
				ids = append(ids, inner.ID)
			}
		}
		if len(ids) > before {
			held.Columns = append(held.Columns, column)
		}
	}
	return held, ids
}

func (f *field) former(id int) bool {
	return slices.ContainsFunc(f.formers, func(former *field) bool { return former.ID == id })
}

func (t *Table) retire(f *field, stuck map[int]bool, s *Settlement) error {
	var converted []*field
	for _, former := range f.formers {
		switch {
		case !stuck[former.ID]:
			converted = append(converted, former)
		case f.Key > 0 || !t.AppendOnly && !t.Keyed():
			return t.refuse(fmt.Sprintf("declare it as %s under columns, or send the records into a new table", former.columnType()),
				"%s identifies the rows, and they cannot be written again with it as a %s", f.path(), f.Kind)
		default:
			former.Name = f.parent.freeName(f.Name + "_" + string(former.Kind))
			former.Source, former.Retired, former.parent = former.Name, true, f.parent
			former.required, former.Aliases = false, nil
			f.parent.Fields = append(f.parent.Fields, former)
			if s.Aside = append(s.Aside, Aside{f, former}); s.Replaced != nil {
				s.Replaced[f.ID] = former.ID
			}
		}
	}
	f.formers = converted
	return nil
}

// Convert returns changes of an earlier schema under the present one.
func (t *Table) Convert(ctx context.Context, batch *cdc.Batch) (*cdc.Batch, error) {
	stuck := map[int]bool{}
	converted, err := t.convert(ctx, batch, stuck)
	if err == nil && len(stuck) > 0 {
		return nil, errors.New("rows that could be converted a moment ago no longer can")
	}
	return converted, err
}

// convert notes the former fields that have a value which their successors cannot hold.
func (t *Table) convert(ctx context.Context, batch *cdc.Batch, stuck map[int]bool) (_ *cdc.Batch, err error) {
	if batch.Schema == t.schema {
		return batch, nil
	}
	replaced := t.replaced()
	widener := arrays.Widener{Fill: func(id int, had []cdc.Column, values []arrow.Array) (made arrow.Array) {
		if i := slices.IndexFunc(replaced, func(f *field) bool { return f.ID == id }); i >= 0 {
			if j := slices.IndexFunc(had, func(c cdc.Column) bool { return replaced[i].former(c.ID) }); j >= 0 {
				if made = t.recast(values[j], had[j].Type, replaced[i]); made == nil {
					stuck[had[j].ID] = true
				}
			}
		}
		return made
	}}
	out := *batch
	out.Table, out.Schema = t.name, t.schema
	for _, images := range []*cdc.Images{&out.After, &out.Before} {
		if rows := images.Len(); rows > 0 {
			if images.Columns, err = widener.Columns(ctx, images.Columns, rows, batch.Schema.Columns, t.schema.Columns); err != nil {
				return nil, err
			}
		}
	}
	return &out, nil
}

// Drain hands over the changes since the last drain, under the present schema.
func (t *Table) Drain(ctx context.Context, visit func(*cdc.Batch) error) error {
	t.seal()
	var run []*cdc.Batch
	cells := 0
	for i, batch := range t.sealed {
		converted, err := t.Convert(ctx, batch)
		if err != nil {
			return err
		}
		run, cells = append(run, converted), cells+t.cellsOf(batch)
		if i+1 < len(t.sealed) && cells+t.cellsOf(t.sealed[i+1]) <= maxJoinedCells {
			continue
		}
		joined, err := cdc.Concatenate(run)
		if err == nil {
			err = visit(joined)
		}
		if err != nil {
			return err
		}
		run, cells = nil, 0
	}
	if t.sealed = nil; t.told != t.schema {
		t.Root.walk(func(f *field) { f.formers = nil })
	}
	t.told = t.schema
	return nil
}

func (t *Table) cellsOf(batch *cdc.Batch) int {
	return (batch.After.Len() + batch.Before.Len()) * t.width
}
