// Package ddl reads the statements of binlog query events and says what they did
// to tables, so that a table's definition is known at each point of the binlog.
//
// The server has already accepted each statement, so nothing is validated. Nor
// is anything guessed: what is not understood is reported as [Unknown], as
// [Opaque] or in [Effect.Rewrites], and the caller reads the table again.
// Expressions are skipped by counting parentheses, so nesting costs no stack.
//
// The functions keep no state and are safe for concurrent use.
package ddl

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// Catalog is what was known just before a statement.
type Catalog interface {
	// Table returns a table's definition, or nil if it is not known.
	Table(cdc.TableName) *tabledef.Table
	// DatabaseCharset returns a database's default character set, or "" if it is
	// not known. It may return the default collation instead, which says more.
	DatabaseCharset(database string) string
}

// Kind is the class of a statement.
type Kind int

// The classes of statement.
const (
	// Unknown may have changed any table in any way.
	Unknown Kind = iota
	// Harmless changed no table's rows or definition.
	Harmless
	Begin
	Commit
	Rollback
	RollbackToSavepoint
	XAStart
	XAEnd
	XACommit
	XARollback
	// Write changed rows without row events.
	Write
	// Schema did what its effects say.
	Schema
)

// Statement is what a statement did.
type Statement struct {
	Kind Kind
	// XID names an XA transaction as X'gtrid',X'bqual',format in lower-case hex.
	XID string
	// OnePhase marks XA COMMIT ... ONE PHASE.
	OnePhase bool
	// OpensTransaction marks CREATE TABLE ... START TRANSACTION, which row events follow.
	OpensTransaction bool
	// Effects are those of a Schema statement, in order.
	Effects []Effect
	// Targets are the tables or views that a Write names as written, or nil if
	// that is not sure. Triggers and stored functions may have written others.
	Targets []cdc.TableName
}

// EffectKind is the class of an effect.
type EffectKind int

// The classes of effect.
const (
	// Opaque created or changed the table in a way that is not understood.
	Opaque EffectKind = iota
	Create
	Alter
	Rename
	Truncate
	Drop
	DropDatabase
	SetDatabaseCharset
)

// Effect is one change to one table or database.
type Effect struct {
	Kind EffectKind
	// Table has only a Namespace for the database kinds.
	Table cdc.TableName
	// To is the new name in a Rename.
	To cdc.TableName
	// IfNotExists says that nothing happened if the table or database was there.
	IfNotExists bool
	// Definition is the new one after a Create or Alter. After a Rename it is
	// set if the old one was known, because foreign keys are renamed too.
	Definition *tabledef.Table
	// Origin gives each column's place before an Alter, or -1 if it was added.
	Origin []int
	// Fills lists the added columns in which old rows are not NULL.
	Fills []Fill
	// Rewrites says why an Alter may have changed or removed old rows other than
	// by Fills, or why an effect is Opaque. It holds no literal of the statement.
	Rewrites string
	// OnlyValues says that an Alter brought in no rows, whatever it did to those that were there.
	OnlyValues bool
	// Charset and Collation are a database's new defaults. Collation is empty
	// where it is the character set's default, and both where they are not known.
	Charset, Collation string
}

// Fill is the constant that old rows have in an added column.
type Fill struct {
	Column int
	// Text is the cell as SELECT shows it: text and labels in UTF-8, binary and
	// BIT as padded big-endian bytes, numbers and times at the column's scale,
	// a TIMESTAMP in UTC.
	Text []byte
}

func schema(effects ...Effect) Statement { return Statement{Kind: Schema, Effects: effects} }

func opaque(table cdc.TableName, why error) Effect {
	return Effect{Kind: Opaque, Table: table, Rewrites: why.Error()}
}
