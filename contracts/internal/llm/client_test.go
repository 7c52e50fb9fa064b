package llm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/llm/llmtest"
)

const testKey = "key-of-the-test-0123"

func question(text any) Question {
	return Question{Messages: []Message{{"user", fmt.Sprint(text)}}, Schema: json.RawMessage(`{"type":"object"}`)}
}

func clientOf(t *testing.T, url string) *Client {
	c, err := New(Config{URL: url, Model: "m", Key: testKey, RequestsPerMinute: 1e9})
	require.NoError(t, err)
	return c
}

func TestWhatIsSent(t *testing.T) {
	script, url := llmtest.Serve(t, func(w http.ResponseWriter, r *http.Request) { llmtest.Say(r.Header.Get("Authorization"))(w, r) })
	for _, spelling := range []string{url, url + "/", url + chatPath} {
		answer, err := clientOf(t, spelling).Ask(t.Context(), question("hello"))
		require.NoError(t, err)
		assert.Equal(t, Answer{Text: "Bearer [key]"}, answer)
	}
	assert.JSONEq(t, `{"model":"m","messages":[{"role":"user","content":"hello"}],"stream":false,"temperature":0,"max_tokens":1024,
		"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":{"type":"object"}}}}`, script.Requests()[0])
}

func TestFaultyServers(t *testing.T) {
	elsewhere, otherURL := llmtest.Serve(t, llmtest.Say("{}"))
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 64<<10); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}
	notHTTP := func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			fmt.Fprintf(conn, "%s\r\n\r\n", testKey)
			conn.Close()
		}
	}
	for name, c := range map[string]struct {
		reply     http.HandlerFunc
		cause     string
		permanent bool
	}{
		"429":         {llmtest.Send(429, testKey), "status 429", false},
		"500":         {llmtest.Send(500, testKey), "status 500", false},
		"400":         {llmtest.Send(400, testKey), "status 400", false},
		"401":         {llmtest.Send(401, testKey), "status 401", true},
		"redirect":    {llmtest.Send(307, "", "Location", otherURL+chatPath), "status 307", true},
		"garbage":     {llmtest.Send(200, "<html>"+testKey), "other than a chat completion", false},
		"no choice":   {llmtest.Send(200, `{"choices":[]}`), "other than a chat completion", false},
		"no message":  {llmtest.Send(200, `{"choices":[{}]}`), "other than a chat completion", false},
		"wrong type":  {llmtest.Send(200, `{"choices":[{"message":{"content":7}}]}`), "other than a chat completion", false},
		"endless":     {endless, "more than 1 MiB", false},
		"broken off":  {llmtest.Send(200, "{", "Content-Length", "100"), "connection", false},
		"is not HTTP": {notHTTP, "connection", false},
	} {
		t.Run(name, func(t *testing.T) {
			_, url := llmtest.Serve(t, c.reply)
			_, err := clientOf(t, url).Ask(t.Context(), question(1))
			var problem *cdc.Problem
			require.ErrorAs(t, err, &problem)
			assert.Equal(t, ErrUnavailable, problem.Err)
			assert.Contains(t, problem.Cause, c.cause)
			assert.Equal(t, c.permanent, problem.Permanent)
			assert.NotContains(t, err.Error(), testKey)
		})
	}
	assert.Empty(t, elsewhere.Requests())
}

func TestAServerThatStallsBeforeOrAfterItsHeaders(t *testing.T) {
	for _, reply := range []http.HandlerFunc{llmtest.Hang, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		llmtest.Hang(w, r)
	}} {
		_, url := llmtest.Serve(t, reply)
		c := clientOf(t, url)
		c.config.Timeout = 100 * time.Millisecond
		_, err := c.Ask(t.Context(), question(1))
		assert.ErrorIs(t, err, ErrUnavailable)
	}
}

func TestAnUnknownCertificate(t *testing.T) {
	server := httptest.NewTLSServer(llmtest.Say("{}"))
	defer server.Close()
	_, err := clientOf(t, server.URL).Ask(t.Context(), question(1))
	assert.ErrorContains(t, err, "not trusted")
}

func TestLongAnswersAreCut(t *testing.T) {
	_, url := llmtest.Serve(t, llmtest.Say(strings.Repeat("a", 2*MaxAnswerBytes)),
		llmtest.Send(200, `{"choices":[{"message":{"content":"{"},"finish_reason":"length"}]}`))
	c := clientOf(t, url)
	for _, length := range []int{MaxAnswerBytes, 1} {
		answer, err := c.Ask(t.Context(), question(length))
		require.NoError(t, err)
		assert.True(t, answer.Cut)
		assert.Len(t, answer.Text, length)
	}
}

func TestADialectIsLearnedOnce(t *testing.T) {
	script, url := llmtest.Serve(t, llmtest.Send(400, "use max_completion_tokens"), llmtest.Send(400, "temperature is fixed"),
		llmtest.Send(500, "unknown response_format"), llmtest.Send(422, ""), llmtest.Say("{}"))
	c := clientOf(t, url)
	for i := range 2 {
		_, err := c.Ask(t.Context(), question(i))
		require.NoError(t, err)
	}
	requests := script.Requests()
	require.Len(t, requests, 6)
	assert.Contains(t, requests[2], "json_schema")
	assert.Contains(t, requests[3], "json_object")
	assert.JSONEq(t, `{"model":"m","messages":[{"role":"user","content":"1"}],"stream":false,"max_completion_tokens":1024}`, requests[5])
}

func TestSettings(t *testing.T) {
	const sound = "url: http://localhost:1/v1\nmodel: m\n"
	for text, cause := range map[string]string{
		"model: m":                            "llm.url",
		"url: localhost:1\nmodel: m":          "llm.url",
		"url: http://u:secret@localhost:1/":   "holds a user",
		"url: http://localhost:1/?key=secret": "holds a user",
		"url: http://localhost:1":             "llm.model",
		sound + `key: "secret\n"`:             "line break",
		sound + "key: ${KEY}":                 "not been expanded",
		sound + "timeout: -1s":                "negative",
		sound + "requests_per_minute: -1":     "negative",
		sound + "concurrency: 65":             "llm.concurrency",
		sound + "max_answer_tokens: 40000":    "llm.max_answer_tokens",
	} {
		var config Config
		require.NoError(t, yaml.Unmarshal([]byte(text), &config))
		_, err := New(config)
		require.ErrorContains(t, err, cause, text)
		assert.NotContains(t, err.Error(), "secret")
	}
	encoded, err := json.Marshal(Config{Key: testKey})
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), testKey)
}
