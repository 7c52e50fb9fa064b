package dryrun

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// Extent is what the journal has of one table between two checkpoints.
type Extent struct {
	Table cdc.TableName `json:"table"`
	// From and To are the first and the last checkpoint.
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
	// Events counts the inserts, updates and deletes.
	Events int64 `json:"events"`
	// Gaps say what happened to the table in that time that those do not show.
	Gaps []string `json:"gaps,omitempty"`

	// Schema is its last one, or nil if nothing happened to it.
	Schema *cdc.Schema `json:"-"`
	// first is the checkpoint since which its events still count.
	first uint64
}

// span is some checkpoints' first and last.
type span struct{ first, last uint64 }

func (s *span) add(checkpoint uint64) {
	if s.last = checkpoint; s.first == 0 {
		s.first = checkpoint
	}
}

func (s span) String() string {
	if s.first == s.last {
		return fmt.Sprint("at checkpoint ", s.first)
	}
	return fmt.Sprintf("between checkpoints %d and %d", s.first, s.last)
}

// Survey reads a stretch of the log, and none of its rows. filled are the lake's tables that the table goes into.
func Survey(ctx context.Context, log *lineage.Log, table cdc.TableName, filled []cdc.TableName, from, to uint64) (Extent, error) {
	e := Extent{Table: table, From: from, To: to, first: from}
	var read, shards, covered span
	var voided int64
	err := eachCheckpoint(ctx, log, lineage.NewJournal(log), from, to, func(at *lineage.Checkpoint, stretches []lineage.Stretch) error {
		if at.Covered[table] > 0 || slices.ContainsFunc(filled, func(t cdc.TableName) bool { return at.Covered[t] > 0 }) {
			covered.add(at.Number)
		}
		i := slices.IndexFunc(stretches, func(s lineage.Stretch) bool { return s.Table == table })
		if i < 0 {
			return nil
		}
		s := stretches[i]
		if s.Reset || e.Schema != nil && !slices.Equal(e.Schema.Key, s.Schema.Key) {
			e.first, e.Events, voided = at.Number, 0, voided+e.Events
		}
		if e.Schema = s.Schema; s.Read {
			read.add(at.Number)
		}
		if len(s.ResetShards) > 0 {
			shards.add(at.Number)
		}
		for _, segment := range s.Segments {
			e.Events += segment.Inserts + segment.Updates + segment.Deletes
		}
		return nil
	})
	if voided > 0 {
		e.Gaps = append(e.Gaps, fmt.Sprintf("it was emptied, read again or given another key at checkpoint %d, so the %d events before that are left out", e.first, voided))
	}
	if read.first != 0 {
		e.Gaps = append(e.Gaps, fmt.Sprintf("rows were read from the source %s, and the journal does not keep those", read))
	}
	if covered.first != 0 {
		e.Gaps = append(e.Gaps, fmt.Sprintf("events were left to a re-read %s, and the journal does not have those", covered))
	}
	if shards.first != 0 {
		e.Gaps = append(e.Gaps, fmt.Sprintf("a shard's rows were removed wholesale %s, and here they stay", shards))
	}
	return e, err
}
