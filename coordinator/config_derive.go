package coordinator

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

func (p Pipeline) checkDerive(written strictyaml.Value) error {
	if fault, bad := errors.AsType[*stateful.Fault](stateful.Validate(p.Derive)); bad {
		return placeInDerive(written.Field("derive"), fault).Refuse(fault.Cause, fault.Remedy)
	}
	if len(p.Derive) > 0 && p.Tasks > 1 {
		return written.Field("tasks").Refuse("a derived table needs all the records in one task", "remove `tasks` or `derive`")
	}
	for i, rule := range p.Tables {
		name, _ := cdc.ParseTableName(rule.Match)
		if p.derives(name) && (len(rule.Columns)+len(rule.ExcludeColumns)+len(rule.Mask)+len(rule.Steps) > 0 || rule.Into != "" || rule.Mode != "") {
			return written.Field("tables").Item(i).Refuse(fmt.Sprintf("%s is derived, so a rule can only say how it is stored", name),
				"give its derive the steps, and conceal a column in the table that it comes from")
		}
		contract := written.Field("tables").Item(i).Field("contract")
		if p.derives(name) && (len(rule.Contract.Rules) > 0 || rule.Contract.Impossible == contracts.Quarantine) {
			return contract.Refuse(fmt.Sprintf("%s is derived, so it can have no declared rules and no quarantine", name),
				"declare them for the tables that it is made of, or give its derive a `filter`")
		}
		for j, declared := range rule.Contract.Rules {
			if declared.Reference == nil {
				continue
			}
			if other, _ := cdc.ParseTableName(declared.Reference.Table); p.derives(other) {
				return contract.Field("rules").Item(j).Refuse(fmt.Sprintf("%s is derived, so no rule can refer to it", other), "refer to a table that a source fills")
			}
		}
	}
	return nil
}

// placeInDerive follows a fault's path as far as it is written.
func placeInDerive(value strictyaml.Value, fault *stateful.Fault) strictyaml.Value {
	for _, key := range slices.Concat([]string{strconv.Itoa(fault.Derive)}, fault.Path) {
		items, isList := value.Written.([]any)
		i, err := strconv.Atoi(key)
		switch {
		case !isList:
			value = value.Field(key)
		case err == nil && i >= 0 && i < len(items):
			value = value.Item(i)
		case slices.Contains(items, any(key)):
			value = value.Item(slices.Index(items, any(key)))
		}
	}
	return value
}

// derivedTables are those that `derive` fills.
func (p Pipeline) derivedTables() (tables []cdc.TableName) {
	for _, derive := range p.Derive {
		into, _, _ := derive.Tables()
		tables = append(tables, into)
	}
	return tables
}

func (p Pipeline) derives(table cdc.TableName) bool { return slices.Contains(p.derivedTables(), table) }

// leavesLookupTo reports whether a stream seems to fill a table that rows are looked up in. Beside a database it has to name that.
func (p Pipeline) leavesLookupTo(part Pipeline) bool {
	fills, byName := part.streamedTables(nil), len(p.partsOf(mysqlKind)) > 0
	for _, derive := range p.Derive {
		_, _, lookups := derive.Tables()
		for _, table := range lookups {
			if slices.Contains(fills, table) || !byName && anyFits(fills, table) {
				return true
			}
		}
	}
	return false
}

// streamNames returns patterns of the tables that a stream may have, given some of its topics.
func (p Pipeline) streamNames(topics []string) []cdc.TableName {
	patterns, _ := stream.Tables(p.Name, p.Source.Stream, topics...) // A source that is not valid has none.
	return patterns
}

// streamedTables is the same after the rules and the steps.
func (p Pipeline) streamedTables(topics []string) (patterns []cdc.TableName) {
	program, _ := p.program()
	for _, table := range p.streamNames(topics) {
		treatment, _ := p.keylessRules().Treatment(table)
		if patterns = append(patterns, treatment.Into); program.Steps == nil {
			continue
		}
		for _, step := range program.Steps(treatment.Into) {
			for _, route := range step.Route {
				to, _ := cdc.ParseTableName(route.Into)
				patterns = append(patterns, to)
			}
		}
	}
	return patterns
}

func anyFits(patterns []cdc.TableName, table cdc.TableName) bool {
	return slices.ContainsFunc(patterns, func(pattern cdc.TableName) bool {
		namespace, _ := path.Match(pattern.Namespace, table.Namespace)
		name, _ := path.Match(pattern.Name, table.Name)
		return namespace && name || pattern == table
	})
}
