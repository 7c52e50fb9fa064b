package lake

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/keys"
)

// pendingRunRows are the keys that are sorted in memory at a time.
const pendingRunRows = 1 << 19

// pending is a table with changes that are not published. Part 0 is its snapshot, and each segment is a later one.
type pending struct {
	lake     *Lake
	name     cdc.TableName
	snapshot int64
	segments []Segment
	// gone has the rows of each part that a later change removes or replaces.
	gone []*roaring.Bitmap
}

// RowsAfter is [Lake.Rows] for exactly the rows that a table would have if some changes were published on a snapshot, which
// is 0 for none. It leaves out the rows that a reset would mark as deleted. Keys are sorted in the folder scratch.
func (l *Lake) RowsAfter(ctx context.Context, name cdc.TableName, snapshotID int64, changes []Change, schema *cdc.Schema, scratch string, visit func(*cdc.Batch) error) error {
	p := pending{lake: l, name: name, snapshot: snapshotID, gone: []*roaring.Bitmap{roaring.New()}}
	for len(changes) > 0 {
		s, _ := nextStep(changes)
		if s.reset() {
			p.snapshot = 0
		} else if s.restore != 0 {
			p.snapshot = s.restore
		}
		if err := p.take(ctx, s, scratch); err != nil {
			return err
		}
		_, changes = splitAt(changes, s.last().Checkpoint)
	}
	return p.read(ctx, imageLayout(schema), func(part int, first uint32, columns []arrow.Array) error {
		rows, columns, err := columnar.Drop(ctx, columns[0].Len(), columns, p.gone[part], first)
		if err != nil || rows == 0 {
			return err
		}
		return visit(&cdc.Batch{Table: name, Schema: schema, After: imagesOf(columns)})
	})
}

// read visits the rows of all parts, always in the same order, whether they are gone or not.
func (p *pending) read(ctx context.Context, layout []cdc.Column, visit func(part int, first uint32, columns []arrow.Array) error) error {
	part, next := 0, uint32(0)
	count := func(columns []arrow.Array) error {
		first := next
		next += uint32(columns[0].Len())
		return visit(part, first, columns)
	}
	if p.snapshot != 0 {
		if err := p.lake.readSnapshot(ctx, p.name, p.snapshot, slices.Clone(layout), count); isLasting(err) {
			return errors.Join(cdc.ErrUnavailable, err)
		} else if err != nil {
			return err
		}
	}
	for i, segment := range p.segments {
		if part, next = i+1, 0; segment.After == (File{}) {
			continue
		}
		columns := make([]arrow.Array, len(layout))
		rows, err := p.lake.fillColumns(ctx, segment.After, idsOf(layout), columns)
		if err == nil {
			columns, err = conform(rows, columns, layout)
		}
		if err == nil {
			err = count(columns)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take adds a step's segments, and notes the rows that they remove.
func (p *pending) take(ctx context.Context, s *step, scratch string) error {
	schema, firstNew := s.last().Schema, len(p.gone)
	earlier := keys.NewSpiller(scratch, pendingRunRows)
	defer earlier.Close()
	resolves := !schema.AppendOnly && len(s.segments)+len(s.shards) > 0
	if resolves {
		if err := p.spillKeys(ctx, schema, earlier); err != nil {
			return err
		}
	}
	for _, segment := range s.segments {
		p.segments, p.gone = append(p.segments, segment), append(p.gone, roaring.New())
	}
	if !resolves {
		return nil
	}
	runs, err := earlier.Runs()
	if err != nil {
		return err
	}
	for i, segment := range s.segments {
		run := p.lake.runOf(segment)
		run.Base = uint64(firstNew+i) << 32
		runs = append(runs, run)
	}
	var key []byte
	var live []uint64
	sharing := keys.SharingOf(schema)
	return keys.Merge(runs, scratch, func(entry *keys.Entry) error {
		if !bytes.Equal(key, entry.Key) {
			key, live = append(key[:0], entry.Key...), live[:0]
		}
		keep := len(live)
		switch {
		case entry.Remove && sharing == keys.Copies:
			keep = max(keep-1, 0)
		case entry.Remove, sharing == keys.Unique:
			keep = 0
		}
		if !entry.Remove && entry.Row>>32 < uint64(firstNew) && slices.ContainsFunc(s.shards, func(shard string) bool { return bytes.HasPrefix(key, keys.TextPrefix(shard)) }) {
			p.remove(entry.Row)
			return nil
		}
		if p.remove(live[keep:]...); !entry.Remove {
			live = append(live[:keep], entry.Row)
		} else {
			live = live[:keep]
		}
		return nil
	})
}

func (p *pending) remove(rows ...uint64) {
	for _, row := range rows {
		p.gone[row>>32].Add(uint32(row))
	}
}

func (p *pending) spillKeys(ctx context.Context, schema *cdc.Schema, to *keys.Spiller) error {
	var layout []cdc.Column
	for _, id := range keys.Columns(schema) {
		layout = append(layout, schema.Columns[schema.Index(id)])
	}
	return p.read(ctx, layout, func(part int, first uint32, columns []arrow.Array) error {
		encoder, err := keys.NewEncoder(schema, columns)
		for row := 0; err == nil && row < columns[0].Len(); row++ {
			if place := first + uint32(row); !p.gone[part].Contains(place) {
				err = to.Add(encoder, row, uint64(part)<<32|uint64(place))
			}
		}
		return err
	})
}
