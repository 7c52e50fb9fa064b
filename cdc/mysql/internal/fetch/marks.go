package fetch

import (
	"context"
	"fmt"
	"strconv"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// awaitVisible returns once a query sees every change to a table up to low. The
// binlog sends a transaction a moment before the engine shows it.
func (p *Pool) awaitVisible(ctx context.Context, conn *server.Conn, table cdc.TableName, low cdc.Position) error {
	onSource := conn.Address.String() == p.Address.String()
	switch {
	case onSource && conn.MariaDB():
		return awaitSnapshotPosition(ctx, conn, binlog.MarkOf(low.File, low.Offset))
	case onSource && !low.ByGTID:
		if err := lock(conn, table, true); err != nil {
			return err
		}
		return conn.Exec("UNLOCK TABLES")
	case !low.ByGTID:
		return &cdc.Problem{Cause: "a replica can be read only where the source has GTIDs", Remedy: "set gtid_mode to ON, or remove `reread.replica`", Permanent: true}
	}
	seen, err := conn.AwaitGTIDs(low.GTIDs)
	if err == nil && !seen {
		return &cdc.Problem{Cause: fmt.Sprintf("%s has not yet applied what the binlog has sent", conn.Address), Remedy: "let its replication catch up"}
	}
	return err
}

func awaitSnapshotPosition(ctx context.Context, conn *server.Conn, low binlog.Mark) error {
	for range 1000 {
		if err := conn.Exec("START TRANSACTION WITH CONSISTENT SNAPSHOT"); err != nil {
			return err
		}
		shown, err := snapshotPosition(conn)
		if err != nil {
			return err
		}
		if err := conn.Exec("COMMIT"); err != nil || shown.Compare(low) >= 0 {
			return err
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return &cdc.Problem{Cause: fmt.Sprintf("%s has not yet committed what its binlog has sent", conn.Address), Remedy: "check its semi-synchronous replicas"}
}

// snapshotPosition is where MariaDB's binlog was when the connection's snapshot was opened.
func snapshotPosition(conn *server.Conn) (binlog.Mark, error) {
	status, err := conn.Query(`SHOW STATUS LIKE 'binlog\_snapshot\_%'`)
	if len(status) != 2 {
		return binlog.Mark{}, err
	}
	offset, err := strconv.ParseInt(status[1][1], 10, 64)
	return binlog.MarkOf(status[0][1], offset), err
}

// lock waits for a table's writers, and keeps others out until UNLOCK TABLES. Steady
// writers can starve a read lock. A lock that is only held briefly then goes ahead of
// them as a write lock, which keeps readers out too.
//
// FLUSH TABLES … WITH READ LOCK is not used. InnoDB stops its purge for it, with no
// timeout, and with DDL waiting on the table that deadlocks the server.
func lock(conn *server.Conn, table cdc.TableName, briefly bool) error {
	statement := "LOCK TABLES " + server.QuoteTable(table)
	err := conn.Exec(statement + " READ")
	if briefly && server.Code(err) == protocol.ER_LOCK_WAIT_TIMEOUT {
		if again := conn.Exec(statement + " WRITE"); server.Code(again) != protocol.ER_OPTION_PREVENTS_STATEMENT {
			err = again
		}
	}
	switch {
	case server.Denied(err):
		return &cdc.Problem{
			Cause:  fmt.Sprintf("user %s may not take the brief lock that is needed without a key or without GTIDs", conn.Address.User),
			Remedy: "run: " + conn.Address.Grant("LOCK TABLES", server.QuoteName(table.Namespace)+".*"), Permanent: true, Err: err,
		}
	case server.Code(err) == protocol.ER_LOCK_WAIT_TIMEOUT:
		return &cdc.Problem{
			Cause:  "open transactions keep Weir from the brief lock that is needed without a key or without GTIDs",
			Remedy: "end long and prepared transactions on the table", Err: err,
		}
	}
	return err
}

// awaitLag returns once the server is close enough behind its own source.
func (p *Pool) awaitLag(ctx context.Context, conn *server.Conn) error {
	for p.MaxLag > 0 {
		if lag, err := conn.Lag(); err != nil || lag <= p.MaxLag {
			return err
		}
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
