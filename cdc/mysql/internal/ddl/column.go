package ddl

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// A columnSpec is a column as written, before it takes on its table's defaults.
type columnSpec struct {
	tabledef.Column
	encoding encoding
	// binaryCollation is the attribute BINARY.
	binaryCollation bool
	// wantedChars is the n of TEXT(n) or BLOB(n).
	wantedChars int
	labels      []literal
	// shown says that the server wrote the labels.
	shown        bool
	saysNull     bool
	defaultValue literal
	// enclosedDefault says that the default is in parentheses.
	enclosedDefault bool
	primary         bool
	unique          bool
}

func (c *columnSpec) makeSerial() { c.NotNull, c.AutoIncrement, c.unique = true, true, true }

// column reads a column's definition, and adds the keys declared in it to b.
func (p *parser) column(b *body) columnSpec {
	c := columnSpec{shown: p.shown}
	c.Name = p.columnName()
	p.dataType(&c)
	for p.typeAttribute(&c) || p.valueAttribute(&c) || p.keyAttribute(&c, b) || p.idleAttribute(b) {
		continue
	}
	if c.Type == "timestamp" && p.session.ImplicitTimestampDefaults && !c.saysNull && c.Generated == "" {
		c.NotNull = true
	}
	parts := []tabledef.IndexPart{{Column: c.Name}}
	if c.primary {
		b.indexes = append(b.indexes, indexSpec{Index: tabledef.Index{Name: tabledef.PrimaryIndex, Unique: true, Parts: parts}})
	}
	if c.unique && (!c.primary || !p.session.MariaDB) {
		b.indexes = append(b.indexes, indexSpec{Index: tabledef.Index{Unique: true, Parts: parts}})
	}
	return c
}

func (p *parser) typeAttribute(c *columnSpec) bool {
	switch {
	case p.accept("UNSIGNED", "ZEROFILL"):
		c.Unsigned = c.Type != "year"
	case p.accept("BINARY"):
		c.binaryCollation = true
	case p.accept("ASCII"):
		c.encoding.charset = "latin1"
	case p.accept("UNICODE"):
		c.encoding.charset = "ucs2"
	case p.accept("BYTE"):
		c.encoding.charset = binaryCharset
	default:
		return p.accept("SIGNED") || p.encodingOption(&c.encoding)
	}
	return true
}

func (p *parser) valueAttribute(c *columnSpec) bool {
	switch {
	case p.accept("NOT NULL ENABLE", "NOT NULL"):
		c.NotNull = true
	case p.accept("NULL"):
		c.NotNull, c.saysNull = false, true
	case p.accept("DEFAULT"):
		c.enclosedDefault = p.at("(")
		c.defaultValue = p.value()
	case p.accept("ON UPDATE"):
		p.value()
	case p.accept("AUTO_INCREMENT"):
		c.NotNull, c.AutoIncrement = true, true
	case p.accept("SERIAL DEFAULT VALUE"):
		c.makeSerial()
	case p.accept("GENERATED ALWAYS AS", "AS"):
		if p.accept("ROW START", "ROW END") {
			c.NotNull = true
		} else {
			c.Generated, c.Virtual = p.expression(), true
		}
	case p.accept("STORED", "PERSISTENT"):
		c.Virtual = false
	default:
		return p.accept("VIRTUAL")
	}
	return true
}

func (p *parser) keyAttribute(c *columnSpec, b *body) bool {
	switch {
	case p.accept("PRIMARY KEY", "KEY"):
		c.primary, c.NotNull = true, true
	case p.accept("UNIQUE KEY", "UNIQUE"):
		c.unique = true
	case p.at("CONSTRAINT", "CHECK", "REFERENCES"):
		name := p.constraintName()
		if p.accept("CHECK") {
			p.skip()
			break
		}
		key := foreignKeySpec{ForeignKey: tabledef.ForeignKey{Name: name, Columns: []string{c.Name}}}
		p.references(&key, b)
		// Older versions of MySQL read the clause and ignore it.
		if p.session.MariaDB || p.session.reaches(90000) {
			b.addForeignKey(key, name)
		}
	default:
		return false
	}
	return true
}

