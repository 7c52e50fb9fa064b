package flow

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// The stages that a record can fail at.
const (
	stageRead   = "read"
	stageDecode = "decode"
	stageRoute  = "route"
	stageSchema = "schema"
)

// The faults that are not about a table's fields.
const (
	unroutable shape.FaultKind = "unrouted"
	rekeyed    shape.FaultKind = "rekeyed"
	setAside   shape.FaultKind = "set_aside"
)

// maxRepeatedBytes bounds the copies of one record in the letters of its changes. Later ones have only their own rows.
const maxRepeatedBytes = 1 << 20

// failure is why a record or a change is a dead letter. With faults it is also a drift.
type failure struct {
	stage, column, reason string
	faults                []shape.Fault
	mend                  string
	similarity            float64
	// secretive says that its new fields may be what a rule is meant to conceal.
	secretive bool
}

func unrouted(rule *rule, path, reason, mend string) *failure {
	return &failure{stage: stageRoute, column: path, reason: reason, mend: mend, similarity: 1, faults: []shape.Fault{{Kind: unroutable, Path: rule.Match + " " + path}}}
}

// bury makes the dead letter of a record, or of one of its changes.
func (r *run) bury(rec *record.Record, it *item, part int, origin cdc.Origin, failed *failure) {
	letter := cdc.DeadLetter{
		Stage: failed.stage, Column: strings.Clone(failed.column), Reason: failed.reason, Position: origin.Position, UnixMicros: origin.UnixMicros,
		Stream: strings.Clone(rec.Stream), Partition: rec.Partition, Offset: rec.Offset, Part: int32(part),
	}
	var t *table
	if it != nil {
		t = it.table
	} else if name, _ := r.nameOf(&item{Change: &doc.Change{}, stream: rec.Stream}, ruleOf(r.rules, rec.Stream)); r.tables[name] != nil {
		letter.Table = r.screen.Into(name)
	}
	if housed := t != nil && r.tables[t.Name] == t || letter.Table != (cdc.TableName{}); !housed && !r.tableless {
		r.tableless, r.state = true, nil
	}
	screens := r.screen.Screens()
	switch {
	case t != nil && r.mayLeak(t, it.whole):
		letter.Table = r.screen.Into(t.Name)
	case t != nil:
		letter.Table, letter.RowKey = r.screen.Into(t.Name), r.rowKey(t, it.whole)
		if it.Op == doc.Put && (!screens || !failed.secretive) {
			var notes cdc.Notes
			letter.Record, notes.Hashed = r.spell(t, it.whole, nil)
			letter.Notes = notes.Encode()
		}
	case it != nil && it.Op == doc.Put && !screens:
		letter.Record = string(shape.AppendJSON(nil, it.Row.Nodes))
	}
	if screens {
		// A path that a decoder names may be made of data.
		if letter.Digest = r.screen.Digest(string(rec.Value)); it == nil {
			letter.Column = ""
		}
	} else if letter.Record == "" || part*len(rec.Value) <= maxRepeatedBytes {
		letter.Key, letter.Value, letter.Header = bytes.Clone(rec.Key), bytes.Clone(rec.Value), bytes.Clone(rec.Header)
	}
	r.letters = append(r.letters, letter)
	r.bytes += len(letter.Record) + len(letter.Value) + len(letter.Header) + len(letter.Reason) + 4*rowBytes
}

// mayLeak reports whether a rule of a table that does not exist yet may be misspelt. Once it does, the rules see to that.
func (r *run) mayLeak(t *table, row doc.Doc) bool {
	if r.tables[t.Name] == t || !r.screen.Screens() {
		return false
	}
	names := t.Fields()
	for i := 1; i < len(row.Nodes); i += int(row.Nodes[i].Size) + 1 {
		names = append(names, row.Nodes[i].Name)
	}
	return r.screen.Misses(t.Name, names)
}

// rowKey is empty unless a row has all of the key, since letters that share one wait for each other.
func (r *run) rowKey(t *table, row doc.Doc) string {
	found := 0
	for i := 1; i < len(row.Nodes); i += int(row.Nodes[i].Size) + 1 {
		if t.InKey(row.Nodes[i].Name) && !shape.IsNull(&row.Nodes[i]) {
			found++
		}
	}
	if !t.Keyed() || found < len(t.Key()) {
		return ""
	}
	key, _ := r.spell(t, row, t.InKey)
	return key
}

// spell returns a row as JSON, or only some of its members, with what the rules conceal treated as its columns are.
func (r *run) spell(t *table, row doc.Doc, only func(name string) bool) (text string, hashed []string) {
	out := doc.Doc{Nodes: []doc.Node{{Kind: doc.Object}}}
	for i := 1; i < len(row.Nodes); i += int(row.Nodes[i].Size) + 1 {
		member := row.Nodes[i : i+int(row.Nodes[i].Size)+1]
		if only != nil && !only(member[0].Name) {
			continue
		}
		switch cover, null := t.Cover(member[0].Name), shape.IsNull(&member[0]); {
		case cover == cdc.Unlisted || cover != cdc.Shown && !t.Has(member[0].Name) && !shape.IsPlainName(member[0].Name):
			// Its name may be data too.
		case r.screen.Screens() && t.Doubts(row, member[0].Name):
		case cover == cdc.Shown || null:
			out.Nodes = append(out.Nodes, member...)
		case cover == cdc.Hashed:
			out.Add(doc.Node{Kind: doc.String, Name: member[0].Name, Text: r.screen.Digest(shape.Text(member))})
			hashed = append(hashed, member[0].Name)
		default:
			// Not null, which a required field may not be when the letter is replayed.
			out.Add(doc.Node{Kind: doc.String, Name: member[0].Name})
		}
	}
	for i, node := range out.Nodes {
		if node.Kind == doc.Cell && node.Text != "" && (node.Text[0] == '-' || node.Text[0]-'0' <= 9) && node.Text[len(node.Text)-1] > ' ' && json.Valid([]byte(node.Text)) {
			out.Nodes[i].Kind = doc.Number
		}
	}
	out.Close(0)
	return string(shape.AppendJSON(nil, out.Nodes)), hashed
}
