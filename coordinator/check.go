package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/relay"
)

// Check tests what a pipeline needs of its sources, and its rules against their tables.
func (p Pipeline) Check(ctx context.Context) (findings []cdc.Finding) {
	var named, streamed []cdc.TableName
	tables := map[string][]cdc.TableName{}
	for _, part := range p.parts() {
		own, topics := part.checkSource(ctx)
		if findings = append(findings, own...); part.isStream() {
			tables[part.sourceName] = part.streamNames(topics)
			named, streamed = append(named, tables[part.sourceName]...), append(streamed, part.streamedTables(topics)...)
		}
	}
	for _, config := range p.Outputs {
		findings = append(findings, relay.Check(ctx, config))
	}
	findings = append(findings, p.Contracts.checkModel()...)
	if p.isStream() {
		// This goes by names alone, since a stream's columns are known only from its records.
		return slices.Concat(findings, p.checkRivals(tables), p.rules().CheckNames(append(named, p.derivedTables()...)), p.checkDerived(ctx, nil, streamed))
	}
	if len(p.Tables)+len(p.Derive) == 0 && len(p.parts()) == 1 || len(p.liveParts()) < len(p.partsOf(mysqlKind)) {
		return findings
	}
	// A source that cannot be asked has failed a check already.
	schemas := map[cdc.TableName]*cdc.Schema{}
	for _, part := range p.liveParts() {
		own, err := mysql.Schemas(ctx, part.Source.MySQL)
		if err != nil {
			return findings
		}
		maps.Copy(schemas, own)
		tables[part.sourceName] = slices.Collect(maps.Keys(own))
	}
	return slices.Concat(findings, p.checkRivals(tables), p.rules().Check(ctx, schemas, append(named, p.derivedTables()...)...),
		p.checkSteps(ctx, schemas), p.checkContracts(ctx, schemas), p.checkLayouts(ctx, schemas), p.checkDerived(ctx, schemas, streamed))
}

// checkRivals takes each source's own names of its tables, and finds those that are sure to meet in the lake.
func (p Pipeline) checkRivals(tables map[string][]cdc.TableName) (findings []cdc.Finding) {
	if len(tables) < 2 {
		return nil
	}
	owners := map[cdc.TableName]string{}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		for _, table := range slices.Compact(slices.SortedFunc(slices.Values(tables[name]), cdc.TableName.Compare)) {
			treatment, _ := p.keylessRules().Treatment(table) // The rules are valid.
			if rival := owners[treatment.Into]; rival != "" && rival != name && !strings.ContainsAny(treatment.Into.String(), "*?") {
				findings = append(findings, cdc.Finding{
					Check: "sources", Verdict: cdc.Failed, Detail: fmt.Sprintf("sources %s and %s both fill %s", rival, name, treatment.Into),
					Remedy: "leave it out of one, or give a stream another `into`",
				})
			}
			owners[treatment.Into] = name
		}
	}
	return findings
}

// checkSource is for one of a pipeline's parts. It also returns Kafka's topics, if another check has a use for them.
func (p Pipeline) checkSource(ctx context.Context) (findings []cdc.Finding, topics []string) {
	if p.isStream() {
		findings = stream.Check(ctx, p.Name, p.Source.Stream)
	} else {
		findings = mysql.Check(ctx, p.Source.MySQL)
	}
	reachable := !slices.ContainsFunc(findings, func(f cdc.Finding) bool { return f.Verdict == cdc.Failed })
	if kafka := p.Source.Stream.Kafka; kafka != nil && reachable && len(p.Tables)+len(p.Derive) > 0 {
		topics, _ = stream.Topics(ctx, *kafka) // Without them there are still their patterns.
	}
	for i := 0; i < len(findings) && p.sourceName != ""; i++ {
		findings[i].Check = p.sourceName + ": " + findings[i].Check
	}
	return findings, topics
}

func (p Pipeline) checkSteps(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema) (findings []cdc.Finding) {
	const check = "steps"
	if !p.hasSteps() {
		return nil
	}
	effects, err := p.effectsOnSource(ctx, schemas)
	if err != nil {
		return nil // The rules have failed their own check.
	}
	for _, effect := range effects {
		if problem, ok := errors.AsType[*cdc.Problem](effect.fault); ok {
			findings = append(findings, cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: problem.Cause, Remedy: problem.Remedy})
		}
	}
	if findings == nil {
		findings = append(findings, cdc.Finding{Check: check, Verdict: cdc.Passed, Detail: "they fit their tables"})
	}
	return findings
}

// checkLayouts only warns, since a term that has been applied follows its column through a rename.
// It leaves out the tables whose columns steps may change.
func (p Pipeline) checkLayouts(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema) (findings []cdc.Finding) {
	schemas, err1 := p.keylessRules().Schemas(ctx, schemas)
	settings, err2 := p.settings()
	program, err3 := p.program()
	if errors.Join(err1, err2, err3) != nil {
		return nil // The rules have failed their own check.
	}
	for _, name := range slices.SortedFunc(maps.Keys(schemas), cdc.TableName.Compare) {
		if program.Steps != nil && len(program.Steps(name)) > 0 {
			continue
		}
		if problem, ok := errors.AsType[*cdc.Problem](settings(name).Layout.Fits(name, schemas[name])); ok {
			findings = append(findings, cdc.Finding{Check: "layout", Verdict: cdc.Warned, Detail: problem.Cause + ", so a new term pauses the table", Remedy: problem.Remedy})
		}
	}
	return findings
}
