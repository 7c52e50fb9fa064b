package cdc

// Decisions about a pipeline's outputs.
const (
	// OutputStopped says that an output cannot send all that is due. The changes wait in the journal.
	OutputStopped DecisionKind = "output_stopped"
	// OutputResumed ends that.
	OutputResumed DecisionKind = "output_resumed"
	// OutputResent says that a table's rows were sent as a whole, in place of the changes that made them.
	OutputResent DecisionKind = "output_resent"
)
