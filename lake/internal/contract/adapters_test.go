package contract

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake/internal/bucket"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/store"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": ""} {
		_ = os.Setenv(name, value) // The names are valid.
	}
	m.Run()
}

// adapter is a store, which without a root is a new folder, and a catalog.
type adapter struct {
	Root       string
	Properties bucket.Properties
	Catalog    catalog.Config
	// Absent is a bucket that does not exist, and Strangers are properties that are refused.
	Absent    string
	Strangers bucket.Properties
	// Racy says that the catalog does not keep apart commits that arrive together.
	Racy bool
	// PlainNames says that it takes only names of a-z, 0-9 and _.
	PlainNames bool
}

type adapters map[string]func(*testing.T) adapter

func (all adapters) each(t *testing.T, test func(*testing.T, adapter)) {
	t.Parallel()
	if described := os.Getenv("WEIR_CONTRACT"); described != "" {
		var server adapter
		require.NoError(t, json.Unmarshal([]byte(described), &server))
		all = adapters{"server": func(*testing.T) adapter { return server }}
	}
	for name, start := range all {
		t.Run(name, func(t *testing.T) { test(t, start(t).rooted(t)) })
	}
}

func stores() adapters {
	return adapters{
		"disk": func(*testing.T) adapter { return adapter{} },
		"s3":   func(t *testing.T) adapter { return newFakeS3(t).adapter() },
	}
}

func catalogs() adapters {
	return adapters{
		"sqlite":      func(*testing.T) adapter { return adapter{} },
		"glue":        func(t *testing.T) adapter { return newFakeGlue(t).adapter() },
		"rest":        func(t *testing.T) adapter { return newFakeREST(t, &fakeREST{}).adapter() },
		"rest, plain": func(t *testing.T) adapter { return newFakeREST(t, &fakeREST{plain: true}).adapter() },
	}
}

func unique() string { return "n" + strings.ReplaceAll(uuid.NewString(), "-", "") }

func (a adapter) rooted(t *testing.T) adapter {
	if a.Root == "" {
		a.Root = t.TempDir()
	} else {
		a.Root += "/" + unique()
	}
	return a
}

func (a adapter) store() *store.Store { return store.NewWith(a.Root, a.Properties, nil) }

// client is one process's view of a lake.
type client struct {
	*catalog.Catalog
	files *store.Store
}

func (a adapter) connect(t *testing.T) client {
	t.Helper()
	files := a.store()
	c, err := catalog.Connect(t.Context(), files, a.Catalog, a.Properties, true)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return client{c, files}
}
