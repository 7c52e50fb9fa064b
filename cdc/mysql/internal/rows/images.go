package rows

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
)

// images collects one side of a batch. Its methods are the last steps that the
// binlog and text decoders share, which is what keeps their values equal.
type images struct {
	tally
	vectors []vector
	origins []cdc.Origin
	// open says that the vectors have been reserved for this batch.
	open     bool
	lastRows int
	inflater inflater
}

// A tally is enough to return to an earlier state.
type tally struct {
	rows        int
	stringBytes int
	nulledDates int64
	// full says that offsets have overflowed.
	full bool
}

func (im *images) start(l *Layout) {
	if im.open {
		return
	}
	if im.vectors == nil {
		im.vectors = make([]vector, len(l.fields))
	}
	for i := range im.vectors {
		im.vectors[i].storage = storageOf(l.fields[i].Type.Kind)
		im.vectors[i].reserve(im.lastRows)
	}
	im.open = true
}

func (im *images) rollBack(to tally) {
	im.tally = to
	if im.open {
		for i := range im.vectors {
			im.vectors[i].truncate(to.rows)
		}
	}
}

// noteOrigin covers the rows that were added since a tally.
func (im *images) noteOrigin(since tally, position string, unixMicros int64) {
	rows := im.rows - since.rows
	if rows == 0 {
		return
	}
	if n := len(im.origins) - 1; n >= 0 && im.origins[n].UnixMicros == unixMicros && im.origins[n].Position == position {
		im.origins[n].Rows += rows
		return
	}
	im.origins = append(im.origins, cdc.Origin{Rows: rows, Position: position, UnixMicros: unixMicros})
	im.stringBytes += originBytes + len(position)
}

const originBytes = 32

func (im *images) take(l *Layout) cdc.Images {
	var taken cdc.Images
	if im.rows > 0 {
		taken = cdc.Images{Columns: make([]arrow.Array, len(im.vectors)), Origins: im.origins}
		for i := range im.vectors {
			taken.Columns[i] = im.vectors[i].take(l.fields[i].Type.Arrow(), im.rows)
		}
	} else {
		im.vectors = nil
	}
	*im = images{vectors: im.vectors, lastRows: im.rows}
	return taken
}

// endString ends a value, given the vector's data with the value appended.
func (im *images) endString(v *vector, data []byte) {
	im.stringBytes += len(data) - len(v.data)
	im.full = im.full || len(data) > math.MaxInt32
	v.data, v.narrow = data, append(v.narrow, int32(len(data)))
}

func (im *images) putNull(c *column) {
	im.vectors[c.field].putNull(im.rows)
	im.putNoCompanion(c)
}

func (im *images) putNoCompanion(c *column) {
	if c.companion != noCompanion {
		im.vectors[c.companion].putNull(im.rows)
	}
}

func (im *images) putText(c *column, text []byte) {
	if c.wire == wireChar {
		text = c.charset.TrimPadding(text)
	}
	v := &im.vectors[c.field]
	data, blurred := c.charset.Append(v.data, text)
	im.endString(v, data)
	if blurred && c.companion != noCompanion {
		exact := &im.vectors[c.companion]
		im.endString(exact, hex.AppendEncode(exact.data, text))
	} else {
		im.putNoCompanion(c)
	}
}

func (im *images) putBytes(c *column, content []byte) {
	v := &im.vectors[c.field]
	data := v.data
	data = append(data, content...)
	if c.wire == wireChar && len(content) < c.def.Length {
		data = append(data, make([]byte, c.def.Length-len(content))...)
	}
	im.endString(v, data)
}

// putSpatial splits the SRID from the WKB. A column that was added as NOT NULL has neither.
func (im *images) putSpatial(c *column, content []byte) {
	const sridBytes = 4
	if len(content) < sridBytes {
		im.putBytes(c, nil)
		im.putNoCompanion(c)
		return
	}
	im.putBytes(c, content[sridBytes:])
	im.vectors[c.companion].putInteger(int64(binary.LittleEndian.Uint32(content)))
}

// putLabelNumber fills the companion of an enum or set with an empty label. That
// label looks like an enum's invalid value, and may not show at all in a set.
func (im *images) putLabelNumber(c *column, n uint64) {
	blurred := n == 0
	if c.class == classSet {
		blurred = n>>slices.Index(c.def.Labels, "")&1 != 0
	}
	if !blurred {
		im.putNoCompanion(c)
		return
	}
	exact := &im.vectors[c.companion]
	im.endString(exact, strconv.AppendUint(exact.data, n, 10))
}
