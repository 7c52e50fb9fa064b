package letters

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// history has the last change of each key of one table, before its steps.
//
// A letter is only ever let in as its key's newest change, so the journal's order stays the right one.
type history struct {
	*Book
	table cdc.TableName
	// names are those of the key's columns, sorted, and places has each one's place in the key.
	names  []string
	places []int
	// The checkpoints from first until before next have been read, and from reach on it has every event.
	first, next, reach uint64
	// emptied is the last removal of all rows.
	emptied point
	hasRows bool
}

func (h *history) key(space byte, text string) packed {
	return key(space, h.table.Namespace, h.table.Name).texts(h.names...).texts(text)
}

// keyIn returns the key's part of a schema, or nil if that lacks any of it.
func keyIn(schema *cdc.Schema, names []string) *cdc.Schema {
	part := &cdc.Schema{}
	for _, name := range names {
		place := slices.IndexFunc(schema.Columns, func(c cdc.Column) bool { return c.Name == name })
		if place < 0 {
			return nil
		}
		part.Columns = append(part.Columns, schema.Columns[place])
	}
	return part
}

// keyThen is keyIn for an earlier schema. A stream's key never changes, but its columns may have had other names.
func (h *history) keyThen(schema *cdc.Schema) *cdc.Schema {
	if part := keyIn(schema, h.names); part != nil || len(schema.Key) != len(h.places) {
		return part
	}
	part := &cdc.Schema{}
	for _, place := range h.places {
		part.Columns = append(part.Columns, schema.Columns[schema.Index(schema.Key[place])])
	}
	return part
}

func keyNames(schema *cdc.Schema) (sorted []string, places []int) {
	var names []string
	for _, id := range schema.Key {
		names = append(names, schema.Columns[schema.Index(id)].Name)
	}
	sorted = slices.Sorted(slices.Values(names))
	for _, name := range sorted {
		places = append(places, slices.Index(names, name))
	}
	return sorted, places
}

// reachBack reads the log again from an earlier checkpoint.
func (h *history) reachBack(ctx context.Context, view View, first uint64) error {
	if first = max(first, 1); first < h.first {
		h.first, h.next, h.reach = first, first, first
	}
	return h.catchUp(ctx, view)
}

// catchUp reads the log up to a view's head.
func (h *history) catchUp(ctx context.Context, view View) error {
	journal, filled := lineage.NewJournal(view.Log), view.filledBy(h.table)
	for checkpoint, err := range view.Log.From(ctx, h.next) {
		if err != nil {
			return err
		}
		for _, d := range checkpoint.Decisions {
			if (d.Kind == cdc.TableTruncated || d.Kind == cdc.TableDropped) && slices.Contains(filled, d.Table) {
				h.emptied = point{checkpoint: checkpoint.Number, position: d.Position}
			}
		}
		if checkpoint.Number < view.Log.Head().Kept.Journal {
			h.reach = checkpoint.Number + 1
		} else if err := h.readEvents(ctx, journal, checkpoint); err != nil {
			return journal.Explain(ctx, checkpoint.Number, err)
		}
		h.next = checkpoint.Number + 1
	}
	return h.err
}

func (h *history) readEvents(ctx context.Context, journal *lineage.Journal, at *lineage.Checkpoint) error {
	stretches, err := journal.StretchesOf(at)
	place := slices.IndexFunc(stretches, func(s lineage.Stretch) bool { return s.Table == h.table })
	if err != nil || place < 0 {
		return err
	}
	schema := h.keyThen(stretches[place].Schema)
	for _, segment := range stretches[place].Segments {
		if schema == nil {
			h.reach = at.Number + 1
			break
		}
		events, err := h.shelf.Lake.Replay(ctx, h.table, schema, segment)
		if err != nil {
			return err
		}
		before, after := positionsOf(events.Before), positionsOf(events.After)
		for row, next := 0, 0; row <= len(after); row++ {
			for ; next < len(events.Retractions) && int(events.Retractions[next].At) == row; next++ {
				h.note(events.Before.Columns, next, before[next], at.Number)
			}
			if row < len(after) {
				h.note(events.After.Columns, row, after[row], at.Number)
			}
		}
	}
	return nil
}

// positionsOf returns the origin of each row.
func positionsOf(images cdc.Images) []*cdc.Origin {
	origins := make([]*cdc.Origin, 0, images.Len())
	for i, origin := range images.Origins {
		for range origin.Rows {
			origins = append(origins, &images.Origins[i])
		}
	}
	return origins
}

func (h *history) note(columns []arrow.Array, row int, origin *cdc.Origin, checkpoint uint64) {
	h.set(h.key(spaceEvents, keyText(columns, row)), packed{}.point(point{checkpoint, origin.Position, origin.UnixMicros}))
}

// last returns a key's last change in a space, with the checkpoint in which that first came in.
func (h *history) last(space byte, text string) (at point, found bool) {
	value := h.get(h.key(space, text))
	if value == nil {
		return at, false
	}
	return h.firstTime(value.takePoint()), true
}

// firstTime takes what a replay has made back to the checkpoint of its record.
func (b *Book) firstTime(at point) point {
	if first := b.get(key(spaceReplayed, at.position).numbers(at.unixMicros)); first != nil {
		at.checkpoint = min(at.checkpoint, uint64(first.number()))
	}
	return at
}

// readRows notes the keys that the lake has. Those that are yet to be published are in the journal.
func (h *history) readRows(ctx context.Context, view View) error {
	input, known := view.Tables[h.table]
	if h.hasRows || !known || input.Made == nil {
		return nil
	}
	var options lake.ScanOptions
	for _, column := range cmp.Or(keyIn(input.Schema, h.names), &cdc.Schema{}).Columns {
		if place := input.Made.Index(column.ID); place >= 0 {
			options.Columns = append(options.Columns, input.Made.Columns[place].Name)
		}
	}
	if len(options.Columns) < len(h.names) {
		return nil
	}
	options.Columns = append(options.Columns, stampNames()...)
	for _, table := range input.Into {
		rows, err := h.shelf.Lake.Scan(ctx, table, options)
		if errors.Is(err, lake.ErrNoTable) {
			continue
		} else if err != nil {
			return err
		}
		for batch, err := range rows.Batches {
			if err != nil {
				return err
			}
			for i := range int(batch.NumRows()) {
				var row Row
				row.stamp(batch.Columns()[len(h.names):], i)
				h.set(h.key(spaceRows, keyText(batch.Columns()[:len(h.names)], i)), packed{}.point(row.point()))
			}
		}
	}
	h.hasRows = true
	return h.err
}
