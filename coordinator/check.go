package coordinator

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/stream"
)

// Check tests what a pipeline needs of its source, and its rules against the source's tables.
func (p Pipeline) Check(ctx context.Context) []cdc.Finding {
	if p.isStream() {
		findings := stream.Check(ctx, p.Name, p.Source.Stream)
		reachable := !slices.ContainsFunc(findings, func(f cdc.Finding) bool { return f.Verdict == cdc.Failed })
		return append(findings, p.checkStreamRules(ctx, reachable)...)
	}
	findings := mysql.Check(ctx, p.Source.MySQL)
	if len(p.Tables) == 0 || !p.live() {
		return findings
	}
	// A source that cannot be asked has failed a check already.
	if schemas, err := mysql.Schemas(ctx, p.Source.MySQL); err == nil {
		findings = slices.Concat(findings, p.rules().Check(ctx, schemas), p.checkSteps(ctx, schemas), p.checkContracts(ctx, schemas), p.checkLayouts(ctx, schemas))
	}
	return findings
}

// checkStreamRules goes by names alone, since a stream's columns are known only from its records.
func (p Pipeline) checkStreamRules(ctx context.Context, reachable bool) []cdc.Finding {
	var topics []string
	if kafka := p.Source.Stream.Kafka; kafka != nil && reachable && len(p.Tables) > 0 {
		topics, _ = stream.Topics(ctx, *kafka) // Without them there are still their patterns.
	}
	tables, err := stream.Tables(p.Name, p.Source.Stream, topics...)
	if err != nil {
		return nil // The source has failed its own check.
	}
	return p.rules().CheckNames(tables)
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
