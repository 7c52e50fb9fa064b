package transform

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/steps"
)

func take(values arrow.Array, rows []int32) arrow.Array { return column.Take(values, rows) }

func nulls(of cdc.Type, rows int) arrow.Array {
	return array.MakeArrayOfNull(memory.NewGoAllocator(), of.Arrow(), rows)
}

// joined returns one column of two runs of images, which are not both empty.
func joined(place int, first, second cdc.Images) arrow.Array {
	switch {
	case first.Len() == 0:
		return second.Columns[place]
	case second.Len() == 0:
		return first.Columns[place]
	}
	both, _ := array.Concatenate([]arrow.Array{first.Columns[place], second.Columns[place]}, memory.NewGoAllocator()) // They have one type.
	return both
}

// originsOf returns the origins of some rows, which ascend.
func originsOf(all []cdc.Origin, rows []int32) (origins []cdc.Origin) {
	run, end, last := -1, 0, -1
	for _, row := range rows {
		for int(row) >= end {
			run++
			end += all[run].Rows
		}
		if run != last {
			origins, last = append(origins, cdc.Origin{Position: all[run].Position, UnixMicros: all[run].UnixMicros}), run
		}
		origins[len(origins)-1].Rows++
	}
	return origins
}

func lettersOf(events *cdc.Batch, failures []steps.Failure) []cdc.DeadLetter {
	if len(failures) == 0 {
		return nil
	}
	var names []string
	ids := map[string]int{}
	for _, c := range events.Schema.Columns {
		names, ids[c.Name] = append(names, c.Name), c.ID
	}
	notes := cdc.Notes{Columns: ids}.Encode()
	record, letters := steps.Records(names, events.After.Columns), make([]cdc.DeadLetter, len(failures))
	run, end := -1, 0
	for i, failure := range failures {
		for failure.Row >= end {
			run++
			end += events.After.Origins[run].Rows
		}
		origin := events.After.Origins[run]
		letters[i] = cdc.DeadLetter{
			Table: events.Table, Stage: "steps", Column: failure.Column, Reason: failure.Reason,
			Record: record(failure.Row), Notes: notes, Position: origin.Position, UnixMicros: origin.UnixMicros,
		}
		if failure.Step >= 0 {
			letters[i].Stage = fmt.Sprint("step ", failure.Step+1)
		}
	}
	return letters
}
