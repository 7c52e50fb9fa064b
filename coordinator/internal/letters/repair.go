package letters

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// prepareRepair takes the waiting letters of one table, and has their keys read from the source.
// That gives each row as it is now, so nothing has to be compared.
func (r *Round) prepareRepair(ctx context.Context, view View) (err error) {
	table := r.replay.taken[0].Table
	r.entries = r.replay.take(func(entry Entry) bool { return entry.Table == table })
	input := view.Tables[table]
	switch {
	case input.Schema == nil || len(input.Into) == 0:
		r.leaveAll("its table is no longer followed")
	case input.Schema.AppendOnly:
		r.leaveAll("the source cannot give a history's change again; apply the mended steps with --reprocess")
	case !r.replay.reread[table]:
		r.Request = &cdc.Request{Kind: cdc.Repair, Table: input.Into[0], Letters: &cdc.Letters{}}
		for _, entry := range r.entries {
			r.Request.Letters.All = append(r.Request.Letters.All, entry.DeadLetter)
		}
		if r.Request.Keys, err = keysOf(ctx, r.entries, input.Schema); r.Request.Keys == nil {
			r.Request.Kind, r.replay.reread[table] = cdc.Reread, true
		}
	}
	return err
}

func (r *Round) leaveAll(reason string) {
	r.left = map[string]string{}
	for _, entry := range r.entries {
		r.left[entry.ID] = reason
	}
}

// keysOf returns the keys of some letters' records, or nil unless each has the whole of today's key.
func keysOf(ctx context.Context, entries []Entry, schema *cdc.Schema) (*cdc.Batch, error) {
	keys := &cdc.Batch{Table: entries[0].Table, Schema: &cdc.Schema{Key: schema.Key}}
	texts := make([]*array.StringBuilder, len(schema.Key))
	for i, id := range schema.Key {
		keys.Schema.Columns, texts[i] = append(keys.Schema.Columns, schema.Columns[schema.Index(id)]), array.NewStringBuilder(memory.NewGoAllocator())
	}
	for _, entry := range entries {
		var record map[string]json.RawMessage
		_ = json.Unmarshal([]byte(entry.Record), &record) // What is no object lacks the key.
		for i, column := range keys.Schema.Columns {
			if record[column.Name] == nil {
				return nil, nil
			}
			texts[i].Append(string(record[column.Name]))
		}
	}
	if len(schema.Key) == 0 {
		return nil, nil
	}
	text := &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "value", Type: cdc.Type{Kind: cdc.String}}}}
	for i, column := range keys.Schema.Columns {
		plan, err := steps.Bind([]steps.Step{{ParseJSON: map[string]string{"value": column.Type.String()}}}, text, nil)
		if err != nil {
			return nil, err
		}
		parsed, err := plan.Apply(ctx, []arrow.Array{texts[i].NewArray()})
		if err != nil || len(parsed.Failures) > 0 {
			return nil, err
		}
		keys.After.Columns = append(keys.After.Columns, parsed.Columns[0])
	}
	keys.After.Origins = []cdc.Origin{{Rows: len(entries)}}
	return keys, nil
}
