package window

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/cdc/stateful/internal/aggregate"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

// Reasons for which a window closes.
const (
	ByEnd    = "end"
	ByGap    = "gap"
	ByMatch  = "match"
	ByLength = "max_length"
	ByEvents = "window_events"
)

// Window is what is known of the events of one window.
type Window struct {
	Start, last, events int64
	Cells               []aggregate.Cell
	// Positions has those of its first events, each as [codec.AppendBytes] writes it, and Rows the first distinct table rows.
	Positions []byte
	Rows      []string
	// MoreEvents and MoreRows count the mentions that were left out.
	positions, MoreEvents, MoreRows int64
	// Position and UnixMicros are the origin of its last event.
	Position   []byte
	UnixMicros int64
}

// Result is a closed window.
type Result struct {
	Key []byte
	*Window
	End      int64
	ClosedBy string
	// EndedBy is the position of the event that ended its match.
	EndedBy string
}

// Size returns about how many bytes its inputs take.
func (w *Window) Size() int {
	size := len(w.Positions)
	for _, row := range w.Rows {
		size += len(row)
	}
	return size
}

func (w *Window) append(to []byte) []byte {
	if w == nil {
		return append(to, 0)
	}
	to = append(to, 1)
	for _, number := range [...]int64{w.Start, w.last, w.events, w.positions, w.MoreEvents, w.MoreRows, w.UnixMicros} {
		to = binary.AppendVarint(to, number)
	}
	to = binary.AppendUvarint(codec.AppendBytes(codec.AppendBytes(to, w.Position), w.Positions), uint64(len(w.Rows)))
	for _, row := range w.Rows {
		to = codec.AppendBytes(to, row)
	}
	for i := range w.Cells {
		to = w.Cells[i].Append(to)
	}
	return to
}

// read copies what it keeps.
func (s *Spec) read(r *codec.Reader) *Window {
	if r.Take(1)[0] == 0 {
		return nil
	}
	w := &Window{Cells: make([]aggregate.Cell, len(s.Functions))}
	for _, number := range [...]*int64{&w.Start, &w.last, &w.events, &w.positions, &w.MoreEvents, &w.MoreRows, &w.UnixMicros} {
		*number = r.Int()
	}
	w.Position, w.Positions = bytes.Clone(r.Bytes()), bytes.Clone(r.Bytes())
	for range r.Count() {
		w.Rows = append(w.Rows, string(r.Bytes()))
	}
	for i := range w.Cells {
		w.Cells[i].Read(r)
	}
	return w
}

func (s *Spec) tumbleStart(time int64) int64 { return time - (time%s.Tumble+s.Tumble)%s.Tumble }

// deadline is the first time at which no event can join a window.
func (s *Spec) deadline(w *Window) int64 {
	if s.Tumble > 0 {
		return s.tumbleStart(w.last) + s.Tumble
	}
	return w.last + s.Gap + 1
}

// track is one key's place in its events.
type track struct {
	key  []byte
	open *Window
}

func (t *track) close(by string) *Result {
	closed := &Result{Key: t.key, Window: t.open, End: t.open.last, ClosedBy: by}
	t.open = nil
	return closed
}

// expire closes a window that no event from now on can join.
func (s *Spec) expire(t *track, now int64) *Result {
	if t.open == nil || now < s.deadline(t.open) {
		return nil
	}
	if s.Tumble == 0 {
		return t.close(ByGap)
	}
	closed := t.close(ByEnd)
	closed.End = s.deadline(closed.Window)
	return closed
}

// fold takes a key's next event, and returns the window that it closes, if any.
func (s *Spec) fold(t *track, e event) (closed *Result, err error) {
	r := codec.Reader{Rest: e.data}
	r.Bytes()
	ends, position, unixMicros := r.Take(1)[0] == 1, r.Bytes(), r.Int()
	closed = s.expire(t, e.time)
	start := e.time
	switch w := t.open; {
	case ends && w != nil:
		closed = t.close(ByMatch)
		closed.EndedBy = string(position)
	case w == nil && s.Tumble > 0:
		start = s.tumbleStart(e.time)
	case w == nil || e.time == w.last: // Windows are told apart by their starts, so one time is never split.
	case w.events >= s.MaxEvents:
		if closed = t.close(ByEvents); s.Tumble > 0 {
			closed.End = e.time
		}
	case s.Tumble == 0 && e.time-w.Start >= s.MaxLength:
		closed = t.close(ByLength)
	}
	if ends {
		return closed, r.Err
	}
	if t.open == nil {
		t.open = &Window{Start: start, Cells: make([]aggregate.Cell, len(s.Functions))}
	}
	w := t.open
	w.noteEvent(position, s.MaxInputs)
	w.last, w.events, w.UnixMicros = e.time, w.events+1, unixMicros
	for range r.Count() {
		w.noteRow(r.Bytes(), s.MaxInputs)
	}
	for i := range s.Functions {
		s.Functions[i].Add(&w.Cells[i], r.Value())
	}
	return closed, r.Err
}

func (w *Window) noteEvent(position []byte, most int) {
	if w.events > 0 && bytes.Equal(position, w.Position) {
		return
	}
	if w.Position = append(w.Position[:0], position...); w.positions < int64(most) {
		w.Positions, w.positions = codec.AppendBytes(w.Positions, position), w.positions+1
	} else {
		w.MoreEvents++
	}
}

func (w *Window) noteRow(row []byte, most int) {
	for _, known := range slices.Backward(w.Rows) {
		if known == string(row) {
			return
		}
	}
	if len(w.Rows) < most {
		w.Rows = append(w.Rows, string(row))
	} else {
		w.MoreRows++
	}
}
