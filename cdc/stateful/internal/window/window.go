// Package window folds events into tumbling windows and sessions.
//
// Events wait in a buffer until the watermark has passed them, and are then folded in order of time. So the order in
// which they came does not matter, and a key has at most one open window. Under its prefix the state has:
//
//	b TIME NUMBER        a run of waiting events, by its first time
//	o KEY                a key's open window
//	t TIME KEY           a time, no later than its end, at which to look at that window
//	h KEY TIME NUMBER    folded events, by their last time, and the window before them; only for late updates
package window

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/aggregate"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

// Never is before all times.
const Never int64 = math.MinInt64

// Spec defines windows. Times are in microseconds.
type Spec struct {
	// Either Tumble or Gap is set.
	Tumble, Gap int64
	Functions   []aggregate.Function
	Limits
	// UpdateFor is how far behind the watermark results can be revised, or 0.
	UpdateFor int64
	// Budget is how many events that had waited, and how many keys without any, one cut deals with.
	Budget int
}

// Limits are the part of a [Spec] that may change under open windows.
type Limits struct {
	MaxLength int64 `json:"max_length"`
	MaxEvents int64 `json:"max_events"`
	MaxInputs int   `json:"max_inputs"`
}

// reach is how far apart two neighbours in a window can be.
func (s *Spec) reach() int64 { return s.Tumble + s.Gap }

// Marks is what the caller keeps of an operator between cuts.
type Marks struct {
	Watermark int64 `json:"watermark"`
	// Fired is the time before which there is no timer, and Floor the one from which late events can be taken.
	Fired int64 `json:"fired"`
	Floor int64 `json:"floor"`
	// Limits are those that the history from Floor on was folded under.
	Limits   Limits `json:"limits"`
	Number   uint64 `json:"number"`
	Buffered int64  `json:"buffered"`
	Open     int64  `json:"open"`
}

// NewMarks returns those of an operator that starts at a watermark.
func NewMarks(watermark int64) *Marks {
	return &Marks{Watermark: watermark, Fired: watermark, Floor: Never}
}

// Operator is for one goroutine.
type Operator struct {
	spec   Spec
	state  cdc.State
	prefix []byte
	marks  *Marks
	emit   func(before, after *Result) error

	// fresh and late came since the last cut.
	fresh, late []event
	block       []byte
	bytes       int

	// heads are the keys at hand, in the order of their first use.
	heads      []*head
	byKey      map[string]*head
	key, value []byte
}

// New returns an operator that keeps marks up to date.
func New(spec Spec, state cdc.State, prefix []byte, marks *Marks) *Operator {
	if marks.Limits != spec.Limits && marks.Watermark != Never {
		marks.Floor = max(marks.Floor, marks.Watermark+spec.reach())
	}
	marks.Limits = spec.Limits
	return &Operator{spec: spec, state: state, prefix: prefix, marks: marks, byKey: map[string]*head{}}
}

// event has its key, whether it ends a session, its origin and, if it does not, its table rows and its values.
// So at one time and key, events that end a session sort last, and the others by position.
type event struct {
	time int64
	data []byte
}

func compareEvents(a, b event) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return bytes.Compare(a.data, b.data)
}

func (e event) key() []byte {
	r := codec.Reader{Rest: e.data}
	return r.Bytes()
}

// Event is one row. Nothing of it is kept.
type Event struct {
	Time int64
	Key  []byte
	// Ends says that it is in no session, and ends its key's. It then needs neither Rows nor Values.
	Ends   bool
	Origin cdc.Origin
	// Rows name the table rows that it was joined to, and Values has one for each function.
	Rows   []string
	Values []byte
}

// Revisable reports whether an event behind the watermark can still be taken.
func (o *Operator) Revisable(time int64) bool { return o.spec.UpdateFor > 0 && time >= o.marks.Floor }

// Add takes an event that is not late, or is revisable.
func (o *Operator) Add(e *Event) {
	const blockBytes, spareBytes, eventBytes = 256 << 10, 1 << 10, 32
	if cap(o.block)-len(o.block) < spareBytes {
		o.block = make([]byte, 0, blockBytes)
	}
	data := append(codec.AppendBytes(o.block[len(o.block):], e.Key), 0)
	if e.Ends {
		data[len(data)-1] = 1
	}
	data = binary.AppendVarint(codec.AppendBytes(data, e.Origin.Position), e.Origin.UnixMicros)
	if !e.Ends {
		data = binary.AppendUvarint(data, uint64(len(e.Rows)))
		for _, row := range e.Rows {
			data = codec.AppendBytes(data, row)
		}
		data = append(data, e.Values...)
	}
	o.block, o.bytes = data, o.bytes+len(data)+eventBytes
	if e.Time < o.marks.Watermark {
		o.late = append(o.late, event{e.Time, data})
	} else {
		o.fresh = append(o.fresh, event{e.Time, data})
	}
}

// Bytes returns the size of the events since the last cut.
func (o *Operator) Bytes() int { return o.bytes }

func (o *Operator) timeKey(kind byte, time int64) []byte {
	return codec.AppendTime(codec.Under(o.prefix, kind), time)
}

// Due reports whether anything waits for a watermark up to target.
func (o *Operator) Due(target int64) (bool, error) {
	runs, err := codec.Page(o.state, o.timeKey('b', o.marks.Watermark), o.timeKey('b', target), 1)
	if err != nil || len(runs) > 0 {
		return true, err
	}
	timers, err := codec.Page(o.state, o.timeKey('t', o.marks.Fired), o.timeKey('t', target+1), 1)
	return len(timers) > 0, err
}

// Outcome is what a cut has left.
type Outcome struct {
	// More says that the budget ran out.
	More bool
	// Refused has the late events of keys with more than [MaxRevised] events to fold again.
	Refused []cdc.Origin
}

// Advance closes a cut, and moves the watermark to target, or as far as the budget allows. emit takes
// each result that is new (before is nil), revised, or withdrawn (after is nil).
func (o *Operator) Advance(target int64, emit func(before, after *Result) error) (out Outcome, err error) {
	o.emit = emit
	if out.Refused, err = o.revise(); err != nil {
		return out, err
	}
	budget, m := o.spec.Budget+len(o.fresh), o.marks
	slices.SortFunc(o.fresh, compareEvents)
	if m.Watermark, err = o.release(target, budget); err != nil {
		return out, err
	}
	clear(o.fresh)
	o.fresh, o.late, o.bytes = o.fresh[:0], nil, 0
	if err := o.flush(m.Watermark); err != nil || m.Watermark == Never {
		return out, err
	}
	if out.More, err = o.fire(budget); err != nil {
		return out, err
	}
	if out.More = out.More || m.Watermark < target; o.spec.UpdateFor > 0 {
		m.Floor = max(m.Floor, m.Watermark-o.spec.UpdateFor)
	} else {
		m.Floor = m.Watermark + o.spec.reach()
	}
	return out, o.state.Advance(codec.Under(o.prefix, 'h'), m.Floor)
}
