package alert

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

func at(hour int64) time.Time { return time.Unix(hour*3600, 0).UTC() }

func listing(incident lineage.Incident) lineage.Incidents {
	if incident.ID = "1a2b3c4d"; incident.Open() {
		return lineage.Incidents{Open: []lineage.Incident{incident}}
	}
	return lineage.Incidents{Resolved: []lineage.Incident{incident}}
}

func TestWhatIsDue(t *testing.T) {
	type state = lineage.Incident
	type step struct {
		incident state
		sent     string
	}
	// The clock is at hour 10 in the first step, and an hour on in each next.
	for name, c := range map[string]struct {
		severity string
		steps    []step
	}{
		"a life": {"", []step{
			{state{}, "opened"}, {state{Letters: 5}, ""}, {state{Severity: lineage.Critical, AcknowledgedAt: at(12)}, "escalated acknowledged"},
			{state{ResolvedAt: at(13)}, "resolved"}, {state{ResolvedAt: at(13)}, ""},
		}},
		"one that was missed":            {"", []step{{state{AcknowledgedAt: at(6), ResolvedAt: at(7)}, "opened resolved"}}},
		"one from before the endpoint":   {"", []step{{state{ResolvedAt: at(4)}, ""}}},
		"one that outlasts its silence":  {"", []step{{state{SilencedUntil: at(11)}, ""}, {state{SilencedUntil: at(11)}, "opened"}}},
		"one that ends in its silence":   {"", []step{{state{SilencedUntil: at(9), ResolvedAt: at(8)}, ""}}},
		"a silence hides no end":         {"", []step{{state{}, "opened"}, {state{SilencedUntil: at(20), ResolvedAt: at(11)}, "resolved"}}},
		"an endpoint for critical alone": {"critical", []step{{state{Severity: lineage.Warning}, ""}, {state{Severity: lineage.Critical}, "opened"}}},
	} {
		knows := told{Since: at(5), Incidents: map[string]lineage.Incident{}}
		drain := func(incidents lineage.Incidents, hour int) (sent []string) {
			for len(sent) < 5 {
				due, _ := knows.due(Endpoint{Severity: c.severity}, incidents, at(int64(hour)))
				if len(due) == 0 {
					break
				}
				knows.note(due[0])
				sent = append(sent, string(due[0].event))
			}
			return sent
		}
		var all []string
		for i, s := range c.steps {
			sent := drain(listing(s.incident), 10+i)
			assert.Equal(t, s.sent, strings.Join(sent, " "), "%s, step %d", name, i+1)
			all = append(all, sent...)
		}
		all = append(all, drain(lineage.Incidents{}, 30)...)
		assert.True(t, len(all) == 0 || all[len(all)-1] == "resolved", "%s is left open when it is no longer listed", name)
		assert.Empty(t, knows.Incidents, name)
	}
}

func TestTextFromRecordsStaysText(t *testing.T) {
	hostile := "<!channel> <@U1> <https://x.example|here> @here *bold*\n\u202e&" + strings.Repeat("<", 4000)
	m := message{opened, lineage.Incident{
		ID: "1a2b3c4d", Kind: lineage.Drift, Severity: lineage.Warning, Table: cdc.TableName{Namespace: "a", Name: hostile},
		Reason: lineage.Reason{Cause: hostile, Remedy: hostile}, Runbook: "https://docs.example",
	}}
	slack := m.forSlack("shop")
	require.Equal(t, false, slack["mrkdwn"])
	blocks, texts := slack["blocks"].([]object), []string{slack["text"].(string)}
	for _, block := range blocks[:3] {
		text := block["text"].(object)
		require.Equal(t, "plain_text", text["type"])
		texts = append(texts, text["text"].(string))
	}
	for i, text := range texts {
		require.Contains(t, text, "&lt;!channel&gt;")
		require.NotRegexp(t, "[<>\n\u202e]|@[a-zA-Z]|&[a-z]*…", text)
		require.LessOrEqual(t, utf8.RuneCountInString(text), []int{slackSection, slackHeader, slackSection, slackSection}[i])
	}
	require.Equal(t, "Incident `1a2b3c4d` · <https://docs.example|Runbook>", blocks[3]["elements"].([]object)[0]["text"])

	payload := m.forPagerDuty("key", "shop")["payload"].(object)
	require.Equal(t, pagerDutySummary, utf8.RuneCountInString(payload["summary"].(string)))
	require.Equal(t, []any{"weir/shop", lineage.Warning}, []any{payload["source"], payload["severity"]})
}

