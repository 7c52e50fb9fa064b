package rules

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
)

const checkName = "table rules"

// Check says what the rules would make of a source's tables, by running them on the schemas alone.
func (c Config) Check(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema) []cdc.Finding {
	if len(c.Tables) == 0 {
		return nil
	}
	dry := newDryRun(schemas)
	for i, rule := range c.Tables {
		if match, err := pattern.Compile([]string{rule.Match}); err != nil || slices.ContainsFunc(dry.names, match.Match) {
			continue
		}
		verdict := cdc.Warned
		if len(rule.Columns)+len(rule.ExcludeColumns)+len(rule.Mask) > 0 {
			verdict = cdc.Failed // A typo would leak.
		}
		dry.add(verdict, fmt.Sprintf("rule %d, for %s, matches no table that is followed", i+1, rule.Match), "check its spelling and case, or remove it")
	}
	wrapped, err := Wrap(dry, c)
	if err == nil {
		err = wrapped.Run(ctx, cdc.Bookmark{}, dry)
	}
	if err != nil {
		dry.add(cdc.Failed, err.Error(), "correct the pipeline's `tables`")
	}
	if len(dry.findings) == 0 {
		dry.add(cdc.Passed, "each matches a table, and can be followed", "")
	}
	return dry.findings
}

// Schemas returns the tables that the rules would make of a source's, but for those that they would pause.
func (c Config) Schemas(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema) (map[cdc.TableName]*cdc.Schema, error) {
	dry := newDryRun(schemas)
	wrapped, err := Wrap(dry, c)
	if err == nil {
		err = wrapped.Run(ctx, cdc.Bookmark{}, dry)
	}
	return dry.made, err
}

// dryRun is a source of empty tables, and the sink of what the rules make of them.
type dryRun struct {
	schemas  map[cdc.TableName]*cdc.Schema
	names    []cdc.TableName
	findings []cdc.Finding
	made     map[cdc.TableName]*cdc.Schema
}

func newDryRun(schemas map[cdc.TableName]*cdc.Schema) *dryRun {
	return &dryRun{schemas: schemas, names: slices.SortedFunc(maps.Keys(schemas), cdc.TableName.Compare), made: map[cdc.TableName]*cdc.Schema{}}
}

func (d *dryRun) add(verdict cdc.Verdict, detail, remedy string) {
	d.findings = append(d.findings, cdc.Finding{Check: checkName, Verdict: verdict, Detail: detail, Remedy: remedy})
}

func (d *dryRun) Run(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) error {
	for _, name := range d.names {
		sink.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: name, Schema: d.schemas[name]})
	}
	return sink.Cut(ctx, cdc.Cut{})
}

func (d *dryRun) Decide(decision cdc.Decision) {
	if decision.Schema != nil {
		d.made[decision.Table] = decision.Schema
	}
	if decision.Kind == cdc.ReadBlocked {
		delete(d.made, decision.Table)
		d.add(cdc.Failed, fmt.Sprintf("%s would be paused: %s", decision.Table, decision.Cause), decision.Remedy)
	}
}

func (*dryRun) Request(cdc.Request)                                  {}
func (*dryRun) Append(context.Context, *cdc.Batch) error             { return nil }
func (*dryRun) Stage(context.Context, *cdc.Batch) (cdc.Chunk, error) { return nil, nil }
func (*dryRun) Report(cdc.TableName, cdc.ReadProgress)               {}
func (*dryRun) Cut(context.Context, cdc.Cut) error                   { return nil }
func (*dryRun) Due() <-chan struct{}                                 { return nil }
