package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// standInModel is a chat endpoint that gives some answers in turn, and then the last again. "hang" and "fail" are faults.
type standInModel struct {
	mutex    sync.Mutex
	answers  []string
	requests []string
}

func (m *standInModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mutex.Lock()
	answer := m.answers[min(len(m.requests), len(m.answers)-1)]
	m.requests = append(m.requests, r.Header.Get("Authorization")+" "+string(body))
	m.mutex.Unlock()
	switch answer {
	case "hang":
		<-r.Context().Done()
	case "fail":
		http.Error(w, "out of memory", http.StatusInternalServerError)
	default:
		_ = json.NewEncoder(w).Encode(map[string]any{"choices": []any{map[string]any{"finish_reason": "stop", "message": map[string]string{"role": "assistant", "content": answer}}}})
	}
}

func (m *standInModel) seen() string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return strings.Join(m.requests, "\n")
}

// serve returns the key `llm`.
func (m *standInModel) serve(t *testing.T, more string) string {
	t.Helper()
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return fmt.Sprintf("llm: {url: %q, model: tiny, key: sk-not-for-the-lake, requests_per_minute: 600, %s}", server.URL, more)
}

const (
	wholeLayout = `{"id": ID, "place": "CITY/ZIP", "email": "secret-CUSTOMER@example.com"}`
	partsLayout = `{"id": ID, "town": "CITY", "code": ZIP, "email": "secret-CUSTOMER@example.com"}`
)

func TestContractsCheckWhatAFaultyModelAnswers(t *testing.T) {
	t.Parallel()
	const right = `{"steps": [{"compute": {"place": "town + '/' + string(code)"}}, {"drop": ["town", "code"]}]}`
	model := &standInModel{answers: []string{"fail", "Sure! Here you are", `{"steps": [{"filter": "false"}]}`, `{"steps": [{"drop": ["town"]}]}`, right}}
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{pipeline: append(healing("autonomy: apply, "+model.serve(t, "send_values: true")),
		"mask_key: "+strings.Repeat("k", 32), "tables: [{match: app.events, mask: {email: hash}}]")})
	k.produce(t, 0, slices.Concat(sales(wholeLayout, 0, 400), sales(partsLayout, 400, 500))...)
	for range 3 {
		n.catchUp(t)
		require.Len(t, n.events(t).Rows, 400)
	}
	var outcomes []string
	for _, asked := range k.decisions(t, n, "model_asked") {
		require.Equal(t, "tiny", asked.Exchange.Model)
		require.Contains(t, asked.Exchange.Prompt, `"place": "string"`)
		for _, round := range asked.Exchange.Rounds {
			require.Empty(t, round.Answer, "it may repeat a sample")
			outcomes = append(outcomes, round.Outcome)
		}
	}
	require.ElementsMatch(t, []string{
		"there was no answer", "the answer is not a list of allowed steps", "the answer is not a list of allowed steps", "the steps do not give the expected schema", "accepted",
	}, outcomes)
	require.Contains(t, model.seen(), "Bearer sk-not-for-the-lake")
	require.Contains(t, model.seen(), saleOf(400).city)
	require.NotContains(t, model.seen(), "email")
	require.NotContains(t, model.seen(), "secret-")
	require.Len(t, n.filesWith(t, "sk-not-for-the-lake"), 1, "only the configuration file")
	for _, file := range n.filesWith(t, "Sure! Here you are") {
		require.Contains(t, file, ".reviews.json")
	}

	id := n.openMends(t)[0]
	require.Contains(t, n.succeed(t, "review", "show", id), "by an expression that the model wrote")
	n.succeed(t, "review", "approve", id)
	k.produce(t, 0, sales(wholeLayout, 500, 510)...)
	n.catchUp(t)
	n.events(t).requireSales(t, 510, "ID CITY/ZIP", "id", "place")
}

func TestContractsGoOnWhileAModelHangs(t *testing.T) {
	t.Parallel()
	model, k := &standInModel{answers: []string{"hang"}}, kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{pipeline: healing("autonomy: apply, " + model.serve(t, "timeout: 1h"))})
	k.produce(t, 0, slices.Concat(sales(wholeLayout, 0, 300), sales(partsLayout, 1000, 1050))...)
	p := n.start(t)
	p.await(t, func() error { return expect(model.seen() != "", "the model has not been asked") })
	require.NotContains(t, model.seen(), saleOf(1000).city)
	k.produce(t, 0, sales(strings.Replace(wholeLayout, "email", "Email_", 1), 300, 500)...)
	p.awaitSales(t, 500)
}

func TestContractsHealWithTheEmbeddingModel(t *testing.T) {
	t.Parallel()
	folder := os.Getenv("WEIR_EMBEDDING_MODEL")
	if folder == "" {
		t.Skip("it needs $WEIR_EMBEDDING_MODEL, which `make test-long SUITE=contracts` sets")
	}
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{pipeline: healing(fmt.Sprintf("autonomy: apply, embedding_model: %q", folder))})
	k.produce(t, 0, slices.Concat(sales(saleLayout, 0, 400), sales(renamedLayout, 400, 500))...)
	n.catchUp(t)
	n.events(t).requireSales(t, 500, "ID CUSTOMER", "id", "customer_id")
	require.Contains(t, k.mendings(t, n)[0].Cause, `the model finds "client" near "customer" in meaning`)
}
