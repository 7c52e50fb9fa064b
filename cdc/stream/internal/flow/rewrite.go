package flow

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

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
		if count += rows.After.Len(); count > cdc.MaxRewrittenRows {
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
	return nil
}

// setAside follows the decision that has given old values columns of their own. If the sink converts
// them after all, those columns go again. Otherwise old rows are null in the new ones, which is an incident.
func (r *run) setAside(ctx context.Context, t *table, settled shape.Settlement) error {
	if lake, able := r.sink.(cdc.Converter); able && settled.Replaced != nil {
		switch err := lake.Convert(ctx, t.Name, settled.Replaced); {
		case err == nil:
			t.TakeBack(settled.Aside)
			r.sink.Decide(cdc.Decision{Kind: cdc.TableAltered, Table: t.Name, Schema: t.Schema(), Cause: difference(t.Told(), t.Schema())})
			return nil
		case !errors.Is(err, cdc.ErrUnavailable):
			return err
		}
	}
	open := r.newIncident(t.Name, t.rule)
	var causes []string
	for _, aside := range settled.Aside {
		field, former := aside.Paths()
		open.Faults = append(open.Faults, openFault{Fault: shape.Fault{Kind: setAside, Path: former}})
		causes = append(causes, fmt.Sprintf("%s has a new type and is null in the old rows, whose values stay in %s", field, former))
	}
	if open.identify(); len(r.incidents) < maxIncidents {
		r.incidents, r.state = append(r.incidents, open), nil
	}
	r.decisions = append(r.decisions, cdc.Decision{
		Kind: cdc.Drifted, Table: t.Name, Incident: open.ID, Cause: strings.Join(causes, "; "),
		Remedy: "read both columns, or send the records into a new table that declares the type; " +
			"values that rules or steps keep from the old column are in the table's earlier snapshots",
	})
	return nil
}
