package coordinator

import (
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
)

const (
	maxMessageBytes = 2000
	maxTrial        = 366 * 24 * time.Hour
)

// reasonRequest is part of every request that a pipeline's log records.
type reasonRequest struct {
	Message string `json:"message,omitempty" doc:"The reason, for the log"`
}

func (r reasonRequest) Validate() error {
	if len(r.Message) > maxMessageBytes {
		return &cdc.Problem{Cause: fmt.Sprintf("the message is longer than %d bytes", maxMessageBytes), Remedy: "shorten it"}
	}
	return nil
}

type applyRequest struct {
	reasonRequest
	YAML           string  `json:"yaml" doc:"A file's pipelines section with this one pipeline, its variables unexpanded"`
	Base           *uint64 `json:"base" null:"never" doc:"The pipeline's base as last seen, or 0 to create it"`
	Reprocess      bool    `json:"reprocess,omitempty" doc:"Also make again the rows that other steps made"`
	DropState      bool    `json:"drop_state,omitempty" doc:"Let the version lose state of stateful steps"`
	TrialMillis    int64   `json:"trial_ms,omitempty" doc:"How long the version may be rolled back unasked; by default not at all"`
	MaxDeadLetters float64 `json:"max_dead_letters,omitempty" doc:"The share of rows, from 0 to 1, that may fail during the trial"`
}

func (r applyRequest) Validate() error {
	switch {
	case r.YAML == "":
		return &cdc.Problem{Cause: "yaml is missing", Remedy: "send a file's pipelines section with the one pipeline"}
	case r.Base == nil:
		return &cdc.Problem{Cause: "base is missing", Remedy: "send the one that a GET of the pipeline gave, or 0 to create it"}
	case r.TrialMillis < 0 || r.TrialMillis > maxTrial.Milliseconds():
		return &cdc.Problem{Cause: "the trial is out of range", Remedy: "give it from no time to a year"}
	case r.MaxDeadLetters < 0 || r.MaxDeadLetters > 1:
		return &cdc.Problem{Cause: "max_dead_letters is out of range", Remedy: "send a share from 0 to 1"}
	}
	return r.reasonRequest.Validate()
}

type rollBackRequest struct {
	reasonRequest
	Base      uint64 `json:"base,omitempty" doc:"The pipeline's base as last seen. With it, a request that is sent twice undoes only one apply"`
	Unmask    bool   `json:"unmask,omitempty" doc:"Go back even to a version that conceals less"`
	DropState bool   `json:"drop_state,omitempty" doc:"Go back even if that loses state of stateful steps"`
}

type seekRequest struct {
	reasonRequest
	To         string  `json:"to" doc:"earliest, latest, an offset or a time"`
	Topic      string  `json:"topic,omitempty" doc:"By default all"`
	Partitions []int32 `json:"partitions,omitempty" doc:"Of the topic; by default all"`
	Gaps       bool    `json:"gaps,omitempty" doc:"Only the partitions that have a gap"`
	Source     string  `json:"source,omitempty" doc:"Its name, where several sources are Kafka"`
}

type specRequest struct {
	Version string `json:"version,omitempty" doc:"The start of its id; by default the one that runs"`
}

type joinRequest struct {
	Via string `json:"via" doc:"The advertised host:port of any member"`
}
