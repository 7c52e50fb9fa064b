package cdc

import (
	"encoding/json"
	"time"
)

// DecisionKind says what was decided.
type DecisionKind string

// Decisions of a source about one table.
const (
	// TableCreated starts a table, or starts it afresh, with a schema and no rows.
	TableCreated DecisionKind = "table_created"
	// TableAltered gives a table a schema under which its rows stay as they are.
	TableAltered DecisionKind = "table_altered"
	// TableTruncated removes all rows.
	TableTruncated DecisionKind = "table_truncated"
	// TableDropped removes all rows. They stay in the table's history.
	TableDropped DecisionKind = "table_dropped"
	// TableUnfollowed leaves a table as it is, for good.
	TableUnfollowed DecisionKind = "table_unfollowed"
	// TableStale stops a table until it has been read again.
	TableStale DecisionKind = "table_stale"
	// ReadBegan gives a stale table its schema. The chunks that follow, with
	// the changes that follow applied over them, will replace its rows.
	ReadBegan DecisionKind = "read_began"
	// ReadBlocked says that a stale table cannot be read until somebody acts.
	ReadBlocked DecisionKind = "read_blocked"
	// RowsReread says that some rows were read again, and are among the changes.
	// If that leaves the table ahead of a cut, it is stale until ReadEnded.
	RowsReread DecisionKind = "rows_reread"
	// ReadEnded says that a stale table equals its source again.
	ReadEnded DecisionKind = "read_ended"
	// SourceRepositioned says that the source was taken up at another position.
	SourceRepositioned DecisionKind = "source_repositioned"
)

// Decisions that involve a person.
const (
	// TableHeld keeps a table's changes in the journal until its review is closed.
	TableHeld DecisionKind = "table_held"
	// ReviewApproved closes a review. What waited for it goes ahead.
	ReviewApproved DecisionKind = "review_approved"
	// ReviewRejected closes a review. What waited for it is not done.
	ReviewRejected DecisionKind = "review_rejected"
	// ChangeIgnored says that a rule kept a change of schema out of a table.
	ChangeIgnored DecisionKind = "change_ignored"
)

// Decisions about a pipeline's versions.
const (
	// SavepointCreated keeps the checkpoint before, and the tables as they are at it.
	SavepointCreated DecisionKind = "savepoint_created"
	// SavepointDeleted lets that expire.
	SavepointDeleted DecisionKind = "savepoint_deleted"
	// RolledBack says that an earlier version runs from here on, and makes again what the later ones made.
	RolledBack DecisionKind = "rolled_back"
	// TableReplayed says that a table's rows were made again from the journal.
	TableReplayed DecisionKind = "table_replayed"
	// StateCarried says what a version that takes over does with a piece of the stateful steps' state.
	StateCarried DecisionKind = "state_carried"
	// TrialPassed says that a new version will no longer be rolled back unasked.
	TrialPassed DecisionKind = "trial_passed"
)

// Decisions of a source of records.
const (
	// Drifted says that records of a table no longer have the structure that it expects. It is
	// made when that begins or gets worse, and not for each record.
	Drifted DecisionKind = "drifted"
	// DriftEnded says that they have it again, or that another version takes them as they are.
	DriftEnded DecisionKind = "drift_ended"
)

// Decisions about contracts.
const (
	// ContractBreached says that a table's rows break a declared rule or depart from its baseline. It is made when that
	// begins or gets worse. With a Review, main stops before the checkpoints that have no verdict, or else before this one.
	ContractBreached DecisionKind = "contract_breached"
	// ContractMet ends the breach that has its Incident or, without one, all of the table's.
	ContractMet DecisionKind = "contract_met"
	// BranchStopped says why the branch of a table that its Review holds lacks changes, and BranchResumed that it no longer does.
	BranchStopped DecisionKind = "branch_stopped"
	BranchResumed DecisionKind = "branch_resumed"
	// VerdictMissed says that a table's rows were not judged by their deadline.
	VerdictMissed DecisionKind = "verdict_missed"
	// MendProposed opens a review of a version that would mend a table. Nothing waits for it.
	MendProposed DecisionKind = "mend_proposed"
	// ModelAsked says what a language model was asked, and what it answered.
	ModelAsked DecisionKind = "model_asked"
	// BaselineChanged says that a table has another version of its baseline. With a Review, that is not enforced until approved.
	BaselineChanged DecisionKind = "baseline_changed"
)

// Decisions of a worker.
const (
	// TookOver begins an epoch.
	TookOver DecisionKind = "took_over"
	// VersionApplied says that another version of the pipeline runs from here on.
	VersionApplied DecisionKind = "version_applied"
	// PipelinePaused says that the source is not read until somebody resumes the pipeline.
	PipelinePaused DecisionKind = "pipeline_paused"
	// PipelineResumed ends that.
	PipelineResumed DecisionKind = "pipeline_resumed"
	// IncidentAcknowledged and IncidentSilenced go with the requests for that.
	IncidentAcknowledged DecisionKind = "incident_acknowledged"
	IncidentSilenced     DecisionKind = "incident_silenced"
	// LettersSettled ends a replay or a discarding of dead letters.
	LettersSettled DecisionKind = "dead_letters_settled"
	// TablePaused says that a table cannot be published. Its changes wait in the journal.
	TablePaused DecisionKind = "table_paused"
	// TableResumed says that a paused table has caught up from the journal.
	TableResumed DecisionKind = "table_resumed"
	// RereadRequested says that the source was asked to read a table again.
	RereadRequested DecisionKind = "reread_requested"
	// TableVerified says that a comparison with the source found no difference, or was inconclusive.
	TableVerified DecisionKind = "table_verified"
	// TableDiffers says that a comparison with the source found differences.
	TableDiffers DecisionKind = "table_differs"
)

// Decision is something that Weir chose to do, and why. It holds no row value.
type Decision struct {
	Kind   DecisionKind `json:"kind"`
	Table  TableName    `json:"table,omitzero"`
	Cause  string       `json:"cause,omitempty"`
	Remedy string       `json:"remedy,omitempty"`
	// Position names the source transaction that led to it, if one did.
	Position string `json:"position,omitempty"`
	// From is set when a table goes stale because another was renamed to it.
	From TableName `json:"from,omitzero"`
	// Review names the review that a TableHeld or ReadBlocked opens, or that is closed.
	Review string `json:"review,omitempty"`
	// Incident tells one lasting trouble of a table or a pipeline from its others, and Severe says that it cannot wait.
	Incident string `json:"incident,omitempty"`
	Severe   bool   `json:"severe,omitempty"`
	// Shard limits the removal of rows to one shard's, and leaves the table's condition as it is.
	Shard string `json:"shard,omitempty"`
	// Task, Node, By and Time are for a cluster's decisions: what and whom it is about, who asked for it, and when it was made.
	Task string    `json:"task,omitempty"`
	Node string    `json:"node,omitempty"`
	By   string    `json:"by,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// Schema is the table's schema from here on, for the kinds that set one.
	Schema *Schema `json:"schema,omitempty"`
	// Exchange is what a language model was asked and has answered, without any value.
	Exchange json.RawMessage `json:"exchange,omitempty"`
	// Details is JSON about the review that it opens. It may hold values, so it is kept with the journal and not in the log.
	Details []byte `json:"-"`
}
