package mailbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const format = 1

// Letter is a request as it is stored.
type Letter struct {
	Format int `json:"format"`
	lineage.Request
	KeySchema *cdc.Schema  `json:"key_schema,omitempty"`
	Keys      lake.Segment `json:"keys,omitzero"`
	Order     *Order       `json:"order,omitempty"`
}

// Order is what a request about the pipeline as a whole says.
type Order struct {
	// By, if set, is who asks, in place of this process's user. It is stored as the request's.
	By string `json:"-"`
	// Savepoint names the one to create, restore or delete.
	Savepoint string `json:"savepoint,omitempty"`
	// Base is the Checkpoint of the [lineage.Version] that the asker saw. Under another, an apply or a rollback is refused.
	Base uint64 `json:"base,omitempty"`
	// DropState lets an apply, a rollback or a restore lose state of stateful steps.
	DropState bool `json:"drop_state,omitempty"`
	// Seek is where a stream goes on, in its source's own format.
	Seek json.RawMessage `json:"seek,omitempty"`
	// Incident, or else Table, is what to acknowledge, or to silence until a time.
	Incident string        `json:"incident,omitempty"`
	Table    cdc.TableName `json:"table,omitzero"`
	Until    time.Time     `json:"until,omitzero"`
	// Review is the one of Table that it answers.
	Review string `json:"review,omitempty"`
	// Baseline is what to do to that of Table.
	Baseline *judge.Order `json:"baseline,omitempty"`
	// Letters are the dead letters to replay or discard.
	Letters letters.Selection `json:"letters,omitzero"`

	// The rest is for an apply. As a string, the spec stays the same to the byte.
	Version   string         `json:"version,omitempty"`
	Spec      string         `json:"spec,omitempty"`
	File      string         `json:"file,omitempty"`
	Reprocess bool           `json:"reprocess,omitempty"`
	Trial     *lineage.Trial `json:"trial,omitempty"`
	Mend      *Mend          `json:"mend,omitempty"`
	// Sent says that the spec came through the API.
	Sent bool `json:"sent,omitempty"`
	// IfChanged says that a node has started with File, which is applied only if it has changed. Nobody waits for the answer.
	IfChanged bool `json:"if_changed,omitempty"`
}

func parse(id string, content []byte) (Letter, error) {
	var letter Letter
	err := json.Unmarshal(content, &letter)
	fault := letter.fault(id)
	if err != nil && (letter.Format == 0 || letter.Format == format) {
		fault = "it is not the JSON of a request"
	}
	if fault != "" {
		return Letter{}, fmt.Errorf("%w: %s", ErrBad, fault)
	}
	return letter, nil
}

// fault says what is wrong with the letter, if anything.
func (l Letter) fault(id string) string {
	closesReview := l.Kind == cdc.Approve || l.Kind == cdc.Reject
	switch {
	case l.Format != format:
		return fmt.Sprintf("it has format %d, and this release of Weir reads %d", l.Format, format)
	case l.ID != id || id == "":
		return "its id is not its file's name"
	case l.Order != nil && slices.Contains([]cdc.RequestKind{cdc.Apply, cdc.RollBack, cdc.Save, cdc.Restore, cdc.Release, cdc.Pause, cdc.Resume, cdc.Remove, cdc.Seek}, l.Kind):
	case l.Order != nil && l.Order.Baseline != nil && l.Kind == cdc.Steer:
	case l.Order != nil && slices.Contains([]cdc.RequestKind{cdc.Acknowledge, cdc.Silence, cdc.Replay, cdc.Discard, cdc.Approve, cdc.Reject}, l.Kind):
	case l.Order != nil || !closesReview && !slices.Contains([]cdc.RequestKind{cdc.Reread, cdc.Repair, cdc.Compact, cdc.Publish}, l.Kind):
		return "it is of no known kind"
	case closesReview && l.Review == "":
		return "it names no review"
	case !closesReview && l.Table == (cdc.TableName{}):
		return "it names no table"
	case l.KeySchema != nil && slices.ContainsFunc(l.KeySchema.Columns, unknownType):
		return "its keys have a column of no known type"
	case l.KeySchema != nil && slices.ContainsFunc(l.KeySchema.Columns, func(c cdc.Column) bool { return c.Type.Nested() }):
		return "its keys have a nested column"
	}
	return ""
}

func unknownType(column cdc.Column) bool {
	const maxPrecision = 38
	t := column.Type
	return t.Arrow() == nil || t.Kind == cdc.Decimal && (t.Precision < 1 || t.Precision > maxPrecision)
}
