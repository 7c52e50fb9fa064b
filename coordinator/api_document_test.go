package coordinator

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir/weir/coordinator/internal/api"
)

var updateDocument = flag.Bool("update-openapi", false, "write docs/openapi.json from the routes")

func TestTheDocumentIsThatOfTheRoutes(t *testing.T) {
	made, err := json.MarshalIndent(api.Document(allRoutes()), "", " ")
	require.NoError(t, err)
	if *updateDocument {
		require.NoError(t, os.WriteFile(documentPath, append(made, '\n'), 0o600))
	}
	committed, err := os.ReadFile(documentPath)
	require.NoError(t, err)
	require.JSONEq(t, string(committed), string(made), "if the change is meant, run: go test ./coordinator -run TheDocumentIs -update-openapi")

	page, err := os.ReadFile("../docs/api.md")
	require.NoError(t, err)
	for _, route := range allRoutes() {
		method, path := route.Split()
		assert.Contains(t, string(page), "`"+method+" "+path)
	}
}

func TestEveryRouteAnswersAsTheDocumentSays(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "events"))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	t.Setenv("SENT_PUSH_TOKEN", pusherToken)
	root, peer := t.TempDir(), spareAddress(t)
	const shared = withTokens + "offer: {variables: [SENT_PUSH_TOKEN]}\n"
	a := serve(t, filepath.Join(root, "a"), shared+fmt.Sprintf("cluster: {node: a, listen: %s, peers: [%[1]s], voters: 1}\n", peer))
	eventually(t, func() bool { return a.send(t, "GET /readyz", "").status == http.StatusOK })
	b := serve(t, filepath.Join(root, "b"), shared+fmt.Sprintf("cluster: {node: b, listen: %s, voters: 1, role: worker}\n", spareAddress(t)))
	ok := func(s *served, line, body string) { s.call(t, http.StatusOK, line, body) }
	eventually(t, func() bool { return b.send(t, "GET /v1/cluster", "", bearer(readToken)).status == http.StatusOK })
	require.Equal(t, "not ready\n", b.send(t, "GET /readyz", "").body)
	b.call(t, http.StatusBadRequest, "POST /v1/cluster/join", `{"via": "nowhere"}`)
	ok(b, "POST /v1/cluster/join", `{"via": "`+peer+`"}`)
	eventually(t, func() bool { return b.send(t, "GET /readyz", "").status == http.StatusOK })
	b.call(t, http.StatusConflict, "POST /v1/cluster/join", `{"via": "`+peer+`"}`)
	a.call(t, http.StatusNotFound, "POST /v1/cluster/nodes/c/drain", "")
	ok(a, "POST /v1/cluster/nodes/b/drain", "")

	// Node b owns nothing, and serves all the same.
	const inbox = `{name: inbox, commit_interval: 20ms, source: {push: {token: "${SENT_PUSH_TOKEN}"}}`
	ok(b, "PUT /v1/pipelines/inbox", applying(inbox+"}", 0))
	b.awaitRunning(t, "inbox")
	b.call(t, http.StatusOK, "POST /v1/pipelines/inbox/streams/events", `{"id": 1}`+"\nbroken", bearer(pusherToken))
	ok(b, "PUT /v1/pipelines/inbox", asJSON(map[string]any{
		"yaml": "pipelines: [" + inbox + ", tables: [{match: inbox.events, steps: [{compute: {two: '2'}}]}]}]", "base": b.state(t, "inbox").Base,
		"reprocess": true, "trial_ms": 3_600_000, "max_dead_letters": 1,
	}))
	ok(b, "POST /v1/pipelines/inbox/pause", `{"message": "to see"}`)
	ok(b, "PUT /v1/pipelines/topic", applying(`{name: topic, source: {kafka: {brokers: ["`+broker.ListenAddrs()[0]+`"], topics: [events]}}}`, 0))
	eventually(t, func() bool { // Until then it has no offsets.
		return b.send(t, "POST /v1/pipelines/topic/seek", `{"to": "earliest"}`, bearer(adminToken)).status == http.StatusOK
	})
	ok(b, "POST /v1/pipelines/topic/seek", `{"to": "latest", "topic": "events", "partitions": [0]}`)
	b.call(t, http.StatusBadRequest, "POST /v1/pipelines/topic/seek", `{"to": "soon"}`)
	for _, route := range allRoutes() {
		if line := lineOf(route); strings.HasPrefix(line, "GET ") && route.Name != "getReview" {
			ok(b, line, "")
		}
	}
	b.answerReviews(t)
	ok(b, "POST /v1/pipelines/inbox/resume", "")
	ok(b, "POST /v1/pipelines/inbox/rollback", `{"unmask": true}`)
	ok(b, "DELETE /v1/pipelines/topic?message=done", "")
	ok(a, "POST /v1/cluster/nodes/b/join", "{}")
	ok(a, "POST /v1/cluster/nodes/b/leave", "")

	maps.Copy(a.succeeded, b.succeeded)
	for _, route := range allRoutes() {
		assert.True(t, a.succeeded[route.Name], "%s has not been called", route.Pattern)
	}
}
