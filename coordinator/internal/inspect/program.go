// Package inspect applies declared contracts to the rows on their way into the lake.
//
// The steps have it screen what they make, and treat a quarantined row as one that they fail on. Whatever is then
// staged, it watches for the rules that warn or hold. At each cut it turns what it has seen into decisions.
//
// A rule about other rows is judged change by change, against an index. That cannot be done while a table that it
// takes is being read, so then the table is audited as a whole afterwards, and is not published before.
package inspect

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/contracts"
)

// Contract is all that is declared for one table of the lake.
type Contract struct {
	contracts.Config
	// Impossible has single impossible records quarantined.
	Impossible bool
	// Steps is anything that changes when the table's steps do.
	Steps any
	// Locate, if set, says where a fault was written, such as "weir.yaml:12".
	Locate func(*contracts.Fault) string
}

// Program is the contracts of one version of a pipeline.
type Program struct {
	// Of returns the contract of a table of the lake. It is called from several goroutines.
	Of func(cdc.TableName) Contract
	// Fills returns the tables of the lake that the steps make of one.
	Fills func(cdc.TableName) []cdc.TableName
	// Stream and Several are those of the steps.
	Stream, Several bool
}

func (p *Program) streams(schema *cdc.Schema) bool {
	return transform.Program{Stream: p.Stream, Several: p.Several}.Streams(schema)
}

var _ transform.Contracts = (*Program)(nil)

// ProgramOf returns one without rules, if the steps have no contracts.
func ProgramOf(steps transform.Program) *Program {
	if p, found := steps.Contracts.(*Program); found {
		return p
	}
	return &Program{Of: func(cdc.TableName) Contract { return Contract{} }, Stream: steps.Stream, Several: steps.Several}
}

func digestOf(values ...any) string {
	encoded, _ := json.Marshal(values) // They are strings and numbers.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// Screens leaves out the rules' names, which decide nothing.
func (p *Program) Screens(table cdc.TableName) string {
	var all []any
	for _, filled := range p.Fills(table) {
		contract := p.Of(filled)
		for _, rule := range contract.Rules {
			if rule.Name = ""; rule.Action == contracts.Quarantine {
				all = append(all, rule)
			}
		}
		if contract.Impossible {
			all = append(all, cdc.StageImpossible)
		}
	}
	if all == nil {
		return ""
	}
	return digestOf(all...)
}

// Awaits returns those that a table's rules refer to.
func (p *Program) Awaits(table cdc.TableName) (others []cdc.TableName) {
	for _, filled := range p.Fills(table) {
		for _, rule := range p.Of(filled).Rules {
			if other, refers := referredBy(rule); refers && other != filled {
				others = append(others, other)
			}
		}
	}
	return others
}

func referredBy(rule contracts.Rule) (cdc.TableName, bool) {
	if rule.Reference == nil {
		return cdc.TableName{}, false
	}
	table, err := cdc.ParseTableName(rule.Reference.Table)
	return table, err == nil
}

// Screener applies the rules that need only the row itself.
func (p *Program) Screener(state []byte) transform.Screener {
	in, _ := p.Inspect(Options{State: state, Replays: true}) // A run refuses a state that cannot be read.
	return in
}

// Alone returns an inspector for tables that start empty, and that knows of no others. It has to be closed.
func (p *Program) Alone() *Inspector {
	in, _ := p.Inspect(Options{Replays: true, Rows: func(_ context.Context, query Query, _ func(*cdc.Batch) error) error {
		if query.ForOthers {
			return cdc.ErrUnavailable
		}
		return nil
	}}) // There is no state to refuse.
	return in
}

// Unfit returns a [cdc.Problem] for each of a table's rules that does not suit the schemas. It passes over those that are excused.
func (p *Program) Unfit(state []byte, table cdc.TableName, schemas map[cdc.TableName]*cdc.Schema, excused func(*contracts.Fault) bool) error {
	in, err := p.Inspect(Options{State: state, Schemas: schemas})
	if err != nil || in.tables[table] == nil || in.tables[table].bound == nil {
		return err
	}
	t := in.tables[table]
	var problems []error
	for _, fault := range slices.DeleteFunc(slices.Clone(t.bound.Unfit), excused) {
		cause := fmt.Sprintf("%s does not fit %s: %s", t.Rules[fault.Rule].Label(fault.Rule), table, fault.Cause)
		if t.Locate != nil && t.Locate(fault) != "" {
			cause = t.Locate(fault) + ": " + cause
		}
		problems = append(problems, &cdc.Problem{Cause: cause, Remedy: fault.Remedy, Permanent: true})
	}
	return errors.Join(problems...)
}
