package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator"
)

const seekHelp = `Have a Kafka pipeline go on from other offsets.

Weir never moves an offset by itself: where Kafka no longer has the next record, the pipeline pauses
until a seek says where to go on. The log names what was skipped. It needs the brokers, but no node.

Records that are read again are appended again, or replace the rows of their keys. To move only the
partitions that have a gap, give --gaps.`

const seekExamples = `  weir pipeline seek --gaps --to earliest
  weir pipeline seek --topic orders --to 2026-01-31T08:00:00Z
  weir pipeline seek --topic orders --partition 3 --to 120500 -m "past the bad batch"`

func (a *app) pipelineSeekCommand() *cobra.Command {
	var seek stream.Seek
	command := a.steeringCommand(
		&cobra.Command{Use: "seek [NAME] --to POINT", Short: "Move a Kafka pipeline to other offsets", Long: seekHelp, Example: seekExamples},
		a.loadConfig,
		func(access pipelineAccess, ctx context.Context, pipeline, message string) (coordinator.Steering, error) {
			return access.Seek(ctx, pipeline, message, seek)
		})
	flags := command.Flags()
	flags.StringVar(&seek.To, "to", "", "the `point`: earliest, latest, an offset, or a time, which is UTC unless it has a zone")
	flags.StringVar(&seek.Topic, "topic", "", "only the topic of this `name` (default: all)")
	flags.Int32SliceVar(&seek.Partitions, "partition", nil, "only the topic's partitions of these `numbers`")
	flags.StringVar(&seek.Source, "source", "", "the `name` of the source, where several are Kafka")
	flags.BoolVar(&seek.Gaps, "gaps", false, "only the partitions that have a gap")
	_ = command.MarkFlagRequired("to") // The flag exists.
	return command
}
