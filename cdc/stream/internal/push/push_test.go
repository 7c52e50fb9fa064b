package push

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/stream/internal/record"
)

// rig plays the pipeline. Its tests run in a bubble, where they can wait until all requests are blocked.
type rig struct {
	t          *testing.T
	reader     *Reader
	session    record.Session
	checkpoint uint64
	// cursor and rows are what has been committed.
	cursor []byte
	rows   []string
}

func withRig(t *testing.T, config Config, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.reader = New(config, &Inlet{NextCheckpoint: func() uint64 { return r.checkpoint + 1 }})
		r.open()
		defer func() { require.NoError(t, r.session.Close()) }()
		test(t, r)
	})
}

func (r *rig) open() {
	var err error
	r.session, err = r.reader.Open(r.t.Context(), r.cursor)
	require.NoError(r.t, err)
	_, err = r.session.Next(r.t.Context(), nil)
	require.NoError(r.t, err)
	require.True(r.t, r.session.Mark().CaughtUp)
}

func (r *rig) restart() {
	require.NoError(r.t, r.session.Close())
	synctest.Wait()
	r.checkpoint++
	r.open()
}

// send returns the answer, whose code is 0 until it has been given.
func (r *rig) send(stream, body string, headers ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequestWithContext(r.t.Context(), http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	reply.Code = 0
	go r.reader.inlet.Serve(reply, request, stream)
	synctest.Wait()
	return reply
}

// log puts what has arrived in a checkpoint, and does not tell the session.
func (r *rig) log() record.Mark {
	records, err := r.session.Next(r.t.Context(), nil)
	require.NoError(r.t, err)
	for _, one := range records {
		r.rows = append(r.rows, fmt.Sprintf("%s:%d %s", one.Stream, one.Offset, one.Value))
	}
	mark := r.session.Mark()
	require.True(r.t, mark.Hurry)
	r.cursor, r.checkpoint = mark.Cursor, r.checkpoint+1
	return mark
}

func (r *rig) tell(mark record.Mark) {
	r.session.Committed(mark)
	synctest.Wait()
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

const key = "Idempotency-Key: k"

func TestARequestIsAnsweredAfterItsOwnCommit(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		first := r.send("a", "\ufeff{\"n\":1}\r\n\r\n{\"n\":2}")
		firstMark := r.log()
		second := r.send("b", gzipped(`[{"n":3}]`), "Content-Encoding: gzip")
		secondMark := r.log()
		require.Zero(t, first.Code)
		r.tell(firstMark)
		require.JSONEq(t, `{"checkpoint":1,"records":2,"first_offset":0}`, first.Body.String())
		require.Zero(t, second.Code)
		r.tell(secondMark)
		require.JSONEq(t, `{"checkpoint":2,"records":1,"first_offset":2}`, second.Body.String())
		require.Equal(t, []string{`a:0 {"n":1}`, `a:1 {"n":2}`, `b:2 {"n":3}`}, r.rows)
		require.False(t, r.session.Mark().Hurry)
	})
}

func TestALargeRequestIsHandedOnWhole(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		r.send("a", strings.Repeat("{}\n", batchRecords+1))
		later := r.send("a", "{}")
		r.tell(r.log())
		require.Len(t, r.rows, batchRecords+1)
		require.Zero(t, later.Code)
	})
}

func TestAKeyAddsItsRecordsOnce(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		replies := []*httptest.ResponseRecorder{r.send("a", "{}", key), r.send("a", "{}", key)}
		require.Equal(t, http.StatusUnprocessableEntity, r.send("a", "{ }", key).Code)
		mark := r.log()
		replies = append(replies, r.send("a", gzipped("{}"), key))
		require.Zero(t, replies[2].Code, "the first is not committed")
		r.tell(mark)
		r.restart()
		for i, reply := range append(replies, r.send("a", "{}", key)) {
			require.JSONEq(t, `{"checkpoint":1,"records":1,"first_offset":0}`, reply.Body.String())
			require.Equal(t, i > 0, reply.Header().Get("Idempotent-Replayed") == "true")
		}
		require.Equal(t, http.StatusUnprocessableEntity, r.send("a", "{ }", key).Code)
		r.send("b", "{}", key)
		r.log()
		require.Equal(t, []string{"a:0 {}", "b:1 {}"}, r.rows, "each stream has its own keys")
	})
}

