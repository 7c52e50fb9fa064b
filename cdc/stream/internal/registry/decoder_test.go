package registry

import (
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/formattest"
	"github.com/weir/weir/cdc/stream/internal/record"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// echo reads any payload as text, after the names of its schema's references.
type echo struct {
	schema *doc.Schema
	names  string
}

func (e echo) Read(into *doc.Doc, payload []byte) (*doc.Schema, error) {
	into.Add(doc.Node{Kind: doc.String, Text: e.names + string(payload)})
	return e.schema, nil
}

var echoFormat = Format{Kind: sr.TypeAvro, Compile: func(source *Source) (Reader, error) {
	if source.Text == `"null"` {
		return nil, errors.New("it is useless")
	}
	e := echo{schema: typed.Of("", cdc.String)}
	for _, reference := range source.References {
		e.names += reference.Name + " "
	}
	return e, nil
}}

type rig struct {
	*srfake.Registry
	decoder  *decoder
	requests atomic.Int64
	clock    time.Time
}

func newRig(t *testing.T, config Config, options ...srfake.Option) *rig {
	t.Helper()
	r := &rig{Registry: srfake.New(options...), clock: time.Unix(0, 0)}
	t.Cleanup(r.Close)
	r.SeedSchema("s", 1, 1, sr.Schema{Schema: `"string"`})
	r.Intercept(func(http.ResponseWriter, *http.Request) bool { return r.requests.Add(1) < 0 })
	config.URL = r.URL()
	d, err := NewDecoder(config, echoFormat)
	require.NoError(t, err)
	r.decoder = d.(*decoder)
	r.decoder.now = func() time.Time { return r.clock }
	return r
}

// answer serves a schema that the fake would not accept.
func (r *rig) answer(path string, schema sr.Schema) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		return request.URL.EscapedPath() == path && json.NewEncoder(w).Encode(schema) == nil
	})
}

func framed(id uint32) []byte { return append(binary.BigEndian.AppendUint32([]byte{0}, id), 'x') }

func (r *rig) decode(t *testing.T, key, value []byte) (doc.Change, error) {
	t.Helper()
	changes, err := r.decoder.Decode(t.Context(), &record.Record{Key: key, Value: value})
	if err != nil {
		return doc.Change{}, err
	}
	formattest.Sound(t, changes[0].Row, changes[0].Declared)
	return changes[0], nil
}

func requireOutage(t *testing.T, err error, cause string) {
	t.Helper()
	require.ErrorContains(t, err, cause)
	require.NotContains(t, err.Error(), "secret")
	require.NotErrorAs(t, err, new(*doc.Bad))
}

func TestSchemaIsFetchedOnce(t *testing.T) {
	r := newRig(t, Config{})
	first, err := r.decode(t, framed(1), framed(1))
	require.NoError(t, err)
	r.Close()
	second, err := r.decode(t, framed(1), framed(1))
	require.NoError(t, err)
	require.Equal(t, `{"value":"x"} "x"`, formattest.JSON(second.Row)+" "+formattest.JSON(second.Key))
	require.Same(t, first.Declared, second.Declared)
	_, err = r.decode(t, nil, framed(2))
	requireOutage(t, err, "cannot be reached")
}

func TestOutageMakesNoDeadLetter(t *testing.T) {
	for _, c := range []struct {
		status      int
		body, cause string
	}{
		{500, `{"error_code":40403}`, "HTTP 500"}, {503, "", "HTTP 503"}, {429, "", "HTTP 429"}, {401, "secret", "registry.password"}, {403, "", "registry.token"},
		{404, "<html>", "registry.url"}, {404, `{"error_code":404}`, "registry.url"}, {200, "<html>", "registry.url"}, {200, "{}", "registry.url"},
	} {
		r := newRig(t, Config{})
		r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
			return true
		})
		_, err := r.decode(t, nil, framed(1))
		requireOutage(t, err, c.cause)
		_, err = r.decode(t, framed(1), nil)
		requireOutage(t, err, c.cause)
		requireOutage(t, Check(t.Context(), Config{URL: r.URL()}), c.cause)
		r.ClearInterceptors()
		_, err = r.decode(t, nil, framed(1))
		require.NoError(t, err)
	}
}

