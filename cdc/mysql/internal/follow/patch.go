package follow

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
	"github.com/weir/weir/cdc/mysql/internal/server"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

var errSink = errors.New("reading the lake")

var errTooManyDoubts = errors.New("the rows in doubt are too many, or cannot be named")

// patch reads the rows in doubt, and puts them in the stream in place of what
// the lake has. Without an exact view they are then ahead of it, until the events
// up to their high mark have been applied over them.
func (f *follower) patch() error {
	defer f.closeView()
	if !f.viewIsExact() {
		f.closeView()
	}
	var patched []*table
	var high binlog.Mark
	done := map[string]bool{}
	for t := f.nextInDoubt(); t != nil; t = f.nextInDoubt() {
		d := t.doubts
		t.doubts = nil
		mark, err := f.patchTable(t, d, done)
		if f.ctx.Err() != nil {
			return f.ctx.Err()
		}
		if errors.Is(err, errSink) || server.Code(err) == 0 && fetch.Passing(err) && !errors.Is(err, cdc.ErrUnavailable) {
			return err // Trying again is cheaper than reading the table.
		}
		if err != nil {
			f.Logger.DebugContext(f.ctx, "single rows cannot be read again", "table", t.name, "problem", err)
			if f.stale(t, d.cause); len(d.references) > 0 {
				f.staleChildren(t, d.cause)
			}
		} else if mark != (binlog.Mark{}) {
			patched, high = append(patched, t), mark
		}
	}
	// What was found in one table decides what is looked for in the next, so they share a mark.
	for _, t := range patched {
		if t.read == nil {
			t.ahead = high
			f.raiseLevel(high)
		}
	}
	return nil
}

// nextInDoubt passes over a table that is being read, whose rows in doubt wait until it has been.
func (f *follower) nextInDoubt() (first *table) {
	for _, t := range f.tables {
		if t.doubts != nil && t.read == nil && (first == nil || t.name.Compare(first.name) < 0) {
			first = t
		}
	}
	return first
}

func (f *follower) patchTable(t *table, d *doubts, done map[string]bool) (high binlog.Mark, err error) {
	if err := f.flush(t); err != nil {
		return high, err
	}
	d.takePartial(t)
	onward := f.onwardLinks(t, d)
	if f.losesTrail(t, d, onward) {
		if f.staleChildren(t, d.cause) {
			return high, errTooManyDoubts
		}
		onward = nil
	}
	var touched [][]arrow.Array
	if len(d.references) > 0 {
		if touched, err = f.recallReferring(t, d, onward); err != nil {
			return high, err
		}
	}
	for _, run := range d.keys {
		for row := range run[0].Len() {
			if !d.lookups.add(t, t.layout.Key(), run, row) {
				return high, errTooManyDoubts
			}
		}
	}
	if d.lookups.count == 0 {
		return high, nil
	}
	low := f.bookmarkPosition()
	if err := f.deleteKeys(t, d.keys, low); err != nil {
		return high, err
	}
	read := fetch.Read{
		Table: t.name, Definition: t.Definition, Layout: t.layout, Low: low,
		Pace: func(int) error { return nil },
		Store: func(batch *cdc.Batch) (cdc.Chunk, error) {
			referenced := make([]arrow.Array, len(batch.After.Columns))
			for _, next := range onward {
				for _, place := range next.places {
					referenced[place] = batch.After.Columns[place]
				}
			}
			touched = append(touched, referenced)
			return nil, f.appendTo(t, batch)
		},
	}
	if f.view != nil {
		err = f.view.Lookup(read, d.lookups.conditions())
	} else {
		high, err = f.Pool.Lookup(f.ctx, read, d.lookups.conditions())
	}
	if err != nil {
		return high, err
	}
	f.decide(cdc.Decision{Kind: cdc.RowsReread, Table: t.name, Cause: fmt.Sprintf("%s (%s looked up)", d.cause, english.Plural(d.lookups.count, "key", ""))})
	for _, next := range onward {
		for _, columns := range touched {
			f.cascade(next.link, pickColumns(columns, next.places), next.moved, d.origin, done)
		}
	}
	return high, nil
}

// losesTrail reports whether a cascade may have gone on from values that a table's rows had
// only for a while, and that neither the lake nor MySQL shows.
func (f *follower) losesTrail(t *table, d *doubts, onward []onwardLink) bool {
	movedAgain := d.several || t.ahead.Compare(f.at) > 0
	return slices.ContainsFunc(onward, func(next onwardLink) bool { return t.incomplete || next.moved && movedAgain })
}

