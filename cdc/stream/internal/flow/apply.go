package flow

import (
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// item is a change on its way to a table.
type item struct {
	*doc.Change
	stream string
	origin cdc.Origin
	rule   *rule
	table  *table
	// whole is its row with what the record's key adds to that.
	whole doc.Doc
	// again is set in a replay.
	again *attempt
}

// apply reports whether a change reached a table. If not, and it has not failed, it is one that changes nothing.
func (r *run) apply(ctx context.Context, it *item) (applied bool, failed *failure, err error) {
	if it.table == nil {
		if failed, err = r.find(it); failed != nil && it.Op == doc.Delete && len(it.Row.Nodes) == 0 {
			return r.removeAnywhere(ctx, it)
		}
		if it.table == nil && failed == nil && err == nil {
			name, _ := r.nameOf(it, it.rule)
			failed = r.noteDelete(it, name)
		}
		if it.table == nil || err != nil {
			return false, failed, err
		}
	}
	t := it.table
	if it.whole = it.Row; t.RecordKey || len(it.Row.Nodes) == 0 {
		it.whole = merge(&r.row, it.Row, r.keyAsRow(it))
	}
	it.whole = t.WithKey(&r.keyed, it.whole)
	if len(it.KeyColumns) > 0 && !slices.Equal(it.KeyColumns, t.envelopeKey) {
		if failed = t.checkEnvelopeKey(it.KeyColumns); failed != nil {
			return false, failed, nil
		}
	}
	if it.again != nil {
		if admitted, err := r.mayReplay(ctx, it); !admitted {
			return false, nil, err
		}
	}
	switch {
	case it.Op == doc.Put:
		applied, failed = r.put(it)
	case t.Schema().AppendOnly || it.Op == doc.Delete && !t.Keyed() && len(it.Row.Nodes) == 0:
	case it.Op == doc.Truncate && it.again != nil:
		failed = &failure{stage: stageSchema, reason: "it truncates the table, which would remove the rows that came after it"}
	case it.Op == doc.Truncate:
		r.filtered += t.Discard()
		applied, t.truncated = true, true
	default:
		if applied = t.Remove(it.whole, false, it.origin); !applied && t.Keyed() {
			failed = &failure{stage: stageSchema, reason: "the delete does not have the key (" + strings.Join(t.Key(), ", ") + ") in the table's types"}
		}
		r.bytes += t.Weight()
	}
	return applied, failed, nil
}

func (r *run) put(it *item) (applied bool, _ *failure) {
	t := it.table
	if drift := t.Put(it.whole, it.Declared, it.again != nil && it.again.loose, it.origin); drift != nil {
		if len(drift.Faults) == 0 {
			return false, &failure{stage: stageSchema, reason: "it has no value that could give its table a first column"}
		}
		return false, &failure{
			stage: stageSchema, column: drift.Faults[0].Path, reason: drift.Cause(),
			faults: drift.Faults, mend: drift.Mend(), similarity: drift.Similarity, secretive: drift.Secretive(),
		}
	}
	if t.good == 0 && r.tables[t.Name] == nil {
		r.admit(t)
	}
	r.reportDoubts(t)
	t.CountNulledDates(it.NulledDates)
	t.good, r.good, r.bytes = t.good+1, r.good+1, r.bytes+t.Weight()
	// A letter's old row went when the letter was made, and its key may have another since.
	if len(it.Before.Nodes) > 0 && it.again == nil && !t.Schema().AppendOnly {
		t.Remove(merge(&r.were, t.WithKey(&r.wereKeyed, it.Before), it.whole), true, it.origin)
	}
	return true, nil
}

// quarantine removes the rows that a refused change has made out of date.
func (r *run) quarantine(it *item, failed *failure) {
	r.report(it, failed)
	t := it.table
	if t == nil || r.tables[t.Name] != t || it.Op != doc.Put || t.Schema().AppendOnly {
		return
	}
	if len(it.Before.Nodes) > 0 {
		before := merge(&r.were, t.WithKey(&r.wereKeyed, it.Before), it.whole)
		if t.Remove(before, false, it.origin) && r.rowKey(t, before) == r.rowKey(t, it.whole) {
			return
		}
	}
	if t.Keyed() {
		t.Remove(it.whole, false, it.origin)
	}
}

// removeAnywhere takes a tombstone that does not say which of a rule's tables has its row.
func (r *run) removeAnywhere(ctx context.Context, it *item) (applied bool, _ *failure, _ error) {
	if len(it.rule.fields) == 0 {
		return false, nil, nil // An envelope's tombstone only follows its delete.
	}
	r.noteDelete(it, cdc.TableName{})
	for _, t := range r.ordered {
		if t.rule == it.rule {
			each := *it
			each.table = t
			removed, _, err := r.apply(ctx, &each)
			if err != nil {
				return false, nil, err
			}
			applied = applied || removed
		}
	}
	return applied, nil, nil
}

func (t *table) checkEnvelopeKey(key []string) *failure {
	if len(t.rule.Key) == 0 && t.Keyed() && !t.RecordKey && !t.HasKey(key) {
		return &failure{
			stage: stageSchema, reason: "the source's key is (" + strings.Join(key, ", ") + "), and the table's (" + strings.Join(t.Key(), ", ") + ")",
			faults: []shape.Fault{{Kind: rekeyed}}, mend: "a `key`, or a new table under `into`", similarity: 1,
		}
	}
	t.envelopeKey = nil
	for _, name := range key {
		t.envelopeKey = append(t.envelopeKey, strings.Clone(name))
	}
	return nil
}

// keyAsRow returns a record's key as the fields of its table's key.
func (r *run) keyAsRow(it *item) doc.Doc {
	if len(it.Key.Nodes) != 1 || it.Key.Nodes[0].Kind == doc.Object {
		return it.Key
	}
	names, value := it.table.Key(), it.Key.Nodes[0]
	if len(names) != 1 {
		return doc.Doc{}
	}
	// A key's bytes do not tell 12 from "12".
	if value.Name = names[0]; value.Kind == doc.String || value.Kind == doc.Number {
		value.Kind = doc.Cell
	}
	r.key.Nodes = append(r.key.Nodes[:0], doc.Node{Kind: doc.Object, Size: 1}, value)
	return r.key
}

// merge returns an object with the members of another that it lacks, in room if there are any.
func merge(room *doc.Doc, own, more doc.Doc) doc.Doc {
	if len(more.Nodes) == 0 || more.Nodes[0].Kind != doc.Object {
		return own
	}
	if len(own.Nodes) == 0 {
		return more
	}
	room.Reset()
	for i, next := 1, 1; i < len(more.Nodes); i += int(more.Nodes[i].Size) + 1 {
		// Two rows of one table most likely have their members in the same order.
		if next < len(own.Nodes) && own.Nodes[next].Name == more.Nodes[i].Name {
			next += int(own.Nodes[next].Size) + 1
			continue
		}
		if len(own.Member(more.Nodes[i].Name).Nodes) > 0 {
			continue
		}
		if len(room.Nodes) == 0 {
			room.Nodes = append(room.Nodes, own.Nodes...)
		}
		room.Nodes = append(room.Nodes, more.Nodes[i:i+int(more.Nodes[i].Size)+1]...)
	}
	if len(room.Nodes) == 0 {
		return own
	}
	room.Close(0)
	return *room
}
