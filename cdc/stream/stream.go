package stream

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/flow"
	"github.com/weir/weir/cdc/stream/internal/kafka"
	"github.com/weir/weir/cdc/stream/internal/record"
	"github.com/weir/weir/cdc/stream/internal/registry"
)

// New returns a pipeline's source. It connects when it is run.
func New(pipeline string, config Config, logger *slog.Logger) (cdc.Source, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	decoder, err := config.decoder()
	if err != nil {
		return nil, err
	}
	return flow.New(config.flow(pipeline), config.reader(pipeline, logger), decoder, logger)
}

func (c Config) reader(pipeline string, logger *slog.Logger) record.Reader {
	if c.Kafka == nil {
		return c.otherReader(logger)
	}
	return kafka.New(c.kafka(pipeline), logger)
}

func (c Config) kafka(pipeline string) Kafka {
	settled := *c.Kafka
	settled.Group = cmp.Or(settled.Group, "weir."+pipeline)
	return settled
}

// Check tests what a pipeline needs of its way in and of its registry. It takes no record.
func Check(ctx context.Context, pipeline string, config Config) (findings []cdc.Finding) {
	if err := config.Validate(); err != nil {
		return []cdc.Finding{record.Failure("source", err)}
	}
	if config.Kafka != nil {
		findings = kafka.Check(ctx, config.kafka(pipeline))
	} else {
		findings = config.otherReader(nil).Check(ctx)
	}
	if config.Registry == nil {
		return findings
	}
	if err := registry.Check(ctx, *config.Registry); err != nil {
		return append(findings, record.Failure("registry", err))
	}
	return append(findings, cdc.Finding{Check: "registry", Verdict: cdc.Passed, Detail: "it answers"})
}

// Topics returns the names of those that would be read now, sorted.
func Topics(ctx context.Context, config Kafka) ([]string, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	return kafka.Topics(ctx, config)
}
