package rows

import (
	"cmp"
	"slices"

	"github.com/weir/weir/cdc/mysql/internal/charset"
)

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

// readOptional ignores the fields that it has no use for, and entries for
// more columns than it expects, which are those of hidden arrays.
func (m *TableMap) readOptional(kind uint64, r *reader) {
	switch kind {
	case metaSigns:
		m.signs = r.data
	case metaDefaultCollation, metaCollations:
		// MySQL's list is too short for MariaDB's way to count, which is no fault.
		readCollations(&reader{data: r.data}, kind == metaDefaultCollation, m.ofType(wireChar, wireVarchar, wireBlob, wireSpatial))
		for i := range m.columns {
			c := &m.columns[i]
			if c.wire != wireEnum && c.wire != wireSet {
				c.mariaCollation, c.collation = c.collation, 0
			}
		}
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

// charsetOf returns the character set that the optional metadata gives a column.
func (m *TableMap) charsetOf(c *mappedColumn) (name string, known bool) {
	if m.MariaDB {
		return charset.OfCollation(cmp.Or(c.mariaCollation, c.collation))
	}
	return charset.OfCollation(c.collation)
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
