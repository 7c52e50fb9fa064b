package rules

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
)

const (
	checkName      = "table rules"
	maxTablesNamed = 10
)

// Check says what the rules would make of a source's tables, by running them on the schemas alone.
// named are the patterns of any further tables, as for [Config.CheckNames].
func (c Config) Check(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema, named ...cdc.TableName) []cdc.Finding {
	if len(c.Tables) == 0 {
		return nil
	}
	dry := newDryRun(schemas)
	for i, rule := range c.Tables {
		if match, err := pattern.Compile([]string{rule.Match}); err != nil || slices.ContainsFunc(dry.names, match.Match) || c.namesLakeTable(rule, slices.Concat(dry.names, named)) {
			continue
		}
		if match, _ := cdc.ParseTableName(rule.Match); slices.ContainsFunc(named, func(table cdc.TableName) bool { return overlap(match, table) }) {
			continue
		}
		verdict := cdc.Warned
		if rule.conceals() {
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

func overlap(a, b cdc.TableName) bool {
	return pattern.Overlap(a.Namespace, b.Namespace) && pattern.Overlap(a.Name, b.Name)
}

func (r Rule) conceals() bool { return len(r.Columns)+len(r.ExcludeColumns)+len(r.Mask) > 0 }

// namesLakeTable reports whether a rule has only steps, a contract or a layout, and matches what one of some tables goes into.
func (c Config) namesLakeTable(rule Rule, tables []cdc.TableName) bool {
	if rule.conceals() || rule.Into+rule.Mode+rule.OnSchemaChange != "" {
		return false
	}
	match, _ := cdc.ParseTableName(rule.Match)
	set, err := c.compile()
	return err == nil && slices.ContainsFunc(tables, func(table cdc.TableName) bool { return overlap(match, set.Route(table).Table) })
}

// CheckNames is [Config.Check] for a source of records, of whose tables only the names are known, or patterns of them.
func (c Config) CheckNames(tables []cdc.TableName) []cdc.Finding {
	var names []string
	for _, table := range tables[:min(len(tables), maxTablesNamed)] {
		names = append(names, table.Namespace+"."+table.Name)
	}
	if len(names) < len(tables) {
		names = append(names, "…")
	}
	var dry dryRun
	remedy := "check its spelling: match is a table's name and not a stream's, and the streams fill " + strings.Join(names, ", ")
	for i, rule := range c.Tables {
		match, err := cdc.ParseTableName(rule.Match)
		if err != nil || c.namesLakeTable(rule, tables) {
			continue
		}
		fitting := slices.DeleteFunc(slices.Clone(tables), func(table cdc.TableName) bool { return !overlap(match, table) })
		set, _ := pattern.Compile([]string{rule.Match}) // Validate names the fault.
		switch which := fmt.Sprintf("rule %d, for %s, ", i+1, rule.Match); {
		case len(fitting) == 0 && rule.conceals():
			dry.add(cdc.Failed, which+"matches no table that the streams can fill, and would conceal nothing", remedy)
		case len(fitting) == 0:
			dry.add(cdc.Warned, which+"matches no table that the streams can fill", remedy)
		case rule.conceals() && !slices.ContainsFunc(fitting, set.Match):
			dry.add(cdc.Warned, which+"conceals nothing unless records give a table just that name", remedy)
		}
	}
	if len(dry.findings) == 0 && len(c.Tables) > 0 {
		dry.add(cdc.Passed, "each matches a table", "")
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
