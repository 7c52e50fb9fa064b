package api

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	readToken  = "read-0123456789abcdef0123456789abcdef"
	adminToken = "admin-0123456789abcdef0123456789abcdef"
)

type note struct {
	Text  string `json:"text,omitempty"`
	Count uint8  `json:"count,omitempty"`
}

func handlerOf(tokens Tokens, serve func(*http.Request, note) (note, error)) http.Handler {
	routes := []Route{{Pattern: "GET /note", Access: Read, Handler: JSON(serve)}, {Pattern: "POST /note", Handler: JSON(serve)}}
	return NewServer(routes, Options{Tokens: tokens, Logger: slog.New(slog.DiscardHandler)}).Handler
}

func echo(_ *http.Request, in note) (note, error) { return in, nil }

// send calls a handler directly.
func send(t *testing.T, handler http.Handler, method, path, body, token string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(t.Context(), method, "http://localhost"+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	request.Header.Set("Authorization", "Bearer "+token)
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func TestInputIsReadStrictlyAndNeverQuoted(t *testing.T) {
	handler := handlerOf(Tokens{}, echo)
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"POST", "/note", "", 200, "{}"},
		{"POST", "/note", `{"text": "a"}` + "\n", 200, `{"text":"a"}`},
		{"GET", "/note?text=a+b", "", 200, `{"text":"a b"}`},
		{"GET", "/note?txet=s3cret", "", 400, `takes no \"txet\"`},
		{"POST", "/note", `{"txet": "s3cret"}`, 400, `takes no \"txet\"`},
		{"POST", "/note", `{"count": "s3cret"}`, 400, "count has the wrong type"},
		{"POST", "/note", `{"count": 256}`, 400, "count has the wrong type"},
		{"POST", "/note", `s3cret`, 400, "not a JSON object"},
		{"POST", "/note", `{"text": "s3cret"`, 400, "not a JSON object"},
		{"POST", "/note", `{}]`, 400, "something follows"},
		{"POST", "/note", strings.Repeat(" ", maxBodyBytes), 200, "{}"},
		{"POST", "/note", strings.Repeat(" ", maxBodyBytes+1), 413, "larger than 1 MiB"},
		{"PUT", "/note", "", 405, "use GET, POST"},
		{"GET", "/other", "", 404, "no such route"},
		{"GET", "/other/../note", "", 404, "no such route"},
	} {
		got := send(t, handler, c.method, c.path, c.body, "")
		require.Equal(t, c.status, got.Code, got.Body)
		require.Contains(t, got.Body.String(), c.says)
		require.NotContains(t, got.Body.String(), "s3cret")
	}
}

func FuzzInput(f *testing.F) {
	f.Add(`{"text": "a", "count": 1}`)
	f.Fuzz(func(t *testing.T, body string) {
		got := send(t, handlerOf(Tokens{}, echo), "POST", "/note", body, "")
		require.Contains(t, []int{200, 400}, got.Code)
		require.True(t, json.Valid(got.Body.Bytes()))
	})
}

func TestAnErrorWithoutAStatusPromisesNothing(t *testing.T) {
	got := send(t, handlerOf(Tokens{}, func(*http.Request, note) (note, error) { return note{}, errors.New("the lake is down") }), "POST", "/note", "", "")
	require.Equal(t, http.StatusServiceUnavailable, got.Code)
	require.JSONEq(t, `{"cause": "the lake is down", "remedy": ""}`, got.Body.String())
}

func TestTheRateIsLimitedAndStrangersUseNoneOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := handlerOf(Tokens{readToken, adminToken}, echo)
		served := func(method, token string) (count int) {
			for range 1100 {
				if send(t, handler, method, "/note", "", token).Code == http.StatusOK {
					count++
				}
			}
			return count
		}
		require.Zero(t, served("POST", "wrong")+served("GET", "")+served("POST", readToken))
		require.Equal(t, 1000, served("GET", readToken))
		require.Equal(t, 40, served("POST", adminToken))
		refused := send(t, handler, "POST", "/note", "", adminToken)
		require.Equal(t, http.StatusTooManyRequests, refused.Code)
		require.Equal(t, "1", refused.Header().Get("Retry-After"))
		time.Sleep(time.Second) // On the test's own clock.
		require.Equal(t, 500, served("GET", adminToken))
		require.Equal(t, 20, served("POST", adminToken))
	})
}

func TestOnlySoManyChangesWaitAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		handler := handlerOf(Tokens{}, func(r *http.Request, in note) (note, error) {
			if r.Method == http.MethodPost {
				<-release
			}
			return in, nil
		})
		var waiting sync.WaitGroup
		for range 32 {
			waiting.Go(func() { send(t, handler, "POST", "/note", "", "") })
		}
		synctest.Wait()
		require.Contains(t, send(t, handler, "POST", "/note", "", "").Body.String(), "serves 32 changes at once")
		require.Equal(t, http.StatusOK, send(t, handler, "GET", "/note", "", "").Code)
		close(release)
		waiting.Wait()
		require.Equal(t, http.StatusOK, send(t, handler, "POST", "/note", "", "").Code)
	})
}

