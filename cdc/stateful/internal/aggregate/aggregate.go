// Package aggregate sums values up without rounding. A result is rounded once, if its type is a double.
//
// Values say what they are, so a window goes on when a column of numbers gets more digits or becomes a double.
package aggregate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

// What count_distinct keeps for one window.
const (
	maxDistinct      = 10_000
	maxDistinctBytes = 1 << 20
)

var errDistinct = fmt.Errorf("the window has more than %d distinct values, or 1 MiB of them", maxDistinct)

type kind int

const (
	count kind = iota
	countDistinct
	sum
	avg
	least
	greatest
	first
	last
)

// Function is an aggregate of values of one type.
type Function struct {
	Argument, Result cdc.Type
	kind             kind
}

func isNumber(t cdc.Type) bool {
	return slices.Contains([]cdc.Kind{cdc.Int, cdc.Long, cdc.Float, cdc.Double, cdc.Decimal}, t.Kind)
}

// New reports false if there is no such function of that type.
func New(name string, argument cdc.Type) (Function, bool) {
	place := slices.Index([]string{"count", "count_distinct", "sum", "avg", "min", "max", "first", "last"}, name)
	f := Function{Argument: argument, Result: argument, kind: kind(place)}
	switch f.kind {
	case count, countDistinct:
		f.Result = cdc.Type{Kind: cdc.Long}
	case sum, avg:
		switch {
		case f.kind == avg || argument.Kind == cdc.Float || argument.Kind == cdc.Double:
			f.Result = cdc.Type{Kind: cdc.Double}
		case argument.Kind == cdc.Decimal:
			f.Result.Precision = values.MaxPrecision
		default:
			f.Result = cdc.Type{Kind: cdc.Long}
		}
		return f, isNumber(argument)
	case least, greatest:
		return f, !argument.Nested()
	default:
	}
	return f, place >= 0
}

// Follows reports whether the function can go on from values of an earlier type.
func (f Function) Follows(earlier cdc.Type) bool {
	now := f.Argument
	switch {
	case f.kind == count || SameSpelling(earlier, now):
		return true
	case f.kind == countDistinct || !isNumber(earlier):
		return false
	case now.Kind == cdc.Decimal:
		return earlier.Kind == cdc.Int || earlier.Kind == cdc.Long || earlier.Kind == cdc.Decimal && earlier.Scale <= now.Scale
	}
	return now.Kind == cdc.Double
}

// SameSpelling reports whether what was stored of an earlier type is a value of a later one.
func SameSpelling(earlier, now cdc.Type) bool {
	return earlier.String() == now.String() || !earlier.Nested() && earlier.WidensTo(now)
}

// Cell is a function's state in one window. The zero value has seen no value.
type Cell struct {
	// count is that of the values, but for count_distinct, where it is their size.
	count int64
	// chosen is the value that min, max, first or last would give.
	chosen   []byte
	total    *total
	distinct map[string]struct{}
}

// Add takes the next value. Every function passes over null.
func (f Function) Add(c *Cell, v codec.Value) {
	if v.Tag == codec.Null {
		return
	}
	switch f.kind {
	case countDistinct:
		c.addDistinct(v)
		return
	case sum, avg:
		if c.total == nil {
			c.total = &total{}
		}
		c.total.add(v)
	case least, greatest, first, last:
		if c.count == 0 || f.prefers(v, c.chosen) {
			c.chosen = append(c.chosen[:0], v.Raw...)
		}
	case count:
	}
	c.count++
}

func (c *Cell) overflows() bool { return len(c.distinct) > maxDistinct || c.count > maxDistinctBytes }

func (c *Cell) addDistinct(v codec.Value) {
	if _, known := c.distinct[string(v.Raw)]; known || c.overflows() {
		return
	}
	if c.distinct == nil {
		c.distinct = map[string]struct{}{}
	}
	c.distinct[string(v.Raw)], c.count = struct{}{}, c.count+int64(len(v.Raw))
}

