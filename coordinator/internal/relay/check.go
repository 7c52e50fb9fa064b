package relay

import (
	"context"
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
)

// Check tests that an output's brokers answer. It leaves the transactional id alone, which a node may be using.
func Check(ctx context.Context, config output.Config) cdc.Finding {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	settings := config.Kafka.Client()
	client, err := settings.Connect()
	if err == nil {
		defer client.Close()
		err = client.Ping(ctx)
	}
	finding := cdc.Finding{Check: "output " + config.Name, Verdict: cdc.Passed, Detail: "its brokers answer"}
	if problem, failed := errors.AsType[*cdc.Problem](settings.Explain(err)); failed {
		finding.Verdict, finding.Detail, finding.Remedy = cdc.Failed, problem.Cause, problem.Remedy
	} else if err != nil {
		finding.Verdict, finding.Detail = cdc.Failed, err.Error()
	}
	return finding
}
