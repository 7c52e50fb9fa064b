package shape

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// manner says how strictly a record is taken.
type manner uint8

const (
	// examined says that what a record lacks has been judged, and that it has been counted as evidence.
	examined manner = 1 << iota
	// loosely converts every value where nothing is lost.
	loosely
	// keyOnly lets all outside the key be null that does not fit.
	keyOnly
)

// images gathers rows, and checks them in the same pass. It only says whether a record fits, and leaves the why to an exam.
type images struct {
	table   *Table
	root    *column
	origins []cdc.Origin
	// reserved says that the columns have their buffers, and recent that the last drain had rows of them.
	reserved, recent bool

	row    []doc.Node
	manner manner
	// nulls counts those of the record at hand, up to maxNulls.
	nulls, maxNulls int
}

// A record may be this much larger as a row, for the fields that the elements of its lists lack.
const (
	nullsPerRecord = 16 << 10
	nullsPerNode   = 64
)

func (im *images) add(row []doc.Node, how manner, origin cdc.Origin) bool {
	if !im.reserved {
		im.root.reserve(im.recent)
		im.origins, im.reserved = make([]cdc.Origin, 0, im.root.lastRows+im.root.lastRows/8), true
	}
	im.row, im.manner, im.nulls, im.maxNulls = row, how, 0, nullsPerRecord+nullsPerNode*len(row)+im.table.width
	if !im.object(im.root, row) {
		im.root.truncate(len(im.origins))
		return false
	}
	im.origins = append(im.origins, origin)
	return true
}

func (im *images) finish() (out cdc.Images) {
	if im.recent = len(im.origins) > 0; im.reserved {
		if data := im.root.finish(); im.recent {
			for _, child := range data.Children() {
				out.Columns = append(out.Columns, array.MakeFromData(child))
			}
			out.Origins = im.origins
		}
	}
	im.origins, im.reserved = nil, false
	return out
}

func (im *images) object(c *column, nodes []doc.Node) bool {
	if c.field.Seen < im.table.options.Evidence && im.manner&examined == 0 {
		return false
	}
	row, filled, expected := c.rows, 0, &c.first
	for i := 1; i <= int(nodes[0].Size); i += int(nodes[i].Size) + 1 {
		n, child := &nodes[i], *expected
		if child == nil || child.source != n.Name {
			if child = c.byName[n.Name]; child == nil {
				if im.manner&keyOnly != 0 || c == im.root && im.table.isUnlisted(n.Name) {
					continue
				}
				return false
			}
			*expected = child
		}
		if expected = &child.next; child.rows > row {
			// It has come under its old name and its new one.
			if im.manner&examined == 0 {
				return false
			}
			continue
		}
		if filled++; child.plainString && n.Kind == doc.String {
			child.addText(n.Text)
		} else if !im.value(child, nodes[i:]) {
			if im.manner&keyOnly == 0 || child.field.Key > 0 {
				return false
			}
			child.truncate(row)
			child.addNull()
		}
	}
	c.rows++
	return filled == len(c.children) || im.pad(c)
}

// pad makes the members null that a struct has come without.
func (im *images) pad(c *column) bool {
	for _, child := range c.children {
		if child.rows < c.rows {
			if child.field.Key > 0 || im.manner&examined == 0 && child.field.needed() && !child.field.hasAny(child.field.standIns, im.row) {
				return false
			}
			im.nulls += child.addNull()
		}
	}
	return im.nulls <= im.maxNulls
}

func (im *images) value(c *column, nodes []doc.Node) bool {
	n, f := &nodes[0], c.field
	if c.plainLong && n.Kind == doc.Number {
		value, err := values.ParseLong(n.Text)
		c.data = binary.LittleEndian.AppendUint64(c.data, uint64(value))
		c.rows++
		return err == nil
	}
	if null := IsNull(n); null || f.cover > cdc.Hashed || f.withheld {
		im.nulls += c.addNull()
		return (!null || !f.required) && im.nulls <= im.maxNulls
	}
	switch c.layout {
	case members:
		return isObject(n) && im.object(c, nodes)
	case elements:
		return (f.Kind == cdc.List && n.Kind == doc.Array || f.Kind == cdc.Map && isObject(n)) && im.elements(c, nodes)
	default:
		return im.scalar(c, nodes, im.manner&loosely != 0)
	}
}

func isObject(n *doc.Node) bool { return n.Kind == doc.Object || n.Kind == doc.Map }

func (im *images) scalar(c *column, nodes []doc.Node, loose bool) bool {
	var v scalar
	if !c.field.convert(nodes, loose, im.table.options.Zone, &v) {
		return false
	}
	c.add(&v)
	return true
}

func (im *images) elements(c *column, nodes []doc.Node) bool {
	inner := c.children[len(c.children)-1]
	for i := 1; i <= int(nodes[0].Size); i += int(nodes[i].Size) + 1 {
		if len(c.children) == 2 && !im.scalar(c.children[0], []doc.Node{{Kind: doc.String, Text: nodes[i].Name}}, true) || !im.value(inner, nodes[i:]) {
			return false
		}
	}
	c.offsets = append(c.offsets, int32(inner.rows))
	c.rows++
	return true
}
