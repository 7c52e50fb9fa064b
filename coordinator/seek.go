package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/sources"
	"github.com/weir/weir/cdc/stream"
)

// namedSeek is the plan of a seek in one of several sources.
type namedSeek struct {
	Source string          `json:"source"`
	Plan   json.RawMessage `json:"plan"`
}

// seekable returns the part of a pipeline that a seek is for. Its name may be left out if there is one Kafka source.
func (p Pipeline) seekable(name string) (Pipeline, error) {
	parts := p.partsOf(kafkaKind)
	var names []string
	for _, part := range parts {
		names = append(names, part.sourceName)
	}
	problem := &cdc.Problem{Remedy: "choose one of " + strings.Join(names, ", ") + " with --source", Permanent: true}
	switch {
	case len(parts) == 0:
		problem.Cause = fmt.Sprintf("pipeline %s reads %s, and only Kafka has offsets to seek to", p.Name, p.kind())
		problem.Remedy = "`weir table resync` reads a table of MySQL again, and `weir pipeline apply --reprocess` makes rows again from the journal"
	case name == "" && len(parts) == 1, slices.Contains(names, name):
		return parts[max(slices.Index(names, name), 0)], nil
	case p.kind() != severalKind:
		problem.Cause, problem.Remedy = fmt.Sprintf("pipeline %s has no named sources", p.Name), "leave --source out"
	case name == "":
		problem.Cause = fmt.Sprintf("pipeline %s has several Kafka sources", p.Name)
	default:
		problem.Cause = fmt.Sprintf("pipeline %s has no Kafka source named %q", p.Name, name)
	}
	return Pipeline{}, problem
}

func (p Pipeline) planSeek(ctx context.Context, from cdc.Bookmark, to stream.Seek) (plan json.RawMessage, err error) {
	_, err = editSource(from, p.sourceName, func(own cdc.Bookmark) (_ cdc.Bookmark, err error) {
		plan, err = stream.PlanSeek(ctx, *p.Source.Stream.Kafka, own, to)
		return own, err
	})
	if err != nil || p.sourceName == "" {
		return plan, err
	}
	return json.Marshal(namedSeek{p.sourceName, plan})
}

func moveBookmark(from cdc.Bookmark, plan json.RawMessage) (moved cdc.Bookmark, effect string, err error) {
	var named namedSeek
	if json.Unmarshal(plan, &named) == nil && named.Source != "" {
		plan = named.Plan
	}
	moved, err = editSource(from, named.Source, func(own cdc.Bookmark) (_ cdc.Bookmark, err error) {
		own, effect, err = stream.Move(own, plan)
		return own, err
	})
	return moved, effect, err
}

// editSource changes, within a pipeline's bookmark, that of a named source or of its only one.
func editSource(from cdc.Bookmark, name string, change func(cdc.Bookmark) (cdc.Bookmark, error)) (cdc.Bookmark, error) {
	return rules.Edit(from, func(inner cdc.Bookmark) (cdc.Bookmark, error) {
		if name == "" {
			return change(inner)
		}
		return sources.Edit(inner, name, change)
	})
}
