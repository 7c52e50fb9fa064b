package window

import (
	"container/heap"
	"encoding/binary"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

const (
	runBytes    = 32 << 10
	runsPerPage = 32
)

// runs is a heap of sorted runs of events, none of them empty.
type runs [][]event

func (h runs) Len() int           { return len(h) }
func (h runs) Less(i, j int) bool { return compareEvents(h[i][0], h[j][0]) < 0 }
func (h runs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runs) Push(run any)      { *h = append(*h, run.([]event)) }

func (h *runs) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = nil, (*h)[:last]
	return nil
}

func (h *runs) next() event {
	first := (*h)[0][0]
	if (*h)[0] = (*h)[0][1:]; len((*h)[0]) == 0 {
		heap.Pop(h)
	} else if len(*h) > 1 {
		heap.Fix(h, 0)
	}
	return first
}

func appendEvent(to []byte, e event, firstTime int64) []byte {
	return codec.AppendBytes(binary.AppendVarint(to, e.time-firstTime), e.data)
}

func readEvents(to []event, r *codec.Reader, firstTime int64) []event {
	for len(r.Rest) > 0 {
		to = append(to, event{firstTime + r.Int(), r.Bytes()})
	}
	return to
}

// merge yields the waiting events in order, and takes a stored run out of the state only when its turn is near.
type merge struct {
	*Operator
	runs     runs
	from, to []byte
	// horizon is a time before which all events are in runs.
	horizon int64
}

func (m *merge) load() error {
	page, err := codec.Page(m.state, m.from, m.to, runsPerPage)
	if err != nil {
		return err
	}
	for _, entry := range page {
		key, value := codec.Reader{Rest: entry.Key[len(m.prefix)+1:]}, codec.Reader{Rest: entry.Value}
		m.from, m.horizon = codec.After(entry.Key), key.Time()
		run := readEvents(make([]event, 0, len(entry.Value)/64), &value, m.horizon)
		if key.Err != nil || value.Err != nil || len(run) == 0 {
			return codec.ErrDamaged
		}
		if err := m.state.Delete(entry.Key); err != nil {
			return err
		}
		heap.Push(&m.runs, run)
	}
	if len(page) < runsPerPage {
		m.horizon = cdc.Forever
	}
	return nil
}

// release folds the events before target and stores the others. It returns the time that it has come to.
func (o *Operator) release(target int64, budget int) (reached int64, err error) {
	m := merge{Operator: o, from: o.timeKey('b', o.marks.Watermark), to: o.timeKey('b', target), horizon: Never}
	if o.marks.Buffered += int64(len(o.fresh)); len(o.fresh) > 0 {
		m.runs = runs{o.fresh}
	}
	for previous := Never; ; budget-- {
		for m.horizon != cdc.Forever && (len(m.runs) == 0 || m.runs[0][0].time >= m.horizon) {
			if err := m.load(); err != nil {
				return 0, err
			}
		}
		if len(m.runs) == 0 || m.runs[0][0].time >= target {
			return target, o.store(m.runs)
		}
		// A watermark cannot part the events of one time.
		if time := m.runs[0][0].time; budget <= 0 && time > previous {
			return time, o.store(m.runs)
		}
		e := m.runs.next()
		if err := o.take(e); err != nil {
			return 0, err
		}
		previous, o.marks.Buffered = e.time, o.marks.Buffered-1
	}
}

func (o *Operator) store(left runs) error {
	for len(left) > 0 {
		first := left[0][0].time
		for o.value = o.value[:0]; len(left) > 0 && len(o.value) < runBytes; {
			o.value = appendEvent(o.value, left.next(), first)
		}
		if err := o.state.Set(o.numbered(o.timeKey('b', first)), o.value, cdc.Forever); err != nil {
			return err
		}
	}
	return nil
}

// numbered makes a key unique, and later than those like it.
func (o *Operator) numbered(key []byte) []byte {
	o.marks.Number++
	return binary.BigEndian.AppendUint64(key, o.marks.Number)
}
