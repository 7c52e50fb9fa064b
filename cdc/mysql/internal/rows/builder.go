package rows

import (
	"errors"
	"fmt"

	"github.com/weir/weir/cdc"
)

// Builder collects the changes to one table. It holds no buffers while it is empty.
type Builder struct {
	layout        *Layout
	after, before images
	retractions   []cdc.Retraction
}

// NewBuilder returns an empty builder.
func NewBuilder(l *Layout) *Builder { return &Builder{layout: l} }

// Len returns the number of after and before images.
func (b *Builder) Len() int { return b.after.rows + b.before.rows }

// Size returns about how many bytes the images take.
func (b *Builder) Size() int {
	return b.Len()*b.layout.rowBytes + b.after.stringBytes + b.before.stringBytes
}

// Take empties the builder into a batch without Table or Schema. A side without
// rows has no columns. The arrays need no Release.
func (b *Builder) Take() *cdc.Batch {
	batch := &cdc.Batch{NulledDates: b.after.nulledDates}
	if len(b.retractions) > 0 {
		batch.Retractions = b.retractions
	}
	batch.After, batch.Before, b.retractions = b.after.take(b.layout), b.before.take(b.layout), nil
	return batch
}

// AppendEvent adds all rows of an event, or none if it returns an error. The
// binding must be of the builder's layout.
func (b *Builder) AppendEvent(bind *Binding, e Event, position string, unixMicros int64) error {
	if err := b.check(bind, &e); err != nil {
		return err
	}
	after, before := b.after.tally, b.before.tally
	return b.settle(b.readEvent(bind, &e), after, before, position, unixMicros)
}

func (b *Builder) check(bind *Binding, e *Event) error {
	if bind.layout != b.layout {
		return errors.New("the binding is of another layout than the builder")
	}
	return bind.checkWidth(e)
}

// AppendText adds a row of [Layout.SelectList] as the text protocol sends it, or
// nothing if it returns an error.
func (b *Builder) AppendText(packet []byte, position string, unixMicros int64) error {
	after := b.after.tally
	b.after.start(b.layout)
	return b.settle(b.after.readText(b.layout, packet), after, b.before.tally, position, unixMicros)
}

// settle keeps or drops the rows that were added since the tallies.
func (b *Builder) settle(err error, after, before tally, position string, unixMicros int64) error {
	if err == nil && (b.after.full || b.before.full) {
		err = ErrFull
	}
	if err != nil {
		b.after.rollBack(after)
		b.before.rollBack(before)
		b.retractions = b.retractions[:before.rows]
		return err
	}
	b.after.noteOrigin(after, position, unixMicros)
	b.before.noteOrigin(before, position, unixMicros)
	return nil
}

func (b *Builder) readEvent(bind *Binding, e *Event) (err error) {
	if len(e.images) == 0 {
		return nil
	}
	before, after := imageReader{Binding: bind, out: &b.before}, imageReader{Binding: bind, out: &b.after}
	if e.Kind != Insert {
		err = before.start(e.before)
	}
	if e.Kind != Delete && err == nil {
		err = after.start(e.after)
	}
	for rest := e.images; len(rest) > 0 && err == nil; {
		if e.Kind != Insert {
			b.retractions = append(b.retractions, cdc.Retraction{At: int32(b.after.rows), Update: e.Kind == Update})
			after.base, after.basePresent = rest, e.before
			if rest, err = before.read(rest); err != nil {
				return err
			}
		}
		if e.partial {
			var ok bool
			if after.diffs, rest, ok = bind.cutDiffBits(rest); !ok {
				return fmt.Errorf("%w: the options of a partial update", ErrCorrupt)
			}
		}
		if e.Kind != Delete {
			rest, err = after.read(rest)
		}
	}
	return err
}
