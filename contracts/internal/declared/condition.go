package declared

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// condition binds a check as a computed column, since a filter would not tell false from null.
func (c *compiler) condition(b *bound) *Fault {
	plan, fault := c.read(c.table, "", b.Check)
	if fault != nil {
		return fault
	}
	for _, id := range plan.Names {
		b.places = append(b.places, c.schema.Index(id))
	}
	if len(b.places) == 0 {
		return faultf("", "name a column in it", "the check reads no column, and so is the same for every row")
	}
	slices.Sort(b.places)
	b.places = slices.Compact(b.places)
	b.columns = c.namesAt(b.places)
	b.complaint = "the check of " + strings.Join(b.columns, ", ") + " is not met"

	// The plan is given only the columns that it reads, because a failure makes it copy them all.
	read, taken := &cdc.Schema{}, slices.AppendSeq(slices.Clone(b.columns), maps.Keys(plan.Names))
	for _, place := range b.places {
		read.Columns = append(read.Columns, c.schema.Columns[place])
	}
	result := "met"
	for i := 0; slices.ContainsFunc(taken, func(name string) bool { return strings.EqualFold(name, result) }); i++ {
		result = "met" + strconv.Itoa(i)
	}
	plan, err := steps.Bind([]steps.Step{{Compute: map[string]string{result: b.Check}}}, read, plan.Names)
	if err != nil {
		return faultOf("", err)
	}
	b.scan = func(ctx context.Context, columns []arrow.Array) ([]int32, string) {
		out, err := plan.Apply(ctx, columns)
		if err != nil {
			return nil, "" // The caller sees that the context has ended.
		}
		return unmet(out)
	}
	return nil
}

func unmet(out steps.Result) (rows []int32, note string) {
	met := out.Columns[len(out.Columns)-1].(*array.Boolean)
	rows = where(met, func(row int) bool { return !met.Value(row) })
	if len(out.Failures) == 0 {
		return rows, ""
	}
	for i, row := range rows {
		rows[i] = out.Rows[row]
	}
	for _, failure := range out.Failures {
		rows = append(rows, int32(failure.Row))
	}
	slices.Sort(rows)
	return rows, "on " + countOf(len(out.Failures)) + " it cannot be evaluated: " + out.Failures[0].Reason
}

// constants reads texts as a cast does.
func constants(entry string, of cdc.Type, texts ...string) (arrow.Array, *Fault) {
	input := &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "value", Type: cdc.Type{Kind: cdc.String}}}}
	plan, err := steps.Bind([]steps.Step{{Cast: map[string]string{"value": of.String()}}}, input, nil)
	if err != nil {
		return nil, faultOf(entry, err)
	}
	builder := array.NewStringBuilder(memory.NewGoAllocator())
	builder.AppendValues(texts, nil)
	out, err := plan.Apply(context.Background(), []arrow.Array{builder.NewArray()})
	if err != nil {
		return nil, faultOf(entry, err)
	}
	if len(out.Failures) > 0 {
		first := out.Failures[0]
		return nil, faultf(entry, "write a value that the column can hold", "%.40q is no %s: %s", texts[first.Row], of, first.Reason)
	}
	return out.Columns[0], nil
}
