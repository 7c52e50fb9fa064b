package flow

import (
	"context"

	"github.com/weir/weir/cdc"
)

// maxRewrittenRows bounds how long the streams wait while one table is written again.
const maxRewrittenRows = 50_000_000

// pinned is a table's rows as of the last cut.
type pinned struct {
	sink  cdc.Sink
	table *table
	pin   string
}

func (p *pinned) rows(ctx context.Context, schema *cdc.Schema, visit func(*cdc.Batch) error) (err error) {
	lake, able := p.sink.(cdc.Lookback)
	switch {
	case p.table.truncated:
		return nil
	case !able:
		return cdc.ErrUnavailable
	case p.pin == "":
		if p.pin, err = lake.Pin(ctx, p.table.Name); err != nil {
			return err
		}
	}
	count := 0
	return lake.ReadPinned(ctx, p.table.Name, p.pin, schema, func(rows *cdc.Batch) error {
		if count += rows.After.Len(); count > maxRewrittenRows {
			return cdc.ErrUnavailable
		}
		return visit(rows)
	})
}

// rewrite gives a table a schema that Iceberg cannot read its files under. It begins and ends within one cut.
func (r *run) rewrite(ctx context.Context, lake *pinned, decision cdc.Decision) error {
	t := lake.table
	r.sink.Decide(cdc.Decision{Kind: cdc.TableStale, Table: t.Name, Cause: decision.Cause + ", so its rows are written again"})
	decision.Kind = cdc.ReadBegan
	r.sink.Decide(decision)
	err := lake.rows(ctx, t.Told(), func(rows *cdc.Batch) (err error) {
		if rows, err = t.Convert(ctx, rows); err != nil {
			return err
		}
		chunk, err := r.sink.Stage(ctx, rows)
		r.point.Chunks = append(r.point.Chunks, chunk)
		return err
	})
	if err != nil {
		return err
	}
	r.sink.Decide(cdc.Decision{Kind: cdc.ReadEnded, Table: t.Name})
	t.delivered = true
	return nil
}
