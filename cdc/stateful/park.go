package stateful

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

const (
	maxParked      = 10_000_000
	maxParkedEntry = 256 << 10
)

// parking is a queue of events in the state. An entry has their columns as JSON, and then each one's origin and values.
type parking struct {
	Area area `json:"area"`
	// First and Next number its entries, and Taken counts the rows of the first that have left.
	First uint64 `json:"first"`
	Next  uint64 `json:"next"`
	Taken int    `json:"taken"`
	Rows  int64  `json:"rows"`
}

func (p *parking) key(number uint64) []byte {
	return binary.BigEndian.AppendUint64(p.Area.prefix(), number)
}

func (r *run) park(ctx context.Context, f *frame) error {
	p := &r.marks.Parked
	room := int(min(int64(f.length()), maxParked-p.Rows))
	for row := room; row < f.length(); row++ {
		r.counts.Events++
		r.reject(f, row, StageDerive, "", fmt.Sprintf("%d events are parked already, since %s", maxParked, cmp.Or(r.marks.Paused, "its steps cannot run")))
	}
	columns, err := json.Marshal(f.events.schema.Columns)
	var writers []codec.Writer
	for _, values := range f.columns {
		writers = append(writers, codec.WriterOf(values, false))
	}
	for row := 0; row < room && err == nil; p.Next++ {
		entry := codec.AppendBytes(nil, columns)
		for first := row; row < room && (row == first || len(entry) < maxParkedEntry); row++ {
			entry = binary.AppendVarint(codec.AppendBytes(entry, f.origin(row).Position), f.origin(row).UnixMicros)
			for _, write := range writers {
				entry = write(entry, row)
			}
		}
		err = r.engine.state.Set(p.key(p.Next), entry, cdc.Forever)
	}
	p.Rows, r.parked = p.Rows+int64(room), r.parked+room
	if err != nil {
		return err
	}
	return r.sendLetters(ctx)
}

// drain goes by rows and not by entries, so that it does not matter how the events were batched.
func (r *run) drain(ctx context.Context) error {
	p := &r.marks.Parked
	for budget := r.engine.budget + r.parked; budget > 0 && p.Rows > 0; {
		entry, _, err := r.engine.state.Get(p.key(p.First))
		if err != nil {
			return err
		}
		stored, rows, origins, err := readParked(entry)
		if err != nil || len(rows) <= p.Taken {
			return errors.Join(codec.ErrDamaged, err)
		}
		start, end := p.Taken, min(len(rows), p.Taken+budget)
		if budget, p.Rows, p.Taken = budget-(end-start), p.Rows-int64(end-start), end; end == len(rows) {
			err = r.engine.state.Delete(p.key(p.First))
			p.First, p.Taken = p.First+1, 0
		}
		if err := cmp.Or(err, r.process(ctx, r.unpark(stored, rows[start:end], origins[start:end]))); err != nil {
			return err
		}
	}
	return nil
}

func readParked(entry []byte) (columns []cdc.Column, rows [][]any, origins []cdc.Origin, err error) {
	r := codec.Reader{Rest: entry}
	if err := json.Unmarshal(r.Bytes(), &columns); err != nil {
		return nil, nil, nil, err
	}
	for len(r.Rest) > 0 {
		origins = append(origins, cdc.Origin{Rows: 1, Position: string(r.Bytes()), UnixMicros: r.Int()})
		rows = append(rows, r.Row(len(columns)))
	}
	return columns, rows, origins, r.Err
}

// unpark gives rows today's schema. A column that the source has converted is cast, and a row that fails that is a dead letter.
func (r *run) unpark(stored []cdc.Column, rows [][]any, origins []cdc.Origin) *frame {
	schema := r.marks.Input
	tabulate := func(of []cdc.Column, rows [][]any) (columns []arrow.Array) {
		for place, c := range of {
			boxed := make([]any, len(rows))
			for row := range rows {
				boxed[row] = rows[row][place]
			}
			columns = append(columns, codec.Column(c.Type.Arrow(), boxed))
		}
		return columns
	}
	f := frameOf(&cdc.Schema{Columns: stored}, tabulate(stored, rows), origins)
	reshape := codec.Reshaper(stored, schema.Columns)
	for row := range rows {
		rows[row] = reshape(rows[row])
	}
	columns, lost := tabulate(schema.Columns, rows), map[int]bool{}
	for i, c := range schema.Columns {
		place := f.events.schema.Index(c.ID)
		if place < 0 {
			place = slices.IndexFunc(stored, func(old cdc.Column) bool { return old.Name == c.Name && schema.Index(old.ID) < 0 && old.Type != c.Type })
		}
		if place < 0 || stored[place].ID == c.ID && stored[place].Type.WidensTo(c.Type) {
			continue
		}
		fail := func(row int, reason error) {
			if !lost[row] && f.columns[place].IsValid(row) {
				lost[row], r.counts.Events = true, r.counts.Events+1
				r.reject(f, row, StageDerive, c.Name, "its column got another type while it was parked: "+reason.Error())
			}
		}
		cast, err := column.Cast(stored[place].Type, c.Type)
		if err == nil {
			columns[i] = cast(f.columns[place], fail)
		}
		for row := 0; err != nil && row < len(rows); row++ {
			fail(row, err)
		}
	}
	f.columns = columns
	return f.keep(slices.DeleteFunc(count(len(rows)), func(row int32) bool { return lost[int(row)] }))
}
