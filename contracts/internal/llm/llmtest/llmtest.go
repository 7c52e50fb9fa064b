// Package llmtest is a stand-in for a model's server.
package llmtest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Script answers each request with its next reply, and repeats the last.
type Script struct {
	Replies []http.HandlerFunc

	mu       sync.Mutex
	requests []string
}

func (s *Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	reply := s.Replies[min(len(s.requests), len(s.Replies)-1)]
	s.requests = append(s.requests, string(body))
	s.mu.Unlock()
	reply(w, r)
}

// Requests returns the bodies that have come.
func (s *Script) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Serve runs a script on loopback until the test ends.
func Serve(t testing.TB, replies ...http.HandlerFunc) (_ *Script, url string) {
	script, routes := &Script{Replies: replies}, http.NewServeMux()
	routes.Handle("POST /v1/chat/completions", script)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return script, server.URL + "/v1"
}

// Say replies with a completion.
func Say(text string) http.HandlerFunc {
	quoted, _ := json.Marshal(text)
	return Send(http.StatusOK, `{"choices":[{"message":{"role":"assistant","content":`+string(quoted)+`},"finish_reason":"stop"}]}`)
}

// Send replies with anything. The headers are names and values in turn.
func Send(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Hang replies only when the client has given up.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
