package mapping

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts/internal/llm"
	"github.com/weir/weir/contracts/internal/llm/llmtest"
)

// schemaOf takes columns as "name=type". The first is the key.
func schemaOf(t testing.TB, columns ...string) *cdc.Schema {
	schema := &cdc.Schema{Key: []int{cdc.FirstColumnID}}
	for i, column := range columns {
		name, spelled, _ := strings.Cut(column, "=")
		of, err := steps.ParseType(spelled)
		require.NoError(t, err)
		schema.Columns = append(schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: name, Type: of})
	}
	return schema
}

// batchOf takes a JSON array for each column.
func batchOf(t testing.TB, schema *cdc.Schema, columns ...string) *cdc.Batch {
	batch := &cdc.Batch{Schema: schema}
	for i, column := range columns {
		values, _, err := array.FromJSON(memory.DefaultAllocator, schema.Columns[i].Type.Arrow(), strings.NewReader(column))
		require.NoError(t, err)
		batch.After.Columns = append(batch.After.Columns, values)
	}
	return batch
}

func printed(schema *cdc.Schema, images cdc.Images) (rows []string) {
	var names []string
	for _, c := range schema.Columns {
		names = append(names, c.Name)
	}
	for row := range images.Len() {
		rows = append(rows, steps.Records(names, images.Columns)(row))
	}
	return rows
}

func passes(context.Context, *cdc.Batch) ([]string, error) { return nil, nil }

const (
	renameStep = `{"rename":{"client_id":"customer_id","cents":"amount"}}`
	rightSteps = renameStep + `,{"scale":{"amount":"0.01"}},{"cast":{"amount":"decimal(9,2)"}}`
)

// orders went from dollars to cents, and renamed a column. Their contract keeps an amount under 1000.
func orders(t testing.TB) Request {
	return Request{
		Expected: schemaOf(t, "id=long", "amount=decimal(9,2)", "customer_id=string"),
		Waiting: batchOf(t, schemaOf(t, "id=long", "client_id=string", "cents=long"),
			`[1,2,3,4]`, `["canary-a","canary-b","canary-c",null]`, `[77123,77250,77399,77400]`),
		Check: func(_ context.Context, mapped *cdc.Batch) ([]string, error) {
			for _, row := range printed(mapped.Schema, mapped.After) {
				if _, amount, _ := strings.Cut(row, `"amount":`); strings.Index(amount, ".") > 3 {
					return []string{"amount", row}, nil
				}
			}
			return nil, nil
		},
	}
}

func answerOf(items string) string { return `{"steps":[` + items + `]}` }

func proposerOf(t *testing.T, sendValues bool, answers ...string) (*Proposer, *llmtest.Script) {
	var replies []http.HandlerFunc
	for _, answer := range answers {
		replies = append(replies, llmtest.Say(answer))
	}
	script, url := llmtest.Serve(t, replies...)
	p, err := New(llm.Config{URL: url, Model: "m", SendValues: sendValues, RequestsPerMinute: 1e9})
	require.NoError(t, err)
	return p, script
}