func TestARetryAfterTheEndOfASessionIsRightEitherWay(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r *rig) {
		logged := r.send("a", "1", key)
		r.log()
		lost := r.send("b", "2", key)
		require.NoError(t, r.session.Close())
		for _, reply := range []*httptest.ResponseRecorder{logged, lost, r.send("a", "3")} {
			require.Equal(t, http.StatusServiceUnavailable, reply.Code)
		}
		r.restart()
		logged, lost = r.send("a", "1", key), r.send("b", "2", key)
		r.tell(r.log())
		require.JSONEq(t, `{"checkpoint":1,"records":1,"first_offset":0}`, logged.Body.String())
		require.JSONEq(t, `{"checkpoint":3,"records":1,"first_offset":1}`, lost.Body.String())
		require.Equal(t, []string{"a:0 1", "b:1 2"}, r.rows)
	})
}

func TestKeysAreBoundedByCountAndByTime(t *testing.T) {
	withRig(t, Config{KeepKeys: 2, KeepKeysFor: time.Hour}, func(t *testing.T, r *rig) {
		known := func(name string) bool {
			reply := r.send("a", "{}", key+name)
			if reply.Code == 0 {
				r.tell(r.log())
			}
			return reply.Header().Get("Idempotent-Replayed") != ""
		}
		require.Equal(t, []bool{false, false, true, false, true, false}, []bool{known("1"), known("2"), known("1"), known("3"), known("2"), known("1")})
		r.reader.now = func() time.Time { return time.Now().Add(2 * time.Hour) }
		require.Equal(t, []bool{false, false}, []bool{known("4"), known("1")})
	})
}

func TestBadRequestsAreRefusedAtOnce(t *testing.T) {
	const token = "Authorization: bearer 0123456789abcdef"
	withRig(t, Config{Token: new("0123456789abcdef"), MaxMiB: 1, MaxRequests: 1}, func(t *testing.T, r *rig) {
		large := strings.Repeat("x", 1<<20+1)
		for want, reply := range map[string]*httptest.ResponseRecorder{
			"401 token is missing": r.send("a", "{}"),
			"401 or wrong":         r.send("a", "{}", token+"0"),
			"400 no name":          r.send("a/b", "{}", token),
			"400 Idempotency-Key":  r.send("a", "{}", token, key, key),
			"400 no record":        r.send("a", "\n", token),
			"400 not closed":       r.send("a", "[{},", token),
			"400 body is a ZIP":    r.send("a", "PK\x03\x04", token),
			"400 damaged gzip":     r.send("a", gzipped("{}")[:12], token),
			"413 larger":           r.send("a", large, token),
			"413 1 MiB":            r.send("a", gzipped(large), token),
			"413 records":          r.send("a", strings.Repeat("1\n", maxRecords+1), token),
			"415 form-data":        r.send("a", "--x\r\n\r\n{}\r\n--x--", token, "Content-Type: multipart/form-data; boundary=x"),
			"415 text/csv":         r.send("a", "id\n1", token, "Content-Type: text/csv"),
			"415 Content-Encoding": r.send("a", "{}", token, "Content-Encoding: br"),
		} {
			require.Equal(t, want[:3], fmt.Sprint(reply.Code), want)
			require.Contains(t, reply.Body.String(), want[4:])
		}
		waiting := r.send("a", "{}", token)
		require.Equal(t, http.StatusTooManyRequests, r.send("a", "{}", token).Code)
		r.tell(r.log())
		require.Equal(t, http.StatusOK, waiting.Code)
		require.Equal(t, []string{"a:0 {}"}, r.rows)
		require.Zero(t, r.send("a", "{}", token).Code, "its place is free again")
	})
	require.ErrorContains(t, (&Config{Token: new("")}).Validate(), "shorter than 16")
}
