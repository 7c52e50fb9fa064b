package declared

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

var (
	orders    = cdc.TableName{Namespace: "shop", Name: "orders"}
	customers = cdc.TableName{Namespace: "shop", Name: "customers"}
)

// schemaOf takes columns as "name type".
func schemaOf(t testing.TB, columns ...string) *cdc.Schema {
	schema := &cdc.Schema{}
	for i, column := range columns {
		name, spelled, _ := strings.Cut(column, " ")
		of, err := steps.ParseType(spelled)
		require.NoError(t, err)
		schema.Columns = append(schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: name, Type: of})
	}
	return schema
}

func configOf(t testing.TB, rules ...string) (config Config) {
	decoder := yaml.NewDecoder(strings.NewReader("rules: [{" + strings.Join(rules, "}, {") + "}]"))
	decoder.KnownFields(true)
	require.NoError(t, decoder.Decode(&config))
	return config
}

func compiled(t testing.TB, schema *cdc.Schema, rules ...string) *Contract {
	contract, err := Compile(configOf(t, rules...), orders, map[cdc.TableName]*cdc.Schema{orders: schema}, nil)
	require.NoError(t, err)
	return contract
}

// arrayOf takes values in JSON, and returns a slice of a longer array.
func arrayOf(t testing.TB, of cdc.Type, values string) arrow.Array {
	whole, _, err := array.FromJSON(memory.NewGoAllocator(), of.Arrow(), strings.NewReader("[null,"+values+"]"))
	require.NoError(t, err)
	return array.NewSlice(whole, 1, int64(whole.Len()))
}

func imagesOf(columns ...arrow.Array) cdc.Images {
	return cdc.Images{Columns: columns, Origins: []cdc.Origin{{Rows: columns[0].Len()}}}
}

func inserts(t testing.TB, schema *cdc.Schema, columns ...string) *cdc.Batch {
	var arrays []arrow.Array
	for i, values := range columns {
		arrays = append(arrays, arrayOf(t, schema.Columns[i].Type, values))
	}
	return &cdc.Batch{Table: orders, Schema: schema, After: imagesOf(arrays...)}
}

// emptyIndex keeps what a contract needs, of tables without rows.
func emptyIndex(t testing.TB, contract *Contract) *Index {
	index := NewIndex(t.TempDir())
	t.Cleanup(index.Close)
	for _, p := range contract.Projections() {
		require.NoError(t, index.Begin(p))
	}
	return index
}
