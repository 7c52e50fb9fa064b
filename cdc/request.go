package cdc

// RequestKind says what is asked of a source.
type RequestKind string

// The kinds of request. Making one twice does no harm.
const (
	// Reread has a table read again, whatever its size.
	Reread RequestKind = "reread"
	// Repair has the rows of some keys read again, or the table if that cannot be done.
	Repair RequestKind = "repair"
	// Approve closes a review and lets what waited for it go ahead.
	Approve RequestKind = "approve"
	// Reject closes a review and refuses what waited for it.
	Reject RequestKind = "reject"
)

// The kinds of request that a worker serves by itself. No source is given one.
const (
	// Compact has a table's files compacted now.
	Compact RequestKind = "compact"
	// Publish has a table published without waiting for its interval.
	Publish RequestKind = "publish"
	// Apply has another version of the pipeline take over.
	Apply RequestKind = "apply"
	// RollBack undoes the last Apply that still stands.
	RollBack RequestKind = "rollback"
	// Save creates a savepoint.
	Save RequestKind = "savepoint"
	// Restore goes back to a savepoint, and forward again from the journal.
	Restore RequestKind = "restore"
	// Release deletes a savepoint.
	Release RequestKind = "delete_savepoint"
	// Pause stops the reading of the source until a Resume.
	Pause  RequestKind = "pause"
	Resume RequestKind = "resume"
	// Remove ends a pipeline until it is applied again. Its tables and its log stay.
	Remove RequestKind = "remove"
	// Seek has a stream go on from other offsets.
	Seek RequestKind = "seek"
	// Acknowledge says that somebody is seeing to an incident, and Silence keeps it from being announced for a time.
	Acknowledge RequestKind = "acknowledge"
	Silence     RequestKind = "silence"
	// Steer accepts the findings of a table's baseline, or rolls it back, pins it or has it learned again.
	Steer RequestKind = "baseline"
	// Discard gives dead letters up.
	Discard RequestKind = "discard"
)

// Request is something that a person or a worker asks of a source.
type Request struct {
	// ID, if set, comes back in [Cut.Served], also when there was nothing to do.
	ID    string
	Kind  RequestKind
	Table TableName
	Cause string
	// Review names the review to close.
	Review string
	// Keys has, as its after images, the key columns of the rows to repair.
	Keys *Batch
	// Letters has the dead letters to replay. In a Reread or a Repair they are those that it is for, and no source is given them.
	Letters *Letters
}
