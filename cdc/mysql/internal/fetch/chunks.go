package fetch

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// Chunks reads a keyed table from just after a bound, or from its start, in
// parallel and without a lock. It calls done from several goroutines.
func (p *Pool) Chunks(ctx context.Context, r Read, after []string, done func(Chunk)) error {
	from := *cmp.Or(p.Replica, &p.Address)
	key := newOrderedKey(r)
	// A builder that is used again knows how much room to reserve.
	builders := sync.Pool{New: func() any { return rows.NewBuilder(r.Layout) }}
	group, ctx := errgroup.WithContext(ctx)
	read := func(chunk Chunk, clause string) error {
		defer p.readers.Release(1)
		builder, _ := builders.Get().(*rows.Builder)
		err := p.useAt(ctx, from, func(conn *server.Conn) error { return r.selectRows(conn, builder, clause, &chunk) })
		if err == nil {
			builders.Put(builder)
			chunk.High, err = p.End(ctx)
		}
		if err == nil {
			done(chunk)
		}
		return err
	}
	group.Go(func() error {
		err := p.useAt(ctx, from, func(conn *server.Conn) error {
			if err := key.checkHint(conn); err != nil {
				return err
			}
			return p.awaitVisible(ctx, conn, r.Table, r.Low)
		})
		for number := 0; err == nil && (number == 0 || after != nil); number++ {
			chunk := Chunk{Number: number}
			err = p.useAt(ctx, from, func(conn *server.Conn) (err error) {
				if err := p.awaitLag(ctx, conn); err != nil {
					return err
				}
				chunk.Upper, err = key.boundAfter(conn, after, p.ChunkRows)
				return err
			})
			if err == nil {
				err = p.readers.Acquire(ctx, 1)
			}
			if err == nil {
				clause := key.between(after, chunk.Upper)
				group.Go(func() error { return read(chunk, clause) })
				after = chunk.Upper
			}
		}
		return err
	})
	return group.Wait()
}

// orderedKey is the leading columns of a key, as far as ranges over them are
// exact. Without any, a table is one chunk.
type orderedKey struct {
	table string
	// hint keeps the optimizer from scanning and sorting a smaller index for each chunk.
	hint               string
	names, expressions []string
	literals           []func(cell []byte) (string, error)
}

func newOrderedKey(r Read) orderedKey {
	key := orderedKey{table: server.QuoteTable(r.Table)}
	for _, part := range r.Definition.KeyIndex().Parts {
		expression, literal, ok := r.Layout.Bound(r.Definition.ColumnIndex(part.Column))
		if !ok || part.Prefix != 0 || r.Whole {
			break
		}
		key.names, key.expressions = append(key.names, server.QuoteName(part.Column)), append(key.expressions, expression)
		key.literals, key.hint = append(key.literals, literal), " FORCE INDEX ("+server.QuoteName(r.Definition.KeyIndex().Name)+")"
	}
	return key
}

// checkHint drops a hint that the server refuses, as it does for an invisible index.
func (k *orderedKey) checkHint(conn *server.Conn) error {
	err := conn.Exec("SELECT 1 FROM " + k.table + k.hint + " LIMIT 0")
	if server.Code(err) == protocol.ER_KEY_DOES_NOT_EXITS {
		k.hint, err = "", nil
	}
	return err
}

// boundAfter returns the key that lies so many rows past a bound, or nil if there is none.
func (k orderedKey) boundAfter(conn *server.Conn, after []string, distance int) (bound []string, err error) {
	if len(k.names) == 0 {
		return nil, nil
	}
	// The names are qualified, since ORDER BY would prefer an expression of the same name.
	query := fmt.Sprintf("SELECT %s FROM %s AS t%s ORDER BY t.%s LIMIT 1 OFFSET %d",
		strings.Join(k.expressions, ", "), k.table, k.between(after, nil), strings.Join(k.names, ", t."), distance-1)
	err = conn.Stream(query, func(packet []byte) error {
		for _, literal := range k.literals {
			if len(packet) == 0 {
				return protocol.ErrMalformPacket
			}
			cell, _, size, err := protocol.LengthEncodedString(packet)
			if err != nil {
				return err
			}
			text, err := literal(cell)
			if err != nil {
				return err
			}
			bound, packet = append(bound, text), packet[size:]
		}
		return nil
	})
	return bound, err
}

// between returns what follows a table's name to select the keys above one bound and up to another. Either may be nil.
func (k orderedKey) between(after, upTo []string) string {
	var conditions []string
	if after != nil {
		conditions = append(conditions, compare(k.names, after, ">", ">"))
	}
	if upTo != nil {
		conditions = append(conditions, compare(k.names, upTo, "<", "<="))
	}
	if len(conditions) == 0 {
		return k.hint
	}
	return k.hint + " WHERE " + strings.Join(conditions, " AND ")
}

// compare spells a comparison of tuples out, since the server uses no index for (a, b) > (1, 2).
func compare(names, values []string, strict, last string) string {
	if len(names) == 1 || len(values) == 1 {
		return fmt.Sprintf("%s %s %s", names[0], last, values[0])
	}
	return fmt.Sprintf("(%[1]s %[2]s %[3]s OR %[1]s = %[3]s AND %[4]s)", names[0], strict, values[0], compare(names[1:], values[1:], strict, last))
}
