package verify

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/cdc"
)

// The outcomes of a verification.
const (
	Equal     = "equal"
	Different = "different"
	// Inconclusive says nothing about the table's rows.
	Inconclusive = "inconclusive"
)

// The kinds of difference, as seen from the lake.
const (
	Missing = "missing"
	Extra   = "extra"
	Changed = "changed"
)

// Summary is a result without row values, and so may be stored and logged.
type Summary struct {
	Time    time.Time `json:"time"`
	Outcome string    `json:"outcome"`
	// Cause says why it was inconclusive, or what is wrong with the table as a whole.
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`

	Equal int64 `json:"equal"`
	// Changing counts the keys that were written meanwhile, and so not compared.
	Changing int64 `json:"changing"`
	Missing  int64 `json:"missing"`
	Extra    int64 `json:"extra"`
	Changed  int64 `json:"changed"`
	// Quarantined counts the rows that only their dead letters account for, as by a unique rule.
	Quarantined int64 `json:"quarantined,omitempty"`
}

func (s Summary) String() string {
	if s.Cause != "" {
		return fmt.Sprintf("%s: %v", s.Outcome, &cdc.Problem{Cause: s.Cause, Remedy: s.Remedy})
	}
	text := s.Outcome + ": "
	for _, part := range []struct {
		rows int64
		kind string
	}{{s.Missing, Missing}, {s.Extra, Extra}, {s.Changed, Changed}, {s.Changing, "changing"}, {s.Quarantined, "quarantined"}} {
		if part.rows > 0 {
			text += fmt.Sprintf("%s %s, ", humanize.Comma(part.rows), part.kind)
		}
	}
	return text + humanize.Comma(s.Equal) + " matching"
}

// Result is what a verification found.
type Result struct {
	Table    cdc.TableName `json:"table"`
	Pipeline string        `json:"pipeline"`
	Summary
	// Snapshot is the id of the one that was compared.
	Snapshot int64 `json:"snapshot,omitempty"`
	// Differences names the first hundred.
	Differences []Difference `json:"differences,omitempty"`

	// keys has every key that differs, unless the whole table has to be read again.
	keys *cdc.Batch
}

// Difference is one key, or in a table without a key one distinct row.
type Difference struct {
	Kind string `json:"kind"`
	Key  []Cell `json:"key"`
	// Rows is how many are missing or extra.
	Rows int64 `json:"rows"`
	// Columns are those that changed.
	Columns []string `json:"columns,omitempty"`
}

// Cell is a value as the lake has it, which is after masking, spelled as an SQL literal.
type Cell struct {
	Column string `json:"column"`
	Value  string `json:"value"`
}

// Repair returns the request that mends what a result has found to be [Different].
func Repair(r Result) cdc.Request {
	request := cdc.Request{Kind: cdc.Reread, Table: r.Table, Cause: "a verification found it " + Summary{
		Outcome: r.Outcome, Cause: r.Cause, Equal: r.Equal, Missing: r.Missing, Extra: r.Extra, Changed: r.Changed,
	}.String()}
	if r.keys != nil {
		request.Kind, request.Keys = cdc.Repair, &cdc.Batch{Table: r.Table, Schema: r.keys.Schema, After: r.keys.After}
	}
	return request
}

// doubtError ends an attempt that can tell nothing.
type doubtError struct {
	cause, remedy string
	// lasting says that trying again is of no use, and early that it costs the source nothing.
	lasting, early bool
}

func (d *doubtError) Error() string { return d.cause }

// damageError is a finding about the lake's table as a whole.
type damageError struct{ cause string }

func (d *damageError) Error() string { return d.cause }
