package coordinator

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/dryrun"
	"github.com/weir/weir/lake"
)

var errEnoughRows = errors.New("enough rows have been compared")

func (p *previewer) compareRows(ctx context.Context, tables []TablePreview) error {
	recent, err := dryrun.Recent(ctx, p.log, slices.Collect(maps.Keys(p.comparisons)), p.events)
	if err != nil {
		return err
	}
	for i := range tables {
		table := &tables[i]
		comparison, now := p.comparisons[table.Table], p.followed[table.Table]
		if comparison == nil {
			continue
		}
		_, oldSteps := p.old.treatment(now.Name)
		switch {
		case len(recent[now.Name]) > 0:
			table.Sample, err = "journal", p.compareEvents(ctx, now.Name, recent[now.Name])
		case len(oldSteps) > 0 || now.Outdated:
			table.Note = "the journal has no recent insert or update of it, and the lake has its rows only as steps made them"
			continue
		default:
			table.Sample, err = "table", p.compareStored(ctx, now.Name)
		}
		if err != nil {
			return err
		}
		if table.Rows = &comparison.Differences; comparison.Rows == 0 {
			table.Sample, table.Rows, table.Note = "", nil, "the journal has no recent insert or update of it, and the lake has no row of it"
		}
	}
	return nil
}

func (p *previewer) compareEvents(ctx context.Context, table cdc.TableName, segments []lake.Segment) error {
	for _, segment := range segments {
		events, err := p.lake.Replay(ctx, table, p.followed[table].Schema, segment)
		if err == nil {
			err = p.comparisons[table].Add(ctx, events, p.events)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compareStored takes the lake's rows of a table that no step has touched.
func (p *previewer) compareStored(ctx context.Context, table cdc.TableName) error {
	comparison := p.comparisons[table]
	snapshot, err := p.lake.Snapshot(ctx, table)
	if err == nil {
		err = p.lake.Rows(ctx, table, snapshot.ID, p.followed[table].Schema, func(rows *cdc.Batch) error {
			if err := comparison.Add(ctx, rows, p.events); err != nil || comparison.Rows < p.events {
				return err
			}
			return errEnoughRows
		})
	}
	if errors.Is(err, errEnoughRows) || errors.Is(err, lake.ErrNoTable) || errors.Is(err, cdc.ErrUnavailable) && snapshot.ID == 0 {
		return nil
	}
	return err
}
