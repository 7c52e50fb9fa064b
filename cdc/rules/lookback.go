package rules

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/reshape"
	"github.com/weir/weir/cdc/rules/internal/routing"
)

// storedPin stands alone, since it may be read after its table is gone, and
// under other rules. Only a table without a concealed column is pinned: its rows
// come back as the source's own, and pass the door again under whatever name.
type storedPin struct {
	Version int `json:"rules_version"`
	routing.Pin
	Lake string `json:"lake"`
}

func (s *sink) Pin(ctx context.Context, table cdc.TableName) (_ string, err error) {
	lake, able := s.next.(cdc.Lookback)
	pin, exact := storedPin{Version: formatVersion}, false
	if s.step(func() { pin.Pin, exact = s.machine.Pin(table) }); !able || !exact {
		return "", cdc.ErrUnavailable
	}
	if pin.Lake, err = lake.Pin(ctx, pin.Table); err != nil {
		return "", err
	}
	text, err := json.Marshal(pin)
	return string(text), err
}

func (s *sink) ReadPinned(ctx context.Context, table cdc.TableName, text string, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	lake, able := s.next.(cdc.Lookback)
	var pin storedPin
	if !able || json.Unmarshal([]byte(text), &pin) != nil || pin.Version != formatVersion {
		return cdc.ErrUnavailable
	}
	return readBack(ctx, pin.Pin, table, schema, visit, func(asked *cdc.Schema, visit func(*cdc.Batch) error) error {
		return lake.ReadPinned(ctx, pin.Table, pin.Lake, asked, visit)
	})
}

func (s *sink) Recall(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	lake, able := s.next.(cdc.Lookback)
	pin, exact := routing.Pin{}, false
	if s.step(func() { pin, exact = s.machine.Recall(table, schema) }); !able || !exact {
		return cdc.ErrUnavailable
	}
	return readBack(ctx, pin, table, schema, visit, func(asked *cdc.Schema, visit func(*cdc.Batch) error) error {
		return lake.Recall(ctx, pin.Table, asked, visit)
	})
}

// readBack asks the lake under its ids, and answers the source under its own.
func readBack(ctx context.Context, pin routing.Pin, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error,
	read func(*cdc.Schema, func(*cdc.Batch) error) error,
) error {
	asked, plan := &cdc.Schema{}, reshape.Plan{Table: table, Schema: schema, Inputs: map[int]reshape.Input{}}
	for _, c := range schema.Columns {
		if held, ok := pin.Columns[c.ID]; ok {
			if !held.Type.WidensTo(c.Type) {
				return cdc.ErrUnavailable
			}
			plan.Inputs[c.ID] = reshape.Input{Place: len(asked.Columns), Type: c.Type}
			asked.Columns = append(asked.Columns, cdc.Column{ID: held.ID, Name: held.Name, Type: c.Type})
		}
	}
	if len(asked.Columns) == 0 {
		return cdc.ErrUnavailable
	}
	if pin.Shard != "" {
		asked.Columns = append(asked.Columns, cdc.Column{ID: cdc.ShardColumn, Name: cdc.ReservedPrefix + "shard", Type: cdc.Type{Kind: cdc.String}})
	}
	return read(asked, func(rows *cdc.Batch) (err error) {
		own := *rows
		if pin.Shard != "" {
			if own.After, err = reshape.Take(rows.After, reshape.RowsByShard(rows)[pin.Shard]); err != nil {
				return err
			}
		}
		if own.After.Len() == 0 {
			return nil
		}
		if rows, err = plan.Chunk(ctx, &own, 0); err != nil {
			return err
		}
		return visit(rows)
	})
}

func (s *sink) Convert(ctx context.Context, table cdc.TableName, replaced map[int]int) error {
	lake, able := s.next.(cdc.Converter)
	if s.locked(func() { table, replaced = s.machine.Replaced(table, replaced) }); !able || replaced == nil {
		return cdc.ErrUnavailable
	}
	return lake.Convert(ctx, table, replaced)
}
