package cdc

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Kind is an Iceberg type, spelled as the specification spells it.
type Kind string

// The kinds that a column can have. Times have microsecond precision.
const (
	Boolean     Kind = "boolean"
	Int         Kind = "int"
	Long        Kind = "long"
	Float       Kind = "float"
	Double      Kind = "double"
	Decimal     Kind = "decimal"
	Date        Kind = "date"
	Timestamp   Kind = "timestamp"
	TimestampTZ Kind = "timestamptz"
	String      Kind = "string"
	Binary      Kind = "binary"
)

// Type is a column's type in the lake. Only a Decimal has a precision and a scale.
type Type struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	// Fields is set in a nested type. Their ids come from the same series as the columns'.
	Fields Fields `json:"fields,omitzero"`
}

func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	if t.Nested() {
		return t.nestedString()
	}
	return string(t.Kind)
}

// WidensTo reports whether Iceberg reads files written as t under the type wider.
func (t Type) WidensTo(wider Type) bool {
	if t.Kind == Decimal && wider.Kind == Decimal {
		return t.Scale == wider.Scale && t.Precision <= wider.Precision
	}
	if t.Nested() && t != wider {
		return t.nestedWidensTo(wider)
	}
	return t == wider || t.Kind == Int && wider.Kind == Long || t.Kind == Float && wider.Kind == Double
}

// Arrow returns the type that values travel in, or nil for an unknown kind.
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Boolean:
		return arrow.FixedWidthTypes.Boolean
	case Int:
		return arrow.PrimitiveTypes.Int32
	case Long:
		return arrow.PrimitiveTypes.Int64
	case Float:
		return arrow.PrimitiveTypes.Float32
	case Double:
		return arrow.PrimitiveTypes.Float64
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case Date:
		return arrow.FixedWidthTypes.Date32
	case Timestamp:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case TimestampTZ:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	case String:
		return arrow.BinaryTypes.String
	case Binary:
		return arrow.BinaryTypes.Binary
	case Struct, List, Map:
		return t.nestedArrow()
	}
	return nil
}

// ReservedPrefix starts the name of every column that Weir adds to a table.
const ReservedPrefix = "_weir_"

// Ids up to 1000 are left to the columns that an adopted table had. Those from
// there to FirstColumnID belong to Weir's own columns.
const (
	// ShardColumn is a string that leads the key of a table fed by several.
	ShardColumn = 1016
	// DeletedColumn is a boolean. In a table that has it, a decision that would
	// remove rows sets it instead.
	DeletedColumn = 1017
	// FirstColumnID is the lowest id that a source gives out.
	FirstColumnID = 1032
)

// Column is one nullable column.
type Column struct {
	// ID is the Iceberg field id. It survives renames and is never reused in a table.
	ID   int    `json:"id"`
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Default is what the rows from before the column hold in it, as Iceberg spells a
	// value in JSON. Empty means null. A source sets it only where [Defaults] allows.
	Default string `json:"default,omitempty"`
}

// Schema is the shape of a table's rows. It is not changed once it is shared.
type Schema struct {
	Columns []Column `json:"columns"`
	// Key holds the ids of the columns that identify a row. Without any, the
	// whole row does, and equal rows are counted.
	Key []int `json:"key,omitempty"`
	// Partial says that the table had rows before its source's history begins,
	// so a change may remove a row that the lake never held.
	Partial bool `json:"partial,omitempty"`
	// Sparse says that steps may have kept rows out, so a change may remove a row that is not there.
	Sparse bool `json:"sparse,omitempty"`
	// Sifted says, among several sources, that only steps have made it Sparse: it is a database's table, and no stream's.
	Sifted bool `json:"sifted,omitempty"`
	// Grouped says that any number of rows share a key. A before image removes all
	// of them, and an after image joins them.
	Grouped bool `json:"grouped,omitempty"`
	// AppendOnly says that no row is ever updated or deleted, so that rows need no identity.
	AppendOnly bool `json:"append_only,omitempty"`
}

// Equal reports whether two schemas are the same in every respect.
func (s *Schema) Equal(other *Schema) bool {
	if s == nil || other == nil {
		return s == other
	}
	return slices.Equal(s.Columns, other.Columns) && slices.Equal(s.Key, other.Key) &&
		s.Partial == other.Partial && s.Sparse == other.Sparse && s.Sifted == other.Sifted && s.Grouped == other.Grouped && s.AppendOnly == other.AppendOnly
}

// Index returns the place of the column with this id, or -1.
func (s *Schema) Index(id int) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.ID == id })
}
