// Package filter selects rows with a condition in a small part of SQL:
//
//	condition = term {OR term}
//	term      = factor {AND factor}
//	factor    = NOT factor | "(" condition ")" | column test
//	test      = ("=" | "!=" | "<>" | "<" | "<=" | ">" | ">=") value
//	          | [NOT] IN "(" value {"," value} ")"
//	          | IS [NOT] NULL
//	column    = word | `any name`
//	value     = number | 'text' | 0xCAFE | TRUE | FALSE
//
// A value takes the type of its column. Text compares by its bytes. As in SQL,
// a null passes no test but IS NULL, whatever NOT is put around it.
//
// Rows are tested here and not by iceberg-go, which is only asked to rule out files.
package filter

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
)

// Filter is a condition on the rows of one schema.
type Filter struct {
	root    node
	columns []string
}

// Columns returns the names of the columns that the filter reads.
func (f *Filter) Columns() []string { return f.columns }

// Expression returns the condition in the form that rules out files by their statistics.
func (f *Filter) Expression() iceberg.BooleanExpression { return f.root.expression() }

// Match says which rows pass. The batch must hold the filter's columns.
func (f *Filter) Match(batch arrow.RecordBatch) []bool { return f.root.match(batch) }

// node is a part of a condition. There is none for NOT, which the parser moves
// into the tests, so that SQL's "unknown" can be treated as false.
type node interface {
	match(batch arrow.RecordBatch) []bool
	expression() iceberg.BooleanExpression
}

// junction is an AND or an OR of two or more parts.
type junction struct {
	all   bool
	parts []node
}

func (j junction) match(batch arrow.RecordBatch) []bool {
	passed := slices.Repeat([]bool{j.all}, int(batch.NumRows()))
	for _, part := range j.parts {
		for row, passes := range part.match(batch) {
			if passes != j.all {
				passed[row] = passes
			}
		}
	}
	return passed
}

func (j junction) expression() iceberg.BooleanExpression {
	parts := make([]iceberg.BooleanExpression, len(j.parts))
	for i, part := range j.parts {
		parts[i] = part.expression()
	}
	if j.all {
		return iceberg.NewAnd(parts[0], parts[1], parts[2:]...)
	}
	return iceberg.NewOr(parts[0], parts[1], parts[2:]...)
}

// test is a condition on one column.
type test struct {
	column    string
	predicate iceberg.BooleanExpression
	passes    func(cells arrow.Array, row int) bool
}

func (t test) match(batch arrow.RecordBatch) []bool {
	cells := batch.Column(batch.Schema().FieldIndices(t.column)[0])
	passed := make([]bool, cells.Len())
	for row := range passed {
		passed[row] = t.passes(cells, row)
	}
	return passed
}

func (t test) expression() iceberg.BooleanExpression { return t.predicate }

func nullTest(column iceberg.NestedField, operation iceberg.Operation) test {
	var predicate iceberg.BooleanExpression = iceberg.UnaryPredicate(operation, iceberg.Reference(column.Name))
	if _, nested := column.Type.(iceberg.NestedType); nested {
		predicate = iceberg.AlwaysTrue{} // Only the fields inside it have statistics.
	}
	return test{
		column:    column.Name,
		predicate: predicate,
		passes:    func(cells arrow.Array, row int) bool { return cells.IsNull(row) == (operation == iceberg.OpIsNull) },
	}
}
