package coordinator

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/coordinator/internal/api"
)

const (
	readToken   = "read-0123456789abcdef0123456789abcdef"
	adminToken  = "admin-0123456789abcdef0123456789abcdef"
	pusherToken = "push-0123456789abcdef"
	withTokens  = "api: {read_token: " + readToken + ", admin_token: " + adminToken + "}\n"
	withInbox   = "pipelines: [{name: inbox, commit_interval: 20ms, source: {push: {token: " + pusherToken + "}}}]\n"
)

func allRoutes() []api.Route { return service{}.routes() }

// served is a node in this process. Each of its answers to call is held to the OpenAPI document.
type served struct {
	config  *Config
	address string
	log     syncedText
	schemas *jsonschema.Compiler
	stop    func()
	// succeeded has the names of the routes that have answered 200.
	succeeded map[string]bool
}

type syncedText struct {
	sync.Mutex
	text strings.Builder
}

func (s *syncedText) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(p)
}

func (s *syncedText) String() string {
	s.Lock()
	defer s.Unlock()
	return s.text.String()
}

func spareAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition never held")
	}
}

// serve returns once the node listens. It has its own file in a folder, and shares the lake beside that.
func serve(t *testing.T, folder, text string) *served {
	s := &served{address: spareAddress(t), succeeded: map[string]bool{}, schemas: strictSchemas(t)}
	var err error
	s.config, err = LoadConfig(writeConfig(t, folder, "listen: "+s.address+"\nlake: {warehouse: ../lake}\n"+text))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		metrics := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "weir_up 1") })
		logger := slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		fmt.Fprintln(&s.log, "ended:", Run(ctx, s.config, RunOptions{Logger: logger, Metrics: metrics}))
	})
	s.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(func() {
		if s.stop(); t.Failed() {
			t.Log(s.log.String())
		}
	})
	eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
		return err == nil && conn.Close() == nil
	})
	return s
}

// serveInbox returns once the pipeline inbox runs.
func serveInbox(t *testing.T, text string) *served {
	s := serve(t, filepath.Join(t.TempDir(), "a"), text+withInbox)
	s.awaitRunning(t, "inbox")
	return s
}

func (s *served) awaitRunning(t *testing.T, name string) {
	t.Helper()
	eventually(t, func() bool {
		_, status, _ := OwnNode(t.Context(), s.config)
		for _, pipeline := range status.Pipelines {
			if pipeline.Name == name && pipeline.State == "running" {
				return true
			}
		}
		return false
	})
}

type answer struct {
	status int
	body   string
	header http.Header
}

// send takes a method and a path, and headers as "Name: value". An empty value leaves one out.
func (s *served) send(t *testing.T, line, body string, headers ...string) answer {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.address+path, strings.NewReader(body))
	require.NoError(t, err)
	for _, header := range append([]string{"Content-Type: application/json"}, headers...) {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else if request.Header.Del(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	response.Header.Del("Date")
	return answer{response.StatusCode, string(content), response.Header}
}

func bearer(token string) string { return "Authorization: Bearer " + token }

// call sends as the admin, and requires a status. It returns the body.
func (s *served) call(t *testing.T, status int, line, body string, headers ...string) string {
	t.Helper()
	got := s.send(t, line, body, append([]string{bearer(adminToken)}, headers...)...)
	require.Equal(t, status, got.status, "%s: %s", line, got.body)
	route := routeOf(t, line)
	method, path := route.Split()
	operation := "/paths/" + strings.ReplaceAll(path, "/", "~1") + "/" + strings.ToLower(method)
	const schema = "/content/application~1json/schema"
	if status != http.StatusOK {
		s.requireValid(t, "/components/responses/Failure"+schema, got.body)
		return got.body
	}
	s.succeeded[route.Name] = true
	if strings.HasPrefix(path, "/v1/") && route.Access != api.Push {
		if s.requireValid(t, operation+"/responses/200"+schema, got.body); body != "" {
			s.requireValid(t, operation+"/requestBody"+schema, body)
		}
	}
	return got.body
}

func routeOf(t *testing.T, line string) (found api.Route) {
	mux := http.NewServeMux()
	for _, route := range allRoutes() {
		mux.HandleFunc(route.Pattern, func(http.ResponseWriter, *http.Request) { found = route })
	}
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, path, nil)
	require.NoError(t, err)
	mux.ServeHTTP(nil, request)
	return found
}

const documentPath = "../docs/openapi.json"

// strictSchemas reads the committed document, as if it allowed no field that it does not name.
func strictSchemas(t *testing.T) *jsonschema.Compiler {
	content, err := os.ReadFile(documentPath)
	require.NoError(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(content))
	require.NoError(t, err)
	holder, key := holderOf(document, "components.schemas")
	for _, schema := range holder[key].(map[string]any) {
		schema.(map[string]any)["additionalProperties"] = false
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	require.NoError(t, compiler.AddResource("urn:weir:openapi", document))
	return compiler
}

func (s *served) requireValid(t *testing.T, pointer, body string) {
	t.Helper()
	schema, err := s.schemas.Compile("urn:weir:openapi#" + pointer)
	require.NoError(t, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	require.NoError(t, err)
	require.NoError(t, schema.Validate(value), body)
}

func parsed[T any](t *testing.T, body string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(body), &value))
	return value
}

func applying(pipeline string, base uint64) string {
	return asJSON(map[string]any{"yaml": "pipelines: [" + pipeline + "]", "base": base})
}

func (s *served) state(t *testing.T, name string) pipelineState {
	t.Helper()
	return parsed[pipelineState](t, s.call(t, http.StatusOK, "GET /v1/pipelines/"+name, ""))
}
