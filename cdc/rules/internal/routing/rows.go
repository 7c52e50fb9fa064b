package routing

import (
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/reshape"
)

// Passage says what becomes of a batch.
type Passage struct {
	// Skip says that it is left out. Otherwise it passes as it is, unless there is a Plan.
	Skip     bool
	Plan     *reshape.Plan
	Sequence int64
}

// Ticket says whose a chunk is.
type Ticket struct{ feed *feed }

// Void reports whether the rules have abandoned the read that a chunk belongs to.
func (t Ticket) Void() bool { return t.feed != nil && t.feed.Void != "" }

// Append admits changes.
func (m *Machine) Append(changes *cdc.Batch) (Passage, error) {
	f := m.feeds[changes.Table]
	if m.checkNames(); m.refusal != nil || changes.Table == cdc.DeadLetterTable() {
		return Passage{}, m.refusal
	}
	if f == nil {
		return Passage{}, fmt.Errorf("the source changed %s before it gave its schema", changes.Table)
	}
	passage := m.passage(f, changes.Schema)
	switch {
	case !passage.Skip:
		if m.appended[f.target] = true; f.target.Logged {
			passage.Sequence = m.sequence + 1
			m.sequence += int64(changes.After.Len() + changes.Before.Len())
		}
	case f.Void == "" && !f.Halt.stops():
		return Passage{}, fmt.Errorf("the source changed %s under a schema that it has not given", changes.Table)
	default:
		events := int64(changes.After.Len())
		for _, retraction := range changes.Retractions {
			if !retraction.Update {
				events++
			}
		}
		m.covered[f.target.Name] += events
	}
	return passage, nil
}

// Stage admits rows that were read.
func (m *Machine) Stage(rows *cdc.Batch) (Passage, Ticket) {
	f := m.feeds[rows.Table]
	if f == nil {
		return Passage{Skip: true}, Ticket{}
	}
	passage := m.passage(f, rows.Schema)
	passage.Sequence = f.ReadSequence
	return passage, Ticket{f}
}

func (m *Machine) passage(f *feed, schema *cdc.Schema) Passage {
	t := f.target
	if !f.Shaped || f.Gone != 0 || f.Void != "" || f.Swapped {
		return Passage{Skip: true}
	}
	if schema != f.Schema && !schema.Equal(f.Schema) {
		plan := m.plan(f, schema)
		return Passage{Skip: plan == nil, Plan: plan}
	}
	plan, known := t.plans[f]
	if !known {
		if !f.untouched() {
			plan = m.plan(f, schema)
		}
		if t.plans == nil {
			t.plans = map[*feed]*reshape.Plan{}
		}
		t.plans[f] = plan
	}
	return Passage{Plan: plan}
}

// untouched reports whether the lake's table is the source's in every respect.
func (f *feed) untouched() bool {
	t := f.target
	for place, id := range f.Bound {
		if id != f.Schema.Columns[place].ID {
			return false
		}
	}
	return f.Shaped && t.Name == f.Name && t.plainMirror() && t.shown.equal(f.shape()) && len(f.Forms) == 0
}

// plan finds columns by id, so that it also serves an earlier schema of the
// feed. It is nil if that lacks the key, or has other types.
func (m *Machine) plan(f *feed, schema *cdc.Schema) *reshape.Plan {
	plan := f.target.plan(f.shard())
	plan.MaskKey, plan.Inputs = m.rules.MaskKey, map[int]reshape.Input{}
	for place, c := range schema.Columns {
		current := f.Schema.Index(c.ID)
		if current < 0 {
			continue
		}
		if !c.Type.WidensTo(f.Schema.Columns[current].Type) {
			return nil
		}
		if form := f.Forms[c.ID]; form == plain || form.hashed() {
			plan.Inputs[f.Bound[current]] = reshape.Input{Place: place, Type: c.Type, Hashed: form.hashed()}
		}
	}
	for _, id := range f.Schema.Key {
		if schema.Index(id) < 0 {
			return nil
		}
		plan.Key = append(plan.Key, schema.Index(id))
	}
	return plan
}

func (t *target) plan(shard string) *reshape.Plan {
	return &reshape.Plan{Table: t.Name, Schema: t.sent, Shard: shard, Mode: t.Mode}
}

// Report returns the progress of the lake table that a source table feeds.
func (m *Machine) Report(table cdc.TableName, progress cdc.ReadProgress) (_ cdc.TableName, total cdc.ReadProgress) {
	f := m.feeds[table]
	if f == nil {
		return m.LakeName(table), progress
	}
	f.progress = progress
	for _, f := range f.target.Feeds {
		total.Rows, total.EstimatedRows = total.Rows+f.progress.Rows, total.EstimatedRows+f.progress.EstimatedRows
	}
	return f.target.Name, total
}
