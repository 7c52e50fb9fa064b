package worker

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestOldKeysAreSweptUnlessTheirRequestWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.NoError(t, r.catchUp(newTeller(countingStory(orders, 1))))
	stage := func(waits bool) string {
		ids := &cdc.Schema{Columns: keyed.Columns[:1], Key: keyed.Key}
		id := r.submit(cdc.Request{Kind: cdc.Repair, Table: orders, Keys: batchOf(orders, ids, "+7")}).ID
		if !waits {
			require.NoError(t, os.Remove(filepath.Join(r.warehouse, "weir/pipelines/shop/requests", id+".json")))
		}
		return "weir/pipelines/shop/request_keys/" + id + ".parquet"
	}
	stray, wanted := stage(false), stage(true)
	leftAfterSweep := func(orphanAge time.Duration) []string {
		settings := keepNothing()
		settings.OrphanAge = orphanAge
		require.NoError(t, r.standIn(Config{Maintenance: settings}).Run(t.Context()))
		return r.filesIn("request_keys")
	}
	require.Equal(t, []string{stray, wanted}, leftAfterSweep(time.Hour))
	require.Equal(t, []string{wanted}, leftAfterSweep(0))
}
