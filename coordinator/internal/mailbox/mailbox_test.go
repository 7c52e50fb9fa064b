package mailbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func TestRequestsComeBackInOrderWithTheirKeys(t *testing.T) {
	warehouse := t.TempDir()
	in, err := lake.Open(t.Context(), lake.Config{Warehouse: warehouse})
	require.NoError(t, err)
	defer in.Close()
	box, table := Open(in, "shop"), cdc.TableName{Namespace: "a.b", Name: "c"}
	ids := array.NewInt64Builder(memory.DefaultAllocator)
	ids.AppendValues([]int64{7, 3}, nil)
	keys := &cdc.Batch{
		Table: table, Shard: "east", After: cdc.Images{Columns: []arrow.Array{ids.NewArray()}},
		Schema: &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.Long}}}, Key: []int{cdc.FirstColumnID}},
	}
	var submitted []string
	for _, request := range []cdc.Request{{Kind: cdc.Approve, Review: "r"}, {Kind: cdc.Reread, Table: table}, {Kind: cdc.Repair, Table: table, Keys: keys}} {
		receipt, err := box.Submit(request)
		require.NoError(t, err)
		submitted = append(submitted, receipt.ID)
	}
	_, err = box.Submit(cdc.Request{Kind: cdc.Reject})
	require.ErrorIs(t, err, ErrBad)
	waiting, err := box.Waiting()
	require.NoError(t, err)
	require.Equal(t, submitted, waiting)

	letter, err := box.Read(waiting[2])
	require.NoError(t, err)
	repair, err := box.Unpack(t.Context(), letter)
	require.NoError(t, err)
	require.Equal(t, "[7 3]", repair.Keys.After.Columns[0].String())
	require.Equal(t, "east", repair.Keys.Shard)

	require.NoError(t, os.Truncate(filepath.Join(warehouse, letter.Keys.After.Path), 10))
	_, err = box.Unpack(t.Context(), letter)
	require.ErrorIs(t, err, ErrBad)
}

var badLetters = map[string]string{
	`{"format":1,"id":"x","kind":"reread","table":"a.b"`:                                              "it is not the JSON of a request",
	`{"format":1,"id":"x","kind":"reread","table":"a"}`:                                               "it is not the JSON of a request",
	`{"format":2,"id":["x"]}`:                                                                         "it has format 2, and this release of Weir reads 1",
	`{"format":1,"id":"y","kind":"reread","table":"a.b"}`:                                             "its id is not its file's name",
	`{"format":1,"id":"x","kind":"erase","table":"a.b"}`:                                              "it is of no known kind",
	`{"format":1,"id":"x","kind":"approve"}`:                                                          "it names no review",
	`{"format":1,"id":"x","kind":"repair"}`:                                                           "it names no table",
	`{"format":1,"id":"x","kind":"repair","table":"a.b","key_schema":{"columns":[{"name":"plain"}]}}`: "its keys have a column of no known type",
	`{"format":1,"id":"x","kind":"repair","table":"a.b","key_schema":{"columns":[{"type":{"kind":"list","fields":[{"type":{"kind":"decimal"}}]}}]}}`: "its keys have a nested column",
}

func TestABadRequestSaysWhy(t *testing.T) {
	for content, want := range badLetters {
		_, err := parse("x", []byte(content))
		require.EqualError(t, err, "bad request: "+want)
	}
}

func FuzzParse(f *testing.F) {
	for content := range badLetters {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if letter, err := parse("x", content); err == nil {
			require.Equal(t, "x", letter.ID)
		} else {
			require.ErrorIs(t, err, ErrBad)
		}
	})
}
