package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// Check tests what a source needs before it runs. It reads no row, takes no lock
// and changes nothing. Privileges are tried, since SHOW GRANTS hides those of roles.
func Check(ctx context.Context, config Config) []cdc.Finding {
	var list checklist
	if err := config.Validate(); err != nil {
		list.fail("source", err)
		return list
	}
	for _, own := range config.each() {
		if !own.Live() {
			list.checkFiles(own.BinlogFiles)
		} else if err := list.checkServer(ctx, own); err != nil {
			list.fail("connection", err)
		}
	}
	return list
}

// checklist gathers findings. Its check methods return only an error that ends the checking.
type checklist []cdc.Finding

func (l *checklist) pass(check, detail string) {
	*l = append(*l, cdc.Finding{Check: check, Verdict: cdc.Passed, Detail: detail})
}

func (l *checklist) warn(check, detail, remedy string) {
	*l = append(*l, cdc.Finding{Check: check, Verdict: cdc.Warned, Detail: detail, Remedy: remedy})
}

func (l *checklist) refuse(check, detail, remedy string) {
	*l = append(*l, cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: detail, Remedy: remedy})
}

func (l *checklist) fail(check string, err error) {
	detail, remedy := err.Error(), "try again, and if it persists see the server's error log"
	if problem, ok := errors.AsType[*cdc.Problem](err); ok && problem.Remedy != "" {
		detail, remedy = problem.Cause, problem.Remedy
	}
	l.refuse(check, detail, remedy)
}

func (l *checklist) checkServer(ctx context.Context, config Config) error {
	conn, patterns, err := config.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	settings, err := conn.Settings()
	if err != nil {
		return err
	}
	l.pass("connection", fmt.Sprintf("MySQL %s at %s, as user %s", settings["version"], conn.Address, conn.Address.User))

	tables, unmatched, err := matchTables(conn, patterns)
	if err != nil {
		return err
	}
	l.checkSettings(settings)
	if settings["log_bin"] == "ON" {
		if err := l.checkReplication(ctx, conn, tables); err != nil {
			return err
		}
	}
	for _, problem := range unmatched {
		l.warn("tables", problem.Cause, problem.Remedy)
	}
	size, err := l.checkTables(conn, settings, tables)
	if err != nil {
		return err
	}
	l.checkWorkload(size, config, conn.Retention(settings))
	servers, replica, err := config.addresses()
	for i := 1; i < len(servers); i++ {
		l.checkOther(ctx, checkFailover, servers[i], conn)
	}
	if replica != nil {
		l.checkOther(ctx, "replica", *replica, conn)
	}
	return err
}

func (l *checklist) checkSettings(settings server.Settings) {
	problems := settings.Unsuitable()
	for _, problem := range problems {
		l.fail("binlog settings", problem)
	}
	if len(problems) == 0 {
		l.pass("binlog settings", "the binlog holds whole rows")
	}
	if settings.GTIDs() {
		l.pass("GTIDs", "every transaction has one")
	} else {
		l.warn("GTIDs", "gtid_mode is not ON, so positions hold on this server only, and a snapshot locks each table for a moment",
			"set gtid_mode and enforce_gtid_consistency to ON if you can")
	}
}

func (l *checklist) checkReplication(ctx context.Context, conn *server.Conn, tables []cdc.TableName) error {
	end, err := conn.End()
	if server.Denied(err) {
		// Without a position the other privilege cannot be tried, so the remedy has both.
		l.refuse("replication grants", fmt.Sprintf("user %s may not ask where the binlog ends", conn.Address.User),
			"run: "+conn.Address.Grant("REPLICATION SLAVE, REPLICATION CLIENT", "*.*"))
		return nil
	}
	if err != nil {
		return err
	}
	if err := tryDump(ctx, conn.Address, end); err != nil {
		l.fail("replication grants", err)
	} else {
		l.pass("replication grants", "the user may read the binlog")
	}
	return l.checkBinlogFilters(conn, tables)
}

func tryDump(ctx context.Context, address server.Address, from cdc.Position) error {
	conn, err := server.Dial(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	dump, err := conn.Dump(from)
	if err == nil {
		_, err = dump.Next() // The server always starts by naming the file.
	}
	return err
}

// checkBinlogFilters finds databases whose changes the server leaves out of its binlog.
func (l *checklist) checkBinlogFilters(conn *server.Conn, tables []cdc.TableName) error {
	filter, err := conn.Filter()
	before := len(*l)
	for _, database := range databasesOf(tables) {
		if problem := filter.Check(database); problem != nil {
			l.fail("binlog settings", problem)
		}
	}
	if filter != (server.Filter{}) && len(*l) == before {
		l.warn("binlog filter", "the server has binlog-do-db or binlog-ignore-db, so DDL goes unlogged when a session's default database is left out",
			"restart it without them, or have migrations USE the database that they change")
	}
	return err
}

// databasesOf takes sorted tables.
func databasesOf(tables []cdc.TableName) []string {
	databases := make([]string, len(tables))
	for i, table := range tables {
		databases[i] = table.Namespace
	}
	return slices.Compact(databases)
}
