package contract

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/bucket"
	"github.com/weir/weir/lake/internal/catalog"
)

type glueEntry struct {
	Name       string
	VersionID  string `json:"VersionId"`
	Parameters map[string]string
}

type fakeGlue struct {
	url string

	mu        sync.Mutex
	databases map[string]map[string]*glueEntry
	// These apply to UpdateTable. A lost one takes effect and is answered with a failure.
	throttled, lost, overtaken int
	updates, archived          int
}

func newFakeGlue(t *testing.T) *fakeGlue {
	f := &fakeGlue{databases: map[string]map[string]*glueEntry{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		reply, exception := f.answer(r)
		if exception != "" {
			reply = object{"__type": exception + "Exception", "message": "no"}
			w.WriteHeader(map[bool]int{true: http.StatusInternalServerError, false: http.StatusBadRequest}[exception == "InternalService"])
		}
		_ = json.NewEncoder(w).Encode(reply)
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fakeGlue) adapter() adapter {
	return adapter{
		Catalog:    catalog.Config{URL: "glue://", Endpoint: f.url, Region: "eu-west-1"},
		Properties: bucket.Properties{"s3.access-key-id": "good", "s3.secret-access-key": "secret"},
	}
}

func (f *fakeGlue) answer(r *http.Request) (reply object, exception string) {
	var asked struct {
		DatabaseName, Name, VersionID string
		SkipArchive                   bool
		DatabaseInput, TableInput     glueEntry
	}
	if json.NewDecoder(r.Body).Decode(&asked) != nil {
		return nil, "InvalidInput"
	}
	tables, name := f.databases[asked.DatabaseName], asked.Name+asked.TableInput.Name
	entry, list := tables[name], []any{}
	switch action := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."); {
	case action == "GetDatabases":
		for database := range f.databases {
			list = append(list, object{"Name": database})
		}
	case action == "CreateDatabase" && f.databases[asked.DatabaseInput.Name] != nil, action == "CreateTable" && entry != nil:
		return nil, "AlreadyExists"
	case action == "CreateDatabase":
		f.databases[asked.DatabaseInput.Name] = map[string]*glueEntry{}
	case tables == nil, entry == nil && action != "CreateTable" && action != "GetTables":
		return nil, "EntityNotFound"
	case action == "GetTables":
		for _, entry := range tables {
			list = append(list, entry)
		}
	case action == "CreateTable":
		tables[name] = &glueEntry{name, "0", asked.TableInput.Parameters}
	case action == "DeleteTable":
		delete(tables, name)
	case action == "UpdateTable":
		f.updates++
		if f.overtaken--; f.overtaken >= 0 {
			entry.VersionID = "another's"
		}
		if f.throttled--; f.throttled >= 0 {
			return nil, "Throttling"
		} else if asked.VersionID != "" && asked.VersionID != entry.VersionID {
			return nil, "ConcurrentModification"
		} else if !asked.SkipArchive {
			f.archived++
		}
		tables[name] = &glueEntry{name, fmt.Sprint(f.updates), asked.TableInput.Parameters}
		if f.lost--; f.lost >= 0 {
			return nil, "InternalService"
		}
	}
	return object{"Table": entry, "TableList": list, "DatabaseList": list}, ""
}

func TestGlueRepeatsOnlyWhatWasThrottled(t *testing.T) {
	t.Parallel()
	f := newFakeGlue(t)
	c, name := f.adapter().rooted(t).connect(t), freshName()
	base := c.set(t, c.draft(t, name), 1)

	f.throttled = 3
	base = c.set(t, base, 2)
	assert.Equal(t, 4, f.updates)

	f.lost = 1
	err := c.try(t, base, 3)
	require.ErrorContains(t, err, "InternalServiceException")
	assert.NotErrorIs(t, err, catalog.ErrConflict)
	base = c.expect(t, name, 3)
	requireContent(t, c.files, base.Location, must(json.Marshal(base.Metadata)))

	f.overtaken = 1
	assert.ErrorIs(t, c.try(t, base, 4), catalog.ErrConflict)
	assert.Equal(t, []int{6, 0}, []int{f.updates, f.archived})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestGlueRefusesNamesThatItCannotTellApart(t *testing.T) {
	t.Parallel()
	f := newFakeGlue(t)
	c := f.adapter().rooted(t).connect(t)
	first, second := cdc.TableName{Namespace: "Shop", Name: "Orders"}, cdc.TableName{Namespace: "Shop", Name: "orders"}
	late := c.draft(t, second)
	c.set(t, c.draft(t, first), 1)
	require.ErrorIs(t, c.try(t, late, 2), catalog.ErrConflict)
	_, err := c.Load(t.Context(), second)
	assert.ErrorIs(t, err, catalog.ErrUnfit)
	assert.ErrorContains(t, err, "Shop.Orders and Shop.orders are one table to the Glue catalog")
	c.expect(t, first, 1)

	f.databases["shop"]["hive"] = &glueEntry{Name: "hive"}
	_, err = c.Load(t.Context(), cdc.TableName{Namespace: "shop", Name: "hive"})
	assert.ErrorContains(t, err, "is not an Iceberg table")
	assert.Equal(t, []cdc.TableName{first}, must(c.List(t.Context())))
}