// memory is a store and a log.
type memory struct {
	mu    sync.Mutex
	files map[string][]byte
	log   strings.Builder
}

func (m *memory) Read(path string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files[path] == nil {
		return nil, fs.ErrNotExist
	}
	return m.files[path], nil
}

func (m *memory) Post(path string, content []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[path] = content
	return nil
}

func (m *memory) Write(line []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.Write(line)
}

func (m *memory) start(to Endpoint, incident lineage.Incident) *Herald {
	h := &Herald{Pipeline: "shop", Endpoints: []Endpoint{to}, Store: m, Logger: slog.New(slog.NewTextHandler(m, nil)), firstDelay: time.Millisecond}
	h.Start()
	h.Offer(listing(incident), at(1))
	return h
}

func TestMessagesAreSignedAndRetriedAndNotRepeated(t *testing.T) {
	answers, events := make(chan int, 8), make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		stamp, signature, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Weir-Signature"), "t="), ",v1=")
		mac := hmac.New(sha256.New, []byte("sesame"))
		mac.Write([]byte(stamp + "." + string(content)))
		assert.Equal(t, fmt.Sprintf("%x /hush", mac.Sum(nil)), signature+" "+r.URL.Path)
		var body struct{ Event string }
		assert.NoError(t, json.Unmarshal(content, &body))
		events <- body.Event
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(<-answers)
	}))
	defer server.Close()
	to, store := Endpoint{Webhook: server.URL + "/hush", Secret: "sesame"}, &memory{files: map[string][]byte{}}
	for _, run := range []struct {
		incident lineage.Incident
		event    string
		answers  []int
	}{
		{lineage.Incident{}, "opened", []int{500, 429, 307, 404, 200}},
		{lineage.Incident{AcknowledgedAt: at(2)}, "acknowledged", []int{400}},
		{lineage.Incident{AcknowledgedAt: at(2), ResolvedAt: at(3)}, "resolved", []int{202}},
	} {
		h := store.start(to, run.incident)
		for _, answer := range run.answers {
			require.Equal(t, run.event, <-events)
			answers <- answer
		}
		h.Stop(time.Hour)
		require.Empty(t, events)
	}
	require.Contains(t, store.log.String(), "an alert was refused")
	require.NotRegexp(t, `hush|sesame|127\.0`, store.log.String()+fmt.Sprintf("%s", store.files))
}

func TestADeadOrHungEndpointHoldsNothingUp(t *testing.T) {
	arrived := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		close(arrived)
		<-r.Context().Done()
	}))
	to, store := Endpoint{Slack: server.URL + "/hush"}, &memory{files: map[string][]byte{}}
	h := store.start(to, lineage.Incident{})
	<-arrived
	for letters := range int64(1000) {
		h.Offer(listing(lineage.Incident{Letters: letters}), at(2))
	}
	h.Stop(0)
	require.Empty(t, store.log.String(), "the stop waited for the request to fail")
	server.Close()

	h = store.start(to, lineage.Incident{})
	require.Eventually(t, func() bool { return h.Undelivered() == 1 }, time.Minute, time.Millisecond)
	h.Stop(time.Hour)
	require.Contains(t, store.log.String(), "it refuses the connection")
	require.NotRegexp(t, `hush|127\.0`, store.log.String())
}
