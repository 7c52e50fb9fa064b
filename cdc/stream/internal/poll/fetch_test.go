package poll

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func withSecrets() Config {
	return Config{
		URL: "https://api.test/s3cret/orders", Items: "data", Next: &pagings[0],
		Headers: map[string]string{"X-Key": "s3cret\n"}, Query: map[string]string{"key": "s3cret"},
	}
}

func TestSecretsStayAtTheirHost(t *testing.T) {
	for _, elsewhere := range []string{"https://other.test/?k=s3cret", "//sub.api.test/", "http://api.test/", "https://api.test:8443/", "https://api.test/%zz?k=s3cret"} {
		for _, handler := range []http.HandlerFunc{
			func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", elsewhere)
				w.WriteHeader(http.StatusFound)
			},
			func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Link", "<"+elsewhere+">; rel=next")
				fmt.Fprint(w, `{"data":[]}`)
			},
		} {
			r := newRig(t, withSecrets(), handler)
			_, err := r.try(t, -1)
			require.Error(t, err)
			require.NotContains(t, err.Error()+r.log.String(), "s3cret")
			for _, request := range r.requests {
				require.Equal(t, "https://api.test/s3cret/orders?key=s3cret", request.URL.String())
			}
		}
	}
}

func TestRedirectsAndLinksWithinTheHostKeepTheCredentials(t *testing.T) {
	r := newRig(t, withSecrets(), func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Key") != "s3cret" || r.URL.Query().Get("key") != "s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v2/1":
			w.Header().Set("Link", "<2>; rel=next")
			fmt.Fprint(w, `{"data":[{"id":1}]}`)
		case r.URL.Path == "/v2/2":
			fmt.Fprint(w, `{"data":[{"id":2}]}`)
		default:
			http.Redirect(w, r, "/v2/1?key=s3cret", http.StatusMovedPermanently)
		}
	})
	require.Equal(t, []string{`{"id":1}`, `{"id":2}`}, r.catchUp(t))
}

func TestFailuresAreWaitedOutOnTheServersTerms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gaps []time.Duration
		last, statuses := time.Now(), []int{500, 502, 429, 429, 429, 429, 503, 200, 401, 200, 500, 500, 500, 500, 500}
		r := newRig(t, withSecrets(), func(w http.ResponseWriter, _ *http.Request) {
			gaps, last = append(gaps, time.Since(last)), time.Now()
			switch statuses[0] {
			case http.StatusTooManyRequests, http.StatusUnauthorized:
				w.Header().Set("Retry-After", "600")
			case http.StatusServiceUnavailable:
				w.Header().Set("Retry-After", time.Now().Add(48*time.Hour).UTC().Format(http.TimeFormat))
			}
			w.WriteHeader(statuses[0])
			fmt.Fprint(w, `{"data":[{"id":1}],"echo":"s3cret"}`)
			statuses = statuses[1:]
		})
		r.backoff = time.Second
		require.Len(t, r.catchUp(t), 1)
		require.InDelta(t, 0.75, gaps[1].Seconds(), 0.25)
		require.InDelta(t, 1.5, gaps[2].Seconds(), 0.5)
		require.Equal(t, []time.Duration{10 * time.Minute, time.Hour}, gaps[6:8])

		_, err := r.try(t, -1)
		require.EqualError(t, err, "api.test answered 401 Unauthorized; check the credentials in poll.headers and poll.query")
		require.Empty(t, r.catchUp(t))
		require.Equal(t, 10*time.Minute, gaps[9], "a new session waits too")
		_, err = r.try(t, -1)
		require.ErrorContains(t, err, "answered 500")
		require.NotContains(t, r.log.String(), "s3cret")
	})
}

func TestAnUnchangedPageIsNotSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, unchanged := time.Now(), 0
		r := newRig(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
			version := fmt.Sprintf(`"%d"`, time.Since(began)/(3*time.Minute))
			if r.Header.Get("If-None-Match") == version {
				unchanged++
				w.WriteHeader(http.StatusNotModified)
				return
			}
			w.Header().Set("ETag", version)
			fmt.Fprintf(w, `[{"id":%s}]`, version)
		})
		s, err := r.Open(t.Context(), nil)
		require.NoError(t, err)
		defer s.Close()
		for offset := range int64(2) {
			records, err := s.Next(t.Context(), nil)
			require.NoError(t, err)
			require.Equal(t, offset, records[0].Offset)
		}
		require.Equal(t, 2, unchanged)
	})
}

func TestAPageIsFoundBehindAnUnchangedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &shop{orders: []order{{1, 1}, {2, 1}, {3, 1}, {4, 1}}}
		r := newRig(t, Config{Items: "data", Next: &pagings[0]}, func(w http.ResponseWriter, r *http.Request) {
			tag := fmt.Sprintf("%q", r.URL.Query().Get("offset"))
			if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			api.serve(w, r)
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		s, err := r.Open(ctx, nil)
		require.NoError(t, err)
		defer s.Close()
		for _, want := range []int{pageSize, 1} {
			records, err := s.Next(ctx, nil)
			require.NoError(t, err)
			require.Len(t, records, want)
			api.orders = append(api.orders, order{5, 1})
		}
	})
}

func TestACheckWarnsOfPagesThatWouldBeMissed(t *testing.T) {
	api := &shop{orders: []order{{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}}}
	for paging, want := range map[*Paging]cdc.Verdict{
		nil: cdc.Warned, {By: "token", Path: "meta.tokn", Param: "offset"}: cdc.Warned, &pagings[0]: cdc.Passed, &pagings[2]: cdc.Passed,
	} {
		require.Equal(t, want, newRig(t, Config{Items: "data", Next: paging}, api.serve).Check(t.Context())[0].Verdict, paging)
	}
}

func TestAPageIsBounded(t *testing.T) {
	_, err := newRig(t, Config{}, always(strings.Repeat(" ", maxPageBytes)+"[]")).try(t, -1)
	require.ErrorContains(t, err, "larger than 32 MiB")
}

func FuzzPage(f *testing.F) {
	f.Add([]byte(`{"data":[{"id":1,"at":"2024-01-01"},{"id":"a","at":1e3},7],"meta":{"@next.url":"?offset=4&key=s3cret","token":4}}`), `</a>; rel="next"`)
	f.Fuzz(func(t *testing.T, body []byte, link string) {
		for i := range pagings {
			config := withSecrets()
			config.Next, config.Cursor = &pagings[i], &Cursor{Field: "at", Param: "since"}
			r := New(config, nil)
			p, err := r.parse(response{from: r.base, header: http.Header{"Link": {link}}, body: body}, "")
			if err != nil {
				continue
			}
			require.True(t, strings.EqualFold("api.test", r.address("", p.next).Hostname()))
			for _, it := range p.items {
				require.True(t, json.Valid(it.content), "%q", it.content)
			}
		}
	})
}