func clientOf(t *testing.T, handler http.Handler, token, user string) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := NewClient(server.URL+"/", token, user, nil)
	require.NoError(t, err)
	return client
}

func TestTheAskerIsWhatTheNodeKnowsAndThenTheClientsWord(t *testing.T) {
	handler := handlerOf(Tokens{readToken, adminToken}, func(r *http.Request, _ note) (note, error) { return note{Text: Asker(r.Context())}, nil })
	for user, want := range map[string]string{
		"":                       `admin at 127.0.0.1`,
		"zoë@laptop":             `admin at 127.0.0.1 as "zoë@laptop"`,
		"a\"\n\x1b":              `admin at 127.0.0.1 as "a\"\n\x1b"`,
		strings.Repeat("x", 500): `admin at 127.0.0.1 as "` + strings.Repeat("x", maxUserBytes) + `"`,
	} {
		var got note
		require.NoError(t, clientOf(t, handler, adminToken, user).Call(t.Context(), "POST", "/note", note{}, &got))
		require.Equal(t, want, got.Text)
	}
	err := clientOf(t, handler, readToken, "").Call(t.Context(), "POST", "/note", note{}, new(note))
	require.EqualError(t, err, "the read token changes nothing; use the admin token")
	require.Equal(t, http.StatusForbidden, StatusOf(err))
}

func TestTheClientKnowsAStranger(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) })
	for _, stranger := range []http.Handler{page, http.NotFoundHandler(), http.RedirectHandler(elsewhere.URL, http.StatusFound)} {
		err := clientOf(t, stranger, adminToken, "").Call(t.Context(), "GET", "/note", nil, new(note))
		require.ErrorContains(t, err, "is not a Weir node")
		require.Equal(t, http.StatusServiceUnavailable, StatusOf(err))
	}
	require.False(t, followed.Load())
}

func TestAChangeThatIsNotAnsweredIsInDoubt(t *testing.T) {
	client := clientOf(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "", "")
	require.ErrorContains(t, client.Call(t.Context(), "POST", "/note", note{}, new(note)), "may or may not have been carried out")
	require.ErrorContains(t, client.Call(t.Context(), "GET", "/note", nil, new(note)), "no node answers at")
}

func TestTheClientTakesOnlyURLsThatKeepATokenSafe(t *testing.T) {
	for address, want := range map[string]string{
		"http://weir.example.test:7420": "speaks only TLS", "127.0.0.1:7420": "not a scheme", "https://u:s3cret@localhost": "not a scheme",
		"https://localhost/v1": "not a scheme", "https://localhost?token=s3cret": "not a scheme",
	} {
		_, err := NewClient(address, "", "", nil)
		require.ErrorContains(t, err, want, address)
		require.NotContains(t, err.Error(), "s3cret")
	}
	_, err := NewClient("http://[::1]:7420", adminToken+"\ns3cret", "", nil)
	require.EqualError(t, err, "what was given as the token cannot be one; give the node's api.read_token or api.admin_token")
}

func TestOnlyLoopbackNeedsNoCredentials(t *testing.T) {
	for address, want := range map[string]string{"localhost:80": "127.0.0.1:80", "127.1.2.3:0": "127.1.2.3:0", "[::1]:07420": "[::1]:7420"} {
		got, _, _ := ParseAddress(address)
		require.Equal(t, want, got)
		require.NoError(t, CheckExposure(address, false, false))
	}
	for _, address := range []string{":7420", "0.0.0.0:7420", "[::]:7420", "192.0.2.1:7420", "example.test:7420"} {
		require.ErrorContains(t, CheckExposure(address, false, true), "has no tokens", address)
		require.ErrorContains(t, CheckExposure(address, true, false), "without TLS", address)
		require.NoError(t, CheckExposure(address, true, true))
	}
	for _, address := range []string{"7420", "127.0.0.1", "127.0.0.1:65536", "127.0.0.1:http", "http://127.0.0.1:7420"} {
		require.ErrorContains(t, CheckExposure(address, true, true), "not a host and a port", address)
	}
}

func TestATakenPort(t *testing.T) {
	first, err := Listen(t.Context(), "127.0.0.1:0", Tokens{}, nil)
	require.NoError(t, err)
	defer first.Close()
	_, err = Listen(t.Context(), first.Addr().String(), Tokens{}, nil)
	require.EqualError(t, err, "another process is listening on "+first.Addr().String()+"; stop it, or set listen to a free port")
}
