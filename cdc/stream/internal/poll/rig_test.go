package poll

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// rig is a reader that keeps its cursor, and calls a handler in place of the network.
type rig struct {
	*Reader
	handler  http.HandlerFunc
	requests []*http.Request
	cursor   []byte
	log      bytes.Buffer
}

func newRig(t *testing.T, config Config, handler http.HandlerFunc) *rig {
	t.Helper()
	config.URL = cmp.Or(config.URL, "https://api.test/orders")
	require.NoError(t, config.Validate())
	r := &rig{handler: handler}
	r.Reader = New(config, slog.New(slog.NewTextHandler(&r.log, nil)))
	r.client.Transport, r.backoff = r, time.Nanosecond
	return r
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	r.requests = append(r.requests, request)
	r.handler(recorder, request)
	response := recorder.Result()
	response.Request = request
	return response, nil
}

// try runs a session for some calls of Next or, with -1, until it has caught up.
func (r *rig) try(t *testing.T, calls int) (values []string, err error) {
	t.Helper()
	s, err := r.Open(t.Context(), r.cursor)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	for ; calls != 0 && !s.Mark().CaughtUp; calls-- {
		records, err := s.Next(t.Context(), nil)
		if r.cursor = s.Mark().Cursor; err != nil {
			return values, err
		}
		for _, one := range records {
			values = append(values, cmp.Or(one.Fault, string(one.Value)))
		}
	}
	return values, nil
}

func (r *rig) catchUp(t *testing.T) []string {
	t.Helper()
	values, err := r.try(t, -1)
	require.NoError(t, err)
	return values
}

func always(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

type order struct {
	ID int `json:"id"`
	At int `json:"at"`
}

func (o order) String() string { return fmt.Sprintf(`{"id":%d,"at":%d}`, o.ID, o.At) }

// shop pages by position in every style, so that its pages shift when an order changes or goes.
type shop struct {
	orders                []order
	exclusive, descending bool
	// meanwhile is called after each page.
	meanwhile func()
}

const pageSize = 4

var pagings = []Paging{{By: "link"}, {By: "url", Path: "meta.@next.url"}, {By: "token", Path: "meta.token", Param: "offset"}, {By: "page", Param: "page"}, {By: "offset", Param: "offset"}}

func (s *shop) serve(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	number := func(name string) int { n, _ := strconv.Atoi(query.Get(name)); return n }
	chosen := slices.DeleteFunc(slices.Clone(s.orders), func(o order) bool { return o.At < number("since") || s.exclusive && o.At == number("since") })
	slices.SortFunc(chosen, func(a, b order) int { return cmp.Or(a.At-b.At, a.ID-b.ID) })
	if s.descending {
		slices.Reverse(chosen)
	}
	from := min(max(number("offset"), (number("page")-1)*pageSize), len(chosen))
	to, meta := min(from+pageSize, len(chosen)), map[string]any{}
	if to < len(chosen) {
		query.Set("offset", strconv.Itoa(to))
		meta["token"], meta["@next.url"] = to, "?"+query.Encode()
		w.Header().Set("Link", `</first,page>; title="a, b; c"; rel=first, <?`+query.Encode()+`>; rel="next last"`)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": chosen[from:to], "meta": meta})
	if s.meanwhile != nil {
		s.meanwhile()
	}
}
