package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

const (
	defaultName    = "weir"
	maxConnections = 4

	createTables = `CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL,
	table_namespace VARCHAR(255) NOT NULL,
	table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000),
	previous_metadata_location VARCHAR(1000),
	iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name))`
	createNamespaces = `CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL,
	namespace VARCHAR(255) NOT NULL,
	property_key VARCHAR(255) NOT NULL,
	property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key))`
	whereTable = " WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?"
)

// database is the registry in the tables of Iceberg's JDBC catalog.
type database struct {
	dialect
	db   *sql.DB
	name string
	// typed says that there is a column iceberg_type, which Iceberg Java adds only when asked to.
	typed bool
}

// dialect is what differs between servers.
type dialect struct {
	kind Kind
	// setup is the statements that create the catalog.
	setup []string
	// unlessPresent makes an INSERT of an existing key change no row.
	unlessPresent string
	numbered      bool
	// limitIdling has the server end the transaction at hand if its client falls silent, and endLimit undoes that afterwards.
	limitIdling, endLimit string
	lacksTable            func(error) bool
	explain               func(error) error
}

func openSQL(ctx context.Context, files *store.Store, config Config, create bool) (_ registry, err error) {
	d := &database{name: cmp.Or(config.Name, defaultName)}
	switch config.Kind() {
	case PostgreSQL:
		d.db, d.dialect, err = openPostgreSQL(config.URL)
	case MySQL:
		d.db, d.dialect, err = openMySQL(config.URL)
	default:
		d.db, d.dialect, err = openSQLite(config.URL, create)
	}
	if err != nil {
		return nil, err
	}
	err = call(ctx, files, "open", "", func(ctx context.Context) error {
		err := d.inspect(ctx)
		// Two first starts can collide, whatever IF NOT EXISTS says.
		for attempt := 0; create && err != nil && attempt < 6 && (attempt > 0 || d.lacksTable(err) || d.kind == SQLite); attempt++ {
			time.Sleep(time.Duration(attempt) * 20 * time.Millisecond)
			err = d.create(ctx)
		}
		if d.lacksTable(err) {
			return &cdc.Problem{Cause: fmt.Sprintf("there is no lake in the %s catalog yet", d.kind), Remedy: "start `weir run` first", Permanent: true, Err: ErrNoCatalog}
		}
		return d.explained(err)
	})
	if err != nil {
		_ = d.close() // Nothing is pending.
		return nil, err
	}
	return d, nil
}

func (d *database) create(ctx context.Context) error {
	for _, statement := range d.setup {
		if _, err := d.db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return d.inspect(ctx)
}

func (d *database) inspect(ctx context.Context) error {
	rows, err := d.db.QueryContext(ctx, "SELECT * FROM iceberg_tables WHERE 1 = 0")
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	d.typed = slices.Contains(columns, "iceberg_type")
	return cmp.Or(err, rows.Err())
}

func (d *database) explained(err error) error {
	if err == nil || errors.Is(err, ErrConflict) {
		return err
	}
	return d.explain(err)
}

// spell writes a statement's placeholders in the dialect.
func (d *database) spell(statement string) string {
	for n := 1; d.numbered && strings.Contains(statement, "?"); n++ {
		statement = strings.Replace(statement, "?", fmt.Sprint("$", n), 1)
	}
	return statement
}

func (d *database) onlyTables() string {
	if d.typed {
		return " AND COALESCE(iceberg_type, 'TABLE') = 'TABLE'"
	}
	return ""
}

func (d *database) atomic() bool { return true }
func (d *database) close() error { return d.db.Close() }

func (d *database) names(ctx context.Context) (names []cdc.TableName, err error) {
	rows, err := d.db.QueryContext(ctx, d.spell("SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = ?"+d.onlyTables()), d.name)
	if err != nil {
		return nil, d.explained(err)
	}
	defer rows.Close()
	for rows.Next() {
		var name cdc.TableName
		if err := rows.Scan(&name.Namespace, &name.Name); err != nil {
			return nil, d.explained(err)
		}
		names = append(names, name)
	}
	return names, d.explained(rows.Err())
}

func (d *database) locate(ctx context.Context, name cdc.TableName) (location string, err error) {
	var holder cdc.TableName
	err = d.db.QueryRowContext(ctx, d.spell("SELECT table_namespace, table_name, metadata_location FROM iceberg_tables"+whereTable),
		d.name, name.Namespace, name.Name).Scan(&holder.Namespace, &holder.Name, &location)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return "", fmt.Errorf("%w: %s", ErrNoTable, name)
	case err == nil && holder != name:
		return "", collision(d.kind, name, holder)
	}
	return location, d.explained(err)
}

func (d *database) forget(ctx context.Context, name cdc.TableName) error {
	_, err := d.db.ExecContext(ctx, d.spell("DELETE FROM iceberg_tables"+whereTable), d.name, name.Namespace, name.Name)
	return d.explained(err)
}
