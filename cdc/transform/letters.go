package transform

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

// keepOwnLetters returns a replay without the letters of steps, whose records have passed the source and the rules
// already. They are taken again in the cut in which the source serves the rest. The wrapper's lock is held.
func (m *machine) keepOwnLetters(request cdc.Request) cdc.Request {
	own, rest := cdc.Letters{Admit: request.Letters.Admit}, cdc.Letters{Admit: request.Letters.Admit}
	for _, letter := range request.Letters.All {
		if cdc.IsStep(letter.Stage) {
			own.All = append(own.All, letter)
		} else {
			rest.All = append(rest.All, letter)
		}
	}
	m.replays[request.ID], request.Letters = own, &rest
	return request
}

// replayOwn adds the letters of steps to the cut that serves their request.
func (s *sink) replayOwn(ctx context.Context, cut *cdc.Cut) error {
	for _, id := range cut.Served {
		var letters cdc.Letters
		s.locked(func() {
			letters = s.machine.replays[id]
			delete(s.machine.replays, id)
		})
		for left := letters.All; len(left) > 0; {
			var same []cdc.DeadLetter
			table := left[0].Table
			left = slices.DeleteFunc(left, func(letter cdc.DeadLetter) bool {
				if letter.Table == table {
					same = append(same, letter)
				}
				return letter.Table == table
			})
			outcomes, err := s.replayInto(ctx, table, cdc.Letters{All: same, Admit: letters.Admit})
			if err != nil {
				return err
			}
			cut.Replayed = append(slices.Clip(cut.Replayed), outcomes...)
		}
	}
	return nil
}

func (s *sink) replayInto(ctx context.Context, table cdc.TableName, letters cdc.Letters) (outcomes []cdc.Replayed, err error) {
	var schema *cdc.Schema
	s.locked(func() {
		if f := s.machine.Feeds[table]; f != nil && !f.gone {
			schema = f.Schema
		}
	})
	rows, faults := revive(table, schema, letters.All)
	byShard := map[string][]int32{}
	var shards []string
	for i, letter := range letters.All {
		outcome := cdc.Replayed{ID: letter.ID, Table: table, Fate: cdc.FailedAgain, Reason: faults[i]}
		if faults[i] == "" {
			row, admitted := someRows(rows, []int32{int32(i)}), true
			if letters.Admit != nil {
				if admitted, err = letters.Admit(ctx, letter, row); err != nil {
					return nil, err
				}
			}
			if outcome.Fate = cdc.Superseded; admitted {
				if byShard[row.Shard] == nil {
					shards = append(shards, row.Shard)
				}
				outcome.Fate, byShard[row.Shard] = cdc.Recovered, append(byShard[row.Shard], int32(i))
			}
		}
		outcomes = append(outcomes, outcome)
	}
	for i := 0; i < len(shards) && err == nil; i++ {
		err = s.Append(ctx, someRows(rows, byShard[shards[i]]))
	}
	return outcomes, err
}

// someRows takes rows of one shard from a batch that has an origin for each.
func someRows(all *cdc.Batch, rows []int32) *cdc.Batch {
	some := &cdc.Batch{Table: all.Table, Schema: all.Schema}
	for _, values := range all.After.Columns {
		some.After.Columns = append(some.After.Columns, column.Take(values, rows))
	}
	for _, row := range rows {
		some.After.Origins = append(some.After.Origins, all.After.Origins[row])
	}
	if place := all.Schema.Index(cdc.ShardColumn); place >= 0 {
		some.Shard = some.After.Columns[place].ValueStr(0)
	}
	return some
}

// revive reads the letters' records as rows of today's schema, and says of each why it is none, if it is not.
func revive(table cdc.TableName, schema *cdc.Schema, letters []cdc.DeadLetter) (rows *cdc.Batch, faults []string) {
	if schema == nil {
		return nil, slices.Repeat([]string{"its table is no longer followed"}, len(letters))
	}
	rows, faults = &cdc.Batch{Table: table, Schema: schema}, make([]string, len(letters))
	whole, records := cdc.Type{Kind: cdc.Struct, Fields: cdc.FieldsOf(schema.Columns...)}, array.NewStringBuilder(memory.NewGoAllocator())
	for i, letter := range letters {
		records.Append(letter.Record)
		rows.After.Origins = append(rows.After.Origins, cdc.Origin{Rows: 1, Position: letter.Position, UnixMicros: letter.UnixMicros})
		var record map[string]any
		decoder := json.NewDecoder(strings.NewReader(letter.Record))
		if decoder.UseNumber(); decoder.Decode(&record) != nil {
			faults[i] = "the letter's record is not a JSON object"
		} else if name := unplaced(record, whole); name != "" {
			faults[i] = fmt.Sprintf("its table no longer has the field %s; apply the version with --reprocess", name)
		}
	}
	parsed := column.ParseJSON(whole)(records.NewArray(), func(row int, reason error) {
		if faults[row] == "" {
			faults[row] = "it no longer fits its table: " + reason.Error()
		}
	})
	rows.After.Columns = make([]arrow.Array, len(schema.Columns))
	for i := range schema.Columns {
		rows.After.Columns[i] = column.Field(parsed, i)
	}
	return rows, faults
}

// unplaced names a field with a value that a type has no place for, which parsing would pass over.
func unplaced(value any, in cdc.Type) (name string) {
	fields := in.Fields.All()
	switch value := value.(type) {
	case []any:
		for i := 0; i < len(value) && in.Kind == cdc.List && name == ""; i++ {
			name = unplaced(value[i], fields[0].Type)
		}
	case map[string]any:
		for key, member := range value {
			switch place := slices.IndexFunc(fields, func(field cdc.Column) bool { return field.Name == key }); {
			case in.Kind == cdc.Map:
				name = max(name, unplaced(member, fields[1].Type))
			case place >= 0:
				name = max(name, unplaced(member, fields[place].Type))
			case in.Kind == cdc.Struct && member != nil:
				name = max(name, key)
			}
		}
	}
	return name
}
