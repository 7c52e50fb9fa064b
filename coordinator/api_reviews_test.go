package coordinator

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (s *served) awaitReview(t *testing.T, pipeline, subject string) (path string) {
	t.Helper()
	eventually(t, func() bool {
		var open []Review
		require.NoError(t, json.Unmarshal([]byte(s.call(t, http.StatusOK, "GET /v1/pipelines/"+pipeline+"/reviews", "")), &open))
		for _, review := range open {
			if review.Subject == subject {
				path = "/v1/pipelines/" + pipeline + "/reviews/" + review.ID
			}
		}
		return path != ""
	})
	return path
}

// answerReviews rejects a stream's baseline, and then mends a breach of its declared contract by leaving a record out.
func (s *served) answerReviews(t *testing.T) {
	t.Helper()
	s.call(t, http.StatusOK, "PUT /v1/pipelines/till", applying(`{name: till, commit_interval: 20ms, source: {push: {token: "${SENT_PUSH_TOKEN}"}},
		contracts: {supervised: true, enforce: true, deadline: 100ms}, tables: [{match: till.sales, contract: {rules: [{range: {column: qty, min: 1}, action: hold}]}}]}`, 0))
	s.awaitRunning(t, "till")
	push := func(records string) {
		s.call(t, http.StatusOK, "POST /v1/pipelines/till/streams/sales", records, bearer(pusherToken))
	}
	for range 12 {
		var records strings.Builder
		for i := range defaultWindowRows {
			fmt.Fprintf(&records, "{\"qty\": %d}\n", 1+i%9)
		}
		push(records.String())
	}
	baseline := s.awaitReview(t, "till", SubjectBaseline)
	s.call(t, http.StatusBadRequest, "POST "+baseline+"/approve", `{"fix": {}}`)
	s.call(t, http.StatusOK, "POST "+baseline+"/reject", `{"message": "not typical"}`)
	s.call(t, http.StatusNotFound, "POST "+baseline+"/reject", "")

	push(`{"qty": 3}` + "\n" + `{"qty": -1}`)
	breach := s.awaitReview(t, "till", SubjectContract)
	require.Contains(t, s.call(t, http.StatusBadRequest, "POST "+breach+"/reject", ""), "a stream has no table to read again")
	require.Contains(t, s.call(t, http.StatusBadRequest, "POST "+breach+"/approve", `{"fix": {}}`), "no fix is known")
	require.Contains(t, s.call(t, http.StatusOK, "GET "+breach+"?steps=-+filter:+qty+%3E+0", ""), "is filtered out")
	var done Answered
	require.NoError(t, json.Unmarshal([]byte(s.call(t, http.StatusOK, "POST "+breach+"/approve", `{"fix": {"steps": "- filter: qty > 0", "from": "held"}}`)), &done))
	require.Len(t, done.Switch.Replayed, 1)
	require.Empty(t, done.Switch.Held)
	require.Contains(t, s.call(t, http.StatusOK, "POST /v1/pipelines/till/rollback", ""), `"held":[{"table":"till.sales"`)
}
