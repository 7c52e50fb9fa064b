package coordinator

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/inspect"
)

// fitRules checks declared rules against what the steps make. It uses up the rebuild that gave the effects.
func (p Pipeline) fitRules(rebuild *transform.Rebuild, effects []effect) ([]effect, error) {
	program, err := p.program()
	if err != nil || !p.hasRules() {
		return effects, err
	}
	for _, e := range effects {
		if e.obstacle != "" {
			_ = rebuild.Restart(e.Name, e.Schema) // The steps have just fitted.
		}
	}
	schemas, filled := madeBy(rebuild), map[cdc.TableName][]cdc.TableName{}
	for _, table := range rebuild.Tables() {
		filled[table.Name] = table.Into
	}
	state, _, err := rebuild.Finish()
	for i, e := range effects {
		// A stream's fields and tables come with its records.
		excused := func(fault *contracts.Fault) bool {
			return fault.Absent && (p.streams(e.Schema) || fault.Entry == "table" && p.hasStream())
		}
		for j := 0; e.fault == nil && j < len(filled[e.Name]); j++ {
			unfit := inspect.ProgramOf(program).Unfit(transform.ContractState(state), filled[e.Name][j], schemas, excused)
			effects[i].unfit = errors.Join(effects[i].unfit, unfit)
		}
	}
	return effects, err
}

// madeBy returns the schemas of the lake's tables.
func madeBy(rebuild *transform.Rebuild) map[cdc.TableName]*cdc.Schema {
	schemas := map[cdc.TableName]*cdc.Schema{}
	for _, table := range rebuild.Tables() {
		for i := 0; table.Made != nil && i < len(table.Into); i++ {
			schemas[table.Into[i]] = table.Made
		}
	}
	return schemas
}

// contractsOf returns the rules for all that a program makes of a table, and whether impossible records are kept out.
func contractsOf(program transform.Program, table cdc.TableName) (all []inspect.Contract) {
	if program.Contracts == nil {
		return nil
	}
	declared := inspect.ProgramOf(program)
	for _, filled := range declared.Fills(table) {
		contract := declared.Of(filled)
		contract.Locate, contract.Steps = nil, nil
		all = append(all, contract)
	}
	return slices.DeleteFunc(all, func(c inspect.Contract) bool { return len(c.Rules) == 0 && !c.Impossible })
}

// newlyUnfit leaves out the tables whose rules and steps are the running version's, which the source has changed.
func (p Pipeline) newlyUnfit(effects []effect, running Pipeline) (faults error) {
	next, _ := p.program() // It has given the effects.
	before, _ := running.program()
	for _, e := range effects {
		if e.unfit == nil {
			continue
		}
		sameSteps := reflect.DeepEqual(stepsOf(next, e.Name), stepsOf(before, e.Name))
		if !sameSteps || !p.sameInputAs(running) || !reflect.DeepEqual(contractsOf(next, e.Name), contractsOf(before, e.Name)) {
			faults = errors.Join(faults, e.unfit)
		}
	}
	return faults
}

func stepsOf(program transform.Program, table cdc.TableName) []steps.Step {
	if program.Steps == nil {
		return nil
	}
	return program.Steps(table)
}

func (p Pipeline) checkContracts(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema) (findings []cdc.Finding) {
	const check = "contracts"
	effects, err := p.effectsOnSource(ctx, schemas)
	if err != nil || !p.hasRules() {
		return nil // The table rules have failed their own check, if it is that.
	}
	for _, e := range effects {
		for _, problem := range problemsIn(e.unfit) {
			findings = append(findings, cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: problem.Cause, Remedy: problem.Remedy})
		}
	}
	if findings == nil {
		findings = append(findings, cdc.Finding{Check: check, Verdict: cdc.Passed, Detail: "their rules fit their tables"})
	}
	return findings
}

func problemsIn(err error) (problems []*cdc.Problem) {
	if joined, several := err.(interface{ Unwrap() []error }); several {
		for _, one := range joined.Unwrap() {
			problems = append(problems, problemsIn(one)...)
		}
	} else if problem, found := errors.AsType[*cdc.Problem](err); found {
		problems = append(problems, problem)
	}
	return problems
}
