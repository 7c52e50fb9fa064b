package rows

import (
	"bytes"
	"slices"
)

// A pick is one column's cell in an image.
type pick struct {
	data          []byte
	present, null bool
	// diff says that data holds changes to a JSON document.
	diff bool
}

// pickCells finds the cells of some columns without decoding any, and returns
// what follows the image.
func (b *Binding) pickCells(image, present []byte, columns []int, picks []pick) (rest []byte, ok bool) {
	size := bitmapBytes(countBits(present, len(b.cells)))
	if size > len(image) {
		return nil, false
	}
	nulls, image := image[:size], image[size:]
	clear(picks)
	n := 0
	for i := range b.cells {
		if !bitSet(present, i) {
			continue
		}
		p := pick{present: true, null: bitSet(nulls, n)}
		if n++; !p.null {
			if p.data, image, ok = b.cells[i].cut(image); !ok {
				return nil, false
			}
		}
		for j, column := range columns {
			if column == i {
				picks[j] = p
			}
		}
	}
	return image, true
}

// pickRow finds cells in the images of an event's next row, and returns what follows them.
func (b *Binding) pickRow(e *Event, images []byte, columns []int, before, after []pick) (rest []byte, ok bool) {
	var diffs []byte
	rest, ok = images, true
	if e.Kind != Insert {
		rest, ok = b.pickCells(rest, e.before, columns, before)
	}
	if ok && e.partial {
		diffs, rest, ok = b.cutDiffBits(rest)
	}
	if ok && e.Kind != Delete {
		rest, ok = b.pickCells(rest, e.after, columns, after)
		for j, column := range columns {
			after[j].diff = ok && b.cells[column].isDiff(diffs)
		}
	}
	return rest, ok && len(rest) < len(images)
}

func changed(before, after []pick) bool {
	for j, now := range after {
		// An after image leaves out only what the statement did not set.
		if was := before[j]; now.present && (!was.present || was.null != now.null || now.diff || !bytes.Equal(was.data, now.data)) {
			return true
		}
	}
	return false
}

// Changes reports whether an update changes one of these columns in any row. It
// is true where the event does not tell, and for other kinds of event.
func (b *Binding) Changes(e Event, columns []int) (bool, error) {
	if err := b.checkWidth(&e); err != nil || e.Kind != Update || !b.layout.has(columns...) {
		return true, err
	}
	const usualColumns = 4
	picks := slices.Grow(make([]pick, 0, 2*usualColumns), 2*len(columns))[:2*len(columns)]
	before, after := picks[:len(columns)], picks[len(columns):]
	for images := e.images; len(images) > 0; {
		var ok bool
		if images, ok = b.pickRow(&e, images, columns, before, after); !ok {
			return true, errCutShort
		}
		if changed(before, after) {
			return true, nil
		}
	}
	return false, nil
}
