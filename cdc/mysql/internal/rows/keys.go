package rows

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// AppendKeys adds an after image for each before image and each after image of
// an event, however partial they are. Only these columns and their companions
// are filled. A column that an update's after image omits has its before value.
// It adds nothing if it returns an error, which wraps [ErrIncomplete] if the event
// does not tell a value.
func (b *Builder) AppendKeys(bind *Binding, e Event, columns []int) error {
	return b.appendPicks(bind, &e, columns, func(add func([]pick) error, before, after []pick) error {
		if e.Kind == Insert {
			return add(after)
		}
		if err := add(before); err != nil || e.Kind == Delete {
			return err
		}
		for j := range after {
			if !after[j].present {
				after[j] = before[j]
			}
		}
		return add(after)
	})
}

// AppendOldValues is like [Builder.AppendKeys], but adds only the before images
// of deletes, and of updates that may have changed one of these columns.
func (b *Builder) AppendOldValues(bind *Binding, e Event, columns []int) error {
	return b.appendPicks(bind, &e, columns, func(add func([]pick) error, before, after []pick) error {
		if e.Kind == Delete || e.Kind == Update && changed(before, after) {
			return add(before)
		}
		return nil
	})
}

// appendPicks lets choose add any of each row's images.
func (b *Builder) appendPicks(bind *Binding, e *Event, columns []int, choose func(add func([]pick) error, before, after []pick) error) error {
	if err := b.check(bind, e); err != nil {
		return err
	}
	if !b.layout.has(columns...) {
		return errors.New("a column was asked for that the table does not have")
	}
	columns = slices.Compact(slices.Sorted(slices.Values(columns)))
	visible, present := len(b.layout.columns), make([]byte, bitmapBytes(len(bind.cells)))
	bitutil.SetBitsTo(present, 0, int64(visible), true)
	decoder, since := imageReader{Binding: bind, out: &b.after}, b.after.tally
	var image []byte
	add := func(picks []pick) (err error) {
		if image, err = bind.appendImage(image[:0], columns, picks); err == nil {
			_, err = decoder.read(image)
		}
		return err
	}
	before, after := make([]pick, len(columns)), make([]pick, len(columns))
	err := decoder.start(present)
	for rest := e.images; len(rest) > 0 && err == nil; {
		var ok bool
		if rest, ok = bind.pickRow(e, rest, columns, before, after); ok {
			err = choose(add, before, after)
		} else {
			err = errCutShort
		}
	}
	return b.settle(err, since, b.before.tally, "", 0)
}

// appendImage makes a full image in which only some columns, given in order, are not null.
func (b *Binding) appendImage(image []byte, columns []int, picks []pick) ([]byte, error) {
	for range bitmapBytes(len(b.layout.columns)) {
		image = append(image, 0xFF)
	}
	for j, p := range picks {
		c := &b.cells[columns[j]]
		if !p.present || p.diff {
			return nil, fmt.Errorf("%w: a row image lacks column %q", ErrIncomplete, c.column.def.Name)
		}
		if p.null {
			continue
		}
		bitutil.ClearBit(image, columns[j])
		for n := 0; c.counted && n < c.size; n++ {
			image = append(image, byte(len(p.data)>>(8*n)))
		}
		image = append(image, p.data...)
	}
	return image, nil
}
