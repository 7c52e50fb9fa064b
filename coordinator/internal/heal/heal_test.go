package heal

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts"
)

const columns = "struct<id: long, customer_id: long, city: string, cents: long, email: string, client_id: long, town: string, mail: string, price: string>"

// rowsOf fills some columns, each with the values of its kind, which is named after a = if it is another's.
func rowsOf(t *testing.T, from, to int, filled string) *cdc.Batch {
	t.Helper()
	var records []map[string]any
	for id := from; id < to; id++ {
		draw, record := rand.New(rand.NewPCG(uint64(id), 1)), map[string]any{}
		cents, customer := 500+draw.IntN(3000), draw.IntN(80)
		kinds := map[string]any{
			"id": id, "customer_id": 70_000 + customer, "city": []string{"Lyon", "Graz", "Porto", "Leeds"}[customer/20], "cents": cents,
			"email": fmt.Sprintf("u%d@example.com", draw.IntN(900)), "text": fmt.Sprint(cents), "hundredfold": fmt.Sprint(100 * cents),
		}
		for column := range strings.FieldsSeq(filled) {
			name, kind, other := strings.Cut(column, "=")
			if record[name] = kinds[name]; other {
				record[name] = kinds[kind]
			}
		}
		records = append(records, record)
	}
	whole, err := steps.ParseType(columns)
	require.NoError(t, err)
	encoded, err := json.Marshal(records)
	require.NoError(t, err)
	values, _, err := array.FromJSON(memory.DefaultAllocator, whole.Arrow(), strings.NewReader(string(encoded)))
	require.NoError(t, err)
	var all leaves
	for i, column := range whole.Fields.All() {
		all = append(all, leaf{column, values.(*array.Struct).Field(i)})
	}
	return all.batch()
}

func joined(t *testing.T, first, second *cdc.Batch) *cdc.Batch {
	t.Helper()
	both, err := Join(first, second)
	require.NoError(t, err)
	return both
}

func caseOf(t *testing.T, old, fresh string, lacking ...string) Case {
	t.Helper()
	return Case{
		Old: rowsOf(t, 0, 400, old), New: rowsOf(t, 400, 600, fresh), Lacking: lacking,
		Conceals: func(name string) bool { return name == "email" }, Declined: func(steps.Move) bool { return false },
	}
}

func matched(t *testing.T, c Case) *Cure {
	t.Helper()
	cure, err := c.Match(t.Context(), func(ctx context.Context, old, fresh *cdc.Batch) (*contracts.Matching, error) {
		return contracts.MatchRows(ctx, old, fresh, contracts.MatchOptions{})
	})
	require.NoError(t, err)
	return cure
}

func TestACureIsSureOnlyIfItAccountsForAllThatIsLacking(t *testing.T) {
	cure := matched(t, caseOf(t, "id customer_id city", "id client_id=customer_id city", "customer_id"))
	require.Equal(t, map[string]string{"customer_id": "client_id"}, cure.Step.Moved)
	require.True(t, cure.Sure(), cure.Evidence)

	cure = matched(t, caseOf(t, "id customer_id city", "id client_id=customer_id", "customer_id", "city"))
	require.Contains(t, cure.Cautions, "nothing takes the place of city; name it under the stream's `optional` if it may go")

	require.Nil(t, matched(t, caseOf(t, "id customer_id city", "id town=city", "customer_id")), "it would let no record in")
	require.Nil(t, matched(t, caseOf(t, "id customer_id", "id mail=email", "customer_id")))
	require.Nil(t, matched(t, caseOf(t, "id email", "id mail=email", "email")), "a concealed column is not looked at")
}

func TestWhatWasTurnedDownReturnsInNoOtherCompany(t *testing.T) {
	c := caseOf(t, "id customer_id city", "id client_id=customer_id town=city", "customer_id", "city")
	require.Len(t, matched(t, c).Step.Moved, 2)
	c.Declined = func(move steps.Move) bool { return move.New[0] == "client_id" }
	cure := matched(t, c)
	require.Equal(t, map[string]string{"city": "town"}, cure.Step.Moved)
	require.False(t, cure.Sure())
	require.False(t, c.Askable())
}

func TestAFieldThatCameUnderBothNamesIsProposed(t *testing.T) {
	c := caseOf(t, "id customer_id city", "id client_id=customer_id city", "customer_id")
	c.Old = joined(t, rowsOf(t, 0, 200, "id customer_id city"), rowsOf(t, 200, 400, "id customer_id client_id=customer_id city"))
	cure := matched(t, c)
	require.Equal(t, map[string]string{"customer_id": "client_id"}, cure.Step.Moved)
	require.Equal(t, []string{"client_id has come beside customer_id with the same values, and its own column goes"}, cure.Cautions)
}

func TestRowsAreSplitWhereOneFieldDisplacesAnother(t *testing.T) {
	c, old := caseOf(t, "id", "id"), rowsOf(t, 0, 300, "id customer_id city")
	first, err := c.Split(joined(t, old, rowsOf(t, 300, 500, "id customer_id city cents")))
	require.NoError(t, err)
	require.Equal(t, -1, first, "a field is only added")

	mixed := joined(t, joined(t, rowsOf(t, 300, 400, "id client_id=customer_id city"), rowsOf(t, 400, 450, "id customer_id city")), rowsOf(t, 450, 500, "id client_id=customer_id city"))
	first, err = c.Split(joined(t, old, mixed))
	require.NoError(t, err)
	require.Equal(t, []int{300, 300, 150}, []int{first, c.Old.After.Len(), c.New.After.Len()})
	require.True(t, matched(t, c).Sure())

	_, err = c.Split(joined(t, joined(t, old, mixed), rowsOf(t, 500, 520, "id customer_id city")))
	require.NoError(t, err)
	require.Equal(t, []string{"customer_id still comes, so the two may belong to different kinds of record"}, matched(t, c).Cautions)
}

func TestAModelsMappingIsCheckedAgainstTheOldRows(t *testing.T) {
	const cast = `{"rename": {"price": "cents"}}, {"cast": {"cents": "long"}}`
	for name, c := range map[string]struct{ fresh, answer, outcome, caution string }{
		"like values":          {"price=text", cast, "accepted", "the steps only move fields"},
		"other values":         {"price=hundredfold", cast, "the result breaks the contract", ""},
		"a factor":             {"price=hundredfold", cast + `, {"scale": {"cents": "0.01"}}, {"cast": {"cents": "long"}}`, "accepted", "a factor that the model chose"},
		"a column that stayed": {"price=text", cast + `, {"compute": {"id": "id + 1"}}`, "accepted", ""},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "mail") || strings.Contains(string(body), "example.com") {
					t.Error("the model is shown a concealed column")
				}
				_, _ = fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}}]}`, `{"steps": [`+c.answer+`]}`)
			}))
			defer server.Close()
			model, err := contracts.NewProposer(contracts.ProposerConfig{URL: server.URL, Model: "m", SendValues: true})
			require.NoError(t, err)
			cure, exchange, err := caseOf(t, "id email cents", "id email "+c.fresh, "cents").Ask(t.Context(), model)
			require.NoError(t, err)
			require.Equal(t, c.outcome, exchange.Record.Rounds[0].Outcome)
			if require.Equal(t, c.caution != "", cure != nil); cure != nil {
				require.Contains(t, strings.Join(cure.Cautions, ". "), c.caution)
			}
		})
	}
}
