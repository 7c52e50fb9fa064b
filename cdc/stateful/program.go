package stateful

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/steps"
)

// program is a step that is given only the columns that it reads, and then one that numbers its rows.
type program struct {
	*steps.Plan
	places []int
}

func bindProgram(columns []cdc.Column, step steps.Step) (*program, error) {
	wide, err := steps.Bind([]steps.Step{step}, &cdc.Schema{Columns: columns}, nil)
	if err != nil {
		return nil, err
	}
	p, narrow := &program{}, &cdc.Schema{}
	read := slices.Collect(maps.Values(wide.Names))
	for place, c := range columns {
		if slices.Contains(read, c.ID) {
			p.places, narrow.Columns = append(p.places, place), append(narrow.Columns, c)
		}
	}
	narrow.Columns = append(narrow.Columns, cdc.Column{ID: 1, Name: cdc.ReservedPrefix + "row", Type: cdc.Type{Kind: cdc.Int}})
	p.Plan, err = steps.Bind([]steps.Step{step}, narrow, nil)
	return p, err
}

// apply returns the output, and the input row of each of its rows.
func (p *program) apply(ctx context.Context, read []arrow.Array, length int) (result steps.Result, err error) {
	if result, err = p.Apply(ctx, append(slices.Clip(read), column.Ints(count(length)))); err == nil {
		result.Rows = result.Columns[len(read)].(*array.Int32).Int32Values()
	}
	return result, err
}

// meets returns the rows that a filter keeps.
func (p *program) meets(ctx context.Context, read []arrow.Array, length int) ([]int32, []steps.Failure, error) {
	result, err := p.apply(ctx, read, length)
	return result.Rows, result.Failures, err
}
