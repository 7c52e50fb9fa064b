// Package lineage keeps a pipeline's history: a hash-chained log of checkpoints
// in the lake, and the journal of source events that they name.
//
// The log is the Iceberg table weir.log_<pipeline>, with one row a checkpoint.
// A row's body is a [Checkpoint] as JSON and its hash is the body's SHA-256.
// Appending a row is the one commit point: what it names is ingested, and
// nothing else is.
package lineage

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// format is the version of a checkpoint's body and of the files that it names.
const format = 1

// Checkpoint is enough to recover a pipeline from. It holds no row value.
type Checkpoint struct {
	Number uint64 `json:"number"`
	// Previous is the hash of the checkpoint before, and empty in the first.
	Previous string    `json:"previous,omitempty"`
	Time     time.Time `json:"time"`
	Owner    Owner     `json:"owner"`
	// Version names the pipeline's spec, which is in Spec.
	Version string    `json:"version"`
	Spec    lake.File `json:"spec"`
	// Register holds a [Register].
	Register lake.File `json:"register,omitzero"`
	// Incidents holds the [Incidents] as of this checkpoint.
	Incidents lake.File `json:"incidents,omitzero"`
	// Reviews holds the details of the open reviews that have any, as a JSON object by their ids.
	Reviews lake.File `json:"reviews,omitzero"`
	// Baselines holds the list of what has been learned of each table.
	Baselines lake.File `json:"baselines,omitzero"`
	// Trial is set while the version may yet be rolled back unasked.
	Trial *Trial `json:"trial,omitempty"`
	// Pause is set while the source is not to be read.
	Pause *Pause `json:"pause,omitempty"`
	// Split is set from when a pipeline first has several tasks.
	Split Split `json:"split,omitzero"`

	// The source's bookmark.
	Position       cdc.Position `json:"position,omitzero"`
	SourceState    lake.File    `json:"source_state,omitzero"`
	SourceProgress lake.File    `json:"source_progress,omitzero"`
	// Schemas holds each followed table's schema, as a JSON object.
	Schemas lake.File `json:"schemas,omitzero"`
	// InputSchemas does the same for the tables whose rows pass through steps, as they come in.
	InputSchemas lake.File `json:"input_schemas,omitzero"`
	StepsState   lake.File `json:"steps_state,omitzero"`

	Derivation Derivation `json:"derivation,omitzero"`

	// Tables lists those that are not both live and known to be published.
	Tables map[cdc.TableName]TableState `json:"tables,omitempty"`
	// Unpublished is the lowest cursor in Tables, or 0.
	Unpublished uint64 `json:"unpublished,omitempty"`

	Changes   map[cdc.TableName]Change `json:"changes,omitempty"`
	Inputs    map[cdc.TableName]Input  `json:"inputs,omitempty"`
	Decisions []cdc.Decision           `json:"decisions,omitempty"`
	// Decided counts, in a cluster's log, the decisions of the owner's cluster up to here.
	Decided uint64 `json:"decided,omitempty"`
	// Requests are those of people that the source took on.
	Requests []Request `json:"requests,omitempty"`
	// Letters counts the dead letters that it makes and settles.
	Letters []LetterCount `json:"letters,omitempty"`
	// Settlement is set while dead letters are being settled, up to the checkpoint that lists the request for it.
	Settlement *Settlement `json:"settlement,omitempty"`
	// Repeats has the tables with events that are in the journal already, as a step failed on them, and the last checkpoint of those.
	Repeats map[cdc.TableName]uint64 `json:"repeats,omitempty"`
	// Covered and Filtered count the source events that are in no change, as in [cdc.Cut].
	Covered  map[cdc.TableName]int64 `json:"covered,omitempty"`
	Filtered int64                   `json:"filtered,omitempty"`
	// Outputs has each of the pipeline's, by name.
	Outputs map[string]Output `json:"outputs,omitempty"`

	// Kept is where the files that the log names begin, and Swept is how far the earlier ones are known to be deleted.
	Kept  Horizon `json:"kept,omitzero"`
	Swept Horizon `json:"swept,omitzero"`
	// Maintained is what maintenance has done since the checkpoint before.
	Maintained Tally `json:"maintained,omitzero"`
	// Paced says that a table in Tables may be waiting for its publish interval.
	Paced bool `json:"paced,omitempty"`

	// Hash is set once the checkpoint is in the log.
	Hash string `json:"-"`
}

