package stateful

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/aggregate"
	"github.com/weir/weir/cdc/stateful/internal/codec"
	"github.com/weir/weir/cdc/stateful/internal/seen"
)

// deduplicator has an empty entry for each key, which expires by the watermark.
type deduplicator struct {
	*Deduplicate
	step   int
	places []int
	types  []cdc.Type
	prefix []byte
	keys   *seen.Set
}

func (p *plan) bindDeduplicate(step int, s *Deduplicate) (fault *Fault) {
	d := &deduplicator{Deduplicate: s, step: step}
	d.places, d.types, fault = findKey(p.columns, s.By)
	p.operators = append(p.operators, d)
	return fault.at("by")
}

func keyFollows(step int, names []string, earlier, now []cdc.Type) *Fault {
	for i := range min(len(earlier), len(now)) {
		if !aggregate.SameSpelling(earlier[i], now[i]) {
			return retyped(step, "the column "+names[i], earlier[i], now[i])
		}
	}
	return nil
}

func (d *deduplicator) follows(r *run) *Fault {
	return keyFollows(d.step, d.By, r.pieces[d.step].Types, d.types)
}

func (d *deduplicator) attach(r *run) error {
	d.prefix, r.pieces[d.step].Types = r.pieces[d.step].Area.prefix(), d.types
	d.keys = seen.New(r.engine.state, d.prefix)
	return nil
}

// nullIn returns whether a row has a null at any of some places.
func nullIn(columns []arrow.Array, places []int) func(row int) bool {
	nullable := slices.DeleteFunc(slices.Clone(places), func(place int) bool { return columns[place].NullN() == 0 })
	return func(row int) bool {
		return slices.ContainsFunc(nullable, func(place int) bool { return columns[place].IsNull(row) })
	}
}

func (d *deduplicator) run(_ context.Context, r *run, f *frame, next func(*frame) error) error {
	if err := d.keys.Expect(f.length()); err != nil {
		return err
	}
	write, anonymous := codec.Writers(f.columns, d.places, true), nullIn(f.columns, d.places)
	key, kept := slices.Clone(d.prefix), make([]int32, 0, f.length())
	for row := range f.length() {
		if anonymous(row) {
			kept = append(kept, int32(row))
			continue
		}
		key = write(key[:len(d.prefix)], row)
		if added, err := d.keys.Add(key, max(f.times[row], r.marks.Time.Watermark)+d.TTL.Microseconds()); err != nil {
			return err
		} else if added {
			kept = append(kept, int32(row))
		}
	}
	r.counts.Duplicates += int64(f.length() - len(kept))
	return next(f.keep(kept))
}