func TestDeadLetters(t *testing.T) {
	r := newRig(t, Config{})
	r.SeedSchema("useless", 1, 2, sr.Schema{Schema: `"null"`})
	r.SeedSchema("other", 1, 3, sr.Schema{Schema: `{}`, Type: sr.TypeJSON})
	r.answer("/schemas/ids/4", sr.Schema{Schema: `"int"`, References: []sr.SchemaReference{{Name: "a", Subject: "gone", Version: 1}}})
	for value, reason := range map[string]string{
		"": "zero byte", `{"a":1}`: "zero byte", "\x00\x00\x00\x01": "zero byte", string(framed(1 << 31)): "zero byte",
		string(framed(2)): "schema 2 cannot be used: it is useless", string(framed(3)): "JSON",
		string(framed(4)): `has no version 1 of "gone"`, string(framed(9)): "has no schema 9",
	} {
		_, err := r.decode(t, nil, []byte(value))
		require.Contains(t, formattest.Bad(t, err).Reason, reason)
	}
}

func TestMissingSchemaIsAskedForAgain(t *testing.T) {
	r := newRig(t, Config{})
	for range 3 {
		_, err := r.decode(t, nil, framed(2))
		require.Equal(t, "the registry has no schema 2", formattest.Bad(t, err).Reason)
	}
	require.EqualValues(t, 1, r.requests.Load())
	r.SeedSchema("late", 1, 2, sr.Schema{Schema: `"int"`})
	r.clock = r.clock.Add(missingFor)
	_, err := r.decode(t, nil, framed(2))
	require.NoError(t, err)
}

func TestGarbageLeavesSchemasCached(t *testing.T) {
	r := newRig(t, Config{})
	_, err := r.decode(t, nil, framed(1))
	require.NoError(t, err)
	for id := range 20 * maxCached {
		r.decoder.remember(id+2, &cached{bad: &doc.Bad{}})
	}
	require.Len(t, r.decoder.schemas, maxCached)
	require.Contains(t, r.decoder.schemas, 1)
	for id := range 10 {
		r.decoder.remember(-id, &cached{bytes: maxSourceBytes})
	}
	require.LessOrEqual(t, r.decoder.bytes, maxCachedBytes)
}

func TestReferencesComeOnceAndInOrder(t *testing.T) {
	r := newRig(t, Config{})
	for id, refers := range map[int][]int{2: {3, 4}, 3: {5}, 4: {5}, 5: {3}} {
		schema := sr.Schema{Schema: fmt.Sprintf(`"t%d"`, id)}
		for _, other := range refers {
			schema.References = append(schema.References, sr.SchemaReference{Name: fmt.Sprint(other), Subject: fmt.Sprint("a/", other), Version: 1})
		}
		r.answer(fmt.Sprint("/schemas/ids/", id), schema)
		r.answer(fmt.Sprintf("/subjects/a%%2F%d/versions/1", id), schema)
	}
	change, err := r.decode(t, nil, framed(2))
	require.NoError(t, err)
	require.Equal(t, `{"value":"5 3 4 x"}`, formattest.JSON(change.Row))
}

func TestKeys(t *testing.T) {
	number := binary.BigEndian.AppendUint64(nil, 9<<24)
	r := newRig(t, Config{})
	change, err := r.decode(t, []byte("abc"), nil)
	require.NoError(t, err)
	require.Equal(t, doc.Delete, change.Op)
	require.Equal(t, `"abc"`, formattest.JSON(change.Key))
	_, err = r.decode(t, number, framed(1))
	require.Contains(t, formattest.Bad(t, err).Reason, "registry.plain_keys")
	change, err = newRig(t, Config{PlainKeys: true}).decode(t, number, framed(1))
	require.NoError(t, err)
	require.Equal(t, string(number), change.Key.Nodes[0].Text)
}

func TestCredentials(t *testing.T) {
	for header, config := range map[string]Config{"Basic bWU6c2VjcmV0": {User: "me", Password: "secret"}, "Bearer secret": {Token: "secret"}} {
		_, err := newRig(t, config, srfake.WithAuth(header)).decode(t, nil, framed(1))
		require.NoError(t, err)
		_, err = newRig(t, config, srfake.WithAuth("Bearer other")).decode(t, nil, framed(1))
		requireOutage(t, err, "refuses")
	}
	for _, config := range []Config{{}, {URL: "registry:8081"}, {URL: "http://me:secret@registry"}, {URL: "http://registry", Password: "secret"}, {URL: "http://registry", User: "me", Token: "secret"}} {
		requireOutage(t, config.Validate(), "registry")
	}
}

func TestOwnAuthority(t *testing.T) {
	fake := srfake.New()
	defer fake.Close()
	server := httptest.NewTLSServer(fake.Handler())
	defer server.Close()
	requireOutage(t, Check(t.Context(), Config{URL: server.URL}), "registry.ca")
	file := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, Check(t.Context(), Config{URL: server.URL, CA: file}))
}
