package coordinator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestCheckTriesTheLayouts(t *testing.T) {
	schemas := map[cdc.TableName]*cdc.Schema{{Namespace: "shop", Name: "orders"}: {
		Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.Long}}}, Key: []int{cdc.FirstColumnID},
	}}
	for layout, want := range map[string]string{
		`partition_by: ["bucket(4, id)", "day(_weir_source_time)"]`: "",
		`partition_by: ["month(id)"]`:                               "does not suit a column of type long",
		`sort_by: ["ib desc"]`:                                      "no such column",
	} {
		pipeline := mustParse(t, sampleFile+"    tables: [{match: shop.orders, "+layout+"}]\n").Pipelines[0]
		findings := pipeline.checkLayouts(t.Context(), schemas)
		if want == "" {
			require.Empty(t, findings)
			continue
		}
		require.Len(t, findings, 1)
		require.Contains(t, findings[0].Detail, want)
	}
}
