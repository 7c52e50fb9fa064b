package cases

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/dryrun"
	"github.com/weir/weir/coordinator/internal/inspect"
)

// Result is how one case went.
type Result struct {
	Name string `json:"name"`
	// At is its file and line.
	At     string `json:"at"`
	Passed bool   `json:"passed"`
	// Rows are those that are not as expected, and Problems is all else that is not.
	Rows     []RowMismatch `json:"rows,omitempty"`
	Problems []string      `json:"problems,omitempty"`
}

// RowMismatch is a row that is missing, that was not expected, or, if both are set, that has other values.
type RowMismatch struct {
	Table    cdc.TableName   `json:"table"`
	Expected json.RawMessage `json:"expected,omitempty"`
	// At is where it is expected.
	At  string          `json:"at,omitempty"`
	Got json.RawMessage `json:"got,omitempty"`
	// Values are those that differ, with the expected one as the old.
	Values []dryrun.ValueChange `json:"values,omitempty"`
}

// Run passes a case's input through a program. The error is about the case itself, and never about the steps.
func (c Case) Run(ctx context.Context, program transform.Program) (Result, error) {
	result := Result{Name: c.name, At: c.at.String()}
	err := c.run(ctx, program, &result)
	// A misspelt table would otherwise pass by its input alone.
	if (program.Steps == nil || len(program.Steps(c.table)) == 0) && (program.Contracts == nil || program.Contracts.Screens(c.table) == "") {
		result.Problems = append(result.Problems, fmt.Sprintf("no rule gives %s any steps", c.table))
	}
	result.Passed = err == nil && len(result.Rows)+len(result.Problems) == 0
	return result, inFile(c.at.file, err)
}

func (c Case) run(ctx context.Context, program transform.Program, result *Result) error {
	input, err := c.input(ctx)
	if err != nil {
		return err
	}
	expected, err := c.expected()
	if err != nil {
		return err
	}
	rebuild, err := transform.NewRebuild(program, nil)
	if err != nil {
		return err
	}
	made, unfit := dryrun.Start(rebuild, c.table, c.schema)
	if unfit != nil {
		result.Problems = append(result.Problems, unfit.Error())
		return nil
	}
	declared := inspect.ProgramOf(program)
	for _, table := range made.Into {
		otherTable := func(fault *contracts.Fault) bool { return fault.Absent && fault.Entry == "table" }
		if unfit := declared.Unfit(nil, table, map[cdc.TableName]*cdc.Schema{table: made.Made}, otherTable); unfit != nil {
			result.Problems = append(result.Problems, unfit.Error())
		}
	}
	inspector := declared.Alone()
	defer inspector.Close()
	rebuild.ScreenWith(inspector)
	changes, letters, err := rebuild.Make(ctx, input)
	if err != nil {
		return err
	}
	for _, table := range made.Into {
		if err := result.compare(ctx, table, made.Made, expected[table], finalRows(table, changes)); err != nil {
			return err
		}
		delete(expected, table)
	}
	for table := range expected {
		result.Problems = append(result.Problems, fmt.Sprintf("%s is expected, but the steps fill only %v", table, made.Into))
	}
	slices.Sort(result.Problems)
	return c.compareLetters(ctx, letters, result)
}

func (c Case) expected() (map[cdc.TableName][]sample, error) {
	entries, err := c.fields["expect"].Entries()
	if err != nil {
		return nil, err
	}
	expected := map[cdc.TableName][]sample{}
	for _, entry := range entries {
		table, err := cdc.ParseTableName(entry.Key)
		if err != nil {
			return nil, entry.Refuse(err.Error(), "")
		}
		if expected[table], err = c.samples(entry); err != nil {
			return nil, err
		}
	}
	return expected, nil
}

// finalRows applies changes to an empty table as the lake does.
func finalRows(table cdc.TableName, changes []*cdc.Batch) [][]string {
	var rows [][]string
	places := map[string][]int{}
	for _, batch := range changes {
		if batch.Table != table {
			continue
		}
		keyed, key := len(batch.Schema.Key) > 0, dryrun.KeyPlaces(batch.Schema)
		remove := func(row []string) {
			id := string(dryrun.Object(batch.Schema, row, key))
			for len(places[id]) > 0 {
				if rows[places[id][0]], places[id] = nil, places[id][1:]; !keyed {
					break
				}
			}
		}
		before, after, next := dryrun.Rows(batch.Before), dryrun.Rows(batch.After), 0
		for at := range len(after) + 1 {
			for ; next < len(before) && int(batch.Retractions[next].At) == at; next++ {
				remove(before[next])
			}
			if at == len(after) {
				break
			}
			if keyed && !batch.Schema.Grouped {
				remove(after[at])
			}
			id := string(dryrun.Object(batch.Schema, after[at], key))
			places[id], rows = append(places[id], len(rows)), append(rows, after[at])
		}
	}
	return slices.DeleteFunc(rows, func(row []string) bool { return row == nil })
}
