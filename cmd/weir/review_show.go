package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

func (a *app) reviewShowCommand() *cobra.Command {
	var pipeline string
	var patch bool
	var own fixFlags
	command := &cobra.Command{
		Use:     "show ID",
		Short:   "Show a review, and what each answer does",
		Example: "  weir review show 3fa9c1\n  weir review show 3fa9c1 --steps fix.yaml --from held\n  weir review show 3fa9c1 --patch",
		Args:    oneArgument("review's id"),
		RunE: func(command *cobra.Command, args []string) error {
			options, err := own.options()
			if err != nil {
				return err
			}
			access, err := a.reviews()
			if err != nil {
				return err
			}
			review, err := access.ShowReview(command.Context(), pipeline, args[0], options)
			switch {
			case err != nil:
				return err
			case patch:
				return a.printProposedPatch(review)
			case a.json:
				return a.printJSON(review)
			}
			_, err = io.WriteString(a.stdout, formatReview(review))
			return err
		},
	}
	command.Flags().BoolVar(&patch, "patch", false, "print only what is proposed, as a patch to the configuration file")
	own.add(command)
	pipelineFlag(command, &pipeline)
	return command
}

func (a *app) printProposedPatch(review coordinator.ReviewCase) error {
	if review.Proposal == nil {
		return &cdc.Problem{Cause: fmt.Sprintf("review %s proposes no change of the pipeline", review.ID), Remedy: "leave out --patch"}
	}
	config, err := a.loadConfigForReading()
	if err != nil {
		return err
	}
	return a.printPatch(coordinator.PatchFileWith(config, review.Pipeline, *review.Proposal))
}

// printPatch changes no character, or the patch would not apply.
func (a *app) printPatch(patch string, err error) error {
	if err != nil {
		return err
	} else if a.json {
		return a.printJSON(map[string]string{"patch": patch})
	}
	_, err = io.WriteString(a.stdout, patch)
	return err
}

// fields are labelled lines.
type fields [][]string

func (f *fields) add(label string, values ...string) {
	for _, value := range values {
		if value != "" {
			*f, label = append(*f, []string{label, value}), ""
		}
	}
}

func formatReview(r coordinator.ReviewCase) string {
	var f fields
	f.add("Review:", r.ID)
	f.add("Table:", r.Table.String())
	f.add("Pipeline:", r.Pipeline)
	f.add("Opened:", r.OpenedAt.UTC().Format(time.DateTime)+" UTC")
	f.add("Transaction:", r.Position)
	if len(r.Findings) == 0 {
		f.add("Cause:", r.Cause)
	}
	for _, finding := range r.Findings {
		f.add("Finding:", fmt.Sprintf("%s (%s)", finding.Message, finding.Severity))
	}
	if r.Held == nil && r.Proposal == nil {
		f.add("Remedy:", r.Remedy)
	}
	if r.Held != nil {
		f.add("Held:", formatHeld(*r.Held))
	}
	if r.Branch != nil {
		f.add("Branch:", r.Branch.String())
	}
	if r.Proposal != nil {
		f.addProposal(*r.Proposal, r.Examples)
	}
	f.addAnswers(r)
	return alignColumns(f)
}

func formatHeld(held coordinator.Held) string {
	text := fmt.Sprintf("%s inserts, %s updates and %s deletes since checkpoint %d",
		humanize.Comma(held.Inserts), humanize.Comma(held.Updates), humanize.Comma(held.Deletes), held.Checkpoint)
	if held.Read {
		return "rows that were read from the source, and " + text
	}
	return text
}

func (f *fields) addProposal(p coordinator.Proposal, examples []coordinator.Example) {
	f.add("Proposed:", p.Summary)
	f.add("Steps:", strings.Split(p.Edit.String(), "\n")...)
	if p.From != nil && !p.From.Time.IsZero() {
		f.add("From:", p.From.Time.UTC().Format(time.DateTime)+" UTC")
	}
	f.add("Evidence:", p.Evidence...)
	f.add("Caution:", p.Cautions...)
	f.add("Sure:", map[bool]string{true: "yes", false: "no"}[p.Sure])
	var lines []string
	for _, example := range examples {
		lines = append(lines, formatExample(example))
	}
	f.add("For example:", lines...)
}

func formatExample(e coordinator.Example) string {
	var row, changes []string
	for _, name := range slices.Sorted(maps.Keys(e.Key)) {
		row = append(row, name+" "+e.Key[name])
	}
	if row == nil {
		row = []string{e.Position}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(e.Before)), maps.Keys(e.After))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		changes = append(changes, fmt.Sprintf("%s %.60s → %.60s", name, cmp.Or(e.Before[name], "(none)"), cmp.Or(e.After[name], "(none)")))
	}
	return strings.Join(row, ", ") + ": " + cmp.Or(e.Fate, strings.Join(changes, ", "))
}

func (f *fields) addAnswers(r coordinator.ReviewCase) {
	approve, reject := "publishes the change, and all that has waited in the journal since", "keeps the change out of the table, which may have to be read again"
	switch r.Subject {
	case "read":
		approve, reject = "lets Weir read the table from its source", "leaves the table paused, with the rows that it has"
	case coordinator.SubjectMend:
		approve, reject = "applies it as a new version, which `weir pipeline rollback` undoes", "leaves the pipeline as it is"
	case coordinator.SubjectBaseline:
		approve, reject = "has the table judged by this baseline, which `weir contracts show` describes", "has the baseline learned afresh"
	case coordinator.SubjectContract:
		approve, reject = "publishes the held rows as they are, and makes them the new normal", "has the table read from its source again, so put that right first"
		if r.Irrevocable != "" {
			reject = "is not possible, since " + r.Irrevocable + "; a `filter` in --steps leaves faulty rows out"
		}
		switch {
		case r.Derived:
			reject = "is not possible for a derived table; give its derive another `into`, and apply that with --drop-state"
		case r.Proposal != nil:
			f.add("Fixing:", fmt.Sprintf("`weir review approve %s --fix` applies the proposal as a new version, which `weir pipeline rollback` undoes", r.ID))
		default:
			f.add("Fixing:", fmt.Sprintf("no fix is known; `weir review approve %s --steps FILE` applies yours", r.ID))
		}
	}
	f.add("Approving:", approve)
	f.add("Rejecting:", reject)
	if r.Answer != "" {
		f.add("Answer:", string(r.Answer)+", which waits for the pipeline to take it")
	}
}
