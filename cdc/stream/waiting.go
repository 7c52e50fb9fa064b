package stream

import (
	"context"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/flow"
)

// Waiting is quarantined records that lack the same fields, as rows.
type Waiting = flow.Waiting

// WithMoves lets records lack the fields that their table's steps take from others. into gives a table's name after the rules, which moves goes by.
func (c Config) WithMoves(into func(cdc.TableName) cdc.TableName, moves func(cdc.TableName) []steps.Move) Config {
	c.into, c.moves = into, moves
	return c
}

// ReadWaiting sorts some of one table's dead letters by the fields that they lack, the most numerous first.
// state is that of a bookmark. It leaves out the letters that have any other fault.
func ReadWaiting(ctx context.Context, pipeline string, config Config, state []byte, letters []cdc.DeadLetter) ([]Waiting, error) {
	if len(letters) == 0 {
		return nil, nil
	}
	return config.flow(pipeline).Waiting(ctx, state, letters)
}
