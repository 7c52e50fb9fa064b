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
		WHERE table_type = 'BASE TABLE' AND table_schema NOT IN ('mysql', 'sys', 'performance_schema')`)
	tables := make([]cdc.TableName, len(rows))
	for i, row := range rows {
		tables[i] = cdc.TableName{Namespace: row[0], Name: row[1]}
	}
	slices.SortFunc(tables, cdc.TableName.Compare)
	return tables, err
}

// DatabaseCharsets returns each database's default character set.
func (c *Conn) DatabaseCharsets() (map[string]string, error) {
	rows, err := c.Query("SELECT schema_name, default_character_set_name FROM information_schema.schemata")
	charsets := map[string]string{}
	for _, row := range rows {
		charsets[row[0]] = row[1]
	}
	return charsets, err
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

// EstimateRows returns the server's guess at a table's size.
func (c *Conn) EstimateRows(table cdc.TableName) (int64, error) {
	rows, err := c.Query(fmt.Sprintf("SELECT table_rows FROM information_schema.tables WHERE table_schema = %s AND table_name = %s",
		quoteText(table.Namespace), quoteText(table.Name)))
	if len(rows) == 0 {
		return 0, err
	}
	estimate, _ := strconv.ParseInt(rows[0][0], 10, 64) // NULL means that there is no guess.
	return estimate, err
}

// QuoteTable makes a table's name safe in a statement.
func QuoteTable(table cdc.TableName) string {
	return QuoteName(table.Namespace) + "." + QuoteName(table.Name)
}

func quoteText(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }
