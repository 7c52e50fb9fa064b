package llm

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/contracts/internal/llm/llmtest"
)

// inMemory needs no socket, so that the time in these tests is synctest's, and a sleep takes none.
type inMemory struct{ *llmtest.Script }

func (m inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	m.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

type rig struct {
	*Client
	*llmtest.Script
	t     *testing.T
	asked int
}

func bubble(t *testing.T, config Config, replies []http.HandlerFunc, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		config.URL, config.Model = "http://localhost:1", "m"
		c, err := New(config)
		require.NoError(t, err)
		r := &rig{Client: c, Script: &llmtest.Script{Replies: replies}, t: t}
		c.http.Transport = inMemory{r.Script}
		test(t, r)
	})
}

// reaches reports whether a new question gets to the server.
func (r *rig) reaches() bool {
	before := len(r.Requests())
	r.asked++
	_, _ = r.Ask(r.t.Context(), question(r.asked))
	return len(r.Requests()) > before
}

func (r *rig) restsFor(rest time.Duration) {
	r.t.Helper()
	time.Sleep(rest - time.Second)
	assert.False(r.t, r.reaches())
	time.Sleep(time.Second)
	assert.True(r.t, r.reaches())
}

func TestTheBreakerOpensBacksOffAndCloses(t *testing.T) {
	bad, good := llmtest.Send(500, ""), llmtest.Say("{}")
	bubble(t, Config{RequestsPerMinute: 1e9}, []http.HandlerFunc{bad, bad, bad, bad, good, bad}, func(t *testing.T, r *rig) {
		for range 2 {
			for range failuresToOpen {
				assert.True(t, r.reaches())
			}
			_, err := r.Ask(t.Context(), question("resting"))
			assert.ErrorIs(t, err, ErrUnavailable)
			assert.ErrorContains(t, err, "left alone for now, since the model's server answered with status 500")
			r.restsFor(30 * time.Second)
			r.restsFor(time.Minute)
		}
		for _, minutes := range []int{2, 4, 8, 15, 15} {
			r.restsFor(time.Duration(minutes) * time.Minute)
		}
	})
}

func TestRetryAfterIsHeededWithinBounds(t *testing.T) {
	for header, rest := range map[string]time.Duration{"7": 7 * time.Second, "999999": longestRest, "Sat, 01 Jan 2000 00:02:00 GMT": 2 * time.Minute} {
		bubble(t, Config{}, []http.HandlerFunc{llmtest.Send(429, "", "Retry-After", header)}, func(t *testing.T, r *rig) {
			assert.True(t, r.reaches())
			r.restsFor(rest)
		})
	}
}

func TestOneRequestProbesAndItsCancellingIsNoFault(t *testing.T) {
	replies := []http.HandlerFunc{llmtest.Send(429, "", "Retry-After", "10"), llmtest.Hang}
	bubble(t, Config{Concurrency: 2, RequestsPerMinute: 1e9}, replies, func(t *testing.T, r *rig) {
		r.reaches()
		time.Sleep(10 * time.Second)
		for i := range 2 * failuresToOpen {
			ctx, cancel := context.WithCancel(t.Context())
			done := make(chan error)
			go func() { _, err := r.Ask(ctx, question("probe")); done <- err }()
			time.Sleep(time.Second)
			assert.False(t, r.reaches())
			cancel()
			assert.Equal(t, context.Canceled, <-done)
			assert.Len(t, r.Requests(), i+2)
		}
	})
}

func TestASlowModelTimesOut(t *testing.T) {
	bubble(t, Config{}, []http.HandlerFunc{llmtest.Hang}, func(t *testing.T, r *rig) {
		start := time.Now()
		_, err := r.Ask(t.Context(), question(0))
		assert.ErrorContains(t, err, "no answer within 1m0s")
		assert.Equal(t, time.Minute, time.Since(start))
		assert.Equal(t, []bool{true, true, false}, []bool{r.reaches(), r.reaches(), r.reaches()})
	})
}

func TestTheRateLimitWaitsButNotForLong(t *testing.T) {
	replies := []http.HandlerFunc{llmtest.Say("{}")}
	bubble(t, Config{RequestsPerMinute: 6}, replies, func(t *testing.T, r *rig) {
		start := time.Now()
		for range burst + 6 {
			assert.True(t, r.reaches())
		}
		assert.InDelta(t, 60, time.Since(start).Seconds(), 0.01)
	})
	bubble(t, Config{RequestsPerMinute: 1, Timeout: time.Second}, replies, func(t *testing.T, r *rig) {
		for i := range 10 {
			assert.Equal(t, i < burst, r.reaches())
		}
		time.Sleep(time.Minute)
		assert.True(t, r.reaches())
	})
}

func TestTheCacheKeepsAnswersForAWhileAndNoFailure(t *testing.T) {
	slow := func(w http.ResponseWriter, r *http.Request) { time.Sleep(time.Second); llmtest.Say("{}")(w, r) }
	bubble(t, Config{}, []http.HandlerFunc{llmtest.Send(500, ""), slow}, func(t *testing.T, r *rig) {
		_, err := r.Ask(t.Context(), question(0))
		require.Error(t, err)
		var askers sync.WaitGroup
		for range 5 {
			askers.Go(func() {
				answer, _ := r.Ask(t.Context(), question(0))
				assert.Equal(t, "{}", answer.Text)
			})
		}
		askers.Wait()
		assert.Len(t, r.Requests(), 2)
		for _, cached := range []bool{true, false} {
			answer, _ := r.Ask(t.Context(), question(0))
			assert.Equal(t, Answer{Text: "{}", Cached: cached}, answer)
			time.Sleep(cacheLife)
		}
	})
}
