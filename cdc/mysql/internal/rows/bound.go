package rows

import (
	"slices"
	"strings"
)

// Bound returns an expression to select, in the session of [Layout.SelectList],
// and a function that turns its cell into SQL for which `column > sql` and
// `column <= sql` split the rows in the order of ORDER BY column. It is not ok
// where the two may disagree, or where the key's index does not have that order.
func (l *Layout) Bound(column int) (expression string, literal func(cell []byte) (string, error), ok bool) {
	if !l.has(column) || !l.columns[column].ordersAsItCompares() {
		return "", nil, false
	}
	c := &l.columns[column]
	return c.quoted(), func(cell []byte) (string, error) {
		if sql, ok := c.literal(cell); ok {
			return sql, nil
		}
		return "", c.impossibleValue()
	}, true
}

func (c *column) ordersAsItCompares() bool {
	switch c.class {
	case classInteger, classYear, classDecimal, classDate, classDateTime, classTimestamp, classTime, classAddress:
		return !c.unordered
	case classText, classBytes:
		// Only the start of a BLOB or TEXT is sorted.
		return !c.unordered && (c.wire == wireChar || c.wire == wireVarchar) && c.collatesSurely()
	}
	return false
}

// collatesSurely is false for the collations in which servers sort by one rule and compare by another.
func (c *column) collatesSurely() bool {
	collation := c.def.Collation
	if strings.Contains(collation, "_nopad_") || strings.HasSuffix(collation, "_czech_cs") {
		return false
	}
	return strings.HasSuffix(collation, "_bin") || !slices.Contains([]string{"big5", "latin7", "tis620"}, c.def.Charset)
}
