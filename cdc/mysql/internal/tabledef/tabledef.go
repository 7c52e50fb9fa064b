// Package tabledef describes a MySQL table as it was at one point of the binlog.
// Definitions are stored in checkpoints as JSON and are not changed once shared.
package tabledef

import "github.com/weir/weir/cdc"

// Table is a table's definition.
type Table struct {
	Columns []Column `json:"columns"`
	// Indexes includes the primary key, named PRIMARY.
	Indexes     []Index      `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Charset and Collation are the defaults for new columns.
	Charset   string `json:"charset,omitempty"`
	Collation string `json:"collation,omitempty"`
	// Engine is in lower case.
	Engine string `json:"engine,omitempty"`
	// SystemVersioned marks a MariaDB table that keeps its old rows. Its row
	// events may hold columns that are not listed here.
	SystemVersioned bool `json:"system_versioned,omitempty"`
}

// Column is a column's definition.
type Column struct {
	Name string `json:"name"`
	// Type is spelled as in information_schema.columns.data_type: "int",
	// "varchar", "mediumblob", "point". Synonyms are resolved.
	Type     string `json:"type"`
	Unsigned bool   `json:"unsigned,omitempty"`
	// Length is the characters of a char or varchar, the bytes of a binary or
	// varbinary, the bits of a bit, the dimensions of a vector, or the
	// precision of a decimal, float(m,d) or double(m,d). It is 2 for year(2).
	Length int `json:"length,omitempty"`
	// Scale is the digits after the point of a number or a time.
	Scale int `json:"scale,omitempty"`
	// Charset is set for text, enum and set columns only. "utf8" is spelled "utf8mb3".
	Charset string `json:"charset,omitempty"`
	// Collation is empty where it is the character set's default.
	Collation string `json:"collation,omitempty"`
	// Labels are the members of an enum or set, in UTF-8.
	Labels []string `json:"labels,omitempty"`
	// LabelsLossy says that a "?" in a label may stand for a character that the
	// server could not show.
	LabelsLossy bool `json:"labels_lossy,omitempty"`
	NotNull     bool `json:"not_null,omitempty"`
	// AutoIncrement says that the server numbers the rows.
	AutoIncrement bool `json:"auto_increment,omitempty"`
	// Generated is the expression of a generated column.
	Generated string `json:"generated,omitempty"`
	Virtual   bool   `json:"virtual,omitempty"`
}

// Index is an index's definition.
type Index struct {
	Name   string      `json:"name"`
	Unique bool        `json:"unique,omitempty"`
	Parts  []IndexPart `json:"parts"`
	// Implicit marks an index known to be made for a foreign key. The server
	// drops it when another index can serve.
	Implicit bool `json:"implicit,omitempty"`
	// Hashed marks a unique index that MariaDB keeps as a hash, mostly in a
	// hidden column, because it is too long or was declared USING HASH.
	Hashed bool `json:"hashed,omitempty"`
}

// IndexPart is a column, a prefix of one, or an expression.
type IndexPart struct {
	// Column is spelled as in Table.Columns, and is empty for an expression.
	Column string `json:"column,omitempty"`
	Prefix int    `json:"prefix,omitempty"`
}

// ForeignKey is a reference to a parent table.
type ForeignKey struct {
	Name          string        `json:"name"`
	Columns       []string      `json:"columns"`
	Parent        cdc.TableName `json:"parent"`
	ParentColumns []string      `json:"parent_columns"`
	OnDelete      Action        `json:"on_delete,omitempty"`
	OnUpdate      Action        `json:"on_update,omitempty"`
}

// Action is what a change to a parent row does to its children.
type Action string

// The actions. InnoDB performs Cascade and SetNull without logging the child rows.
const (
	Restrict Action = ""
	Cascade  Action = "cascade"
	SetNull  Action = "set null"
)
