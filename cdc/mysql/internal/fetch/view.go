package fetch

import (
	"context"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// MaxViewTables is the most that one statement can join.
const MaxViewTables = 61

// View is a snapshot of some tables, opened without a lock within a few round
// trips. Only for the transactions of that moment is it not known whether it shows
// them. No DDL on the tables can follow High until it is closed.
type View struct {
	High binlog.Mark

	pool *Pool
	conn *server.Conn
	// It shows what is in shown or, on MariaDB, up to shownTo.
	shown   *gtid.Set
	shownTo binlog.Mark
}

// OpenView returns a view that shows at least low, which has GTIDs. The caller closes it.
func (p *Pool) OpenView(ctx context.Context, tables []cdc.TableName, low cdc.Position) (*View, error) {
	conn, err := p.take(p.Address)
	if err != nil {
		return nil, err
	}
	v := &View{pool: p, conn: conn, shown: &gtid.Set{}}
	if err := v.open(ctx, tables, low); err != nil {
		conn.Close()
		return nil, err
	}
	return v, nil
}

func (v *View) open(ctx context.Context, tables []cdc.TableName, low cdc.Position) error {
	if err := v.pool.awaitVisible(ctx, v.conn, tables[0], low); err != nil {
		return err
	}
	if !v.conn.MariaDB() {
		before, err := v.conn.End()
		if err != nil {
			return err
		}
		if v.shown, err = gtid.Parse(before.GTIDs); err != nil {
			return err
		}
	}
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = server.QuoteTable(table)
	}
	err := v.conn.Exec("START TRANSACTION WITH CONSISTENT SNAPSHOT", "SELECT 1 FROM "+strings.Join(names, ", ")+" LIMIT 0")
	if err != nil {
		return err
	}
	high, err := v.conn.End()
	if v.High = binlog.MarkOf(high.File, high.Offset); err == nil && v.conn.MariaDB() {
		v.shownTo, err = snapshotPosition(v.conn)
	}
	return err
}

// Shows reports whether the view is sure to show a transaction that ends at a mark.
func (v *View) Shows(id gtid.ID, end binlog.Mark) bool {
	if id.MariaDB || id.Number == 0 {
		return end.Compare(v.shownTo) <= 0
	}
	one := &gtid.Set{}
	one.Add(id)
	return v.shown.Contains(one)
}

// Lookup reads the rows that meet any of some conditions.
func (v *View) Lookup(r Read, conditions []string) error {
	err := r.lookUp(v.conn, conditions, "")
	if err != nil {
		v.conn.Close() // A result may be half read.
	}
	return err
}

// Close ends the view.
func (v *View) Close() {
	if v.conn.Exec("COMMIT") != nil {
		v.conn.Close()
		return
	}
	v.pool.put(v.conn)
}

// Lookup reads the rows that meet any of some conditions as they are now, and returns the high mark.
func (p *Pool) Lookup(ctx context.Context, r Read, conditions []string) (high binlog.Mark, err error) {
	err = p.Use(ctx, func(conn *server.Conn) error {
		// Without GTIDs, waiting on the rows' own locks spares a lock on the table.
		locking := " LOCK IN SHARE MODE"
		if r.Low.ByGTID {
			locking = ""
			if err := p.awaitVisible(ctx, conn, r.Table, r.Low); err != nil {
				return err
			}
		}
		if err := r.lookUp(conn, conditions, locking); err != nil {
			return err
		}
		end, err := conn.End()
		high = binlog.MarkOf(end.File, end.Offset)
		return err
	})
	return high, err
}

func (r Read) lookUp(conn *server.Conn, conditions []string, locking string) error {
	builder := rows.NewBuilder(r.Layout)
	for _, condition := range conditions {
		if err := r.selectRows(conn, builder, " WHERE "+condition+locking, &Chunk{}); err != nil {
			return err
		}
	}
	return nil
}
