package coordinator

import (
	"context"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
)

// Check tests what a pipeline needs of its source, and its rules against the source's tables.
func (p Pipeline) Check(ctx context.Context) []cdc.Finding {
	findings := mysql.Check(ctx, p.Source)
	if len(p.Tables) == 0 || !p.Source.Live() {
		return findings
	}
	// A source that cannot be asked has failed a check already.
	if schemas, err := mysql.Schemas(ctx, p.Source); err == nil {
		findings = append(findings, p.rules().Check(ctx, schemas)...)
	}
	return findings
}