// idleAttribute passes an attribute that bears on no value.
func (p *parser) idleAttribute(b *body) bool {
	switch {
	case p.accept("COMMENT", "COLUMN_FORMAT", "STORAGE", "SRID", "REF_SYSTEM_ID", "ENGINE_ATTRIBUTE",
		"SECONDARY_ENGINE_ATTRIBUTE", "COMPRESSED =", "WITH COMPRESSION_DICTIONARY"):
		p.accept("=")
		p.skip()
	case p.accept("WITH SYSTEM VERSIONING"):
		b.options.versioned = true
	default:
		return p.accept("VISIBLE", "INVISIBLE", "NOT SECONDARY", "ENFORCED", "NOT ENFORCED", "COMPRESSED",
			"WITHOUT SYSTEM VERSIONING") || p.engineAttribute()
	}
	return true
}

// engineAttribute passes a name=value that a MariaDB storage engine defines.
func (p *parser) engineAttribute() bool {
	ahead := *p
	ahead.advance()
	if !p.session.MariaDB || !p.atName() || !ahead.accept("=") {
		return false
	}
	ahead.skip()
	*p = ahead
	return true
}

// settle completes the column with its table's defaults. A conversion of the
// table overrides the column's own character set.
func (c columnSpec) settle(s Session, table *tabledef.Table, conversion encoding) (tabledef.Column, error) {
	column := c.Column
	if of := familyOf(c.Type); of == familyText || of == familyLabels {
		column.Charset, column.Collation = c.encoding.resolve(s, encoding{table.Charset, table.Collation})
		if c.binaryCollation && c.encoding.collation == "" && column.Charset != binaryCharset {
			column.Collation = column.Charset + "_bin"
		}
		if conversion.charset != "" && c.encoding.charset != binaryCharset {
			column.Charset, column.Collation = conversion.charset, conversion.collation
			if s.MariaDB && c.binaryCollation && column.Charset != binaryCharset {
				column.Collation = column.Charset + "_bin"
			}
		}
		if column.Charset == "" {
			return column, fmt.Errorf("the character set of column %s is not known", c.Name)
		}
	}
	fitStringType(&column, c.wantedChars)
	for _, label := range c.labels {
		text, sure := label.text, label.kind == literalText
		if label.kind == literalBytes {
			text, sure = decode(column.Charset, label.text)
		}
		if !sure {
			text = "?"
		}
		if column.Charset != binaryCharset {
			text = strings.TrimRight(text, " ")
		}
		hidden := c.shown && strings.Contains(text, "?") && (holdsAllUnicode(column.Charset) || column.Charset == binaryCharset)
		column.Labels = append(column.Labels, text)
		column.LabelsLossy = column.LabelsLossy || !sure || hidden
	}
	fitLabels(&column)
	if column.Name == "" {
		return column, errors.New("a column has no name")
	}
	return column, nil
}

// convertColumn applies CONVERT TO CHARACTER SET to a column that is not redefined.
func convertColumn(column tabledef.Column, to encoding) (tabledef.Column, error) {
	if to.charset == "" || column.Charset == "" || column.Charset == binaryCharset {
		return column, nil
	}
	// The server does not convert labels: it reads their bytes in the new character set.
	for _, label := range column.Labels {
		if !sameBytes(label, column.Charset, to.charset) {
			return column, fmt.Errorf("the labels of column %s were read in another character set", column.Name)
		}
	}
	_, most := bytesPerChar(column.Charset)
	column.Charset, column.Collation = to.charset, to.collation
	fitStringType(&column, largeCapacity(column.Type)/most)
	return column, nil
}

// fitStringType makes the server's own changes of type: binary text is a binary
// type, and a string gets a type that is large enough.
func fitStringType(c *tabledef.Column, wantedChars int) {
	if !isString(*c) {
		return
	}
	_, most := bytesPerChar(c.Charset)
	if c.Charset == binaryCharset {
		c.Type = strings.NewReplacer("char", "binary", "text", "blob").Replace(c.Type)
		c.Charset, c.Collation = "", ""
	}
	if c.Length*most > largeCapacity("text") {
		wantedChars, c.Length = c.Length, 0
	}
	if wantedChars > 0 {
		c.Type = largeType(familyOf(c.Type), wantedChars*most)
	}
}

// fitLabels marks as lost the characters that the column may be unable to hold.
func fitLabels(c *tabledef.Column) {
	var fitted []string
	characters := repertoire{charset: c.Charset}
	for _, label := range c.Labels {
		fitted = append(fitted, strings.Map(func(r rune) rune {
			if characters.has(r) {
				return r
			}
			c.LabelsLossy = true
			return '?'
		}, label))
	}
	c.Labels = fitted
}
