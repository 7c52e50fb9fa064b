package transform

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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
	var heirs map[int]int
	s.locked(func() {
		if f := s.machine.Feeds[table]; f != nil && !f.gone {
			schema, heirs = f.Schema, f.Heirs
		}
	})
	rows, faults := revive(table, schema, heirs, letters.All)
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
func revive(table cdc.TableName, schema *cdc.Schema, heirs map[int]int, letters []cdc.DeadLetter) (rows *cdc.Batch, faults []string) {
	if schema == nil {
		return nil, slices.Repeat([]string{"its table is no longer followed"}, len(letters))
	}
	rows, faults = &cdc.Batch{Table: table, Schema: schema}, make([]string, len(letters))
	whole, records := cdc.Type{Kind: cdc.Struct, Fields: cdc.FieldsOf(schema.Columns...)}, array.NewStringBuilder(memory.NewGoAllocator())
	var noted cdc.EncodedNotes
	var names map[string]string
	for i, letter := range letters {
		if letter.Notes != noted {
			noted, names = letter.Notes, namesNow(letter.Notes.Read().Columns, schema, heirs)
		}
		var record string
		record, faults[i] = renamed(letter.Record, names, whole)
		records.Append(record)
		rows.After.Origins = append(rows.After.Origins, cdc.Origin{Rows: 1, Position: letter.Position, UnixMicros: letter.UnixMicros})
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

// namesNow has the present name of each column that is still there. A column that is masked otherwise has another id,
// and a letter that went by its name would take clear values past the rules.
func namesNow(ids map[string]int, schema *cdc.Schema, heirs map[int]int) map[string]string {
	names := map[string]string{}
	for name, id := range ids {
		if place := slices.IndexFunc(schema.Columns, func(c cdc.Column) bool { return descends(heirs, c.ID, id) }); place >= 0 {
			if heir := successor(schema.Columns[place], schema.Columns); heir != 0 && schema.Columns[place].Name != name {
				place = schema.Index(heir)
			}
			names[name] = schema.Columns[place].Name
		}
	}
	return names
}

// renamed returns a record with the present names of its columns, or else why it has no place in a table.
func renamed(text string, names map[string]string, whole cdc.Type) (record, fault string) {
	var then map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&then) != nil {
		return "{}", "the letter's record is not a JSON object"
	}
	var spelled map[string]json.RawMessage
	_ = json.Unmarshal([]byte(text), &spelled) // It has just been decoded.
	now, values := map[string]json.RawMessage{}, map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(then)) {
		switch to, there := names[name]; {
		case then[name] == nil:
		case there:
			now[to], values[to] = spelled[name], then[name]
		default:
			return "{}", fmt.Sprintf("its column %s has been masked or dropped since; apply the version with --reprocess", name)
		}
	}
	if name := unplaced(values, whole); name != "" {
		return "{}", fmt.Sprintf("its table no longer has the field %s; apply the version with --reprocess", name)
	}
	encoded, _ := json.Marshal(now) // Its members are valid.
	return string(encoded), ""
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
