package flow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// cut delivers all that has gathered, and closes it. The reader has to be at a mark.
func (r *run) cut(ctx context.Context) error {
	r.due.Store(false)
	if err := r.flush(ctx); err != nil {
		return err
	}
	return r.cutAtPoint(ctx)
}

func (r *run) cutAtPoint(ctx context.Context) error {
	cut := r.point
	r.point = cdc.Cut{Bookmark: cut.Bookmark, Backlogs: cut.Backlogs, CaughtUp: cut.CaughtUp, Committed: cut.Committed}
	for _, t := range r.ordered {
		t.delivered = false
	}
	return r.sink.Cut(ctx, cut)
}

// flush delivers all that has gathered, and moves the point to the reader's mark.
func (r *run) flush(ctx context.Context) error {
	if slices.ContainsFunc(r.ordered, func(t *table) bool { return t.delivered && (t.truncated || t.Schema() != t.Told()) }) {
		if err := r.cutAtPoint(ctx); err != nil {
			return err
		}
	}
	for _, t := range r.ordered {
		if t.Table == nil {
			continue
		}
		r.reportDoubts(t)
		if err := r.announce(ctx, t); err != nil {
			return err
		}
		if err := t.Drain(ctx, func(batch *cdc.Batch) error { t.delivered = true; return r.sink.Append(ctx, batch) }); err != nil {
			return err
		}
	}
	if letters := slices.Concat(r.letters, r.deletes); len(letters) > 0 {
		if err := r.sink.Append(ctx, cdc.DeadLetters(letters)); err != nil {
			return err
		}
	}
	r.endQuietIncidents()
	for _, decision := range r.decisions {
		r.sink.Decide(decision)
	}
	mark := r.session.Mark()
	r.point.Bookmark = cdc.Bookmark{Position: cdc.Position{Text: mark.Position, Time: r.latest.UTC()}, State: r.encodeState(), Progress: encodeProgress(mark.Cursor)}
	r.point.Committed = func() { r.session.Committed(mark) }
	r.point.CaughtUp, r.point.Backlogs, r.point.Filtered = mark.CaughtUp, mark.Backlogs, r.point.Filtered+r.filtered
	r.bytes, r.letters, r.deletes, r.decisions, r.filtered = 0, nil, nil, nil, 0
	return nil
}

// announce makes the one decision that takes a table from the schema that the sink has to its own.
func (r *run) announce(ctx context.Context, t *table) error {
	if !t.truncated && t.Schema() == t.Told() {
		return nil
	}
	lake := &pinned{sink: r.sink, table: t}
	settled, err := t.Settle(ctx, func(schema *cdc.Schema, visit func(*cdc.Batch) error) error { return lake.rows(ctx, schema, visit) })
	if err != nil {
		return err
	}
	decision := cdc.Decision{Kind: cdc.TableAltered, Table: t.Name, Schema: t.Schema()}
	switch {
	case t.Told() == nil:
		decision.Kind, decision.Cause = cdc.TableCreated, "its first records have come"
	case t.truncated:
		decision.Kind, decision.Cause = cdc.TableTruncated, "a record says that its source was truncated"
	default:
		if decision.Cause = difference(t.Told(), t.Schema()); settled.Rewrite {
			err = r.rewrite(ctx, lake, decision)
		}
	}
	if decision.Kind != cdc.TableAltered || !settled.Rewrite {
		r.sink.Decide(decision)
	}
	if t.truncated, t.delivered = false, true; err != nil || len(settled.Aside) == 0 {
		return err
	}
	return r.setAside(ctx, t, settled)
}

// maxChangesNamed bounds a decision's cause.
const maxChangesNamed = 10

func difference(from, to *cdc.Schema) string {
	changes := differences("", from.Columns, to.Columns)
	if more := len(changes) - maxChangesNamed; more > 0 {
		changes = append(changes[:maxChangesNamed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(changes, ", ")
}

func differences(within string, from, to []cdc.Column) (changes []string) {
	for _, now := range to {
		path := within + now.Name
		i := slices.IndexFunc(from, func(c cdc.Column) bool { return c.ID == now.ID })
		if i < 0 {
			i = slices.IndexFunc(from, func(c cdc.Column) bool { return c.Name == now.Name })
		}
		if i >= 0 && from[i].Name != now.Name {
			changes = append(changes, fmt.Sprintf("%s is renamed to %s", within+from[i].Name, now.Name))
		}
		switch {
		case i < 0:
			changes = append(changes, fmt.Sprintf("%s (%s) is added", path, brief(now.Type)))
		case from[i].Type.Kind == now.Type.Kind && now.Type.Nested():
			changes = append(changes, differences(path+".", from[i].Type.Fields.All(), now.Type.Fields.All())...)
		case from[i].Type != now.Type:
			changes = append(changes, fmt.Sprintf("%s goes from %s to %s", path, brief(from[i].Type), brief(now.Type)))
		}
	}
	return changes
}

func brief(t cdc.Type) string {
	if t.Nested() {
		return string(t.Kind)
	}
	return t.String()
}
