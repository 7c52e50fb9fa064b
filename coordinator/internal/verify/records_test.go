package verify

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func TestRecordsKeepTheLastResultWithoutValues(t *testing.T) {
	in, err := lake.Open(t.Context(), lake.Config{Warehouse: t.TempDir()})
	require.NoError(t, err)
	defer in.Close()
	result := Result{Table: cdc.TableName{Namespace: "..", Name: "a/b"}, Pipeline: "p", Summary: Summary{Outcome: Equal}}
	require.NoError(t, Save(in, result))
	result.Summary = Summary{Time: time.Unix(99, 0).UTC(), Outcome: Different, Missing: 1}
	result.Differences = []Difference{{Kind: Missing, Key: []Cell{{"email", "'ann@example.com'"}}}}
	require.NoError(t, Save(in, result))

	paths, err := in.List(recordFolder("p"))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	stored, err := in.Read(paths[0])
	require.NoError(t, err)
	require.NotContains(t, string(stored), "example.com")

	require.NoError(t, in.Post(recordFolder("p")+"/later.json", []byte(`{"format": 2, "table": "a.b", "outcome": "equal"}`)))
	last, err := Load(in, "p")
	require.NoError(t, err)
	require.Equal(t, map[cdc.TableName]Summary{result.Table: result.Summary}, last)
}
