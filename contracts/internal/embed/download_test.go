package embed

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testCommit = "0123456789abcdef0123456789abcdef01234567"

// fakeHub has the model acme/tiny, whose files hold their own names. Like the real one, it redirects to a store.
type fakeHub struct {
	requests atomic.Int32
	corrupt  atomic.Bool
	home     string
}

func startHub(t *testing.T, commit string) *fakeHub {
	hub := &fakeHub{home: t.TempDir()}
	mux := http.NewServeMux()
	mux.HandleFunc("/acme/tiny/resolve/{revision}/{file}", func(w http.ResponseWriter, r *http.Request) {
		hub.requests.Add(1)
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(r.PathValue("file")))))
		http.Redirect(w, r, "/store/"+r.PathValue("file"), http.StatusFound)
	})
	mux.HandleFunc("/store/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", strings.Repeat("f", 64))
		_, _ = io.WriteString(w, r.PathValue("file"))
		if hub.corrupt.Load() && r.PathValue("file") == weightsFile {
			_, _ = io.WriteString(w, "!")
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"HF_ENDPOINT": server.URL + "/", "HF_HOME": hub.home, "HF_TOKEN": "secret",
		"HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": "", "HF_HUB_OFFLINE": "",
	} {
		t.Setenv(name, value)
	}
	return hub
}

func quietly(string) {}

func TestAModelIsDownloadedOnceIntoTheSharedCache(t *testing.T) {
	hub := startHub(t, testCommit)
	folder, err := Find(t.Context(), "acme/tiny", quietly)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(hub.home, "hub", "models--acme--tiny", "snapshots", testCommit), folder)
	for _, file := range modelFiles {
		content, err := os.ReadFile(filepath.Join(folder, file))
		require.NoError(t, err)
		assert.Equal(t, file, string(content))
	}
	hub.requests.Store(0)
	for _, model := range []string{"acme/tiny", "acme/tiny@" + testCommit, folder} {
		again, err := Find(t.Context(), model, quietly)
		require.NoError(t, err)
		assert.Equal(t, folder, again)
	}
	assert.Zero(t, hub.requests.Load())
}

func TestADamagedDownloadIsNotKept(t *testing.T) {
	hub := startHub(t, testCommit)
	hub.corrupt.Store(true)
	_, err := Find(t.Context(), "acme/tiny", quietly)
	require.ErrorContains(t, err, "SHA-256")

	hub.corrupt.Store(false)
	var fetched []string
	folder, err := Find(t.Context(), "acme/tiny", func(file string) { fetched = append(fetched, file) })
	require.NoError(t, err)
	assert.Equal(t, []string{weightsFile}, fetched)
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Len(t, entries, len(modelFiles))
}

func TestAModelThatCannotBeHadIsExplained(t *testing.T) {
	hub := startHub(t, "../elsewhere")
	for model, want := range map[string]string{
		"acme/tiny": "names no commit", "acme/other": "404 Not Found", "../a/b": "neither a folder nor a name", "acme/tiny@..": "neither",
	} {
		_, err := Find(t.Context(), model, quietly)
		assert.ErrorContains(t, err, want)
	}
	hub.requests.Store(0)
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err := Find(t.Context(), "acme/tiny", quietly)
	assert.ErrorContains(t, err, "HF_HUB_OFFLINE is set")
	assert.Zero(t, hub.requests.Load())
}
