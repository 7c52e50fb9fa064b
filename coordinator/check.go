package coordinator

import (
	"context"
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/stream"
)

// Check tests what a pipeline needs of its source, and its rules against the source's tables.
func (p Pipeline) Check(ctx context.Context) []cdc.Finding {
	if p.isStream() {
		return stream.Check(ctx, p.Name, p.Source.Stream) // Its tables are known only from its records.
	}
	findings := mysql.Check(ctx, p.Source.MySQL)
	if len(p.Tables) == 0 || !p.live() {
		return findings
	}
	// A source that cannot be asked has failed a check already.
	if schemas, err := mysql.Schemas(ctx, p.Source.MySQL); err == nil {
		findings = append(append(findings, p.rules().Check(ctx, schemas)...), p.checkSteps(ctx, schemas)...)
	}
	return findings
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
