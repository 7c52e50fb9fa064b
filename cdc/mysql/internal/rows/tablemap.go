package rows

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
)

// maxColumns is MySQL's limit.
const maxColumns = 4096

// TableMap is the event that tells how the rows events after it encode a table.
type TableMap struct {
	ID    uint64
	Table cdc.TableName
	// MySQL57 is for the caller to set before Bind if that version wrote the
	// event. Its SELECT shows the JSON double 3.0 as 3.
	MySQL57 bool

	columns []mappedColumn
	// signs has a bit for each numeric column, from the top of the first byte.
	signs []byte
	// named says that the metadata is FULL.
	named bool
	key   []keyPart
}

// A mappedColumn has zero values for what the optional metadata does not say.
type mappedColumn struct {
	encoding
	nullable  bool
	name      string
	collation int
	// labels are in the column's character set.
	labels     [][]byte
	shape      string
	dimensions int
}

type keyPart struct{ column, prefix int }

// The fields of the optional metadata.
const (
	metaSigns = iota + 1
	metaDefaultCollation
	metaCollations
	metaNames
	metaSetLabels
	metaEnumLabels
	metaShapes
	metaKey
	metaKeyWithPrefixes
	metaDefaultLabelCollation
	metaLabelCollations
	metaVisibility
	metaDimensions
)

// ParseTableMap reads an event's body, without header or checksum. It keeps no
// reference to body.
func ParseTableMap(body []byte) (*TableMap, error) {
	r := reader{data: bytes.Clone(body)}
	name := func() string {
		text := r.take(r.fixed(1))
		r.take(1)
		return string(text)
	}
	m := &TableMap{ID: r.fixed(6)}
	r.take(2)
	m.Table = cdc.TableName{Namespace: name(), Name: name()}
	types := r.counted()
	meta := reader{data: r.counted()}
	nullable := r.take(uint64(bitmapBytes(len(types))))
	if r.failed || len(types) == 0 || len(types) > maxColumns {
		return nil, fmt.Errorf("%w: a table map is cut short or has an impossible number of columns", ErrCorrupt)
	}
	m.columns = make([]mappedColumn, len(types))
	for i, wire := range types {
		e, ok := readEncoding(wireType(wire), &meta)
		if !ok || meta.failed {
			return nil, fmt.Errorf("%w: column %d of %s has type %d, which is unknown or has impossible sizes", ErrCorrupt, i+1, m.Table, wire)
		}
		m.columns[i] = mappedColumn{encoding: e, nullable: bitSet(nullable, i)}
	}
	for r.more() {
		kind := r.fixed(1)
		field := reader{data: r.counted()}
		if m.readOptional(kind, &field); r.failed || field.failed {
			return nil, fmt.Errorf("%w: field %d of the table map of %s", ErrCorrupt, kind, m.Table)
		}
	}
	return m, nil
}

// readOptional ignores the fields that it has no use for, and entries for
// more columns than it expects, which are those of hidden arrays.
func (m *TableMap) readOptional(kind uint64, r *reader) {
	switch kind {
	case metaSigns:
		m.signs = r.data
	case metaDefaultCollation, metaCollations:
		readCollations(r, kind == metaDefaultCollation, m.ofType(wireChar, wireVarchar, wireBlob, wireVector))
	case metaDefaultLabelCollation, metaLabelCollations:
		readCollations(r, kind == metaDefaultLabelCollation, m.ofType(wireEnum, wireSet))
	case metaNames:
		m.named = true
		for i := range m.columns {
			m.columns[i].name = string(r.counted())
		}
	case metaSetLabels:
		readLabels(r, m.ofType(wireSet))
	case metaEnumLabels:
		readLabels(r, m.ofType(wireEnum))
	case metaShapes:
		shapes := sqlTypes[findType("geometry"):]
		for _, c := range m.ofType(wireSpatial) {
			if n := r.packed(); n < uint64(len(shapes)) {
				c.shape = shapes[n].name
			}
		}
	case metaDimensions:
		for _, c := range m.ofType(wireVector) {
			c.dimensions = int(uint16(r.packed()))
		}
	case metaKey, metaKeyWithPrefixes:
		m.readKey(r, kind == metaKeyWithPrefixes)
	}
}

func (m *TableMap) ofType(types ...wireType) (columns []*mappedColumn) {
	for i := range m.columns {
		if slices.Contains(types, m.columns[i].wire) {
			columns = append(columns, &m.columns[i])
		}
	}
	return columns
}

// readCollations reads one for each column, or a default and its exceptions.
func readCollations(r *reader, byDefault bool, columns []*mappedColumn) {
	next := func() int { return int(uint16(r.packed())) }
	if !byDefault {
		for _, c := range columns {
			c.collation = next()
		}
		return
	}
	usual := next()
	for _, c := range columns {
		c.collation = usual
	}
	for r.more() {
		if i, collation := r.packed(), next(); i < uint64(len(columns)) {
			columns[i].collation = collation
		}
	}
}

func readLabels(r *reader, columns []*mappedColumn) {
	for _, c := range columns {
		c.labels = nil
		for n := r.packed(); n > 0 && !r.failed; n-- {
			c.labels = append(c.labels, r.counted())
		}
	}
}

func (m *TableMap) readKey(r *reader, withPrefixes bool) {
	for r.more() {
		column, prefix := r.packed(), uint64(0)
		if withPrefixes {
			prefix = r.packed()
		}
		if column >= uint64(len(m.columns)) || len(m.key) == len(m.columns) {
			r.fail()
			return
		}
		m.key = append(m.key, keyPart{int(column), int(uint16(prefix))})
	}
}

// unsigned returns each column's signedness, or nil if the map cannot be read
// that way. Servers differ in whether a YEAR, always unsigned, has a bit.
func (m *TableMap) unsigned(yearHasBit bool) []bool {
	flags := make([]bool, len(m.columns))
	bit := 0
	for i := range m.columns {
		switch wire := m.columns[i].wire; wire {
		case wireYear, wireTiny, wireShort, wireInt24, wireLong, wireLongLong, wireFloat, wireDouble, wireDecimal:
			if wire == wireYear && !yearHasBit {
				continue
			}
			if bit >= 8*len(m.signs) {
				return nil
			}
			flags[i] = bitSet(m.signs, bit^7)
			if bit++; wire == wireYear && !flags[i] {
				return nil
			}
		}
	}
	return flags
}
