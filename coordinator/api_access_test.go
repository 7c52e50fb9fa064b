package coordinator

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/coordinator/internal/api"
)

// lineOf names things that exist.
func lineOf(route api.Route) string {
	method, path := route.Split()
	return method + " " + strings.NewReplacer("{pipeline}", "inbox", "{stream}", "events", "{review}", "7f3a", "{node}", "this%20node", "/iceberg/", "/iceberg/v1/config").Replace(path)
}

func TestAClientWithoutCredentialsGetsNothingFromAnyRoute(t *testing.T) {
	s := serveInbox(t, withTokens)
	before := s.state(t, "inbox")
	refusal := s.send(t, "GET /v1/status", "")
	require.Equal(t, http.StatusUnauthorized, refusal.status)
	strangers := []string{"Authorization: ", "Authorization: Bearer", bearer("wrong"), bearer(adminToken + "0"), bearer(adminToken[1:]), "Authorization: Basic " + adminToken}

	var probes []string
	for _, route := range allRoutes() {
		line := lineOf(route)
		for _, header := range strangers {
			if got := s.send(t, line, "{}", header); route.Access == api.Probe {
				assert.Equal(t, "ok\n", got.body, line)
			} else {
				assert.Equal(t, refusal, got, "%s with %s", line, header)
			}
		}
		reader, pusher := s.send(t, line, "{}", bearer(readToken)), s.send(t, line, "{}", bearer(pusherToken))
		// It goes by the method, and not by the table, so a row with too weak an access shows.
		switch {
		case route.Access == api.Probe:
			probes = append(probes, line)
			continue
		case strings.HasPrefix(line, "GET ") && route.Name != "getReview": // That one shows rows.
			assert.Equal(t, http.StatusOK, reader.status, line)
		default:
			assert.Equal(t, http.StatusForbidden, reader.status, line)
		}
		if strings.Contains(line, "/streams/") {
			assert.Equal(t, http.StatusOK, pusher.status, pusher.body)
		} else {
			assert.Equal(t, refusal, pusher, line)
		}
	}
	require.Equal(t, []string{"GET /healthz", "GET /readyz"}, probes)

	// Nor does it learn what exists.
	for _, line := range []string{
		"GET /", "GET /nothing", "GET /iceberg", "POST /iceberg/v1/namespaces", "POST /v1/status", "OPTIONS /v1/cluster", "POST /healthz", "GET /healthz/../v1/status",
		"GET //v1/status", "GET /v1/pipelines/nothing", "POST /v1/pipelines/nothing/streams/events", "GET /v1/pipelines/inbox/streams/events",
	} {
		assert.Equal(t, refusal, s.send(t, line, ""), line)
	}
	after := s.state(t, "inbox")
	after.Checkpoint = before.Checkpoint
	require.Equal(t, before, after)
	for _, token := range []string{readToken, adminToken, pusherToken} {
		require.NotContains(t, s.log.String(), token)
	}
}

func TestAPushWithoutATokenOfItsOwnTakesTheAdmins(t *testing.T) {
	s := serveInbox(t, withTokens)
	s.call(t, http.StatusOK, "PUT /v1/pipelines/open", applying("{name: open, commit_interval: 20ms, source: {push: {}}}", 0))
	s.awaitRunning(t, "open")
	for header, status := range map[string]int{"Authorization: ": 401, "Authorization: Bearer": 401, bearer(pusherToken): 401, bearer(readToken): 403, bearer(adminToken): 200} {
		require.Equal(t, status, s.send(t, "POST /v1/pipelines/open/streams/events", "{}", header).status, header)
	}
}

func TestAWebPageCannotDriveALoopbackNode(t *testing.T) {
	s := serveInbox(t, "")
	before := s.state(t, "inbox")
	for _, route := range allRoutes() {
		line := lineOf(route)
		for _, header := range []string{
			"Host: example.test:7420", "Host: localhost.example.test", "Host: 127.0.0.1.example.test", "Host: 0.0.0.0:7420",
			"Origin: null", "Origin: https://example.test", "Origin: http://127.0.0.1:3000", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
		} {
			got := s.send(t, line, "{}", header, bearer(pusherToken))
			assert.Equal(t, http.StatusForbidden, got.status, "%s with %s", line, header)
			assert.Empty(t, got.header.Get("Access-Control-Allow-Origin"))
		}
		if strings.HasPrefix(line, "GET ") {
			want := http.StatusOK
			if strings.Contains(line, "/reviews/") {
				want = http.StatusNotFound // None is open.
			}
			for _, header := range []string{"Host: LOCALHOST:7420", "Host: [::1]", "Origin: http://" + s.address, "Sec-Fetch-Site: none", "Sec-Fetch-Site: same-origin"} {
				assert.Equal(t, want, s.send(t, line, "", header).status, "%s with %s", line, header)
			}
		} else if route.Access == api.Admin && !strings.HasPrefix(line, "DELETE ") { // A browser asks before any DELETE.
			for _, media := range []string{"", "text/plain", "application/x-www-form-urlencoded"} {
				assert.Contains(t, s.send(t, line, "{}", "Content-Type: "+media).body, "not declared as JSON", line)
			}
		}
	}
	after := s.state(t, "inbox")
	after.Checkpoint = before.Checkpoint
	require.Equal(t, before, after)
}