// Owner is the worker that wrote a checkpoint.
type Owner struct {
	// Epoch rises at each takeover, and fences every earlier owner.
	Epoch      uint64 `json:"epoch"`
	Cluster    string `json:"cluster"`
	Node       string `json:"node"`
	Assignment uint64 `json:"assignment"`
	// Presence is the path that it holds locked in the warehouse while it lives.
	Presence string `json:"presence"`
	// LeaseMillis is the longest that it leaves the log still while it works.
	LeaseMillis int64 `json:"lease_ms"`
}

// Pause says why a pipeline is paused.
type Pause struct {
	Reason
	Since time.Time `json:"since"`
	// BySource says that the source could not go on from its position, so a seek ends it.
	BySource bool `json:"by_source,omitempty"`
	// Asked says that a person paused it, which is no incident.
	Asked bool `json:"asked,omitempty"`
	// Removed says that no worker is to stay with it. An apply ends that.
	Removed bool `json:"removed,omitempty"`
}

// TableState says what keeps a table from showing the latest checkpoint.
type TableState struct {
	// Cursor is the first checkpoint whose change the table may lack, or 0.
	Cursor uint64 `json:"cursor,omitempty"`
	// Barrier is the checkpoint since which the table is stale or held, or 0.
	// Only the changes before it may be published.
	Barrier uint64 `json:"barrier,omitempty"`
	// Stale says why the source is reading the table again, or, with a remedy, why it cannot.
	Stale Reason `json:"stale,omitzero"`
	// Reread says why the source has been asked to, until it begins.
	Reread Reason `json:"reread,omitzero"`
	// Gone says, beside Reread, that the lake no longer has the table.
	Gone bool `json:"gone,omitempty"`
	// Paused says why the table cannot be published.
	Paused Reason `json:"paused,omitzero"`
	// Hold is the review that the table's changes wait for.
	Hold Review `json:"hold,omitzero"`
	// ReadReview is the review that a read of the table waits for.
	ReadReview Review `json:"read_review,omitzero"`
	// Gate is the first checkpoint that contracts keep from main, or 0: it waits for its verdict, or for Breach.
	// It is never within a read. Main may be past it, if a verdict was acted on just before a crash.
	Gate uint64 `json:"gate,omitempty"`
	// Breach is the review of changes that break the table's contract.
	Breach Review `json:"breach,omitzero"`
	// Mend is the review of a version that would mend the table, and Warmup that of its first baseline.
	Mend   Review `json:"mend,omitzero"`
	Warmup Review `json:"warmup,omitzero"`
	// Upstream is set for a derived table while contracts keep back a table that it is made of.
	Upstream Upstream `json:"upstream,omitzero"`
}

// Upstream is what a derived table waits for.
type Upstream struct {
	// Gate is the first checkpoint that it may not show.
	Gate uint64 `json:"gate"`
	// Held and Review are set if that is for a table's breach, and not just for a verdict.
	Held   cdc.TableName `json:"held,omitzero"`
	Review string        `json:"review,omitempty"`
}

// Gated returns the first checkpoint that contracts keep back, the table's own or those of its inputs, or 0.
func (s TableState) Gated() uint64 { return earlier(s.Gate, s.Upstream.Gate) }

// earlier takes 0 for none.
func earlier(a, b uint64) uint64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Limit returns the first checkpoint that may not be published, or 0 if all may.
func (s TableState) Limit() uint64 { return earlier(s.Barrier, s.Gated()) }

// Review is a question to a person. The zero value is none.
type Review struct {
	ID string `json:"id"`
	Reason
	// Position names the source transaction that led to it, if one did.
	Position string    `json:"position,omitempty"`
	OpenedAt time.Time `json:"opened_at"`
	// BranchStopped says, of a breach, why the table's branch lacks held changes.
	BranchStopped string `json:"branch_stopped,omitempty"`
}

