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

func TestCheckFindsAStreamsMaskThatMatchesNoTable(t *testing.T) {
	const kafka = `kafka: {brokers: ["127.0.0.1:9"], topics: [App.Users, orders, "log.*"]}`
	const routed = kafka + `, streams: [{match: orders, into: "shop.o_{type}"}]`
	for _, c := range []struct {
		source, match string
		want          cdc.Verdict
	}{
		{kafka, "p.app_users", cdc.Passed}, {kafka, "App.Users", cdc.Failed}, {kafka, "p.order", cdc.Failed},
		{kafka, "p.log_*", cdc.Passed}, {kafka, "p.log_web", cdc.Warned}, {kafka + ", envelope: debezium", "db.users", cdc.Warned},
		{routed, "p.orders", cdc.Failed}, {routed, "shop.*", cdc.Passed}, {routed, "shop.o_new", cdc.Warned},
		{"files: {path: /in/People}", "p.people", cdc.Passed}, {"files: {path: /in/People}", "p.person", cdc.Failed},
		{"push: {}, streams: [{match: users}]", "p.users", cdc.Passed}, {"push: {}", "q.users", cdc.Failed},
	} {
		file := "lake: {warehouse: /lake}\npipelines:\n  - {name: p, source: {" + c.source + `}, tables: [{match: "` + c.match + `", exclude_columns: [email]}]}`
		pipeline := mustParse(t, file).Pipelines[0]
		findings := pipeline.rules().CheckNames(pipeline.streamNames(nil))
		require.Len(t, findings, 1, c)
		require.Equal(t, c.want, findings[0].Verdict, c)
	}
}
