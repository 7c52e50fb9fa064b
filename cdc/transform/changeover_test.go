package transform

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestEventsAreSplitBeforeATransactionsFirstRow(t *testing.T) {
	images := func(rows string, origins ...cdc.Origin) cdc.Images {
		column, _, err := array.FromJSON(memory.DefaultAllocator, arrow.PrimitiveTypes.Int64, strings.NewReader(rows))
		require.NoError(t, err)
		return cdc.Images{Columns: []arrow.Array{column}, Origins: origins}
	}
	// a inserts 1 and updates 2. b updates 3 and inserts 4. c deletes 9.
	events := &cdc.Batch{
		After:       images("[1, 2, 3, 4]", cdc.Origin{Rows: 2, Position: "a"}, cdc.Origin{Rows: 2, Position: "b"}),
		Before:      images("[2, 3, 9]", cdc.Origin{Rows: 1, Position: "a"}, cdc.Origin{Rows: 1, Position: "b"}, cdc.Origin{Rows: 1, Position: "c"}),
		Retractions: []cdc.Retraction{{At: 1, Update: true}, {At: 2, Update: true}, {At: 4}},
	}
	before, from := SplitAt(events, "b")
	require.Equal(t, "[1 2] [2]", before.After.Columns[0].String()+" "+before.Before.Columns[0].String())
	require.Equal(t, "[3 4] [3 9]", from.After.Columns[0].String()+" "+from.Before.Columns[0].String())
	require.Equal(t, []cdc.Retraction{{At: 1, Update: true}}, before.Retractions)
	require.Equal(t, []cdc.Retraction{{At: 0, Update: true}, {At: 2}}, from.Retractions)
	require.Equal(t, events.Before.Origins[1:], from.Before.Origins)

	before, from = SplitAt(events, "a")
	require.Zero(t, before.After.Len()+before.Before.Len())
	require.Equal(t, events.Retractions, from.Retractions)
	_, from = SplitAt(events, "d")
	require.Nil(t, from)
}
