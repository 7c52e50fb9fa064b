package ddl

import (
	"fmt"

	"github.com/weir/weir/cdc"
)

// Interpret says what a statement did. The text is UTF-8, in which invalid bytes
// are tolerated. The catalog's definitions are never changed, but the result may
// share parts of them. Only the first few words of a write are read.
func Interpret(sql string, s Session, c Catalog) Statement {
	p := newParser(sql, s)
	for p.accept("SET STATEMENT") {
		for !p.accept("FOR") && p.err == nil {
			p.skip()
		}
	}
	switch {
	case p.err != nil:
		return Statement{Kind: Unknown}
	case p.atEnd():
		return Statement{Kind: Harmless}
	case p.accept("BEGIN WORK", "BEGIN"):
		p.expectEnd()
		return p.unlessFailed(Statement{Kind: Begin})
	case p.accept("COMMIT"):
		return Statement{Kind: Commit}
	case p.accept("START TRANSACTION"):
		return Statement{Kind: Begin}
	case p.accept("ROLLBACK TO", "ROLLBACK WORK TO"):
		return Statement{Kind: RollbackToSavepoint}
	case p.accept("ROLLBACK"):
		return Statement{Kind: Rollback}
	case p.accept("XA"):
		return p.unlessFailed(p.xa())
	case p.at("INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD DATA", "LOAD XML", "WITH", "SELECT", "DO", "CALL", "("):
		return Statement{Kind: Write, Targets: p.writeTargets()}
	case p.accept("CREATE"):
		return p.create(sql, c)
	case p.accept("ALTER"):
		return p.alter(c)
	case p.accept("DROP"):
		return p.drop(c)
	case p.accept("RENAME TABLE", "RENAME TABLES"):
		return p.unlessFailed(p.renameTables(c))
	case p.accept("TRUNCATE TABLE", "TRUNCATE"):
		table := p.tableName()
		p.skipWait()
		p.expectEnd()
		return p.unlessFailed(schema(Effect{Kind: Truncate, Table: table}))
	case p.accept("REPAIR"):
		return p.unlessFailed(p.repairTables(c))
	case p.accept("SAVEPOINT", "RELEASE", "GRANT", "REVOKE", "RENAME USER", "SET", "ANALYZE", "OPTIMIZE", "FLUSH",
		"INSTALL", "UNINSTALL", "CACHE INDEX", "LOAD INDEX", "USE"):
		return Statement{Kind: Harmless}
	}
	return Statement{Kind: Unknown}
}

func (p *parser) unlessFailed(statement Statement) Statement {
	if p.err != nil {
		return Statement{Kind: Unknown}
	}
	return statement
}

func (p *parser) create(sql string, c Catalog) Statement {
	replace := p.accept("OR REPLACE")
	switch {
	case p.accept("TABLE"):
		p.noteServerText(sql)
		return p.createTable(replace, c)
	case p.accept("DATABASE", "SCHEMA"):
		return p.unlessFailed(p.createDatabase(replace))
	case p.at("INDEX", "UNIQUE", "FULLTEXT", "SPATIAL INDEX", "VECTOR INDEX"):
		return p.createIndex(replace, c)
	}
	return p.otherObject()
}

func (p *parser) alter(c Catalog) Statement {
	p.accept("ONLINE")
	ignore := p.accept("IGNORE")
	p.accept("ONLINE")
	switch {
	case p.accept("TABLE"):
		return p.alterTable(ignore, c)
	case p.accept("DATABASE", "SCHEMA"):
		return p.unlessFailed(p.alterDatabase())
	}
	return p.otherObject()
}

