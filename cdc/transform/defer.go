package transform

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
)

// A source gives each table's changes in order, but those of two tables in any order within a cut.
// So the changes of a table that refers to others wait for the cut.
const (
	// hurryBytes of those have a cut asked for.
	hurryBytes = 16 << 20
	// maxDeferredBytes of them pass without it, which takes a transaction of that size.
	maxDeferredBytes = 256 << 20
)

// Hurrier is a sink that can be asked to make its Due ready.
type Hurrier interface{ Hurry() }

func (p Program) awaits(table cdc.TableName) []cdc.TableName {
	if p.Contracts == nil {
		return nil
	}
	return p.Contracts.Awaits(table)
}

func (s *sink) postpone(ctx context.Context, changes *cdc.Batch) error {
	s.deferred = append(s.deferred, changes)
	for _, column := range slices.Concat(changes.After.Columns, changes.Before.Columns) {
		if column != nil {
			s.deferredBytes += column.Data().SizeInBytes()
		}
	}
	if next, able := s.next.(Hurrier); able && s.deferredBytes >= hurryBytes {
		next.Hurry()
	}
	if s.deferredBytes < maxDeferredBytes {
		return nil
	}
	return s.passDeferred(ctx)
}

func (s *sink) passDeferred(ctx context.Context) error {
	waiting, seen := s.deferred, map[cdc.TableName]bool{}
	s.deferred, s.deferredBytes = nil, 0
	var pass func(table cdc.TableName) error
	pass = func(table cdc.TableName) (err error) {
		if seen[table] {
			return nil
		}
		seen[table] = true
		for _, first := range s.machine.program.awaits(table) {
			s.locked(func() {
				if f := s.machine.routers[first]; f != nil {
					first = f.name
				}
			})
			if err := pass(first); err != nil {
				return err
			}
		}
		for i := 0; i < len(waiting) && err == nil; i++ {
			if waiting[i].Table == table {
				err = s.pass(ctx, waiting[i])
			}
		}
		return err
	}
	for _, changes := range waiting {
		if err := pass(changes.Table); err != nil {
			return err
		}
	}
	return nil
}

// recallDeferred visits the rows that the next sink has not been given yet.
func (s *sink) recallDeferred(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	for _, changes := range s.deferred {
		if changes.Table != table || changes.After.Len() == 0 {
			continue
		}
		rows, err := converted(ctx, &cdc.Batch{Table: table, Schema: changes.Schema, Shard: changes.Shard, After: changes.After}, schema, nil)
		if err == nil {
			err = visit(rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
