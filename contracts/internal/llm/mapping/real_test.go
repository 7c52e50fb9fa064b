package mapping

import (
	"cmp"
	"context"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/llm"
)

var long = flag.Bool("long", false, "run the long tests too")

// TestARealModel needs a server such as conda-forge's llama.cpp:
//
//	llama-server --host 127.0.0.1 --port 8080 --ctx-size 4096 --model INSTRUCT_MODEL.gguf
//	WEIR_LLM_URL=http://127.0.0.1:8080/v1 go test ./contracts/internal/llm/mapping -run RealModel -v -long
//
// A small model may fail a hard case, but the server has to answer, and the plain rename has to be found.
func TestARealModel(t *testing.T) {
	if !*long {
		t.Skip("needs -long")
	}
	url := os.Getenv("WEIR_LLM_URL")
	if url == "" {
		t.Skip("!!! SKIPPED: mappings by a real model, since $WEIR_LLM_URL names no server")
	}
	ids := `[1,2,3]`
	cases := []struct {
		name     string
		expected *cdc.Schema
		waiting  *cdc.Batch
		// first is the first row as it has to come out. It is empty if the data is lost.
		first string
	}{
		{"rename", schemaOf(t, "id=long", "customer_id=long"), batchOf(t, schemaOf(t, "id=long", "client_id=long"), ids, `[7,8,9]`),
			`{"id":1,"customer_id":7}`},
		{"cents", schemaOf(t, "id=long", "dollars=decimal(9,2)"), batchOf(t, schemaOf(t, "id=long", "cents=long"), ids, `[1250,99,300]`),
			`{"id":1,"dollars":12.50}`},
		{"nested", schemaOf(t, "id=long", "city=string"),
			batchOf(t, schemaOf(t, "id=long", "address=struct<city: string>"), ids, `[{"city":"Bonn"},{"city":"Rome"},{"city":"Oslo"}]`),
			`{"id":1,"city":"Bonn"}`},
		{"lost", schemaOf(t, "id=long", "email=string"), batchOf(t, schemaOf(t, "id=long"), ids), ""},
	}
	for _, sendValues := range []bool{false, true} {
		p, err := New(llm.Config{URL: url, Model: cmp.Or(os.Getenv("WEIR_LLM_MODEL"), "local"), Key: os.Getenv("WEIR_LLM_KEY"),
			SendValues: sendValues, Timeout: 10 * time.Minute, RequestsPerMinute: 600})
		require.NoError(t, err)
		for _, c := range cases {
			// The check stands for a contract, but for the rename and the lost column, which it lets pass.
			var rows []string
			proposal, err := p.Propose(t.Context(), Request{c.expected, c.waiting, func(_ context.Context, mapped *cdc.Batch) ([]string, error) {
				if rows = printed(mapped.Schema, mapped.After); c.name != "rename" && c.first != "" && !slices.Contains(rows, c.first) {
					return []string{c.expected.Columns[1].Name}, nil
				}
				return nil, nil
			}})
			t.Logf("%s, send_values %t: %v\n%+v\n%+v", c.name, sendValues, err, proposal.Record.Rounds, proposal.Private)
			switch {
			case c.name == "rename":
				require.NoError(t, err)
				assert.Equal(t, c.first, rows[0])
			case err != nil:
				assert.ErrorIs(t, err, ErrNoMapping)
			case c.first == "":
				assert.NotEmpty(t, proposal.Cautions)
			}
		}
	}
}
