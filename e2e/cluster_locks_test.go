package e2e

import (
	"bytes"
	"net"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestClusterChaos has the same fault on PostgreSQL.
func TestClusterIsNotLockedOutOfAMySQLCatalog(t *testing.T) {
	t.Parallel()
	b, catalog := openBank(t, sharedServer(t)), sharedServer(t).createDatabase(t, "DO 0")
	var stalling atomic.Bool
	held, released := make(chan struct{}), make(chan struct{})
	address := proxy(t, func(client net.Conn) {
		splice(t.Context(), client, catalog.server.Addr, nil, func(request []byte) bool {
			if bytes.HasSuffix(request, []byte("COMMIT")) && stalling.CompareAndSwap(true, false) {
				close(held)
				<-released
			}
			return true
		}, func([]byte) bool { return true })
	})
	n := newNode(t, b.database, settings{chunkRows: accounts})
	n.rewriteConfig(t, `warehouse: "./lake"`, asJSON(t, settingsMap{"warehouse": "./lake", "catalog": "mysql://root@" + address + "/" + catalog.name + "?tls=false"}))
	n.catchUp(t)
	stalling.Store(true)
	p, stopTransfers := n.start(t), b.keepTransferring(t)
	p.await(t, func() error {
		return expect(isClosed(held), "the node has not published both tables in one transaction")
	})
	stopTransfers()

	lock := func() error {
		return catalog.server.tryScript(t, catalog.name, "SET innodb_lock_wait_timeout = 1; SELECT * FROM iceberg_tables FOR UPDATE")
	}
	p.await(t, lock)
	close(released)
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	n.catchUp(t)
	require.Contains(t, n.succeed(t, "table", "verify"), "ledger")
}
