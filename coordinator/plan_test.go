package coordinator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
)

func TestPlanUnderSteps(t *testing.T) {
	pipeline := mustParse(t, sampleFile+"    tables: [{match: shop.orders, steps: [{cast: {price: long}}]}]\n").Pipelines[0]
	orders, sales := cdc.TableName{Namespace: "shop", Name: "orders"}, cdc.TableName{Namespace: "shop", Name: "sales"}
	schemas := map[cdc.TableName]*cdc.Schema{orders: {Columns: []cdc.Column{
		{ID: 1032, Name: "price", Type: cdc.Type{Kind: cdc.Int}}, {ID: 1033, Name: "note", Type: cdc.Type{Kind: cdc.String}},
	}}}
	alter := func(line int, change string) mysql.Impact {
		return mysql.Impact{Line: line, Table: orders, Cost: mysql.CostMetadata, Changes: []string{change}}
	}
	planned, err := pipeline.planSteps([]mysql.Impact{
		alter(1, "column note is dropped"), alter(2, "column price is renamed to cost"), alter(3, "column cost goes from int to long"), alter(4, "column cost is dropped"),
		{Line: 5, Table: sales, Cost: mysql.CostRewrite}, alter(5, "it was renamed"), {Line: 6, Table: sales, Cost: mysql.CostRewrite},
	}, schemas)
	require.NoError(t, err)
	var costs []mysql.Cost
	for _, impact := range planned {
		costs = append(costs, impact.Cost)
	}
	require.Equal(t, []mysql.Cost{"metadata", "metadata", "metadata", "pause", "reread", "metadata", "rewrite"}, costs)
	require.Len(t, planned[0].Changes, 1)
	require.Contains(t, planned[2].Changes, "the table pauses if its steps do not take the new type of column cost")

	// Without a schema that the steps bind to, it is not known what they use.
	planned, err = pipeline.planSteps([]mysql.Impact{alter(1, "column note is dropped")}, nil)
	require.NoError(t, err)
	require.Contains(t, planned[0].Changes[1], "the table pauses if")
}