// onwardLink is one that a cascade into its parent can have gone on through.
type onwardLink struct {
	link
	places []int
	moved  bool
}

func (f *follower) onwardLinks(t *table, d *doubts) (onward []onwardLink) {
	for _, l := range f.childrenOf(t.name) {
		places, ok := placesOf(t.Definition, l.key.ParentColumns)
		if !ok {
			continue
		}
		deleted, moved := false, false
		for _, r := range d.references {
			deleted = deleted || r.key.OnDelete == tabledef.Cascade
			moved = moved || (r.moved || r.key.OnDelete == tabledef.SetNull) && slices.ContainsFunc(r.places, func(place int) bool { return slices.Contains(places, place) })
		}
		if deleted && l.key.OnDelete != tabledef.Restrict || moved && l.key.OnUpdate != tabledef.Restrict {
			onward = append(onward, onwardLink{l, places, moved})
		}
	}
	return onward
}

// recallReferring adds to the doubts the keys of the lake's rows that a cascade
// can have touched, and returns those rows with the columns that onward links need.
func (f *follower) recallReferring(t *table, d *doubts, onward []onwardLink) (touched [][]arrow.Array, err error) {
	needed := slices.Clone(t.layout.Key())
	for _, r := range d.references {
		needed = append(needed, r.places...)
	}
	for _, next := range onward {
		needed = append(needed, next.places...)
	}
	slices.Sort(needed)
	needed = slices.Compact(needed)
	schema := &cdc.Schema{Key: t.Schema.Key}
	for _, place := range needed {
		schema.Columns = append(schema.Columns, t.Schema.Columns[place])
	}
	err = f.lookback.Recall(f.ctx, t.name, schema, func(batch *cdc.Batch) error {
		columns := make([]arrow.Array, len(t.Schema.Columns))
		for i, place := range needed {
			columns[place] = batch.After.Columns[i]
		}
		found := d.referring(columns, batch.After.Len())
		if found.Len() == 0 {
			return nil
		}
		for _, place := range needed {
			if columns[place], err = compute.TakeArray(f.ctx, columns[place], found); err != nil {
				return err
			}
		}
		if touched, d.keys = append(touched, columns), append(d.keys, pickColumns(columns, t.layout.Key())); d.size() > maxDoubts {
			return errTooManyDoubts
		}
		return nil
	})
	if err != nil && !errors.Is(err, errTooManyDoubts) && !errors.Is(err, cdc.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", errSink, err)
	}
	return touched, err
}

// referring returns the numbers of the rows that hold, or may hold, one of the values in doubt.
func (d *doubts) referring(columns []arrow.Array, rows int) arrow.Array {
	found := roaring.New()
	for _, r := range d.references {
		values := pickColumns(columns, r.places)
		for row := range rows {
			if folded, sure, null := foldRow(values, row); !null && (!sure || r.values[folded]) {
				found.AddInt(row)
			}
		}
	}
	numbers := array.NewUint32Builder(memory.NewGoAllocator())
	numbers.AppendValues(found.ToArray(), nil)
	return numbers.NewArray()
}

// deleteKeys appends deletes whose before images have only a key.
func (f *follower) deleteKeys(t *table, runs [][]arrow.Array, at cdc.Position) (err error) {
	if len(runs) == 0 {
		return nil
	}
	before, count := cdc.Images{Columns: make([]arrow.Array, len(t.Schema.Columns))}, 0
	for i, place := range t.layout.Key() {
		parts := make([]arrow.Array, len(runs))
		for j, run := range runs {
			parts[j] = run[i]
		}
		if before.Columns[place], err = array.Concatenate(parts, memory.NewGoAllocator()); err != nil {
			return err
		}
		count = before.Columns[place].Len()
	}
	for place, column := range t.Schema.Columns {
		if before.Columns[place] == nil {
			before.Columns[place] = nulls(column.Type.Arrow(), count)
		}
	}
	before.Origins = []cdc.Origin{{Rows: count, Position: at.String(), UnixMicros: time.Now().UnixMicro()}}
	return f.appendTo(t, &cdc.Batch{Before: before, Retractions: make([]cdc.Retraction, count)})
}