// Request says who asked for what.
type Request struct {
	ID     string          `json:"id"`
	Kind   cdc.RequestKind `json:"kind"`
	Table  cdc.TableName   `json:"table,omitzero"`
	Review string          `json:"review,omitempty"`
	Cause  string          `json:"cause,omitempty"`
	// Incident is the one to acknowledge or silence, and Until is when a silence ends.
	Incident string    `json:"incident,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// By is what the asker said of itself, and is not authenticated.
	By   string    `json:"by"`
	Time time.Time `json:"time"`
}

// Reason is a cause, and the remedy if somebody has to act. The zero value is none.
type Reason struct {
	Cause  string `json:"cause"`
	Remedy string `json:"remedy,omitempty"`
}

// Input is what came in of a table whose rows pass through steps. The rows that those made are in changes.
type Input struct {
	Reset       bool     `json:"reset,omitempty"`
	ResetShards []string `json:"reset_shards,omitempty"`
	// Read says that rows were read from the table, which the journal does not keep.
	Read     bool           `json:"read,omitempty"`
	Segments []lake.Segment `json:"segments,omitempty"`
	cdc.Counts
}

// Change is what a checkpoint does to one table. Unless it is Derived, it is also that table's journal.
type Change struct {
	// Derived says that steps or a replay made the rows.
	Derived bool `json:"derived,omitempty"`
	// Restore is the snapshot that the change builds on, if that is not the current one.
	Restore int64 `json:"restore,string,omitempty"`
	// Replays is the first checkpoint of the journal that its chunks were made of, if a replay made them.
	Replays uint64 `json:"replays,omitempty"`
	// Backdated says that the replay changed over from one version's steps to another's.
	Backdated bool `json:"backdated,omitempty"`
	// DeadLetters counts the rows that a step failed on.
	DeadLetters int64 `json:"dead_letters,omitempty"`
	// Reset says that no earlier row remains.
	Reset bool `json:"reset,omitempty"`
	// ResetShards lists the shards of which no earlier row remains.
	ResetShards []string `json:"reset_shards,omitempty"`
	// LastSchema is set when the table was dropped or unfollowed, and so is not in Schemas.
	LastSchema *cdc.Schema `json:"last_schema,omitempty"`
	// Chunks are rows read from the table. They are needed only until published.
	Chunks []lake.Segment `json:"chunks,omitempty"`
	// Segments are the source's events, in order.
	Segments []lake.Segment `json:"segments,omitempty"`
}

type body struct {
	Format int `json:"format"`
	*Checkpoint
}

func seal(checkpoint *Checkpoint) (lake.Entry, error) {
	encoded, err := json.Marshal(body{format, checkpoint})
	return lake.Entry{
		Number: checkpoint.Number, Epoch: checkpoint.Owner.Epoch, Time: checkpoint.Time,
		Hash: hash(string(encoded)), Body: string(encoded),
	}, err
}

func unseal(entry lake.Entry) (*Checkpoint, error) {
	if hash(entry.Body) != entry.Hash {
		return nil, broken(entry.Number, "does not match its hash")
	}
	var version struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal([]byte(entry.Body), &version); err == nil && version.Format != format {
		return nil, &cdc.Problem{
			Cause:  fmt.Sprintf("checkpoint %d has format %d, and this release of Weir reads %d", entry.Number, version.Format, format),
			Remedy: "upgrade Weir", Permanent: true,
		}
	}
	checkpoint := &Checkpoint{Hash: entry.Hash}
	if err := json.Unmarshal([]byte(entry.Body), checkpoint); err != nil || checkpoint.Number != entry.Number {
		return nil, broken(entry.Number, "cannot be read")
	}
	return checkpoint, nil
}

func hash(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:])
}

func broken(number uint64, fault string) error {
	return &cdc.Problem{
		Cause:  fmt.Sprintf("checkpoint %d of the log %s", number, fault),
		Remedy: "restore the warehouse from a backup, or drop the log's table so that Weir reads the source afresh", Permanent: true, Err: lake.ErrDamaged,
	}
}
