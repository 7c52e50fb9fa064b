package cases

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/dryrun"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// compare takes rows in any order. A column that an expected row leaves out is null, and Weir's own count only if one has them.
func (r *Result) compare(ctx context.Context, table cdc.TableName, schema *cdc.Schema, expected []sample, got [][]string) error {
	want, err := typeSamples(ctx, schema, expected)
	if err != nil {
		return err
	}
	if want.unknown != nil {
		r.Problems = append(r.Problems, want.unknown.Error())
	}
	var places, key []int
	for i, column := range schema.Columns {
		if !strings.HasPrefix(column.Name, cdc.ReservedPrefix) || slices.ContainsFunc(want.given, func(given []bool) bool { return given[i] }) {
			if places = append(places, i); slices.Contains(schema.Key, column.ID) {
				key = append(key, i)
			}
		}
	}
	// Equal rows cancel out first. Of the rest, those with one key are shown as a pair.
	partners, taken := slices.Repeat([]int{-1}, len(want.rows)), make([]bool, len(got))
	for _, by := range [][]int{places, key} {
		free := map[string][]int{}
		for i := 0; i < len(got) && len(by) > 0; i++ {
			if id := string(dryrun.Object(schema, got[i], by)); !taken[i] {
				free[id] = append(free[id], i)
			}
		}
		for i, row := range want.rows {
			if id := string(dryrun.Object(schema, row, by)); partners[i] < 0 && len(free[id]) > 0 {
				partners[i], taken[free[id][0]], free[id] = free[id][0], true, free[id][1:]
			}
		}
	}
	for i, row := range want.rows {
		mismatch := RowMismatch{Table: table, At: expected[i].at.String(), Expected: dryrun.Object(schema, asJSON(row), places)}
		for j := 0; j < len(places) && partners[i] >= 0; j++ {
			if place, other := places[j], got[partners[i]]; row[place] != other[place] {
				mismatch.Got = dryrun.Object(schema, other, places)
				mismatch.Values = append(mismatch.Values, dryrun.ValueChange{Column: schema.Columns[place].Name, Old: json.RawMessage(asJSON(row)[place]), New: json.RawMessage(other[place])})
			}
		}
		if partners[i] < 0 || mismatch.Got != nil {
			r.Rows = append(r.Rows, mismatch)
		}
	}
	for i, row := range got {
		if !taken[i] {
			r.Rows = append(r.Rows, RowMismatch{Table: table, Got: dryrun.Object(schema, row, places)})
		}
	}
	if want.misfit != nil {
		r.Problems = append(r.Problems, want.misfit.Error())
	}
	return nil
}

// asJSON quotes what a CSV file has in place of a nested value, and is none.
func asJSON(row []string) []string {
	row = slices.Clone(row)
	for i, text := range row {
		if !json.Valid([]byte(text)) {
			row[i] = strictyaml.Quote(text)
		}
	}
	return row
}

// compareLetters takes a count, or a list in the order of the input. Without either, none is expected.
func (c Case) compareLetters(ctx context.Context, got []cdc.DeadLetter, result *Result) (err error) {
	node := c.fields["dead_letters"]
	var expected []strictyaml.Node
	var count int
	if text, _ := node.Text(); text != "" {
		if count, err = strconv.Atoi(text); err != nil || count < 0 {
			return node.Refuse("dead_letters is neither a number nor a list", "write a count, or a list such as [{column: total, row: {id: 3}}]")
		}
	} else if expected, err = node.Items(); err != nil {
		return err
	} else {
		count = len(expected)
	}
	if len(got) != count {
		result.Problems = append(result.Problems, fmt.Sprintf("dead letters: expected %d, got %d", count, len(got)))
	}
	for i := range max(len(got), len(expected)) {
		var letter cdc.DeadLetter
		if i < len(got) {
			letter = got[i]
		}
		described := fmt.Sprintf("dead letter %d is %s (%s)", i+1, letter.Record, dryrun.Describe(letter))
		if i >= len(expected) {
			if len(got) != count {
				result.Problems = append(result.Problems, described)
			}
			continue
		}
		fits, err := c.fits(ctx, expected[i], letter)
		if err != nil {
			return err
		}
		if !fits && i < len(got) {
			result.Problems = append(result.Problems, fmt.Sprintf("%s, and not as %s has it", described, place{c.at.file, expected[i].Line}))
		}
	}
	return nil
}

// fits reports whether a letter has all that an expected one gives.
func (c Case) fits(ctx context.Context, expected strictyaml.Node, letter cdc.DeadLetter) (bool, error) {
	expected.Key = "a dead letter"
	fields, err := expected.Fields("step", "column", "reason", "row")
	if err != nil {
		return false, err
	}
	texts := map[string]string{}
	for _, key := range []string{"step", "column", "reason"} {
		if texts[key], err = fields[key].Text(); err != nil {
			return false, err
		}
	}
	row, err := c.sample(fields["row"])
	if err != nil {
		return false, err
	}
	want, err := typeSamples(ctx, c.schema, []sample{row})
	if err != nil {
		return false, err
	}
	if want.unknown != nil {
		return false, want.unknown
	}
	var record map[string]json.RawMessage
	fits := json.Unmarshal([]byte(letter.Record), &record) == nil && strings.Contains(letter.Reason, texts["reason"]) &&
		(texts["step"] == "" || letter.Stage == "step "+texts["step"]) && (texts["column"] == "" || strings.EqualFold(letter.Column, texts["column"]))
	for i, column := range c.schema.Columns {
		fits = fits && (!want.given[0][i] || want.rows[0][i] == string(record[column.Name]))
	}
	return fits, nil
}
