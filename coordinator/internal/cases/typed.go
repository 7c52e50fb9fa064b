package cases

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/coordinator/internal/dryrun"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// typed is samples under a schema.
type typed struct {
	// rows spells each value in one way, and one that is not of its type as it was written. given says which were.
	rows  [][]string
	given [][]bool
	// unknown is about the first cell that has no column, and misfit about the first value that is not of its type.
	unknown, misfit error
}

// typeSamples reads values with the step that a pipeline would, so a test agrees with one on every spelling.
func typeSamples(ctx context.Context, schema *cdc.Schema, samples []sample) (*typed, error) {
	t := &typed{}
	for _, row := range samples {
		texts, given := slices.Repeat([]string{dryrun.Null}, len(schema.Columns)), make([]bool, len(schema.Columns))
		for _, cell := range row.cells {
			if i := columnOf(schema, cell.column); i >= 0 && !given[i] {
				texts[i], given[i] = cell.json(schema.Columns[i].Type), true
				if cell.doubtful && schema.Columns[i].Type.Kind == cdc.String && t.misfit == nil {
					t.misfit = row.at.refuse(cell.column+` is "" in a file that quotes every cell, so it may be null or empty text`,
						"leave a cell that is null without quotes; if none is, take the quotes off the header")
				}
			} else if t.unknown == nil {
				t.unknown = row.at.refuse(fmt.Sprintf("the row has a value for %q, which is no column or has one already", cell.column), nearestColumn(schema, cell.column))
			}
		}
		t.rows, t.given = append(t.rows, texts), append(t.given, given)
	}
	for i, column := range schema.Columns {
		result, err := parseColumn(ctx, t.rows, i, column.Type)
		if err != nil {
			return nil, err
		}
		if len(result.Failures) > 0 && t.misfit == nil {
			first := result.Failures[0]
			t.misfit = samples[first.Row].at.refuse(
				fmt.Sprintf("%s is %.60s, which is no %s: %s", column.Name, t.rows[first.Row][i], column.Type, first.Reason), spellingOf(column.Type))
		}
		spell := dryrun.Cells(result.Columns[0])
		for made := range result.Columns[0].Len() {
			row := made
			if result.Rows != nil {
				row = int(result.Rows[made])
			}
			t.rows[row][i] = spell(made)
		}
	}
	return t, nil
}

func parseColumn(ctx context.Context, rows [][]string, column int, to cdc.Type) (steps.Result, error) {
	text := &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "value", Type: cdc.Type{Kind: cdc.String}}}}
	plan, err := steps.Bind([]steps.Step{{ParseJSON: map[string]string{"value": to.String()}}}, text, nil)
	if err != nil {
		return steps.Result{}, err
	}
	texts := array.NewStringBuilder(memory.NewGoAllocator())
	for _, row := range rows {
		texts.Append(row[column])
	}
	return plan.Apply(ctx, []arrow.Array{texts.NewArray()})
}

// json spells a CSV file's cell as JSON has a value of some type.
func (c cell) json(of cdc.Type) string {
	trimmed := strings.TrimSpace(c.text)
	switch {
	case !c.plain:
		return c.text
	case of.Kind == cdc.String:
		return strictyaml.Quote(c.text)
	case trimmed == "":
		return dryrun.Null
	case of.Nested():
		return trimmed
	}
	if digits, isHex := strings.CutPrefix(trimmed, "0x"); isHex && of.Kind == cdc.Binary {
		if bytes, err := hex.DecodeString(digits); err == nil {
			trimmed = base64.StdEncoding.EncodeToString(bytes)
		}
	}
	return strictyaml.Quote(trimmed)
}

func spellingOf(t cdc.Type) string {
	example := "a number like -1234.5, with no separator but the point"
	switch t.Kind {
	case cdc.Boolean:
		example = "true or false"
	case cdc.Int, cdc.Long:
		example = "a whole number like -1234, with no separators"
	case cdc.Date:
		example = "a date like 2024-12-31"
	case cdc.Timestamp, cdc.TimestampTZ:
		example = "a time like 2024-12-31T23:59:59"
	case cdc.Binary:
		example = "bytes in base64"
	case cdc.Struct, cdc.List, cdc.Map, cdc.String:
		example = "it as JSON has it"
	default:
	}
	return "write " + example + "; null is an empty cell in CSV"
}
