package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc/mysql/internal/jsonb"
)

// Binding reads the rows events of one table map into the fields of one layout.
type Binding struct {
	layout *Layout
	// cells has one element for each column of the map.
	cells []cell
	// documents counts the JSON columns.
	documents int
	json      jsonb.Style
}

// A cell is how one column is read from a row image.
type cell struct {
	encoding
	// column is nil for a hidden one.
	column *column
	labels []string
	// lossy says that labels with a "?" are not to be trusted.
	lossy bool
	// document is the place among the JSON columns.
	document int
	mariaDB  bool
}

// Bind returns an error that wraps [ErrMismatch] if m contradicts the definition.
func (l *Layout) Bind(m *TableMap) (*Binding, error) {
	if !l.fitsWidth(m) {
		return nil, fmt.Errorf("%w: it has %d columns, not %d", ErrMismatch, m.visibleColumns(), len(l.columns))
	}
	b := &Binding{layout: l, cells: make([]cell, len(m.columns)), json: jsonb.Style{MySQL57: m.MySQL57}}
	for i := range m.columns {
		mapped, cell := &m.columns[i], &b.cells[i]
		cell.encoding, cell.document, cell.mariaDB = mapped.encoding, b.documents, m.MariaDB
		if mapped.wire == wireJSON {
			b.documents++
		}
		if i >= len(l.columns) {
			continue
		}
		c := &l.columns[i]
		if what := c.difference(mapped, m); what != "" {
			return nil, fmt.Errorf("%w: column %q differs in its %s", ErrMismatch, c.def.Name, what)
		}
		cell.column, cell.labels, cell.lossy = c, c.def.Labels, c.def.LabelsLossy
		if mapped.wire != c.wire && c.def.Scale > 0 {
			cell.encoding = tickedEncoding(mapped.wire, c.def.Scale)
		}
		if mapped.labels != nil {
			cell.labels, cell.lossy = mapped.labelsIn(c.charset), false
		}
	}
	if m.signs != nil && !l.fitsSigns(m.unsigned(true)) && !l.fitsSigns(m.unsigned(false)) {
		return nil, fmt.Errorf("%w: an integer column differs in its signedness", ErrMismatch)
	}
	return b, nil
}

func (l *Layout) fitsWidth(m *TableMap) bool {
	extra := len(m.columns) - len(l.columns)
	if extra == 0 || m.visibleColumns() == len(l.columns) {
		return true
	}
	if m.MariaDB {
		return extra > 0 && extra <= l.hashes && !slices.ContainsFunc(m.columns[len(l.columns):], func(c mappedColumn) bool {
			return c.wire != wireLongLong || m.named && !c.namedAsHash()
		})
	}
	// Without names a hidden column looks like any other. Early servers name it by a digest.
	const digestLength = 32
	return extra == l.expressions && !slices.ContainsFunc(m.columns[len(l.columns):], func(c mappedColumn) bool {
		return m.named && !c.hidden() && len(c.name) != digestLength
	})
}

func (l *Layout) fitsSigns(unsigned []bool) bool {
	return unsigned != nil && !slices.ContainsFunc(l.columns, func(c column) bool {
		return c.class == classInteger && c.def.Unsigned != unsigned[c.field]
	})
}

// difference names a respect in which the map contradicts the column, if there is one.
func (c *column) difference(m *mappedColumn, table *TableMap) string {
	loggedCharset, known := table.charsetOf(m)
	switch {
	case table.named && m.name != c.def.Name:
		return "name"
	case m.wire.modern() != c.wire, m.shape != "" && m.shape != c.name:
		return "type"
	case known && loggedCharset != c.charsetName():
		return "character set"
	case !c.fitsSize(m, table.MariaDB):
		return "size"
	case m.labels != nil && !slices.EqualFunc(c.def.Labels, m.labelsIn(c.charset), c.fitsLabel):
		return "labels"
	}
	return ""
}

func (c *column) fitsSize(m *mappedColumn, mariaDB bool) bool {
	switch c.wire {
	case wireBit:
		return m.length == c.def.Length
	case wireDecimal:
		return m.length == c.def.Length && m.scale == c.def.Scale
	case wireTime, wireDateTime, wireTimestamp:
		return m.scale == c.def.Scale || mariaDB && m.wire != c.wire
	case wireChar, wireVarchar:
		if c.class == classAddress {
			return m.length == c.bytes
		}
		if c.class == classText {
			return m.length == c.def.Length*c.charset.MaxBytes
		}
		return m.length == c.def.Length
	case wireBlob:
		return m.size == c.bytes
	case wireVector:
		return m.dimensions == 0 || c.def.Length == 0 || m.dimensions == c.def.Length
	case wireEnum:
		return m.size == 1+min(len(c.def.Labels)/256, 1)
	case wireSet:
		size := bitmapBytes(len(c.def.Labels))
		return m.size == size && size <= 4 || m.size == 8 && size > 4
	}
	return true
}

func (c *column) fitsLabel(defined, logged string) bool {
	return defined == logged || c.def.LabelsLossy && strings.Contains(defined, "?")
}
