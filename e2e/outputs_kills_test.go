package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// tally writes to a table of counters, and knows each key's messages without asking Weir.
type tally struct {
	outlet
	draw   *rand.Rand
	values map[int]int
	want   map[string][]string
	nextID int
}

func newTally(t *testing.T, rows int) *tally {
	t.Helper()
	sql := fmt.Sprintf("SET cte_max_recursion_depth = %d; CREATE TABLE counters (id INT PRIMARY KEY, n INT); INSERT INTO counters %s i, 0 FROM n", rows, series(rows))
	c := &tally{newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, sql)), seeded(t), map[int]int{}, map[string][]string{}, rows + 1}
	for id := 1; id <= rows; id++ {
		c.values[id] = 0
		c.expect(id, "r NULL 0")
	}
	return c
}

func (c *tally) expect(id int, messages ...string) {
	key := fmt.Sprintf(`{"id":%d}`, id)
	c.want[key] = append(c.want[key], messages...)
}

// write updates a quarter of the rows twice, and inserts, deletes and moves some.
func (c *tally) write(t *testing.T) {
	t.Helper()
	quarter, gone, moved := c.draw.IntN(4), c.draw.IntN(c.nextID), c.draw.IntN(c.nextID)
	update := fmt.Sprintf("UPDATE counters SET n = n + 1 WHERE id %% 4 = %d;", quarter)
	c.run(t, update+update+fmt.Sprintf("DELETE FROM counters WHERE id = %d; UPDATE counters SET id = %d WHERE id = %d; INSERT INTO counters VALUES (%d, 0)", gone, c.nextID, moved, c.nextID+1))
	for id, n := range c.values {
		if id%4 == quarter {
			c.values[id] = n + 2
			c.expect(id, fmt.Sprintf("u %d %d", n, n+1), fmt.Sprintf("u %d %d", n+1, n+2))
		}
	}
	for i, id := range []int{gone, moved} {
		if n, there := c.values[id]; there {
			delete(c.values, id)
			if c.expect(id, fmt.Sprintf("d %d NULL", n), "x NULL NULL"); i == 1 {
				c.values[c.nextID] = n
				c.expect(c.nextID, fmt.Sprintf("c NULL %d", n))
			}
		}
	}
	c.values[c.nextID+1] = 0
	c.expect(c.nextID+1, "c NULL 0")
	c.nextID += 2
}

// awaitRecords returns as soon as more is written to the topic than markers, which is mostly within a transaction.
func (c *tally) awaitRecords(t *testing.T, p *process, before int64) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		if _, now := c.ends(t, "counters"); now > before+20 {
			return
		}
		p.requireAlive(t)
		require.True(t, time.Now().Before(deadline), "nothing is sent")
	}
}

// judge returns how many messages a consumer has seen, and how many offsets the topic has.
func (c *tally) judge(t *testing.T) (seen, offsets int64) {
	t.Helper()
	got, partitions := map[string][]string{}, map[string]int32{}
	c.consume(t, "counters", func(record *kgo.Record) {
		m := parseSent(t, "debezium", record)
		if partition, known := partitions[m.key]; known {
			require.Equal(t, partition, record.Partition, m.key)
		}
		got[m.key], partitions[m.key] = append(got[m.key], cmp.Or(m.op, "x")+" "+cellsOf(m.before, "n")+" "+cellsOf(m.after, "n")), record.Partition
		seen++
	})
	var wrong []string
	for key, want := range c.want {
		if got, want := strings.Join(got[key], ", "), strings.Join(want, ", "); got != want {
			wrong = append(wrong, fmt.Sprintf("%s has %s\nand not %s", key, got, want))
		}
	}
	assert.Empty(t, wrong[:min(len(wrong), 1)], "%d of %d keys have other messages than they should", len(wrong), len(c.want))
	assert.Len(t, got, len(c.want))
	_, offsets = c.ends(t, "counters")
	return seen, offsets
}

func TestStatefulOutputSendsEachChangeOnceThroughKills(t *testing.T) {
	t.Parallel()
	// A snapshot of the larger table takes several transactions.
	kills, c := quickOrLong(4, *kafkaKills), newTally(t, quickOrLong(2000, 12_000))
	s := c.with("format: debezium")
	s.chunkRows = 5000
	n := newNode(t, c.database, s)
	for run := range kills {
		_, before := c.ends(t, "counters")
		if run > 0 { // Once any row is sent, the table has been read.
			c.write(t)
		}
		p := n.start(t)
		// Any moment must do. Most are just after a write to the topic, and some are while the node recovers.
		if run%5 == 3 {
			time.Sleep(time.Duration(c.draw.IntN(400)) * time.Millisecond)
		} else if c.awaitRecords(t, p, before); run%2 == 1 {
			time.Sleep(time.Duration(c.draw.IntN(300)) * time.Millisecond)
		}
		if p.stop(t, syscall.SIGKILL); c.draw.IntN(3) == 0 && n.hasDisk() {
			n.loseDisk(t)
		}
	}
	n.catchUp(t)
	seen, offsets := c.judge(t)
	t.Logf("%d kills: %d messages of %d keys; %d more offsets are aborted records and markers", kills, seen, len(c.want), offsets-seen)
	if *long {
		assert.Greater(t, offsets-seen, int64(100*kills), "the kills have missed the transactions")
	}
}

func TestStatefulOutputOfAPausedOwnerDoublesNothing(t *testing.T) {
	t.Parallel()
	c := newTally(t, 2000)
	s := c.with("format: debezium", "takeover_after: 2s")
	s.chunkRows = 5000
	first := newNode(t, c.database, s)
	first.catchUp(t)
	s.warehouse = first.warehouse
	nodes, owner := []*node{first, newNode(t, c.database, s)}, first.start(t)
	for round := range quickOrLong(1, 5) {
		_, before := c.ends(t, "counters")
		c.write(t)
		c.awaitRecords(t, owner, before)
		require.NoError(t, owner.command.Process.Signal(syscall.SIGSTOP))
		_, before = c.ends(t, "counters")
		c.write(t)
		successor := nodes[(round+1)%2].start(t)
		successor.await(t, func() error { return expect(strings.Contains(successor.output(t), "took over"), "it stands by") })
		c.awaitRecords(t, successor, before)
		require.NoError(t, owner.command.Process.Signal(syscall.SIGCONT))
		c.write(t)
		select {
		case <-owner.exited:
		case <-time.After(patience):
			t.Fatal("the former owner goes on")
		}
		owner = successor
	}
	require.Zero(t, owner.stop(t, syscall.SIGTERM))
	first.catchUp(t)
	c.judge(t)
}
