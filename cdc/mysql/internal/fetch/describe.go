package fetch

import (
	"context"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/server"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// Description is a table as it is at a position.
type Description struct {
	At cdc.Position
	// Definition is nil if there is no such table.
	Definition *tabledef.Table
	Size       server.Size
}

// Describe calls found before any DDL can follow the description's position.
func (p *Pool) Describe(ctx context.Context, table cdc.TableName, found func(Description)) error {
	return p.Use(ctx, func(conn *server.Conn) (err error) {
		var d Description
		// The query reads no row, but holds the table's metadata lock until the commit.
		err = conn.Exec("START TRANSACTION", "SELECT * FROM "+server.QuoteTable(table)+" LIMIT 0")
		if err == nil {
			d.Definition, err = Definition(conn, p.Settings, table)
		}
		switch {
		case server.Denied(err):
			return &cdc.Problem{
				Cause:  fmt.Sprintf("user %s may not read all of it", p.Address.User),
				Remedy: "run: " + p.Address.Grant("SELECT", server.QuoteTable(table)), Permanent: true, Err: err,
			}
		case err != nil && !server.Missing(err):
			return err
		}
		filter, err := conn.Filter()
		if err == nil && d.Definition != nil {
			err = filter.Check(table.Namespace)
		}
		if err != nil {
			return err
		}
		if d.At, err = conn.End(); err != nil {
			return err
		}
		if d.Size, err = conn.EstimateSize(table); err != nil {
			return err
		}
		found(d)
		return conn.Exec("COMMIT")
	})
}

// Definition returns a table's present definition.
func Definition(conn *server.Conn, settings server.Settings, table cdc.TableName) (*tabledef.Table, error) {
	statement, err := conn.ShowCreate(table)
	if err != nil {
		return nil, err
	}
	session := Session(settings)
	session.Database = table.Namespace
	return ddl.ParseCreateTable(statement, session)
}

// Session returns what a server's settings say of any statement's session.
func Session(settings server.Settings) ddl.Session {
	return ddl.Session{
		ServerVersion: settings.Version(), MariaDB: settings.MariaDB(),
		ServerCharset: settings["character_set_server"], LowerCaseNames: settings["lower_case_table_names"] == "1",
	}
}
