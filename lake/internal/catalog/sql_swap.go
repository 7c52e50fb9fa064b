package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

type executor interface {
	ExecContext(ctx context.Context, statement string, arguments ...any) (sql.Result, error)
}

func (d *database) swap(ctx context.Context, moves []move) (err error) {
	defer func() { err = d.explained(err) }()
	for _, m := range moves {
		if m.previous != "" {
			continue
		}
		const insert = "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) VALUES (?, ?, 'exists', 'true') "
		if _, err := d.db.ExecContext(ctx, d.spell(insert+d.unlessPresent), d.name, m.next.Name.Namespace); err != nil {
			return err
		}
	}
	if len(moves) == 1 {
		return d.move(ctx, d.db, moves[0])
	}
	return d.moveTogether(ctx, moves)
}

func (d *database) moveTogether(ctx context.Context, moves []move) error {
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer d.release(ctx, conn)
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It does nothing after a commit.
	if d.limitIdling != "" {
		if _, err := tx.ExecContext(ctx, d.limitIdling); err != nil {
			return err
		}
	}
	// In one order, so that two writers cannot deadlock.
	for _, m := range slices.SortedFunc(slices.Values(moves), func(a, b move) int { return a.next.Name.Compare(b.next.Name) }) {
		if err := d.move(ctx, tx, m); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func (d *database) release(ctx context.Context, conn *sql.Conn) {
	if d.endLimit != "" {
		_, _ = conn.ExecContext(ctx, d.endLimit) // If that fails the server soon closes it, which the pool notices.
	}
	_ = conn.Close() // Nothing is pending.
}

func (d *database) move(ctx context.Context, on executor, m move) error {
	name := m.next.Name
	statement := "UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = ?" + whereTable + " AND metadata_location = ?"
	arguments := []any{m.next.Location, m.previous, d.name, name.Namespace, name.Name, m.previous}
	if m.previous == "" {
		columns, values := "catalog_name, table_namespace, table_name, metadata_location", "?, ?, ?, ?"
		if d.typed {
			columns, values = columns+", iceberg_type", values+", 'TABLE'"
		}
		statement = fmt.Sprintf("INSERT INTO iceberg_tables (%s) VALUES (%s) %s", columns, values, d.unlessPresent)
		arguments = []any{d.name, name.Namespace, name.Name, m.next.Location}
	}
	result, err := on.ExecContext(ctx, d.spell(statement), arguments...)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		return fmt.Errorf("%w: %s", ErrConflict, name)
	}
	return err
}