// Keyed reports whether the function needs its values spelled as keys.
func (f Function) Keyed() bool { return f.kind == countDistinct }

func (f Function) prefers(v codec.Value, chosen []byte) bool {
	if f.kind == first || f.kind == last {
		return f.kind == last
	}
	r := codec.Reader{Rest: chosen}
	order := compare(v, r.Value())
	return order < 0 && f.kind == least || order > 0 && f.kind == greatest
}

// compare puts NaN above all other numbers, as SQL does.
func compare(a, b codec.Value) int {
	switch {
	case a.Tag == codec.Float || b.Tag == codec.Float:
		return cmp.Compare(-nearest(b), -nearest(a))
	case a.Tag == codec.Text:
		return bytes.Compare(a.Text, b.Text)
	case a.Tag == codec.False || a.Tag == codec.True:
		return cmp.Compare(a.Tag, b.Tag)
	case a.Scale == b.Scale:
		return a.Number.Cmp(b.Number)
	}
	return exact(a).Cmp(exact(b))
}

func exact(v codec.Value) *big.Rat { return new(big.Rat).SetFrac(v.Number.BigInt(), tenTo(v.Scale)) }

func nearest(v codec.Value) float64 {
	if v.Tag != codec.Float {
		v.Float, _ = exact(v).Float64()
	}
	return v.Float
}

// Value returns a window's result, boxed. Its error holds no value.
func (f Function) Value(c *Cell) (any, error) {
	switch {
	case f.kind == countDistinct && c.overflows():
		return nil, errDistinct
	case f.kind == countDistinct:
		return int64(len(c.distinct)), nil
	case f.kind == count:
		return c.count, nil
	case c.total != nil && f.kind == avg:
		return c.total.over(c.count, f.Result)
	case c.total != nil:
		return c.total.over(1, f.Result)
	case len(c.chosen) == 0:
		return nil, nil
	}
	r := codec.Reader{Rest: c.chosen}
	if tag := codec.Tag(c.chosen[0]); tag != codec.Float && (f.Result.Kind == cdc.Double || f.Result.Kind == cdc.Decimal) {
		return convert(exact(r.Value()), f.Result)
	}
	return r.Boxed(), r.Err
}

// Append appends the cell. Equal cells give equal bytes.
func (c *Cell) Append(to []byte) []byte {
	to = binary.AppendUvarint(codec.AppendBytes(binary.AppendVarint(to, c.count), c.chosen), uint64(len(c.distinct)))
	if len(c.distinct) > 0 {
		for _, value := range slices.Sorted(maps.Keys(c.distinct)) {
			to = codec.AppendBytes(to, value)
		}
	}
	if c.total == nil {
		return append(to, 0)
	}
	t := c.total
	to = codec.AppendBytes(append(to, 1, byte(t.scale), byte(t.digits.Sign()+1)), t.digits.Bytes())
	to = binary.AppendUvarint(binary.BigEndian.AppendUint64(to, math.Float64bits(t.special)), uint64(len(t.parts)))
	for _, part := range t.parts {
		to = binary.BigEndian.AppendUint64(to, math.Float64bits(part))
	}
	return to
}

// Read is the inverse of Append. It copies what it keeps.
func (c *Cell) Read(r *codec.Reader) {
	c.count, c.chosen = r.Int(), bytes.Clone(r.Bytes())
	if distinct := r.Count(); distinct > 0 {
		c.distinct = make(map[string]struct{}, distinct)
		for range distinct {
			c.distinct[string(r.Bytes())] = struct{}{}
		}
	}
	if r.Take(1)[0] == 0 {
		return
	}
	float := func() float64 { return math.Float64frombits(binary.BigEndian.Uint64(r.Take(8))) }
	head := r.Take(2)
	c.total = &total{scale: int(head[0])}
	if c.total.digits.SetBytes(r.Bytes()); head[1] == 0 {
		c.total.digits.Neg(&c.total.digits)
	}
	c.total.special = float()
	for range r.Count() {
		c.total.parts = append(c.total.parts, float())
	}
}
