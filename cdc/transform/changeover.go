package transform

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

// ChangeOver has another program make a table's next events, as if its version took over here.
// It returns what [Rebuild.Resume] does.
func (r *Rebuild) ChangeOver(table cdc.TableName, program Program) (obstacle string, err error) {
	m := r.machine
	f := m.Feeds[table]
	before := f.lakeShape().Schema
	m.program, f.settled = program, false
	if m.settle(f); f.fault != nil {
		return "", f.fault
	}
	return cmp.Or(f.Void, retyped(before, f.lakeShape().Schema)), nil
}

// retyped is for a stream, whose rows are otherwise converted. A replay cannot do that, and would leave them null.
func retyped(before, after *cdc.Schema) (obstacle string) {
	if before == nil || after == nil {
		return ""
	}
	for _, column := range after.Columns {
		for _, was := range before.Columns {
			if was.Name == column.Name && before.Index(column.ID) < 0 && !was.Type.WidensTo(column.Type) {
				return fmt.Sprintf("its steps make %s a %s, which its rows do not hold; a `cast` keeps it a %s", column.Name, column.Type, was.Type)
			}
		}
	}
	return ""
}

// Filling returns the one of [Rebuild.Tables] that fills a table of the lake, or else has its name.
func (r *Rebuild) Filling(filled cdc.TableName) (Table, bool) {
	tables := r.Tables()
	i := slices.IndexFunc(tables, func(t Table) bool { return slices.Contains(t.Into, filled) })
	if i < 0 {
		i = slices.IndexFunc(tables, func(t Table) bool { return t.Name == filled })
	}
	if i < 0 {
		return Table{}, false
	}
	return tables[i], true
}

// SplitAt parts events before the first after image of a transaction. The second part is nil if they have none.
func SplitAt(events *cdc.Batch, position string) (before, from *cdc.Batch) {
	run := slices.IndexFunc(events.After.Origins, func(o cdc.Origin) bool { return o.Position == position })
	if run < 0 {
		return events, nil
	}
	row := 0
	for _, origin := range events.After.Origins[:run] {
		row += origin.Rows
	}
	retracted, _ := slices.BinarySearchFunc(events.Retractions, row, func(r cdc.Retraction, row int) int { return int(r.At) - row })
	head, tail := *events, *events
	head.After, tail.After = parted(events.After, row)
	head.Before, tail.Before = parted(events.Before, retracted)
	head.Retractions, tail.Retractions, tail.NulledDates = events.Retractions[:retracted], slices.Clone(events.Retractions[retracted:]), 0
	for i := range tail.Retractions {
		tail.Retractions[i].At -= int32(row)
	}
	return &head, &tail
}

func parted(images cdc.Images, at int) (head, tail cdc.Images) {
	part := func(from, to int) (out cdc.Images) {
		if from == to {
			return out
		}
		out.Columns = make([]arrow.Array, len(images.Columns))
		for i, column := range images.Columns {
			out.Columns[i] = array.NewSlice(column, int64(from), int64(to))
		}
		start := 0
		for _, origin := range images.Origins {
			end := start + origin.Rows
			if origin.Rows = min(end, to) - max(start, from); origin.Rows > 0 {
				out.Origins = append(out.Origins, origin)
			}
			start = end
		}
		return out
	}
	return part(0, at), part(at, images.Len())
}
