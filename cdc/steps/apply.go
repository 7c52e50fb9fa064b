package steps

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc/internal/column"
)

// Result is what a plan makes of some rows.
type Result struct {
	// Columns has one array for each column of the plan.
	Columns []arrow.Array
	// Rows holds the input row of each output row, ascending. It is nil if they are one to one.
	Rows []int32
	// Routes holds an index into the plan's Routes for each output row. It is nil without a route.
	Routes []int32
	// Failures ascend by row. A row has at most one, and then has no output.
	Failures []Failure
}

// Failure is the first reason for which a step could not transform a row.
type Failure struct {
	// Row indexes the input, and Step the list of steps.
	Row, Step int
	// Column is empty for a filter or a route. Reason holds no row value.
	Column, Reason string
}

// frame is the rows between two steps.
type frame struct {
	ctx     context.Context
	columns []arrow.Array
	length  int
	// rows and routes are those of a Result.
	rows, routes []int32
	// failures is by input row. Failed rows stay in the frame until it is next thinned.
	failures map[int32]Failure
	step     int
}

// Apply transforms one array for each column of the schema that the plan was bound to.
// Arrays are in garbage-collected memory, and the result shares those that no step touched.
// It is safe for concurrent use. Its only error is the context's.
func (p *Plan) Apply(ctx context.Context, input []arrow.Array) (Result, error) {
	f := frame{ctx: ctx, columns: slices.Clone(input), failures: map[int32]Failure{}}
	if len(input) > 0 {
		f.length = input[0].Len()
	}
	inputRows := f.length
	for _, stage := range p.stages {
		if len(input) == 0 || ctx.Err() != nil {
			break
		}
		f.step = stage.step
		stage.run(&f)
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	result := Result{}
	if len(f.failures) > 0 {
		f.keep(func(int) bool { return true })
		result.Failures = slices.SortedFunc(maps.Values(f.failures), func(a, b Failure) int { return a.Row - b.Row })
	}
	result.Columns, result.Routes = f.columns, f.routes
	oneToOne := f.length == inputRows
	for i := 0; oneToOne && i < len(f.rows); i++ {
		oneToOne = int(f.rows[i]) == i
	}
	if !oneToOne {
		result.Rows = f.rows
	}
	return result, nil
}

func (f *frame) origin(row int) int32 {
	if f.rows == nil {
		return int32(row)
	}
	return f.rows[row]
}

func (f *frame) failed(row int) bool {
	if len(f.failures) == 0 {
		return false
	}
	_, failed := f.failures[f.origin(row)]
	return failed
}

func (f *frame) failer(name string) column.Fail {
	return func(row int, reason error) {
		if origin := f.origin(row); !f.failed(row) {
			f.failures[origin] = Failure{Row: int(origin), Step: f.step, Column: name, Reason: reason.Error()}
		}
	}
}

// keep thins the frame to the rows that are wanted and have not failed.
func (f *frame) keep(wanted func(row int) bool) {
	rows := make([]int32, 0, f.length)
	for row := range f.length {
		if wanted(row) && !f.failed(row) {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) < f.length {
		f.take(rows, -1)
	}
}

// take makes the frame of the given rows, leaving alone the column at the place except.
func (f *frame) take(rows []int32, except int) {
	for i, in := range f.columns {
		if i != except {
			f.columns[i] = column.Take(in, rows)
		}
	}
	origins := make([]int32, len(rows))
	for i, row := range rows {
		origins[i] = f.origin(int(row))
	}
	if f.routes != nil {
		routes := make([]int32, len(rows))
		for i, row := range rows {
			routes[i] = f.routes[row]
		}
		f.routes = routes
	}
	f.rows, f.length = origins, len(rows)
}
