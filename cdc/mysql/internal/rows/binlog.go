package rows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/weir/weir/cdc/mysql/internal/jsonb"
)

var errCutShort = fmt.Errorf("%w: a row is cut short", ErrCorrupt)

func (c *column) impossibleValue() error {
	return fmt.Errorf("%w: column %q holds a value that its type cannot have", ErrCorrupt, c.def.Name)
}

// An imageReader decodes the before images or the after images of one event.
// An image is a bit for each column that is present, set for null, and then the
// cells that are not null.
type imageReader struct {
	*Binding
	out       *images
	present   []byte
	nullBytes int
	// diffs marks the JSON columns that hold changes to the image at base.
	diffs, base, basePresent []byte
}

func (r *imageReader) start(present []byte) error {
	if visible := len(r.layout.columns); countBits(present, visible) < visible {
		return fmt.Errorf("%w: a session wrote with binlog_row_image other than FULL", ErrIncomplete)
	}
	r.present, r.nullBytes = present, bitmapBytes(countBits(present, len(r.cells)))
	r.out.start(r.layout)
	return nil
}

func (r *imageReader) read(image []byte) (rest []byte, err error) {
	if len(image) < r.nullBytes {
		return nil, errCutShort
	}
	nulls, image := image[:r.nullBytes], image[r.nullBytes:]
	out, visible := r.out, r.cells[:len(r.layout.columns)]
	for i := range visible {
		c := &visible[i]
		if bitSet(nulls, i) {
			out.putNull(c.column)
			continue
		}
		var data []byte
		var ok bool
		if data, image, ok = c.cut(image); !ok {
			return nil, errCutShort
		}
		if c.compressed {
			if data, ok = out.inflater.inflate(data, c.capacity()); !ok {
				return nil, c.column.impossibleValue()
			}
		}
		v := &out.vectors[i]
		switch c.column.class {
		case classInteger:
			v.putInteger(binaryInteger(data, c.column.def.Unsigned))
		case classYear:
			v.putInteger(binaryYear(data[0]))
		case classBit:
			ok = v.putBits(data, c.length)
		case classFloat, classDouble:
			v.putInteger(binaryFloat(data, c.mariaDB))
		case classDecimal:
			ok = out.putBinaryDecimal(c.column, data)
		case classDate, classDateTime:
			ok = out.putMoment(c.column, binaryMoment(&c.encoding, data))
		case classTimestamp:
			ok = out.putBinaryTimestamp(c, data)
		case classTime:
			ok = v.putBinaryTime(&c.encoding, data)
		case classText:
			ok = c.length == 0 || len(data) <= c.length
			out.putText(c.column, data)
		case classBytes:
			ok = c.length == 0 || len(data) <= c.length
			out.putBytes(c.column, data)
		case classAddress:
			ok = out.putBinaryAddress(c.column, data)
		case classSpatial:
			out.putSpatial(c.column, data)
		case classEnum, classSet:
			err = out.putLabels(c, littleEndian(data))
		case classJSON:
			err = r.putDocument(c, data)
		}
		if !ok {
			return nil, c.column.impossibleValue()
		}
		if err != nil {
			return nil, err
		}
	}
	out.rows++
	return r.skipHidden(nulls, image)
}

func (r *imageReader) skipHidden(nulls, image []byte) ([]byte, error) {
	n := len(r.layout.columns)
	for i := n; i < len(r.cells); i++ {
		if !bitSet(r.present, i) {
			continue
		}
		if n++; !bitSet(nulls, n-1) {
			var ok bool
			if _, image, ok = r.cells[i].cut(image); !ok {
				return nil, errCutShort
			}
		}
	}
	return image, nil
}

func binaryInteger(data []byte, unsigned bool) int64 {
	var n uint64
	switch len(data) {
	case 8:
		return int64(binary.LittleEndian.Uint64(data))
	case 4:
		n = uint64(binary.LittleEndian.Uint32(data))
	default:
		n = littleEndian(data)
	}
	if unsigned {
		return int64(n)
	}
	spare := (64 - 8*len(data)) & 63
	return int64(n<<spare) >> spare
}

// binaryFloat returns a float's bits. MariaDB's SELECT shows -0 without its sign.
func binaryFloat(data []byte, mariaDB bool) int64 {
	n := binaryInteger(data, false)
	if mariaDB && n == -1<<(8*len(data)-1) {
		return 0
	}
	return n
}

func binaryYear(since1900 byte) int64 {
	if since1900 == 0 {
		return 0
	}
	return 1900 + int64(since1900)
}

func (v *vector) putBits(data []byte, width int) bool {
	n := bigEndian(data)
	v.putInteger(int64(n))
	return len(data) <= 8 && bits.Len64(n) <= width
}

// putLabels takes an enum's place, from 1, or a set's bits.
func (im *images) putLabels(c *cell, n uint64) error {
	v := &im.vectors[c.column.field]
	data := v.data
	switch {
	case c.wire == wireEnum && n > uint64(len(c.labels)), c.wire == wireSet && bits.Len64(n) > len(c.labels):
		// Labels can be added without a change to a MINIMAL table map.
		return fmt.Errorf("%w: %w: column %q holds a label beyond those that are known", ErrIncomplete, ErrMismatch, c.column.def.Name)
	case c.wire == wireSet:
		for rest := n; rest != 0; rest &= rest - 1 {
			if len(data) > len(v.data) {
				data = append(data, ',')
			}
			data = append(data, c.labels[bits.TrailingZeros64(rest)]...)
		}
	case n > 0:
		data = append(data, c.labels[n-1]...)
	}
	if c.lossy && slices.Contains(data[len(v.data):], '?') {
		return fmt.Errorf("%w: a label of column %q is known only with binlog_row_metadata = FULL", ErrIncomplete, c.column.def.Name)
	}
	im.endString(v, data)
	if c.column.companion != noCompanion {
		im.putLabelNumber(c.column, n)
	}
	return nil
}

func (r *imageReader) putDocument(c *cell, content []byte) error {
	v := &r.out.vectors[c.column.field]
	var data []byte
	var err error
	if c.isDiff(r.diffs) {
		var base [1]pick
		if _, ok := r.pickCells(r.base, r.basePresent, []int{c.column.field}, base[:]); !ok || base[0].null {
			return c.column.impossibleValue()
		}
		data, err = r.json.AppendPatched(v.data, base[0].data, content)
	} else {
		data, err = r.json.AppendText(v.data, content)
	}
	if err != nil {
		kind := ErrCorrupt
		if errors.Is(err, jsonb.ErrNoMatch) {
			kind = ErrIncomplete
		}
		return fmt.Errorf("%w: column %q: %w", kind, c.column.def.Name, err)
	}
	if text := data[len(v.data):]; !utf8.Valid(text) {
		mended, _ := c.column.charset.Append(nil, text)
		data = append(data[:len(v.data)], mended...)
	}
	r.out.endString(v, data)
	return nil
}
