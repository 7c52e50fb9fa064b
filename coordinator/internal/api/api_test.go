package api

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/worker"
)

func handlerOf(status Status) http.Handler {
	metrics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	return NewServer(func() Status { return status }, metrics, http.NotFoundHandler(), http.NotFoundHandler(), slog.New(slog.DiscardHandler)).Handler
}

// codeOf calls the handler directly, so the host is only a header.
func codeOf(t *testing.T, handler http.Handler, method, path, host, origin string) int {
	request := httptest.NewRequestWithContext(t.Context(), method, path, nil)
	request.Host = host
	if origin != "" {
		request.Header.Set("Origin", origin)
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response.Code
}

func TestEveryRouteRefusesWebPages(t *testing.T) {
	handler := handlerOf(Status{Node: &Node{Ready: true}})
	for _, path := range []string{"/v1/status", "/healthz", "/readyz", "/metrics"} {
		for _, host := range []string{"127.0.0.1:7420", "127.0.0.2", "localhost:7420", "LOCALHOST", "[::1]:7420"} {
			require.Equal(t, http.StatusOK, codeOf(t, handler, "GET", path, host, ""), host)
			require.Equal(t, http.StatusOK, codeOf(t, handler, "GET", path, host, "http://"+host), host)
		}
		for _, host := range []string{"", "example.test:7420", "localhost.example.test", "127.0.0.1.example.test", "0.0.0.0:7420"} {
			require.Equal(t, http.StatusForbidden, codeOf(t, handler, "GET", path, host, ""), host)
		}
		for _, origin := range []string{"null", "https://example.test", "http://127.0.0.1:3000"} {
			require.Equal(t, http.StatusForbidden, codeOf(t, handler, "GET", path, "127.0.0.1:7420", origin), origin)
		}
		require.Equal(t, http.StatusMethodNotAllowed, codeOf(t, handler, "POST", path, "localhost", ""))
	}
}

func TestANodeIsHealthyBeforeItIsReady(t *testing.T) {
	handler := handlerOf(Status{Node: &Node{}})
	require.Equal(t, http.StatusOK, codeOf(t, handler, "GET", "/healthz", "localhost", ""))
	require.Equal(t, http.StatusServiceUnavailable, codeOf(t, handler, "GET", "/readyz", "localhost", ""))
}

func serve(t *testing.T, handler http.Handler) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

func TestTheClientReadsWhatTheServerWrites(t *testing.T) {
	want := Status{Warehouse: "/lake", Node: &Node{ID: "a"}, Pipelines: []worker.Status{{
		Name: "shop", State: worker.Running,
		Tables: []worker.TableStatus{{Name: cdc.TableName{Namespace: "a.b", Name: "c"}, Read: &cdc.ReadProgress{Rows: 3}}},
	}}}
	got, err := GetStatus(t.Context(), serve(t, handlerOf(want)))
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestTheClientKnowsAStranger(t *testing.T) {
	var followed atomic.Bool
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	says := func(body string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) })
	}
	for _, stranger := range []http.Handler{says("{}"), says("<html>"), http.NotFoundHandler(), http.RedirectHandler("http://"+elsewhere, http.StatusFound)} {
		_, err := GetStatus(t.Context(), serve(t, stranger))
		require.ErrorContains(t, err, "is not a Weir node")
	}
	require.False(t, followed.Load())
}

func TestLoopbackAddress(t *testing.T) {
	for address, want := range map[string]string{"localhost:80": "127.0.0.1:80", "127.1.2.3:0": "127.1.2.3:0", "[::1]:07420": "[::1]:7420"} {
		got, err := LoopbackAddress(address)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, address := range []string{":7420", "0.0.0.0:7420", "[::]:7420", "192.0.2.1:7420", "example.test:7420"} {
		_, err := LoopbackAddress(address)
		require.ErrorContains(t, err, "not a loopback address", address)
	}
	for _, address := range []string{"7420", "127.0.0.1", "127.0.0.1:65536", "127.0.0.1:http", "http://127.0.0.1:7420"} {
		_, err := LoopbackAddress(address)
		require.ErrorContains(t, err, "not a host and a port", address)
	}
}

func TestATakenPort(t *testing.T) {
	first, err := Listen(t.Context(), "127.0.0.1:0")
	require.NoError(t, err)
	defer first.Close()
	_, err = Listen(t.Context(), first.Addr().String())
	require.EqualError(t, err, "another process is listening on "+first.Addr().String()+"; stop it, or set listen to a free port")
}
