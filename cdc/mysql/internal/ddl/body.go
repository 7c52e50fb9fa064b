package ddl

import (
	"cmp"
	"errors"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

const innoDB = "innodb"

// A body is what CREATE TABLE and ALTER TABLE can both declare.
type body struct {
	// database is where a parent table is, if its name does not say.
	database    string
	columns     []columnChange
	indexes     []indexSpec
	foreignKeys []foreignKeySpec
	options     tableOptions
	// periodColumns bound a period in MariaDB, which makes them NOT NULL.
	periodColumns []string
}

type indexSpec struct {
	tabledef.Index
	ifNotExists bool
}

type foreignKeySpec struct {
	tabledef.ForeignKey
	ifNotExists bool
}

type tableOptions struct {
	encoding  encoding
	engine    string
	versioned bool
	// elsewhere says that an option names the place from which the rows come.
	elsewhere bool
}

// addForeignKey also adds the index that the key needs if no other can serve.
func (b *body) addForeignKey(key foreignKeySpec, indexName string) {
	index := indexSpec{Index: tabledef.Index{Name: indexName, Implicit: true}, ifNotExists: key.ifNotExists}
	for _, column := range key.Columns {
		index.Parts = append(index.Parts, tabledef.IndexPart{Column: column})
	}
	b.foreignKeys, b.indexes = append(b.foreignKeys, key), append(b.indexes, index)
}

func (b *body) settlePeriod(table *tabledef.Table) {
	for _, name := range b.periodColumns {
		if i := table.ColumnIndex(name); i >= 0 {
			table.Columns[i].NotNull = true
		}
	}
}

// element reads a column, an index or a constraint.
func (p *parser) element(b *body) {
	if !p.constraint(b) {
		column := p.column(b)
		b.columns = append(b.columns, columnChange{columnSpec: column})
	}
}

func (p *parser) constraintName() string {
	if !p.accept("CONSTRAINT") {
		return ""
	}
	p.accept("IF NOT EXISTS")
	if p.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "REFERENCES") {
		return ""
	}
	return p.name()
}

// constraint reads an index or a constraint, if one comes next.
func (p *parser) constraint(b *body) bool {
	name := p.constraintName()
	switch {
	case p.accept("PRIMARY KEY"):
		index := p.index("", true)
		index.Name = tabledef.PrimaryIndex
		b.indexes = append(b.indexes, index)
	case p.accept("UNIQUE KEY", "UNIQUE INDEX", "UNIQUE"):
		b.indexes = append(b.indexes, p.index(name, true))
	case p.accept("FULLTEXT", "SPATIAL"), p.at("KEY", "INDEX"), p.session.MariaDB && p.accept("VECTOR KEY", "VECTOR INDEX"):
		p.accept("KEY", "INDEX")
		b.indexes = append(b.indexes, p.index("", false))
	case p.accept("FOREIGN KEY"):
		p.foreignKey(name, b)
	case p.accept("CHECK"):
		p.skip()
		p.accept("ENFORCED", "NOT ENFORCED")
	case p.accept("PERIOD FOR"):
		p.name()
		p.list(func() { b.periodColumns = append(b.periodColumns, p.name()) })
	default:
		return false
	}
	return true
}

func (p *parser) index(name string, unique bool) indexSpec {
	index := indexSpec{Index: tabledef.Index{Name: name, Unique: unique}, ifNotExists: p.accept("IF NOT EXISTS")}
	if !p.at("(", "USING") {
		index.Name = p.name()
	}
	p.indexOptions(&index)
	index.Parts = p.indexParts()
	p.indexOptions(&index)
	return index
}

func (p *parser) indexParts() []tabledef.IndexPart {
	var parts []tabledef.IndexPart
	p.list(func() {
		var part tabledef.IndexPart
		if p.at("(") {
			p.skip()
		} else if part.Column = p.name(); p.accept("(") {
			part.Prefix = p.integer()
			p.expect(")")
		}
		if p.accept("WITHOUT OVERLAPS") {
			part.Column = "" // A period, which is no column.
		}
		p.accept("ASC", "DESC")
		if parts = append(parts, part); len(parts) > maxIndexParts {
			p.fail(errors.New("an index has more parts than a server allows"))
		}
	})
	return parts
}

