package e2e

import (
	"bytes"
	"context"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// catalogTap is what the proxies before a PostgreSQL catalog have seen, and are to do.
type catalogTap struct {
	mutex sync.Mutex
	traps []*trap
	// commits counts, by table and node, the updates that the catalog took.
	commits map[[2]string]int
	// refused counts those of logs whose condition failed.
	refused int
}

// statement is a step of a commit to the catalog.
type statement struct {
	node string
	// table is "namespace.name", and empty in a BEGIN or COMMIT.
	table string
	// begins and ends say that nothing of the commit comes before it, and after it.
	begins, ends bool
}

// appendsTo is also true of the logs of a pipeline's other tasks. No name stands for any.
func (s statement) appendsTo(pipeline string) bool {
	return (strings.HasPrefix(s.table, "weir.log_") || strings.HasPrefix(s.table, "weir.task")) && strings.HasSuffix(s.table, pipeline)
}

// trap catches one statement. It holds that back until it is released, or else drops the reply.
type trap struct {
	wanted func(statement) bool
	holds  bool
	// caught is set when sprung is closed.
	caught           statement
	sprung, released chan struct{}
}

func (c *catalogTap) set(holds bool, wanted func(statement) bool) *trap {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	set := &trap{wanted: wanted, holds: holds, sprung: make(chan struct{}), released: make(chan struct{})}
	c.traps = append(c.traps, set)
	return set
}

// release reports whether the trap had caught anything.
func (c *catalogTap) release(set *trap) (sprung bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	close(set.released)
	sprung = !slices.Contains(c.traps, set)
	c.traps = where(c.traps, func(other *trap) bool { return other != set })
	return sprung
}

func (c *catalogTap) spring(s statement) *trap {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	i := slices.IndexFunc(c.traps, func(set *trap) bool { return set.wanted(s) })
	if i < 0 {
		return nil
	}
	found := c.traps[i]
	c.traps, found.caught = slices.Delete(c.traps, i, i+1), s
	close(found.sprung)
	return found
}

func (c *catalogTap) count(s statement, reply []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if bytes.Contains(reply, []byte("UPDATE 1\x00")) {
		c.commits[[2]string{s.table, s.node}]++
	} else if bytes.Contains(reply, []byte("UPDATE 0\x00")) && s.appendsTo("") {
		c.refused++
	}
}

// commitsTo counts those that some nodes have made to a table.
func (c *catalogTap) commitsTo(table string, by []*member) (count int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, m := range by {
		count += c.commits[[2]string{table, m.name}]
	}
	return count
}

func (c *catalogTap) refusedAppends() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.refused
}

// The driver sends a statement and its arguments in one piece. The first of those is the new metadata file.
var updatedTable = regexp.MustCompile(`(?s)UPDATE iceberg_tables .*?/([^/]+)/([^/]+)/metadata/`)

// relay serves one connection of a node.
func (c *catalogTap) relay(ctx context.Context, node string, way *route, client net.Conn, address string) {
	var inTransaction bool
	var loseReply atomic.Bool
	var last atomic.Value
	last.Store(statement{})
	splice(ctx, client, address, nil, func(request []byte) bool {
		if !way.requests.pass(ctx) {
			return false
		}
		s := statement{node: node}
		switch table := updatedTable.FindSubmatch(request); {
		case table != nil:
			s.table, s.begins, s.ends = string(table[1])+"."+string(table[2]), !inTransaction, !inTransaction
		case bytes.HasSuffix(request, []byte("begin\x00")):
			s.begins, inTransaction = true, true
		case bytes.HasSuffix(request, []byte("commit\x00")):
			s.ends, inTransaction = true, false
		default:
			inTransaction = inTransaction && !bytes.HasSuffix(request, []byte("rollback\x00"))
			return true
		}
		last.Store(s)
		if set := c.spring(s); set != nil && set.holds {
			select {
			case <-set.released:
			case <-ctx.Done():
			}
		} else if set != nil {
			loseReply.Store(true)
		}
		return true
	}, func(reply []byte) bool {
		c.count(last.Load().(statement), reply)
		return !loseReply.Load() && way.replies.pass(ctx)
	})
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
