package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const someServer = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

// stoppedPipeline leaves a lake whose log has shop.orders live and shop.users held,
// and returns a way to run commands on it and to list its requests.
func stoppedPipeline(t *testing.T) (weir func(line string) (code int, stdout, stderr string), requests func() []string) {
	folder := t.TempDir()
	config := filepath.Join(folder, "weir.yaml")
	require.NoError(t, os.WriteFile(config, []byte(`
listen: 127.0.0.1:0
lake: {warehouse: ./lake}
pipelines:
  - name: shop
    source:
      mysql: mysql://weir:${WEIR_TEST_UNSET}@127.0.0.1
      tables: ["shop.*"]
`), 0o600))
	warehouse, err := lake.Open(t.Context(), lake.Config{Warehouse: filepath.Join(folder, "lake")})
	require.NoError(t, err)
	t.Cleanup(func() { _ = warehouse.Close() })
	schemas, err := warehouse.Put("schemas.json", []byte(`{"shop.orders":{},"shop.users":{}}`))
	require.NoError(t, err)
	log, err := lineage.Open(t.Context(), warehouse, "shop")
	require.NoError(t, err)
	require.NoError(t, log.Append(t.Context(), &lineage.Checkpoint{
		Number: 1, Owner: lineage.Owner{Presence: "gone.lock"}, Schemas: schemas, Position: cdc.Position{ByGTID: true, GTIDs: someServer + ":1-5"},
		Tables: map[cdc.TableName]lineage.TableState{{Namespace: "shop", Name: "users"}: {Hold: lineage.Review{
			ID: "7f3a", Reason: lineage.Reason{Cause: "column age is dropped", Remedy: "answer it"}, OpenedAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		}}},
	}))
	weir = func(line string) (int, string, string) {
		return commandLine(t, append(strings.Fields(line), "-c", config)...)
	}
	return weir, func() []string {
		paths, err := warehouse.List("weir/pipelines/shop/requests")
		require.NoError(t, err)
		return paths
	}
}

func TestResyncLeavesARequest(t *testing.T) {
	weir, requests := stoppedPipeline(t)
	_, stdout, _ := weir("table resync shop.orders")
	require.Equal(t, "shop.orders will be read again. No node runs pipeline shop, so this waits for the next `weir run`.\n", stdout)

	_, stdout, _ = weir("table resync shop.users --json")
	var receipt struct{ ID, Kind, Table, Pipeline string }
	require.NoError(t, json.Unmarshal([]byte(stdout), &receipt))
	require.Equal(t, "reread shop.users shop", receipt.Kind+" "+receipt.Table+" "+receipt.Pipeline)
	require.Len(t, requests(), 2)
	require.Contains(t, requests()[1], receipt.ID)
}

func TestAReviewIsListedShownAndAnsweredOnce(t *testing.T) {
	weir, requests := stoppedPipeline(t)
	_, stdout, _ := weir("review list")
	require.Regexp(t, `\n7f3a +shop.users +shop +changes .* - +column age is dropped\n$`, stdout)
	_, stdout, _ = weir("status")
	require.Contains(t, stdout, "Table shop.users is held: column age is dropped; answer it")

	_, stdout, _ = weir("review approve 7f3a")
	require.Contains(t, stdout, "Review 7f3a of shop.users will be approved.")
	_, stdout, _ = weir("review show 7f3a")
	require.Regexp(t, `Opened: +2030-01-02 03:04:05 UTC\n(?s:.*)Answer: +approve`, stdout)
	_, stdout, _ = weir("review list --json")
	require.JSONEq(t, `[{"id":"7f3a","subject":"changes","cause":"column age is dropped","remedy":"answer it",
		"opened_at":"2030-01-02T03:04:05Z","pipeline":"shop","table":"shop.users","answer":"approve"}]`, stdout)

	code, _, stderr := weir("review reject 7f3a")
	require.Equal(t, exitFailure, code)
	require.Contains(t, stderr, `has the answer "approve" already`)
	require.Len(t, requests(), 1)
}

func TestWaitReturnsOnceTheSetIsPublished(t *testing.T) {
	weir, _ := stoppedPipeline(t)
	code, stdout, stderr := weir("table wait shop.orders --json --gtid " + someServer + ":2-5")
	require.Zero(t, code, stderr)
	require.JSONEq(t, `{"pipeline":"shop","checkpoint":1,"position":"`+someServer+`:1-5"}`, stdout)
}

func TestRequestsThatCannotBeMetSayWhy(t *testing.T) {
	weir, requests := stoppedPipeline(t)
	for _, c := range []struct {
		line, want string
		code       int
	}{
		{"table resync", "the table is missing", exitUsage},
		{"table resync orders", "write database.table", exitUsage},
		{"table resync shop.order", "no pipeline follows shop.order; the nearest is shop.orders", exitFailure},
		{"table resync shop.orders --pipeline shoe", `there is no pipeline "shoe"; choose from shop`, exitFailure},
		{"review approve", "the review's id is missing", exitUsage},
		{"review show 1234", `there is no open review "1234"`, exitFailure},
		{"review reject 1234", `there is no open review "1234"`, exitFailure},
		{"table wait shop.orders", "--gtid needs a set", exitUsage},
		{"table wait shop.orders --gtid nonsense", "GTID", exitFailure},
		{"table wait --gtid " + someServer + ":9", "shop.users is held: column age is dropped", exitFailure},
		{"table wait shop.other --gtid " + someServer + ":1", "pipeline shop does not follow shop.other", exitFailure},
		{"table wait shop.orders --timeout 1ms --gtid " + someServer + ":6", ":1-5\"; no node runs pipeline shop", exitFailure},
	} {
		code, stdout, stderr := weir(c.line)
		require.Contains(t, stderr, c.want, c.line)
		require.Equal(t, c.code, code, c.line)
		require.Empty(t, stdout, c.line)
	}
	require.Empty(t, requests())
}