func (p *parser) indexOptions(index *indexSpec) {
	for {
		switch {
		case p.accept("USING HASH", "TYPE HASH"):
			index.Hashed = index.Unique && p.session.MariaDB
		case p.accept("USING", "TYPE", "KEY_BLOCK_SIZE", "COMMENT", "WITH PARSER", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
			p.accept("=")
			p.skip()
		case p.accept("VISIBLE", "INVISIBLE", "IGNORED", "NOT IGNORED"), p.engineAttribute():
		default:
			return
		}
	}
}

func (p *parser) foreignKey(name string, b *body) {
	key := foreignKeySpec{ForeignKey: tabledef.ForeignKey{Name: name}, ifNotExists: p.accept("IF NOT EXISTS")}
	if !p.at("(") {
		name = cmp.Or(name, p.name())
	}
	if p.session.MariaDB || p.session.reaches(80000) && !p.session.reaches(80016) {
		key.Name = name
	}
	for _, part := range p.indexParts() {
		key.Columns = append(key.Columns, part.Column)
	}
	p.references(&key, b)
	b.addForeignKey(key, name)
}

func (p *parser) references(key *foreignKeySpec, b *body) {
	p.expect("REFERENCES")
	key.Parent = p.tableNameIn(b.database)
	if p.at("(") {
		p.list(func() { key.ParentColumns = append(key.ParentColumns, p.name()) })
	}
	for {
		switch {
		case p.accept("MATCH"):
			p.skip()
		case p.accept("ON DELETE"):
			key.OnDelete = p.action()
		case p.at("ON UPDATE CASCADE", "ON UPDATE SET", "ON UPDATE RESTRICT", "ON UPDATE NO"):
			p.expect("ON UPDATE")
			key.OnUpdate = p.action()
		default:
			return
		}
	}
}

func (p *parser) action() tabledef.Action {
	switch {
	case p.accept("CASCADE"):
		return tabledef.Cascade
	case p.accept("SET NULL"):
		return tabledef.SetNull
	}
	p.expect("RESTRICT", "NO ACTION", "SET DEFAULT") // InnoDB treats all three alike.
	return tabledef.Restrict
}

// tableOption reads one option, if one comes next.
func (p *parser) tableOption(o *tableOptions) bool {
	switch {
	case p.accept("DEFAULT"):
		if !p.encodingOption(&o.encoding) {
			p.unexpected()
		}
	case p.encodingOption(&o.encoding):
	case p.accept("ENGINE", "STORAGE ENGINE"):
		o.engine = engineName(p.setting())
	case p.accept("WITH SYSTEM VERSIONING"):
		o.versioned = true
	case p.accept("UNION", "CONNECTION"):
		o.elsewhere = true
		p.accept("=")
		p.skip()
	case p.accept("AUTOEXTEND_SIZE", "AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHECKSUM", "TABLE_CHECKSUM", "COMMENT",
		"COMPRESSION", "DATA DIRECTORY", "INDEX DIRECTORY", "DELAY_KEY_WRITE", "ENCRYPTION", "ENGINE_ATTRIBUTE",
		"INSERT_METHOD", "KEY_BLOCK_SIZE", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "PASSWORD", "ROW_FORMAT",
		"SECONDARY_ENGINE", "SECONDARY_ENGINE_ATTRIBUTE", "STATS_AUTO_RECALC", "STATS_PERSISTENT",
		"STATS_SAMPLE_PAGES", "TABLESPACE", "STORAGE", "PAGE_CHECKSUM", "TRANSACTIONAL", "SEQUENCE"):
		p.accept("=")
		p.skip()
	default:
		return p.engineAttribute()
	}
	return true
}

func engineName(written string) string {
	switch written {
	case "innobase":
		return innoDB
	case "heap":
		return "memory"
	case "merge":
		return "mrg_myisam"
	case "ndb":
		return "ndbcluster"
	}
	return written
}
