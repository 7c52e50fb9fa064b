package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/inspect"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// checkDeclared takes a pipeline's `tables`. It needs no schema.
func (p Pipeline) checkDeclared(written strictyaml.Value) error {
	if p.Tasks > 1 && p.quarantinesImpossible() {
		return p.written.Field("tasks").Refuse("the other tasks have no baseline to tell an impossible record by", "remove `tasks`, or `impossible: quarantine`")
	}
	var all contracts.Config
	for i, rule := range p.Tables {
		contract := written.Item(i).Field("contract")
		if fault, bad := errors.AsType[*contracts.Fault](rule.Contract.Validate()); bad {
			return placeOfRule(contract, fault.Rule, fault).Refuse(fault.Cause, fault.Remedy)
		}
		// All of them may apply to one table.
		all.Rules = append(all.Rules, rule.Contract.Rules...)
		if fault, bad := errors.AsType[*contracts.Fault](all.Validate()); bad && len(rule.Contract.Rules) > 0 {
			return contract.Field("rules").Refuse(fault.Cause+" in the pipeline", fault.Remedy)
		}
		for j, declared := range rule.Contract.Rules {
			if p.Tasks > 1 && (declared.Action != contracts.Quarantine || declared.Relates()) {
				return contract.Field("rules").Item(j).Refuse("each of several tasks sees only some of a table's rows, so a rule can only quarantine a row for its own values",
					"remove `tasks`, or give the rule `action: quarantine` if it is no unique, reference or freshness")
			}
		}
	}
	return nil
}

func placeOfRule(contract strictyaml.Value, rule int, fault *contracts.Fault) strictyaml.Value {
	return contract.Field("rules").Item(rule).Field(fault.Key).Field(fault.Entry)
}

func (p Pipeline) hasRules() bool {
	return slices.ContainsFunc(p.Tables, func(rule TableRule) bool { return len(rule.Contract.Rules) > 0 })
}

func (p Pipeline) quarantinesImpossible() bool {
	return p.Contracts.Impossible == contracts.Quarantine ||
		slices.ContainsFunc(p.Tables, func(rule TableRule) bool { return rule.Contract.Impossible == contracts.Quarantine })
}

// routesOf returns the tables that some steps route to.
func routesOf(list []steps.Step) (tables []cdc.TableName) {
	for _, step := range list {
		for _, route := range step.Route {
			if table, err := cdc.ParseTableName(route.Into); err == nil && !slices.Contains(tables, table) {
				tables = append(tables, table)
			}
		}
	}
	return tables
}

// declared gives each table of the lake the rules of all that apply to it, or to the table that is routed to it.
func (p Pipeline) declared(applying func(cdc.TableName) []int) *inspect.Program {
	return &inspect.Program{
		Stream: p.isStream(), Several: p.kind() == severalKind,
		Of: remembered(func(table cdc.TableName) inspect.Contract { return p.contractOf(table, applying) }),
		Fills: remembered(func(table cdc.TableName) (filled []cdc.TableName) {
			for _, place := range applying(table) {
				filled = append(filled, routesOf(p.Tables[place].Steps)...)
			}
			if filled == nil {
				return []cdc.TableName{table}
			}
			return filled
		}),
	}
}

func remembered[T any](find func(cdc.TableName) T) func(cdc.TableName) T {
	var known sync.Map
	return func(table cdc.TableName) T {
		value, found := known.Load(table)
		if !found {
			value = find(table)
			known.Store(table, value)
		}
		return value.(T)
	}
}

func (p Pipeline) contractOf(table cdc.TableName, applying func(cdc.TableName) []int) (contract inspect.Contract) {
	if p.derives(table) {
		return contract // A pattern may match it, but its rows pass no inspector.
	}
	places := slices.Clone(applying(table))
	contract.Impossible = p.learningOf(table, places).QuarantineImpossible
	for place, rule := range p.Tables {
		if slices.Contains(routesOf(rule.Steps), table) {
			routed, _ := cdc.ParseTableName(cmp.Or(rule.Into, rule.Match)) // A pattern is matched by itself and by wider ones.
			places = append(append(places, place), applying(routed)...)
		}
	}
	slices.Sort(places)
	places = slices.Compact(places)
	var list []steps.Step
	for _, place := range places {
		contract.Rules, list = append(contract.Rules, p.Tables[place].Contract.Rules...), append(list, p.Tables[place].Steps...)
	}
	contract.Steps = list
	contract.Locate = func(fault *contracts.Fault) string {
		rule := fault.Rule
		for _, place := range places {
			if rule < len(p.Tables[place].Contract.Rules) && p.file != "" {
				return fmt.Sprintf("%s:%d", p.file, placeOfRule(p.written.Field("tables").Item(place).Field("contract"), rule, fault).Line)
			}
			rule -= len(p.Tables[place].Contract.Rules)
		}
		return ""
	}
	return contract
}
