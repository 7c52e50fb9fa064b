package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const approveHelp = `Let what waits for a review go ahead.

Rows that break a contract are published as they are, and become the new normal. With --fix,
--steps or --from, a new version mends them instead, which "weir pipeline rollback" undoes.
"weir review show" takes the same flags, and tells what would happen.`

func (a *app) reviewApproveCommand() *cobra.Command {
	var fix bool
	var own fixFlags
	command := a.reviewAnswerCommand(cdc.Approve, "Let what waits for a review go ahead", func() (*coordinator.FixOptions, error) {
		if !fix && own == (fixFlags{}) {
			return nil, nil
		}
		options, err := own.options()
		return &options, err
	})
	command.Long, command.Example = approveHelp, "  weir review approve 3fa9c1 --fix\n  weir review approve 3fa9c1 --steps fix.yaml --from 2026-01-02T14:02:00Z"
	command.Flags().BoolVar(&fix, "fix", false, "apply the proposed fix to the held rows, instead of accepting them")
	own.add(command)
	return command
}

func (a *app) reviewRejectCommand() *cobra.Command {
	return a.reviewAnswerCommand(cdc.Reject, "Refuse what waits for a review", func() (*coordinator.FixOptions, error) { return nil, nil })
}

func (a *app) reviewAnswerCommand(kind cdc.RequestKind, short string, fix func() (*coordinator.FixOptions, error)) *cobra.Command {
	var pipeline string
	answer := coordinator.Answer{Kind: kind}
	command := &cobra.Command{
		Use:   string(kind) + " ID",
		Short: short,
		Args:  oneArgument("review's id"),
		RunE: interruptible(func(ctx context.Context, args []string) (err error) {
			if answer.Fix, err = fix(); err != nil {
				return err
			}
			access, err := a.reviews()
			if err != nil {
				return err
			}
			done, err := access.AnswerReview(ctx, pipeline, args[0], answer)
			if err != nil && !done.Done {
				return err
			}
			return cmp.Or(err, a.printAnswered(done))
		}),
	}
	command.Flags().StringVarP(&answer.Message, "message", "m", "", "the `reason`, for the log")
	pipelineFlag(command, &pipeline)
	return command
}

func (a *app) printAnswered(done coordinator.Answered) error {
	answered := map[cdc.RequestKind]string{cdc.Approve: "approved", cdc.Reject: "rejected"}[done.Kind]
	if a.json {
		return a.printJSON(done)
	} else if !done.Done {
		return a.printReceipt(done.Receipt, fmt.Sprintf("Review %s of %s will be %s.", done.Review, done.Table, answered))
	}
	var text report
	switch {
	case done.Switch != nil:
		text.line("Review %s is closed: %s.", done.Review, done.Proposal.Summary)
		for _, caution := range done.Proposal.Cautions {
			text.line("Caution: %s.", caution)
		}
		text.WriteString(formatSwitch(*done.Switch, "`weir pipeline rollback` undoes it from savepoint %s, and `weir pipeline diff --patch` brings it to your file."))
	case done.Subject == coordinator.SubjectBaseline && done.Kind == cdc.Approve:
		text.line("Review %s is approved: the baseline of %s is in force.", done.Review, done.Table)
	case done.Subject == coordinator.SubjectBaseline:
		text.line("Review %s is rejected: the baseline of %s is learned afresh.", done.Review, done.Table)
	case done.Subject == coordinator.SubjectMend:
		text.line("Review %s of %s is rejected, and the pipeline stays as it is.", done.Review, done.Table)
	case done.Kind == cdc.Approve:
		text.line("Review %s is approved: the held rows of %s are published, and are the new normal.", done.Review, done.Table)
	case done.Running:
		text.line("Review %s is rejected: %s is read again, and judged afresh.", done.Review, done.Table)
	default:
		text.line("Review %s is rejected: %s is read again at the next `weir run`, and judged afresh.", done.Review, done.Table)
	}
	_, err := io.WriteString(a.stdout, text.String())
	return err
}
