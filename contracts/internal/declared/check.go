package declared

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
)

// Violation is a rule that is broken.
type Violation struct {
	// Rule is an index into the list.
	Rule   int
	Action Action
	// Columns are those that the rule reads, as the schema names them.
	Columns []string
	// Rows are after images, ascending. Freshness has none.
	Rows []int32
	// Complaint names the rule and says what is wrong, and Message adds how often. They hold no row value.
	Complaint, Message string
}

// Verdict is what a contract says of a batch.
type Verdict struct {
	// Violations ascend by rule.
	Violations []Violation
	// Quarantined are the after images that break any rule with that action, ascending.
	Quarantined []int32
	// Held says that a rule with that action is broken.
	Held bool
}

// Check judges the after images of a batch. Without a unique or a reference rule, index may be nil.
// It has the table as it is after every earlier batch, published or not, and is not changed.
func (c *Contract) Check(ctx context.Context, batch *cdc.Batch, index *Index) (Verdict, error) {
	if batch.Schema != c.schema && !c.schema.Equal(batch.Schema) {
		return Verdict{}, fmt.Errorf("the contract of %s was compiled for another schema", c.table)
	}
	if batch.After.Len() == 0 {
		return Verdict{}, nil
	}
	found := findings{c, make([][]int32, len(c.rules)), make([]bool, batch.After.Len()), batch.After.Columns, batch.Deletes()}
	notes := make([]string, len(c.rules))
	for i := range c.rules {
		if rule := &c.rules[i]; rule.scan != nil {
			var rows []int32
			rows, notes[i] = rule.scan(ctx, pick(batch.After.Columns, rule.places))
			found.add(i, rows...)
		}
		for row := 0; c.rules[i].failsAll && row < batch.After.Len(); row++ {
			found.add(i, int32(row))
		}
	}
	if err := c.relate(batch, index, &found); err != nil {
		return Verdict{}, err
	}
	if err := ctx.Err(); err != nil {
		return Verdict{}, err
	}
	return found.verdict(notes), nil
}

// findings gathers the rows that break each rule.
type findings struct {
	contract    *Contract
	rows        [][]int32
	quarantined []bool
	columns     []arrow.Array
	deletes     func(row int) bool
}

// excuses a delete for what it lacks, since a stream's has only its key.
func (f *findings) excuses(rule *bound, row int) bool {
	return f.deletes(row) && (rule.failsAll || tuplesOf(pick(f.columns, rule.places)...).hasNull(row))
}

func (f *findings) add(rule int, rows ...int32) {
	if f.deletes != nil {
		rows = slices.DeleteFunc(rows, func(row int32) bool { return f.excuses(&f.contract.rules[rule], int(row)) })
	}
	f.rows[rule] = append(f.rows[rule], rows...)
	if f.contract.rules[rule].Action == Quarantine {
		for _, row := range rows {
			f.quarantined[row] = true
		}
	}
}

func (f *findings) verdict(notes []string) (verdict Verdict) {
	for i, rows := range f.rows {
		if len(rows) == 0 {
			continue
		}
		violation := f.contract.violation(i, rows, f.contract.rules[i].complaint)
		if violation.Message += " in " + countOf(len(rows)); notes[i] != "" {
			violation.Message += "; " + notes[i]
		}
		verdict.Violations = append(verdict.Violations, violation)
		verdict.Held = verdict.Held || violation.Action == Hold
	}
	for row, out := range f.quarantined {
		if out {
			verdict.Quarantined = append(verdict.Quarantined, int32(row))
		}
	}
	return verdict
}

func (c *Contract) violation(index int, rows []int32, text string) Violation {
	rule := &c.rules[index]
	text = rule.Label(index) + ": " + text
	return Violation{Rule: index, Action: rule.action(), Columns: slices.Clone(rule.columns), Rows: rows, Complaint: text, Message: text}
}

func countOf(rows int) string {
	if rows == 1 {
		return "1 row"
	}
	return strconv.Itoa(rows) + " rows"
}
