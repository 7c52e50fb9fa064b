package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	alertPathSecret = "T0hushB0hush"
	alertRoutingKey = "R0UT1NGKEYR0UT1NGKEYR0UT1NGKEY00"
)

// alertMock is Slack, PagerDuty and a webhook on one loopback port.
type alertMock struct {
	url string
	// hanging has it take requests and never answer, and hung counts those.
	hanging atomic.Bool
	hung    atomic.Int64

	mu     sync.Mutex
	bodies map[string][]string
}

func newAlertMock(t *testing.T) *alertMock {
	t.Helper()
	m := &alertMock{bodies: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || m.hanging.Load() {
			m.hung.Add(1)
			<-r.Context().Done()
			return
		}
		kind := strings.Split(r.URL.Path, "/")[1]
		m.mu.Lock()
		defer m.mu.Unlock()
		m.bodies[kind] = append(m.bodies[kind], string(body))
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// attach adds the three endpoints to a node's file.
func (m *alertMock) attach(t *testing.T, n *node) {
	t.Helper()
	path := filepath.Join(n.dir, "weir.yaml")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	text = fmt.Appendf(text, "\nalerts:\n  - slack: %[1]s/slack/%[2]s\n  - {pagerduty: %[3]s, url: %[1]s/pagerduty}\n  - webhook: %[1]s/webhook/%[2]s\n", m.url, alertPathSecret, alertRoutingKey)
	require.NoError(t, os.WriteFile(path, text, 0o600))
}

// heard returns, sorted, an "ID event" for each message that one endpoint has taken.
func (m *alertMock) heard(t *testing.T, kind string) (lines []string) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, body := range m.bodies[kind] {
		var message struct {
			Text, Event string
			Incident    struct{ ID string }
			Action      string `json:"event_action"`
			Key         string `json:"dedup_key"`
		}
		require.NoError(t, json.Unmarshal([]byte(body), &message))
		id, event := message.Incident.ID, message.Event
		switch kind {
		case "pagerduty":
			id, event = message.Key[strings.LastIndex(message.Key, "-")+1:], map[string]string{"trigger": "opened", "acknowledge": "acknowledged", "resolve": "resolved"}[message.Action]
		case "slack":
			_, id, _ = strings.Cut(body, "Incident `")
			state, _, _ := strings.Cut(message.Text, ":")
			id, event = id[:8], strings.NewReplacer("warning", "opened", "critical", "opened").Replace(strings.ToLower(state))
		}
		lines = append(lines, id+" "+event)
	}
	slices.Sort(lines)
	return lines
}

// awaitHeard waits until each endpoint has had exactly these messages.
func (m *alertMock) awaitHeard(t *testing.T, want ...string) {
	t.Helper()
	want = slices.Sorted(slices.Values(want))
	await(t, func() error {
		for _, kind := range []string{"slack", "pagerduty", "webhook"} {
			if got := m.heard(t, kind); !slices.Equal(got, want) {
				return fmt.Errorf("%s has had %q, and not %q", kind, got, want)
			}
		}
		return nil
	})
}

type listedIncident struct {
	ID, Kind, Table, Severity, Cause string
	Letters                          int `json:"open_dead_letters"`
}

func (n *node) incidents(t *testing.T, flags ...string) (listed []listedIncident) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, append([]string{"incident", "list", "--json"}, flags...)...)), &listed))
	return listed
}

// awaitIncidents returns the open ones, newest first, once there are so many.
func (p *process) awaitIncidents(t *testing.T, count int) (listed []listedIncident) {
	t.Helper()
	p.await(t, func() error {
		listed = p.node.incidents(t)
		return expect(len(listed) == count, fmt.Sprintf("the incidents are %+v", listed))
	})
	return listed
}

func (p *process) awaitEvents(t *testing.T, count int) {
	t.Helper()
	p.await(t, func() error {
		table, err := readTable(p.node.warehouse, "app", "events")
		if err == nil && len(table.Rows) != count {
			return fmt.Errorf("there are %d rows, and not %d", len(table.Rows), count)
		}
		return err
	})
}
