package ddl

import (
	"errors"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// An alteration is the clauses of one ALTER TABLE. They are collected first
// because the server applies them together, not one after another.
type alteration struct {
	body
	table cdc.TableName
	// ignore is ALTER IGNORE, which turns errors into lost rows and values.
	ignore bool

	dropColumns, dropIndexes, dropForeignKeys, dropConstraints []reference
	renameColumns, renameIndexes                               []reference
	// newDefaults names the columns of ALTER COLUMN.
	newDefaults []reference
	// conversion is set by CONVERT TO CHARACTER SET.
	conversion encoding
	// rewrites says why a clause changes rows by its nature.
	rewrites string

	renameTo, exchangeWith cdc.TableName
	// splitOff was a partition, and absorbed became one.
	splitOff, absorbed cdc.TableName
}

// A reference names a column, index or constraint of the old table.
type reference struct {
	name, newName string
	ifExists      bool
}

// A columnChange adds a column, or redefines the one that it replaces.
type columnChange struct {
	columnSpec
	replaces string
	// conditional is IF EXISTS for a change, and IF NOT EXISTS for an addition.
	conditional bool
	first       bool
	after       string
}

func (p *parser) alterTable(ignore bool, c Catalog) Statement {
	conditional := p.accept("IF EXISTS")
	a := alteration{table: p.tableName(), ignore: ignore}
	if p.err != nil {
		return Statement{Kind: Unknown}
	}
	a.database = a.table.Namespace
	p.skipWait()
	start := *p
	onlyRenames := true
	for clauses := 0; !p.atEnd(); clauses++ {
		if clauses > 4*maxColumns {
			p.fail(fmt.Errorf("it has more than %d clauses", 4*maxColumns))
		}
		if !p.accept(",") && !p.tableRename(&a) && !p.algorithmOrLock() {
			onlyRenames = false
			p.alterClause(&a)
		}
	}
	if p.expectEnd(); p.err != nil {
		if start.mayNameAnotherTable() {
			return Statement{Kind: Unknown}
		}
		return schema(opaque(a.table, p.err))
	}
	renames := a.renameTo != (cdc.TableName{}) && a.renameTo != a.table
	table := c.Table(a.table)
	if renames && conditional && table == nil {
		return schema(opaque(a.table, errNoDefinition), opaque(a.renameTo, errNoDefinition))
	}
	var effects []Effect
	if !renames || !onlyRenames {
		effects = append(effects, a.effect(p.session, c))
		table = effects[0].Definition
	}
	if renames {
		effects = append(effects, renamed(table, a.table, a.renameTo))
	}
	if a.exchangeWith != (cdc.TableName{}) {
		other := alteration{table: a.exchangeWith, rewrites: a.rewrites}
		effects = append(effects, other.effect(p.session, c))
	}
	if a.splitOff != (cdc.TableName{}) {
		effects = append(effects, opaque(a.splitOff, errors.New("it was made from a partition")))
	}
	if a.absorbed != (cdc.TableName{}) {
		effects = append(effects, Effect{Kind: Drop, Table: a.absorbed})
	}
	return schema(effects...)
}

func (p *parser) mayNameAnotherTable() bool {
	for ; p.token.kind != tokenEnd; p.advance() {
		if !p.accept("RENAME COLUMN", "RENAME INDEX", "RENAME KEY") && p.at("RENAME", "TABLE") {
			return true
		}
	}
	return p.err != nil
}

func (p *parser) tableRename(a *alteration) bool {
	if p.at("RENAME COLUMN", "RENAME INDEX", "RENAME KEY") || !p.accept("RENAME") {
		return false
	}
	p.accept("TO", "AS", "=")
	a.renameTo = p.tableName()
	return true
}

func (p *parser) algorithmOrLock() bool {
	if !p.accept("ALGORITHM", "LOCK") {
		return false
	}
	p.setting()
	return true
}

func (p *parser) alterClause(a *alteration) {
	switch {
	case p.partitionClause(a):
	case p.accept("ADD SYSTEM VERSIONING", "DROP SYSTEM VERSIONING"):
		a.options.versioned = true
	case p.accept("ADD"):
		p.addClause(a)
	case p.accept("DROP"):
		p.dropClause(a)
	case p.accept("CHANGE COLUMN", "CHANGE"):
		old := p.reference()
		p.placedColumn(a, columnChange{replaces: old.name, conditional: old.ifExists})
	case p.accept("MODIFY COLUMN", "MODIFY"):
		conditional := p.accept("IF EXISTS")
		ahead := *p
		p.placedColumn(a, columnChange{replaces: ahead.columnName(), conditional: conditional})
	case p.accept("RENAME COLUMN"):
		a.renameColumns = append(a.renameColumns, p.renaming())
	case p.accept("RENAME INDEX", "RENAME KEY"):
		a.renameIndexes = append(a.renameIndexes, p.renaming())
	case p.accept("ALTER INDEX", "ALTER KEY", "ALTER CHECK", "ALTER CONSTRAINT"):
		p.reference()
		p.expect("VISIBLE", "INVISIBLE", "IGNORED", "NOT IGNORED", "ENFORCED", "NOT ENFORCED")
	case p.accept("ALTER COLUMN", "ALTER"):
		column := p.reference()
		if p.accept("SET VISIBLE", "SET INVISIBLE") {
			break
		}
		if !p.accept("DROP DEFAULT") {
			p.expect("SET DEFAULT")
			p.value()
		}
		a.newDefaults = append(a.newDefaults, column)
	case p.accept("CONVERT TO"):
		for p.encodingOption(&a.conversion) {
		}
	case p.accept("ORDER BY"):
		for more := true; more; more = p.accept(",") {
			p.columnName()
			p.accept("ASC", "DESC")
		}
	case p.accept("FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION"):
	case !p.tableOption(&a.options):
		p.unexpected()
	}
}

func (p *parser) reference() reference {
	ifExists := p.accept("IF EXISTS")
	return reference{name: p.columnName(), ifExists: ifExists}
}

func (p *parser) renaming() reference {
	r := p.reference()
	p.expect("TO")
	r.newName = p.name()
	return r
}

func (p *parser) addClause(a *alteration) {
	if !p.accept("COLUMN") && p.constraint(&a.body) {
		return
	}
	conditional := p.accept("IF NOT EXISTS")
	if !p.at("(") {
		p.placedColumn(a, columnChange{conditional: conditional})
		return
	}
	p.list(func() {
		if !p.constraint(&a.body) {
			p.placedColumn(a, columnChange{conditional: conditional})
		}
	})
}

func (p *parser) placedColumn(a *alteration, change columnChange) {
	earlier := len(a.indexes)
	change.columnSpec = p.column(&a.body)
	for i := earlier; i < len(a.indexes); i++ {
		a.indexes[i].ifNotExists = change.conditional
	}
	if change.first = p.accept("FIRST"); p.accept("AFTER") {
		change.after = p.name()
	}
	a.columns = append(a.columns, change)
}

func (p *parser) dropClause(a *alteration) {
	switch {
	case p.accept("PRIMARY KEY"):
		a.dropIndexes = append(a.dropIndexes, reference{name: tabledef.PrimaryIndex})
	case p.accept("INDEX", "KEY"):
		a.dropIndexes = append(a.dropIndexes, p.reference())
	case p.accept("FOREIGN KEY"):
		a.dropForeignKeys = append(a.dropForeignKeys, p.reference())
	case p.accept("CONSTRAINT"):
		a.dropConstraints = append(a.dropConstraints, p.reference())
	case p.accept("CHECK", "PERIOD FOR", "PERIOD IF EXISTS FOR"):
		p.name()
	default:
		p.accept("COLUMN")
		a.dropColumns = append(a.dropColumns, p.reference())
		p.accept("RESTRICT", "CASCADE")
	}
}

func (p *parser) createIndex(replace bool, c Catalog) Statement {
	index := indexSpec{Index: tabledef.Index{Unique: p.accept("UNIQUE")}}
	p.accept("FULLTEXT", "SPATIAL", "VECTOR")
	p.expect("INDEX")
	index.ifNotExists = p.accept("IF NOT EXISTS")
	index.Name = p.name()
	p.indexOptions(&index)
	p.expect("ON")
	a := alteration{table: p.tableName()}
	if p.err != nil {
		return Statement{Kind: Unknown}
	}
	if index.Parts = p.indexParts(); p.err != nil {
		return schema(opaque(a.table, p.err))
	}
	p.skipWait()
	p.indexOptions(&index)
	a.indexes = []indexSpec{index}
	if replace {
		a.dropIndexes = []reference{{name: index.Name, ifExists: true}}
	}
	return schema(a.effect(p.session, c))
}

func (p *parser) dropIndex(c Catalog) Statement {
	a := alteration{dropIndexes: []reference{p.reference()}}
	p.expect("ON")
	a.table = p.tableName()
	return p.unlessFailed(schema(a.effect(p.session, c)))
}
