package window

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

const (
	maxHeads      = 1 << 15
	timersPerPage = 1024
)

// head is a key that a cut deals with. It is read and written once, however many events it has.
type head struct {
	track
	// stored says that the state has a window of it, and timer is the time of its timer there, or Never.
	stored bool
	timer  int64
	past   past
}

func (o *Operator) openKey(key []byte) []byte {
	o.key = append(append(append(o.key[:0], o.prefix...), 'o'), key...)
	return o.key
}

func (o *Operator) timerKey(time int64, key []byte) []byte {
	o.key = append(codec.AppendTime(append(append(o.key[:0], o.prefix...), 't'), time), key...)
	return o.key
}

func (o *Operator) head(key []byte) (*head, error) {
	if h := o.byKey[string(key)]; h != nil {
		return h, nil
	}
	value, found, err := o.state.Get(o.openKey(key))
	h := &head{track: track{key: bytes.Clone(key)}, stored: found, timer: Never}
	o.byKey[string(key)], o.heads = h, append(o.heads, h)
	if !found {
		return h, err
	}
	r := codec.Reader{Rest: value}
	h.timer, h.open = r.Int(), o.spec.read(&r)
	return h, r.Err
}

// take folds the next event of all.
func (o *Operator) take(e event) error {
	if len(o.heads) >= maxHeads {
		if err := o.flush(e.time); err != nil {
			return err
		}
	}
	h, err := o.head(e.key())
	if err == nil && o.spec.UpdateFor > 0 {
		err = o.remember(h, e)
	}
	if err != nil {
		return err
	}
	closed, err := o.spec.fold(&h.track, e)
	if closed == nil || err != nil {
		return err
	}
	return o.emit(nil, closed)
}

// flush writes the heads, of which no event before now is left.
func (o *Operator) flush(now int64) error {
	for _, h := range o.heads {
		if closed := o.spec.expire(&h.track, now); closed != nil {
			if err := o.emit(nil, closed); err != nil {
				return err
			}
		}
		if err := cmp.Or(o.writePast(h), o.write(h)); err != nil {
			return err
		}
	}
	clear(o.heads)
	clear(o.byKey)
	o.heads = o.heads[:0]
	return nil
}

// write leaves a timer that is too early as it is, since a session's end moves with every event.
func (o *Operator) write(h *head) error {
	if h.timer != Never && (h.open == nil || o.spec.deadline(h.open) < h.timer) {
		if err := o.state.Delete(o.timerKey(h.timer, h.key)); err != nil {
			return err
		}
		h.timer = Never
	}
	if h.open == nil {
		if !h.stored {
			return nil
		}
		o.marks.Open--
		return o.state.Delete(o.openKey(h.key))
	}
	if !h.stored {
		o.marks.Open++
	}
	if h.timer == Never {
		h.timer = o.spec.deadline(h.open)
		if err := o.state.Set(o.timerKey(h.timer, h.key), nil, cdc.Forever); err != nil {
			return err
		}
	}
	o.value = h.open.append(binary.AppendVarint(o.value[:0], h.timer))
	return o.state.Set(o.openKey(h.key), o.value, cdc.Forever)
}

// fire closes the windows that the watermark has passed.
func (o *Operator) fire(budget int) (more bool, err error) {
	m := o.marks
	from, to := o.timeKey('t', m.Fired), o.timeKey('t', m.Watermark+1)
	for budget > 0 {
		most := min(budget, timersPerPage)
		page, err := codec.Page(o.state, from, to, most)
		if err != nil {
			return false, err
		}
		for _, entry := range page {
			r := codec.Reader{Rest: entry.Key[len(o.prefix)+1:]}
			m.Fired, from = r.Time(), codec.After(entry.Key)
			h, err := o.head(r.Rest)
			if err := cmp.Or(err, r.Err, o.state.Delete(entry.Key)); err != nil {
				return false, err
			}
			h.timer = Never
		}
		if err := o.flush(m.Watermark); err != nil || len(page) < most {
			m.Fired = m.Watermark
			return false, err
		}
		budget -= most
	}
	return true, nil
}