func (p *parser) drop(c Catalog) Statement {
	switch {
	case p.accept("TABLE", "TABLES"):
		p.accept("IF EXISTS")
		var effects []Effect
		for more := true; more; more = p.accept(",") {
			effects = append(effects, Effect{Kind: Drop, Table: p.tableName()})
		}
		p.skipWait()
		p.accept("RESTRICT", "CASCADE")
		p.expectEnd()
		return p.unlessFailed(schema(effects...))
	case p.accept("DATABASE", "SCHEMA"):
		p.accept("IF EXISTS")
		database := p.databaseName()
		p.expectEnd()
		return p.unlessFailed(schema(Effect{Kind: DropDatabase, Table: database}))
	case p.accept("INDEX"):
		return p.dropIndex(c)
	}
	return p.otherObject()
}

// otherObject classifies the CREATE, ALTER or DROP of what is not a lasting table.
func (p *parser) otherObject() Statement {
	if p.at("TEMPORARY", "DEFINER", "ALGORITHM", "SQL SECURITY", "VIEW", "JSON DUALITY", "JSON RELATIONAL", "TRIGGER",
		"PROCEDURE", "FUNCTION", "AGGREGATE", "EVENT", "PACKAGE", "LIBRARY", "SEQUENCE", "USER", "ROLE", "SERVER",
		"INSTANCE", "TABLESPACE", "UNDO TABLESPACE", "LOGFILE GROUP", "RESOURCE GROUP", "SPATIAL REFERENCE") {
		return Statement{Kind: Harmless}
	}
	return Statement{Kind: Unknown}
}

// repairTables reports the tables whose engine repairs by dropping damaged rows.
func (p *parser) repairTables(c Catalog) Statement {
	p.accept("NO_WRITE_TO_BINLOG", "LOCAL")
	p.expect("TABLE", "TABLES", "VIEW")
	statement := Statement{Kind: Harmless}
	for more := true; more; more = p.accept(",") {
		name := p.tableName()
		if table := c.Table(name); table == nil || table.Engine != innoDB {
			repair := alteration{table: name, rewrites: "the table was repaired"}
			statement = schema(append(statement.Effects, repair.effect(p.session, c))...)
		}
	}
	return statement
}

func (p *parser) xa() Statement {
	var statement Statement
	switch {
	case p.accept("START", "BEGIN"):
		statement.Kind = XAStart
	case p.accept("END"):
		statement.Kind = XAEnd
	case p.accept("COMMIT"):
		statement.Kind = XACommit
	case p.accept("ROLLBACK"):
		statement.Kind = XARollback
	default:
		p.unexpected()
	}
	global, branch, format := p.text().text, "", "1"
	if p.accept(",") {
		branch = p.text().text
		if p.accept(",") {
			if p.token.kind != tokenNumber {
				p.unexpected()
			}
			format = p.advance().text
		}
	}
	statement.XID = fmt.Sprintf("X'%x',X'%x',%s", global, branch, format)
	statement.OnePhase = p.accept("ONE PHASE")
	return statement
}

// writeTargets returns the table of a single-table write.
func (p *parser) writeTargets() []cdc.TableName {
	var table cdc.TableName
	switch {
	case p.accept("INSERT", "REPLACE"):
		for p.accept("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO") {
		}
		table = p.tableName()
	case p.accept("UPDATE"):
		for p.accept("LOW_PRIORITY", "IGNORE") {
		}
		table = p.soleTable("SET")
	case p.accept("DELETE"):
		for p.accept("LOW_PRIORITY", "QUICK", "IGNORE") {
		}
		p.expect("FROM")
		table = p.soleTable("WHERE", "ORDER", "LIMIT", "RETURNING")
	case p.accept("LOAD"):
		for !p.accept("INTO TABLE") && p.err == nil {
			p.skip()
		}
		table = p.tableName()
	default:
		return nil
	}
	if p.err != nil {
		return nil
	}
	return []cdc.TableName{table}
}

// soleTable reads a table reference up to a clause, and fails if others join it.
func (p *parser) soleTable(clauses ...string) cdc.TableName {
	table := p.tableName()
	for !p.atEnd() && !p.at(clauses...) {
		if p.at(",", "JOIN", "STRAIGHT_JOIN", "USING") {
			p.unexpected()
		}
		p.skip()
	}
	return table
}
