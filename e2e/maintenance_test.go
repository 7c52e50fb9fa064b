package e2e

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type listedTable struct {
	Condition, Match, Snapshot string
	CompleteTo                 time.Time `json:"complete_to"`
	Rows                       int
	DeletedRows                int `json:"deleted_rows"`
	DataFiles                  int `json:"data_files"`
}

// listed returns the node's only table.
func (n *node) listed(t *testing.T, flags ...string) listedTable {
	t.Helper()
	var views []struct{ Tables []listedTable }
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, append([]string{"table", "list", "--json"}, flags...)...)), &views))
	require.Len(t, views[0].Tables, 1)
	return views[0].Tables[0]
}

func TestTablesAreListedAndCompactedWithAndWithoutANode(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE notes (id INT PRIMARY KEY, body TEXT); INSERT INTO notes VALUES (1, 'a'), (2, 'b'), (3, 'c')")
	began, n := time.Now(), newNode(t, d, settings{})
	n.catchUp(t)
	first := n.listed(t, "--checkpoint", "latest")
	assert.Equal(t, []any{"live", "exact", 3}, []any{first.Condition, first.Match, first.Rows})
	assert.WithinRange(t, first.CompleteTo, began.Add(-2*time.Second), time.Now(), "an idle source's first snapshot has a time too")

	d.run(t, "UPDATE notes SET body = 'A' WHERE id = 1")
	n.catchUp(t)
	assert.Regexp(t, `notes +check +live +3 +3 .* 25\.0% `, n.succeed(t, "table", "list"))
	assert.Regexp(t, `notes +3 -> 1 .* 25\.0% -> 0\.0%`, n.succeed(t, "table", "compact"))
	assert.Contains(t, n.fail(t, "table", "compact", d.name+".note"), "the nearest is "+d.name+".notes")
	requireEqual(t, d, n)

	n.configure(t, d, settings{pipelineKeys: []string{
		`tables: [{match: "DB.notes", partition_by: ["truncate(2, id)"], publish_interval: 100000h}]`,
		"maintenance: {snapshot_retention: 1s, journal_retention: 1s}",
	}})
	fetched, p := d.rowsFetched(t), n.start(t)
	p.awaitState(t, "running")
	for _, body := range []string{"x", "y"} {
		d.run(t, fmt.Sprintf("UPDATE notes SET body = '%s' WHERE id = 2", body))
		n.succeed(t, "table", "wait", "--gtid", d.server.value(t, "SELECT @@gtid_executed"))
	}
	assert.LessOrEqual(t, d.rowsFetched(t)-fetched, 2, "the new settings had the table read again")
	n.succeed(t, "table", "compact", d.name+".notes")
	last := n.listed(t)
	assert.Equal(t, []int{3, 0, 2}, []int{last.Rows, last.DeletedRows, last.DataFiles})
	p.await(t, func() error {
		if n.try(t, "table", "scan", d.name+".notes", "--snapshot", first.Snapshot).code == 0 {
			return fmt.Errorf("snapshot %s has not expired", first.Snapshot)
		}
		return nil
	})
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	requireEqual(t, d, n)
}
