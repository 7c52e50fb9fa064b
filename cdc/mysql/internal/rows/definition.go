package rows

import (
	"cmp"
	"strings"

	"github.com/weir/weir/cdc/mysql/internal/charset"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// hidden reports whether the column is known to belong to an index on an
// expression. Some servers log these, after all other columns.
func (c *mappedColumn) hidden() bool {
	return c.wire == wireArray || strings.HasPrefix(c.name, "!hidden!")
}

// namedAsHash reports whether MariaDB may have made the column for a long unique index.
func (c *mappedColumn) namedAsHash() bool { return strings.HasPrefix(c.name, "DB_ROW_HASH_") }

// vagueInMariaDB reports whether that server logs columns of different definitions
// alike: addresses as BINARY, old times without their scale, and its own columns
// for hashes and system versioning as any others.
func (c *mappedColumn) vagueInMariaDB() bool {
	name, _ := charset.OfCollation(c.mariaCollation)
	return c.wire == wireChar && name == charset.Binary && (c.length == 4 || c.length == 16) ||
		c.wire != c.wire.modern() || c.namedAsHash() || c.name == "row_end"
}

func (m *TableMap) visibleColumns() int {
	n := len(m.columns)
	for n > 0 && m.columns[n-1].hidden() {
		n--
	}
	return n
}

// Definition returns what FULL metadata says of the table: the columns, without
// collations, expressions or the digits of a FLOAT(m,d), and the primary key.
// It is not ok where the metadata leaves a column's type in doubt.
func (m *TableMap) Definition() (*tabledef.Table, bool) {
	unsigned := m.unsigned(true)
	if unsigned == nil {
		unsigned = m.unsigned(false)
	}
	if !m.named || unsigned == nil {
		return nil, false
	}
	def := &tabledef.Table{Columns: make([]tabledef.Column, m.visibleColumns())}
	for i := range def.Columns {
		c := &m.columns[i]
		name, _ := m.charsetOf(c)
		var ok bool
		if def.Columns[i], ok = c.definition(unsigned[i], name); !ok || m.MariaDB && c.vagueInMariaDB() {
			return nil, false
		}
	}
	if len(m.key) > 0 {
		primary := tabledef.Index{Name: tabledef.PrimaryIndex, Unique: true}
		for _, part := range m.key {
			if part.column >= len(def.Columns) {
				return nil, false
			}
			primary.Parts = append(primary.Parts, tabledef.IndexPart{Column: def.Columns[part.column].Name, Prefix: part.prefix})
		}
		def.Indexes = []tabledef.Index{primary}
	}
	return def, true
}

func (c *mappedColumn) definition(unsigned bool, name string) (def tabledef.Column, ok bool) {
	def = tabledef.Column{
		Name:     c.name,
		Unsigned: unsigned && c.wire != wireYear,
		Length:   cmp.Or(c.length, c.dimensions),
		Scale:    c.scale,
		NotNull:  !c.nullable,
	}
	t, ok := c.sqlType(name == charset.Binary)
	def.Type = cmp.Or(c.shape, t.name)
	if t.class != classText && t.class != classEnum && t.class != classSet {
		return def, ok
	}
	text, err := charset.Lookup(name)
	if err != nil {
		return def, false
	}
	def.Charset, def.Length, def.Labels = name, def.Length/text.MaxBytes, c.labelsIn(text)
	return def, t.class == classText || len(def.Labels) > 0
}

func (c *mappedColumn) sqlType(binary bool) (sqlType, bool) {
	for _, t := range sqlTypes {
		if t.wire == c.wire.modern() && (t.wire != wireBlob || t.bytes == c.size) && (t.class != classText || !binary) {
			return t, true
		}
	}
	return sqlType{}, false
}

func (c *mappedColumn) labelsIn(text *charset.Charset) (labels []string) {
	for _, stored := range c.labels {
		label, _ := text.Append(nil, stored)
		labels = append(labels, string(label))
	}
	return labels
}
