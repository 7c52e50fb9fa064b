package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/onset"
	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/coordinator/internal/worker"
)

// The words that [FixOptions] takes in place of a position.
const (
	fromHeld = "held"
	fromAll  = "all"
)

// FixOptions put a person's choices in place of Weir's in the fix of a breach.
type FixOptions struct {
	// Steps is a YAML list of steps, which follow the table's own.
	Steps string `json:"steps,omitempty" doc:"A YAML list of steps, in place of the proposed ones"`
	// From is the position of a held transaction, a time as in RFC 3339, "held" for the first held change, or "all" for every row.
	From string `json:"from,omitempty" doc:"Where the fix begins: a held transaction's position, a time, held or all"`
}

// proposeFix returns the version that would mend a table's open breach, or nil if no fix is known.
func (r *record) proposeFix(ctx context.Context, table cdc.TableName, own FixOptions) (*Proposal, error) {
	held, err := r.openHeld(ctx, table)
	if err != nil {
		return nil, err
	}
	return held.proposeFix(ctx, own)
}

func (r *record) findingsOf(table cdc.TableName) ([]contracts.Finding, error) {
	details, err := r.log.ReviewDetails()
	var breach worker.BreachDetails
	if encoded := details[r.log.Head().Tables[table].Breach.ID]; encoded != nil {
		err = json.Unmarshal(encoded, &breach)
	}
	return breach.Findings, err
}

func (h *heldRows) proposeFix(ctx context.Context, own FixOptions) (*Proposal, error) {
	findings, err := h.findingsOf(h.table)
	if err != nil || h.input.Made == nil {
		return nil, err
	}
	if h.obstacle == "" {
		if err := h.gauge(ctx, findings); err != nil {
			return nil, err
		}
	}
	known := remedyOf(findings, h.input.Made)
	if len(known.faults) == 0 && own.Steps == "" {
		return nil, nil
	}
	var found *onset.Result
	if len(known.faults) > 0 && h.obstacle == "" && own.From != fromAll {
		if found, err = h.findOnset(ctx, known.faults); err != nil {
			return nil, err
		}
	}
	draft := Proposal{Edit: Edit{Table: h.input.Name}}
	if err := h.place(ctx, &draft, found, own.From); err != nil {
		return nil, err
	}
	if own.Steps != "" {
		draft.Summary = "pass the rows through a person's steps"
		draft.Edit.Steps, err = parseSteps(own.Steps)
	} else {
		err = h.argue(ctx, &draft, known, found)
	}
	if err != nil {
		return nil, err
	}
	made, err := h.propose(ctx, draft.Edit)
	draft.Format, draft.Base, draft.Spec = made.Format, made.Base, made.Spec
	draft.Summary = fmt.Sprintf("in %s, %s, %s", h.table, draft.Summary, draft.Reach())
	draft.Sure = found != nil && own == FixOptions{} && len(draft.Cautions) == 0
	return &draft, err
}

// Reach says which rows it applies to.
func (p Proposal) Reach() string {
	switch {
	case p.Reprocess:
		return "in all rows"
	case p.From == nil:
		return "from the next change on"
	case p.From.Position == "":
		return fmt.Sprintf("from checkpoint %d on", p.From.Checkpoint)
	}
	return fmt.Sprintf("from %s in checkpoint %d on", p.From.Position, p.From.Checkpoint)
}

// place says where a fix begins.
func (h *heldRows) place(ctx context.Context, draft *Proposal, found *onset.Result, from string) (err error) {
	switch {
	case from == fromAll:
		draft.Reprocess = true
	case h.obstacle != "" && from != "":
		return api.Refuse(http.StatusBadRequest, fmt.Sprintf("no fix can apply to %s from one change on: %s", h.table, h.obstacle), "with `--from all` it applies to every row")
	case h.obstacle != "":
		draft.Reprocess = true
		draft.Cautions = append(draft.Cautions, "it cannot apply from one change on, and so changes any sound rows too: "+h.obstacle)
	case from != "" && from != fromHeld:
		draft.From, err = h.locate(ctx, from)
	case from == "" && found != nil && !found.Published:
		draft.From = &Onset{Checkpoint: found.Checkpoint, Position: found.Position, Time: timeOf(found.UnixMicros)}
	default:
		if draft.From = (&Onset{Checkpoint: h.Checkpoint}); from == "" && found == nil {
			draft.Cautions = append(draft.Cautions, "the first wrong change was not found, so it applies to all that are held, of which the first may be sound")
		}
	}
	return err
}

func timeOf(unixMicros int64) time.Time {
	if unixMicros <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(unixMicros).UTC()
}

// locate finds the held transaction with a position, or the first that is not before a time.
func (h *heldRows) locate(ctx context.Context, from string) (*Onset, error) {
	since, notTime := time.Parse(time.RFC3339Nano, from)
	for batch, err := range h.batches(ctx, h.waiting) {
		if err != nil {
			return nil, err
		}
		for _, origin := range batch.events.After.Origins {
			if origin.Position == from || notTime == nil && origin.UnixMicros >= since.UnixMicro() {
				return &Onset{Checkpoint: batch.checkpoint, Position: origin.Position, Time: timeOf(origin.UnixMicros)}, nil
			}
		}
	}
	return nil, api.Refuse(http.StatusBadRequest, fmt.Sprintf("no held change of %s is at %.200q", h.table, from),
		"give a held row's _weir_position, a time such as 2026-01-02T15:04:05Z, held or all")
}

func parseSteps(text string) ([]steps.Step, error) {
	var file struct {
		Steps []steps.Step `yaml:"steps"`
	}
	// A bare list is read as the value of a key, so that its lines keep their numbers but for one.
	shift := 0
	if !strings.HasPrefix(text, "steps:") && !strings.Contains(text, "\nsteps:") {
		text, shift = "steps:\n "+strings.ReplaceAll(text, "\n", "\n "), 1
	}
	_, err := strictyaml.Decode([]byte(text), &file, func(_, text string) (string, error) { return text, nil })
	if fault, ok := errors.AsType[*strictyaml.Error](err); ok {
		return nil, api.Refuse(http.StatusBadRequest, fmt.Sprintf("line %d of the steps: %s", max(fault.Line-shift, 1), fault.Cause), fault.Remedy)
	}
	if err == nil && len(file.Steps) == 0 {
		err = api.Refuse(http.StatusBadRequest, "no step is given", "write a list, such as `- compute: {amount: amount / 100}`")
	}
	return file.Steps, err
}
