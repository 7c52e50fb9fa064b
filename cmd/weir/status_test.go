package main

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

func busyPipeline(now time.Time) coordinator.PipelineStatus {
	return coordinator.PipelineStatus{
		Name: "shop", State: "running", Version: "0123456789ab", Checkpoint: 42, Position: "binlog.000002:4",
		CommittedAt: now.Add(-3 * time.Second), SourceTime: now.Add(-2 * time.Minute),
		Tables: []coordinator.TableStatus{
			{Name: cdc.TableName{Namespace: "shop", Name: "a\tb"}, Condition: "paused", Cause: "it\nchanged", Remedy: "change it back"},
			{Name: cdc.TableName{Namespace: "shop", Name: "items"}, Condition: "live"},
			{Name: cdc.TableName{Namespace: "shop", Name: "orders"}, Condition: "stale", Read: &cdc.ReadProgress{Rows: 1000, EstimatedRows: 4000}},
		},
	}
}

func TestStatusForPeople(t *testing.T) {
	now := time.Now()
	status := coordinator.Status{Warehouse: "/srv/lake", Pipelines: []coordinator.PipelineStatus{
		{Name: "crm", State: "failed", Problem: "the password is wrong; correct it"}, busyPipeline(now),
	}}
	var last coordinator.Comparison
	last.Time, last.Outcome, last.Missing, last.Equal = now.Add(-2*time.Hour), "different", 1, 7
	status.Pipelines[1].Tables[1].Verified = &last.Summary
	require.Equal(t, `Warehouse:  /srv/lake
Node:       none answered, so this is read from the lake

PIPELINE  STATE    VERSION       CHECKPOINT  COMMITTED      SOURCE TIME    POSITION
crm       failed   -             0           -              -              -
shop      running  0123456789ab  42          3 seconds ago  2 minutes ago  binlog.000002:4

TABLE        PIPELINE  CONDITION  READ                        VERIFIED
shop.a\tb    shop      paused     -                           -
shop.items   shop      live       -                           different, 2 hours ago
shop.orders  shop      stale      1,000 of ~4,000 rows (25%)  -

Pipeline crm: the password is wrong; correct it
Table shop.a\tb is paused: it\nchanged; change it back
Table shop.items was last verified as different: 1 missing, 7 matching
`, formatStatus(status, now))
	require.Contains(t, formatStatus(coordinator.Status{Refused: true}, now), "it wants one of the tokens")
}

func TestStatusNeedsNoNodeNoLakeAndNoSecret(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "weir.yaml")
	const file = "listen: 127.0.0.1:0\nlake: {warehouse: lake}\npipelines: [{name: shop, source: {mysql: '${WEIR_TEST_NEVER_SET}', tables: [a.b]}}]"
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	code, stdout, stderr := commandLine(t, "status", "--json", "-c", path)
	require.Zero(t, code, stderr)
	require.JSONEq(t, `{"warehouse": `+strconv.Quote(filepath.Join(folder, "lake"))+`, "node": null, "pipelines": [{
		"name": "shop", "state": "stopped", "checkpoint": 0, "epoch": 0, "tables": [], "dead_letters": 0,
		"totals": {"inserts": 0, "updates": 0, "deletes": 0, "snapshot_rows": 0, "dead_letters": 0, "checkpoints": 0, "staged_bytes": 0, "retries": 0}}]}`, stdout)
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, entries, 1, "status wrote something")
}
