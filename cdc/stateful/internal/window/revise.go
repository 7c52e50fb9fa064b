package window

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

// MaxRevised is the most events of one key that are folded again for the sake of late ones.
const MaxRevised = 250_000

// past is the part of a key's history that is not written yet: the window before some events, and those.
type past struct {
	entry      []byte
	last, size int64
}

// remember comes before the event is folded.
func (o *Operator) remember(h *head, e event) error {
	if h.past.size >= runBytes {
		if err := o.writePast(h); err != nil {
			return err
		}
	}
	p := &h.past
	if p.size == 0 {
		p.entry = h.open.append(p.entry[:0])
	}
	p.entry, p.last, p.size = appendEvent(p.entry, e, 0), e.time, p.size+int64(len(e.data))
	return nil
}

func (o *Operator) pastKey(key []byte) []byte {
	return codec.AppendBytes(codec.Under(o.prefix, 'h'), key)
}

func (o *Operator) writePast(h *head) error {
	if h.past.size == 0 {
		return nil
	}
	h.past.size = 0
	return o.state.Set(o.numbered(codec.AppendTime(o.pastKey(h.key), h.past.last)), h.past.entry, h.past.last+o.spec.reach()+1)
}

// revise takes the late events. Each key's history is folded without them and with them, and the difference is emitted.
func (o *Operator) revise() (refused []cdc.Origin, err error) {
	slices.SortFunc(o.late, func(a, b event) int { return cmp.Or(bytes.Compare(a.key(), b.key()), compareEvents(a, b)) })
	for left := o.late; len(left) > 0; {
		same := 1
		for same < len(left) && bytes.Equal(left[same].key(), left[0].key()) {
			same++
		}
		past, err := o.recall(left[0].key(), left[0].time-o.spec.reach())
		if err == nil && len(past.events) <= MaxRevised {
			err = o.refold(past, left[:same])
		}
		if err != nil {
			return nil, err
		}
		for i := 0; i < same && len(past.events) > MaxRevised; i++ {
			r := codec.Reader{Rest: left[i].data}
			r.Bytes()
			r.Take(1)
			refused = append(refused, cdc.Origin{Rows: 1, Position: string(r.Bytes()), UnixMicros: r.Int()})
		}
		left = left[same:]
	}
	return refused, nil
}

// history is a key's events from some time on.
type history struct {
	// entries are its keys in the state, and before is the encoded window before its first event.
	entries [][]byte
	before  []byte
	events  []event
}

func (o *Operator) recall(key []byte, since int64) (h history, err error) {
	h.before = (*Window)(nil).append(nil)
	prefix := o.pastKey(key)
	err = o.state.Scan(codec.AppendTime(codec.Under(prefix), since), cdc.PrefixEnd(prefix), func(key, value []byte) (bool, error) {
		value = bytes.Clone(value)
		r := codec.Reader{Rest: value}
		if o.spec.read(&r); h.entries == nil {
			h.before = value
		}
		h.entries, h.events = append(h.entries, bytes.Clone(key)), readEvents(h.events, &r, 0)
		return len(h.events) <= MaxRevised, r.Err
	})
	return h, err
}

func (o *Operator) refold(past history, late []event) error {
	h, err := o.head(late[0].key())
	if err != nil {
		return err
	}
	// Its timer may not have had its turn, and what follows takes every result before the watermark to be out.
	if closed := o.spec.expire(&h.track, o.marks.Watermark); closed != nil {
		err = o.emit(nil, closed)
	}
	for _, entry := range past.entries {
		err = cmp.Or(err, o.state.Delete(entry))
	}
	all := slices.Concat(past.events, late)
	slices.SortFunc(all, compareEvents)
	before, errBefore := o.replay(&head{track: track{key: h.key}}, past.before, past.events, false)
	after, errAfter := o.replay(h, past.before, all, true)
	if err := cmp.Or(err, errBefore, errAfter); err != nil {
		return err
	}
	for err == nil && len(before)+len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Start < after[0].Start:
			err, before = o.emit(before[0], nil), before[1:]
		case len(before) == 0 || after[0].Start < before[0].Start:
			err, after = o.emit(nil, after[0]), after[1:]
		default:
			if !before[0].equal(after[0]) {
				err = o.emit(before[0], after[0])
			}
			before, after = before[1:], after[1:]
		}
	}
	return cmp.Or(err, o.flush(o.marks.Watermark))
}

// replay returns the windows that have closed by the watermark.
func (o *Operator) replay(h *head, before []byte, events []event, remember bool) (results []*Result, err error) {
	h.open = o.spec.read(&codec.Reader{Rest: before}) // recall has read it.
	for _, e := range events {
		if remember {
			err = o.remember(h, e)
		}
		closed, errFold := o.spec.fold(&h.track, e)
		if err := cmp.Or(err, errFold); err != nil {
			return nil, err
		}
		if closed != nil {
			results = append(results, closed)
		}
	}
	if closed := o.spec.expire(&h.track, o.marks.Watermark); closed != nil {
		results = append(results, closed)
	}
	return results, nil
}

func (r *Result) equal(other *Result) bool {
	return r.End == other.End && r.ClosedBy == other.ClosedBy && r.EndedBy == other.EndedBy && bytes.Equal(r.append(nil), other.append(nil))
}
