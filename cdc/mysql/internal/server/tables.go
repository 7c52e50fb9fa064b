package server

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/cdc"
)

// Tables returns the base tables that the user can see outside the server's own databases, sorted.
func (c *Conn) Tables() ([]cdc.TableName, error) {
	rows, err := c.Query(`SELECT table_schema, table_name FROM information_schema.tables
		WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema NOT IN ('mysql', 'sys', 'performance_schema')`)
	tables := make([]cdc.TableName, len(rows))
	for i, row := range rows {
		tables[i] = cdc.TableName{Namespace: row[0], Name: row[1]}
	}
	slices.SortFunc(tables, cdc.TableName.Compare)
	return tables, err
}

// DatabaseCollations returns each database's default collation.
func (c *Conn) DatabaseCollations() (map[string]string, error) {
	rows, err := c.Query("SELECT schema_name, default_collation_name FROM information_schema.schemata")
	collations := map[string]string{}
	for _, row := range rows {
		collations[row[0]] = row[1]
	}
	return collations, err
}

// ShowCreate returns a table's CREATE TABLE statement. It waits for DDL that is
// committing, so it is never older than an event that the binlog has sent.
func (c *Conn) ShowCreate(table cdc.TableName) (string, error) {
	rows, err := c.Query("SHOW CREATE TABLE " + QuoteTable(table))
	if err != nil {
		return "", err
	}
	if len(rows) != 1 || len(rows[0]) != 2 {
		return "", &cdc.Problem{Cause: table.String() + " is not a base table", Remedy: "leave it out of `tables`", Permanent: true}
	}
	return rows[0][1], nil
}

// Size is the server's guess at a table's size. It is zero where there is none.
type Size struct{ Rows, Bytes int64 }

// EstimateSize returns a table's size from its statistics.
func (c *Conn) EstimateSize(table cdc.TableName) (size Size, err error) {
	rows, err := c.Query(fmt.Sprintf("SELECT table_rows, data_length FROM information_schema.tables WHERE table_schema = %s AND table_name = %s",
		QuoteText(table.Namespace), QuoteText(table.Name)))
	if len(rows) > 0 {
		size.Rows, _ = strconv.ParseInt(rows[0][0], 10, 64)
		size.Bytes, _ = strconv.ParseInt(rows[0][1], 10, 64)
	}
	return size, err
}

// QuoteTable makes a table's name safe in a statement.
func QuoteTable(table cdc.TableName) string {
	return QuoteName(table.Namespace) + "." + QuoteName(table.Name)
}

// QuoteText makes a string safe in a statement.
func QuoteText(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }
