package lineage

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// IncidentKind says what is wrong.
type IncidentKind string

// The kinds of incident.
const (
	Drift          IncidentKind = "drift"
	Contract       IncidentKind = "contract"
	DeadLetters    IncidentKind = "dead_letters"
	TablePaused    IncidentKind = "table_paused"
	TableHeld      IncidentKind = "table_held"
	TableDiffers   IncidentKind = "table_differs"
	PipelinePaused IncidentKind = "pipeline_paused"
	RolledBack     IncidentKind = "rolled_back"
	LimitReached   IncidentKind = "limit_reached"
	// Overflow stands for those that there was no room for.
	Overflow IncidentKind = "overflow"
)

// Severity says how soon somebody has to look. An incident's never falls.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

const runbooks = "https://github.com/weir/weir/blob/main/docs/runbooks/incidents.md#"

// Incident is one trouble, from when it began until it is over. It holds no row value, but may name a record's fields.
type Incident struct {
	ID    string        `json:"id"`
	Kind  IncidentKind  `json:"kind"`
	Table cdc.TableName `json:"table,omitzero"`
	// Subject tells it from the table's others of its kind: a [cdc.Decision]'s Incident, or the stage of dead letters.
	Subject  string   `json:"subject,omitempty"`
	Severity Severity `json:"severity"`
	Reason
	Runbook string `json:"runbook"`
	// Letters counts the open dead letters that it is about. The drifts of one table share theirs.
	Letters int64 `json:"open_dead_letters,omitempty"`
	// Ended says that a drift is over, and that only its dead letters keep it open.
	Ended bool `json:"ended,omitempty"`

	// Checkpoint is the one that opened it.
	Checkpoint     uint64    `json:"checkpoint"`
	OpenedAt       time.Time `json:"opened_at"`
	AcknowledgedBy string    `json:"acknowledged_by,omitempty"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
	SilencedUntil  time.Time `json:"silenced_until,omitzero"`
	ResolvedAt     time.Time `json:"resolved_at,omitzero"`
	Resolution     string    `json:"resolution,omitempty"`
}

// Open reports whether it is not resolved.
func (i Incident) Open() bool { return i.ResolvedAt.IsZero() }

// Incidents is what a log's checkpoints come to, through [Incidents.After]. It is not changed once it is shared.
type Incidents struct {
	// Open and Resolved are in the order in which they became so. Only the last few resolved ones are kept.
	Open     []Incident `json:"open,omitempty"`
	Resolved []Incident `json:"resolved,omitempty"`
	// Letters counts the open dead letters.
	Letters []LetterCount `json:"letters,omitempty"`
	// Silences are those of tables, which cover incidents to come as well.
	Silences []Silence `json:"silences,omitempty"`
}

// Silence keeps a table's incidents from being announced for a time.
type Silence struct {
	Table cdc.TableName `json:"table"`
	Until time.Time     `json:"until"`
}

// OpenLetters counts the dead letters that are not settled.
func (s Incidents) OpenLetters() (count int64) {
	for _, letters := range s.Letters {
		count += letters.Count
	}
	return count
}

// Equal reports whether two are the same in every respect.
func (s Incidents) Equal(other Incidents) bool {
	return slices.Equal(s.Open, other.Open) && slices.Equal(s.Resolved, other.Resolved) &&
		slices.Equal(s.Letters, other.Letters) && slices.Equal(s.Silences, other.Silences)
}

// Incidents returns those as of the head.
func (g *Log) Incidents() (incidents Incidents, err error) {
	if g.head.Incidents == (lake.File{}) {
		return incidents, nil
	}
	content, err := g.lake.Get(g.head.Incidents)
	if err != nil {
		return incidents, err
	}
	if err := json.Unmarshal(content, &incidents); err != nil {
		return incidents, fmt.Errorf("reading the incidents of checkpoint %d: %w", g.head.Number, err)
	}
	return incidents, nil
}
