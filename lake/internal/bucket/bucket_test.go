package bucket

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serve(t *testing.T, root string, handler http.HandlerFunc) *Bucket {
	t.Helper()
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	b, err := Open(root, Properties{
		"s3.endpoint": server.URL, "s3.access-key-id": "key", "s3.secret-access-key": "s3cret",
		"gcs.service.host": server.URL, "gcs.oauth2.token": "s3cret",
		"adls.connection-string.weir": "BlobEndpoint=" + server.URL + "/weir;SharedAccessSignature=sig=s3cret",
	})
	require.NoError(t, err)
	return b
}

func everyProvider(t *testing.T, test func(t *testing.T, root string)) {
	for _, root := range []string{"s3://lake", "gs://lake", "abfss://lake@weir.dfs.core.windows.net"} {
		t.Run(Provider(root), func(t *testing.T) { test(t, root) })
	}
}

func TestAStalledRequestEnds(t *testing.T) {
	everyProvider(t, func(t *testing.T, root string) {
		b := serve(t, root, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		b.patience = 20 * time.Millisecond
		_, _, readErr := b.Get("a", 0, -1)
		for _, err := range []error{readErr, b.Put("a", []byte("x")), b.Remove("a"), b.List(t.Context(), "a", true, nil)} {
			require.ErrorContains(t, err, "the store took too long")
			assert.NotContains(t, err.Error(), "s3cret")
		}
	})
}

func TestARefusalIsNotAbsence(t *testing.T) {
	everyProvider(t, func(t *testing.T, root string) {
		_, _, err := serve(t, root, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }).Get("a", 0, 10)
		assert.ErrorIs(t, err, ErrDenied)
		assert.NotErrorIs(t, err, fs.ErrNotExist)
		assert.NotContains(t, err.Error(), "s3cret")
	})
}

func TestGCSSendsAgainWhatWasNotTaken(t *testing.T) {
	var stored []byte
	requests := 0
	b := serve(t, "gs://lake", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer s3cret", r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		var first, last, size int
		_, _ = fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &size) // The size may be *.
		switch requests++; {
		case r.Method == http.MethodPost:
			w.Header().Set("Location", "http://"+r.Host+"/session")
		case requests%3 == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			assert.Len(t, stored, first)
			if stored = append(stored, body[:min(len(body), 3<<20)]...); len(stored) != size {
				w.Header().Set("Range", fmt.Sprint("bytes=0-", len(stored)-1))
				w.WriteHeader(http.StatusPermanentRedirect)
			}
		}
	})
	content := bytes.Repeat([]byte("0123456"), PartBytes/4)
	require.NoError(t, b.Write("a", func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}))
	assert.True(t, bytes.Equal(content, stored))
}
