package transform

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
)

var (
	_ cdc.Lookback = (*sink)(nil)
	_ cdc.Defaults = (*sink)(nil)
)

// Pin is for tables without steps, since a pin outlives the knowledge of what those changed.
func (s *sink) Pin(ctx context.Context, table cdc.TableName) (string, error) {
	lake, able := s.next.(cdc.Lookback)
	s.locked(func() {
		_, shaped := s.shaped[table]
		able = able && !shaped && s.machine.Feeds[table] != nil && s.machine.Feeds[table].Shape == nil
	})
	if !able {
		return "", cdc.ErrUnavailable
	}
	return lake.Pin(ctx, table)
}

func (s *sink) ReadPinned(ctx context.Context, table cdc.TableName, pin string, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	if lake, able := s.next.(cdc.Lookback); able {
		return lake.ReadPinned(ctx, table, pin, schema, visit)
	}
	return cdc.ErrUnavailable
}

// Recall serves a table with steps if the lake has each of its rows once, with those columns as they came in.
func (s *sink) Recall(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	lake, able := s.next.(cdc.Lookback)
	s.step(func() { able = s.machine.recalls(table, schema) && able })
	if !able {
		return cdc.ErrUnavailable
	}
	if err := lake.Recall(ctx, table, schema, visit); err != nil {
		return err
	}
	return s.recallDeferred(ctx, table, schema, visit)
}

func (m *machine) recalls(table cdc.TableName, schema *cdc.Schema) bool {
	way := m.passageOf(table)
	held := way.shape
	if held == nil {
		return true
	}
	changed := slices.ContainsFunc(schema.Columns, func(c cdc.Column) bool { return slices.Contains(held.Changed, c.ID) })
	return way.maker != nil && !way.maker.plan.Explodes && !held.Lossy && !changed && slices.Equal(held.Tables, []cdc.TableName{table})
}

func (s *sink) TakesDefaults(table cdc.TableName) bool {
	lake, able := s.next.(cdc.Defaults)
	tables := []cdc.TableName{table}
	s.locked(func() {
		if f := s.machine.Feeds[table]; f != nil {
			tables = f.tables()
		}
	})
	return able && !slices.ContainsFunc(tables, func(table cdc.TableName) bool { return !lake.TakesDefaults(table) })
}
