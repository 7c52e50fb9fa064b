package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/lineage"
)

// madeOf returns the lake's tables that the rules and steps make of a database's.
func (p Pipeline) madeOf(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema) (map[cdc.TableName]*cdc.Schema, error) {
	schemas, err := p.keylessRules().Schemas(ctx, schemas)
	if err != nil {
		return nil, err
	}
	rebuild, err := p.rebuildAt(nil, &lineage.Checkpoint{})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.SortedFunc(maps.Keys(schemas), cdc.TableName.Compare) {
		if err := rebuild.Restart(name, schemas[name]); err != nil {
			return nil, err
		}
	}
	made := map[cdc.TableName]*cdc.Schema{}
	for _, table := range rebuild.Tables() {
		for _, into := range table.Into {
			made[into] = table.Made
		}
	}
	return made, nil
}

// checkDerived looks for the tables that each derive names among a database's, and among the patterns of those that
// streams fill. It tries the steps where all the tables are a database's, since only records tell a stream's columns.
func (p Pipeline) checkDerived(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema, streamed []cdc.TableName) (findings []cdc.Finding) {
	const check = "derive"
	if len(p.Derive) == 0 {
		return nil
	}
	made, err := p.madeOf(ctx, schemas)
	if err != nil {
		return nil // The rules or the steps have failed their own check.
	}
	fail := func(remedy, format string, args ...any) {
		findings = append(findings, cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: fmt.Sprintf(format, args...), Remedy: remedy})
	}
	for _, derive := range p.Derive {
		into, from, lookups := derive.Tables()
		if made[into] != nil || slices.Contains(streamed, into) {
			fail("derive a table of another name", "%s is derived, but a source fills it", into)
		}
		for _, table := range append(lookups, from) {
			if made[table] == nil && !anyFits(streamed, table) {
				fail("name it as it is in the lake, after any `into`, and have a source follow it", "%s is made of %s, which no source fills", into, table)
			}
		}
	}
	if fault, bad := errors.AsType[*stateful.Fault](stateful.Check(p.Derive, made)); bad {
		fail(fault.Remedy, "%s:%d: %s", p.file, placeInDerive(p.written.Field("derive"), fault).Line, fault.Cause)
	}
	if findings == nil {
		findings = append(findings, cdc.Finding{Check: check, Verdict: cdc.Passed, Detail: "a source fills each table that it reads"})
	}
	return findings
}
