package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"syscall"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/weir/weir/cdc"
)

const catalogName = "weir"

const schema = `
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL,
	table_namespace VARCHAR(255) NOT NULL,
	table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000),
	previous_metadata_location VARCHAR(1000),
	iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL,
	namespace VARCHAR(255) NOT NULL,
	property_key VARCHAR(255) NOT NULL,
	property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key))`

func (c *Catalog) createSchema(ctx context.Context) error {
	// Switching to WAL ignores busy_timeout, so two first starts can collide.
	for attempt := 0; ; attempt++ {
		_, err := c.db.ExecContext(ctx, schema)
		if primaryCode(err) != codes.SQLITE_BUSY || attempt == 5 {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (c *Catalog) selectNames(ctx context.Context) ([]cdc.TableName, error) {
	rows, err := c.db.QueryContext(ctx, `SELECT table_namespace, table_name FROM iceberg_tables
		WHERE catalog_name = ? AND COALESCE(iceberg_type, 'TABLE') = 'TABLE' ORDER BY 1, 2`, catalogName)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var names []cdc.TableName
	for rows.Next() {
		var name cdc.TableName
		if err := rows.Scan(&name.Namespace, &name.Name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}

func (c *Catalog) selectLocation(ctx context.Context, name cdc.TableName) (location string, err error) {
	err = c.db.QueryRowContext(ctx, `SELECT metadata_location FROM iceberg_tables
		WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?`, catalogName, name.Namespace, name.Name).Scan(&location)
	if errors.Is(err, sql.ErrNoRows) {
		return "", fmt.Errorf("%w: %s", ErrNoTable, name)
	}
	return location, err
}

// swap points a table at the metadata next if it points at previous, or, when
// previous is empty, if it does not exist. Every guarantee of Weir rests on this.
func swap(ctx context.Context, tx *sql.Tx, name cdc.TableName, previous, next string) error {
	var result sql.Result
	var err error
	if previous != "" {
		result, err = tx.ExecContext(ctx, `UPDATE iceberg_tables
			SET metadata_location = ?, previous_metadata_location = metadata_location
			WHERE catalog_name = ? AND table_namespace = ? AND table_name = ? AND metadata_location = ?`,
			next, catalogName, name.Namespace, name.Name, previous)
	} else if _, err = tx.ExecContext(ctx, `INSERT OR IGNORE INTO iceberg_namespace_properties VALUES (?, ?, 'exists', 'true')`,
		catalogName, name.Namespace); err == nil {
		result, err = tx.ExecContext(ctx, `INSERT OR IGNORE INTO iceberg_tables VALUES (?, ?, ?, ?, NULL, 'TABLE')`,
			catalogName, name.Namespace, name.Name, next)
	}
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		return fmt.Errorf("%w: %s", ErrConflict, name)
	}
	return err
}

func primaryCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return codes.SQLITE_OK
}

func (c *Catalog) explain(err error) error {
	problem := func(permanent bool, fault, remedy string) error {
		return &cdc.Problem{Cause: fmt.Sprintf("the catalog %s %s", c.path, fault), Remedy: remedy, Permanent: permanent, Err: err}
	}
	switch primaryCode(err) {
	case codes.SQLITE_FULL:
		return errors.Join(syscall.ENOSPC, err)
	case codes.SQLITE_IOERR:
		return problem(false, fmt.Sprintf("cannot be read or written (%v)", err), "check that its disk is healthy and not full")
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return problem(false, "is locked by another process", "end that process's transaction")
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return problem(true, "is damaged, or is not a SQLite database", "restore it from a backup of the warehouse")
	case codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY, codes.SQLITE_PERM:
		return problem(true, "cannot be opened for writing", "let this user write it and its folder")
	}
	return err
}
