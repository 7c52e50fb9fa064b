package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

var (
	errNoDefinition = errors.New("the table's earlier definition is not known")
	errVersioned    = errors.New("the table has system versioning")
)

// ParseCreateTable reads the output of SHOW CREATE TABLE. The session's Database
// is the table's, in which the server leaves parent tables unqualified.
func ParseCreateTable(sql string, s Session) (*tabledef.Table, error) {
	// The server writes strings in one way, whatever the mode.
	s.SQLMode, s.ImplicitTimestampDefaults = modeANSIQuotes, false
	p := newParser(sql, s)
	p.shown = true
	p.expect("CREATE TABLE", "CREATE TEMPORARY TABLE")
	p.accept("IF NOT EXISTS")
	name := cdc.TableName{Namespace: s.fold(s.Database), Name: s.fold(p.name())}
	if p.accept(".") {
		name = cdc.TableName{Namespace: name.Name, Name: s.fold(p.name())}
	}
	b := body{database: name.Namespace}
	p.list(func() { p.element(&b) })
	// Options that only a fork or a plugin knows do not bear on the columns.
	for !p.atEnd() && !p.at("PARTITION BY") {
		if !p.tableOption(&b.options) {
			p.skip()
		}
	}
	if p.err != nil {
		return nil, fmt.Errorf("reading the definition of %s: %w", name, p.err)
	}
	table, err := b.create(name, s, noCatalog{}, true)
	if err != nil {
		return nil, fmt.Errorf("reading the definition of %s: %w", name, err)
	}
	return table, nil
}

type noCatalog struct{}

func (noCatalog) Table(cdc.TableName) *tabledef.Table { return nil }
func (noCatalog) DatabaseCharset(string) string       { return "" }

// noteServerText recognises a CREATE TABLE that the server logged in place of
// the client's: that of CREATE ... SELECT, or of a table given an invisible key.
func (p *parser) noteServerText(sql string) {
	if !strings.Contains(sql, " (\n  `") && !strings.Contains(sql, " (\n  \"") {
		return
	}
	p.shown = true
	if strings.HasSuffix(sql, " START TRANSACTION") || strings.Contains(sql, " AUTO_INCREMENT /*!80023 INVISIBLE */") {
		p.session.SQLMode &^= modeNoBackslashEscapes
	}
	p.escapesUnsure = p.session.has(modeNoBackslashEscapes) && !p.session.mysqlSince(80021) && strings.Contains(sql, `\`)
}

func (p *parser) createTable(replace bool, c Catalog) Statement {
	ifNotExists := p.accept("IF NOT EXISTS")
	name := p.tableName()
	if p.err != nil {
		return Statement{Kind: Unknown}
	}
	// Neither word can occur in a definition.
	if p.finds("SELECT", "TABLE", "VALUES ROW", "VALUES (") {
		return Statement{Kind: Write, Targets: []cdc.TableName{name}}
	}
	statement := Statement{Kind: Schema, OpensTransaction: p.finds("START TRANSACTION")}
	table, err := p.newTable(name, c)
	effect := Effect{Kind: Create, Table: name, Definition: table}
	if err != nil {
		if ifNotExists && c.Table(name) != nil {
			return statement
		}
		effect = opaque(name, err)
	}
	effect.IfNotExists = ifNotExists
	if replace {
		statement.Effects = []Effect{{Kind: Drop, Table: name}}
	}
	statement.Effects = append(statement.Effects, effect)
	return statement
}

func (p *parser) newTable(name cdc.TableName, c Catalog) (*tabledef.Table, error) {
	if p.accept("LIKE", "( LIKE") {
		model := c.Table(p.tableName())
		p.accept(")")
		if p.expectEnd(); p.err != nil || model == nil {
			return nil, cmp.Or(p.err, errors.New("the definition of the table that it copies is not known"))
		}
		table := *model
		table.ForeignKeys = nil
		return &table, nil
	}
	if p.escapesUnsure {
		return nil, errors.New("its backslashes are escapes if the server wrote it, and not if a client did")
	}
	b := body{database: name.Namespace}
	p.list(func() { p.element(&b) })
	for p.tableOption(&b.options) || p.accept(",", "START TRANSACTION") {
		continue
	}
	if p.accept("PARTITION BY") {
		p.partitioning(&b.options)
	}
	if p.expectEnd(); p.err != nil {
		return nil, p.err
	}
	if b.options.versioned {
		return nil, errVersioned
	}
	return b.create(name, p.session, c, false)
}

// partitioning passes the rest of the statement, in which partitions may name the engine.
func (p *parser) partitioning(o *tableOptions) {
	for !p.atEnd() {
		if p.accept("ENGINE =") {
			o.engine = cmp.Or(o.engine, engineName(p.setting()))
		} else {
			p.advance()
		}
	}
}

// create builds a table. If exact, the indexes are the server's own list.
func (b *body) create(name cdc.TableName, s Session, c Catalog, exact bool) (*tabledef.Table, error) {
	if err := b.checkSize(); err != nil {
		return nil, err
	}
	table := &tabledef.Table{Engine: cmp.Or(b.options.engine, innoDB), SystemVersioned: b.options.versioned}
	table.Charset, table.Collation = b.options.encoding.resolve(s, inherited(c.DatabaseCharset(name.Namespace)))
	for _, spec := range b.columns {
		column, err := spec.settle(s, table, encoding{})
		if err != nil {
			return nil, err
		}
		table.Columns = append(table.Columns, column)
	}
	b.settlePeriod(table)
	for _, spec := range b.indexes {
		if !exact || !spec.Implicit {
			table.Indexes = append(table.Indexes, spec.Index)
		}
	}
	if err := settleIndexes(table, s); err != nil {
		return nil, err
	}
	if !exact {
		sortIndexes(table)
	}
	return table, addForeignKeys(table, name, b.foreignKeys, nil, c)
}

func (b *body) checkSize() error {
	if len(b.columns) > maxColumns || len(b.indexes) > maxIndexes {
		return fmt.Errorf("it declares more than %d columns or %d indexes", maxColumns, maxIndexes)
	}
	return nil
}
