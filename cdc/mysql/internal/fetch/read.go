package fetch

import (
	"context"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/server"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

const (
	// batchBytes bounds a reader's memory. A larger chunk is stored in parts.
	batchBytes = 24 << 20
	// paceRows is how often a reader tells its progress.
	paceRows = 1000
)

// Read is one reading of a table.
type Read struct {
	Table      cdc.TableName
	Definition *tabledef.Table
	Layout     *rows.Layout
	// Low is a position that every row is at least as new as.
	Low cdc.Position
	// Whole has all rows read in one chunk.
	Whole bool
	// Store takes a batch that has neither Table nor Schema.
	Store func(*cdc.Batch) (cdc.Chunk, error)
	// Pace is told of rows as they arrive, and may wait.
	Pace func(rows int) error
}

// Chunk is a range of keys that has been read and stored.
type Chunk struct {
	// Number counts a reading's chunks from 0. They may end in any order.
	Number int
	Parts  []cdc.Chunk
	Rows   int64
	// Upper holds the literals of the range's last key. The last chunk has none.
	Upper []string
	// High is a position that no row is newer than.
	High cdc.Position
}

// selectRows reads and stores the rows that a clause, which may be empty, selects.
func (r Read) selectRows(conn *server.Conn, builder *rows.Builder, clause string, chunk *Chunk) error {
	position, now := r.Low.String(), time.Now().UnixMicro()
	store := func() error {
		if builder.Len() == 0 {
			return nil
		}
		part, err := r.Store(builder.Take())
		chunk.Parts = append(chunk.Parts, part)
		return err
	}
	err := conn.Stream("SELECT "+r.Layout.SelectList()+" FROM "+server.QuoteTable(r.Table)+clause, func(packet []byte) error {
		if err := builder.AppendText(packet, position, now); err != nil {
			return err
		}
		if chunk.Rows++; chunk.Rows%paceRows == 0 {
			if err := r.Pace(paceRows); err != nil {
				return err
			}
		}
		if builder.Size() >= batchBytes {
			return store()
		}
		return nil
	})
	if err == nil {
		err = r.Pace(int(chunk.Rows % paceRows))
	}
	if err == nil {
		err = store()
	}
	return err
}

// Exactly reads a table at one position, as a table without a key must be. It
// calls locked while no writer can pass that position, and then begin, which
// returns the reading once the binlog has been followed to there. The chunk's high
// mark is past any DDL that came before its rows were read.
func (p *Pool) Exactly(ctx context.Context, table cdc.TableName, transactional bool,
	locked func(cdc.Position), begin func() (Read, error), done func(Chunk),
) error {
	if err := p.readers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.readers.Release(1)
	return p.Use(ctx, func(conn *server.Conn) error {
		if p.Replica == nil {
			if err := p.awaitLag(ctx, conn); err != nil {
				return err
			}
		}
		if err := p.freeze(ctx, conn, table, transactional, locked); err != nil {
			return err
		}
		read, err := begin()
		if err != nil {
			return err
		}
		var chunk Chunk
		if err := read.selectRows(conn, rows.NewBuilder(read.Layout), "", &chunk); err != nil {
			return err
		}
		if chunk.High, err = conn.End(); err != nil {
			return err
		}
		done(chunk)
		return conn.Exec("COMMIT", "UNLOCK TABLES")
	})
}

// freeze makes reader see the table as it is at one position. An engine without
// snapshots stays locked.
func (p *Pool) freeze(ctx context.Context, reader *server.Conn, table cdc.TableName, transactional bool, locked func(cdc.Position)) error {
	mark := func(locker *server.Conn) error {
		err := lock(locker, table, transactional)
		if err == nil && transactional {
			err = reader.Exec("START TRANSACTION WITH CONSISTENT SNAPSHOT")
		}
		if err != nil {
			return err
		}
		at, err := locker.End()
		if err == nil {
			locked(at)
		}
		return err
	}
	if !transactional {
		return mark(reader)
	}
	return p.Use(ctx, func(locker *server.Conn) error {
		if err := mark(locker); err != nil {
			return err
		}
		return locker.Exec("UNLOCK TABLES")
	})
}
