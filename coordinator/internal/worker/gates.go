package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/lineage"
)

// A checkpoint waits for later rows for this share of its deadline. The rest is the judge's, to answer in.
const gatheringShare = 0.75

// gates keeps the changes of the tables under enforcement from main until they have their verdict.
type gates struct {
	judge   *judge.Judge
	waiting map[cdc.TableName][]gated
	// since has the checkpoint before which a table's verdicts are about rows that are void.
	since map[cdc.TableName]uint64
	// moved says that the head does not have a gate as it is.
	moved    bool
	tendedAt time.Time
}

// gated is a checkpoint that waits for its verdict.
type gated struct {
	checkpoint uint64
	// from is the checkpoint itself, or the start of the read that it is part of.
	from uint64
	at   time.Time
	// askedAt is when the judge was asked to conclude.
	askedAt time.Time
	// suspect is what the screen made of its rows, unless blind says that it did not see them all.
	suspect []contracts.Finding
	blind   bool
}

func (g *gates) restart(table cdc.TableName, checkpoint uint64) {
	delete(g.waiting, table)
	g.since[table] = checkpoint
}

// orphaned reports whether nothing is under way that would move a table's gate, as after a takeover.
func (g *gates) orphaned(table cdc.TableName, state lineage.TableState) bool {
	return state.Gate != 0 && state.Breach.ID == "" && len(g.waiting[table]) == 0
}

// screened takes nil for rows that were not sampled.
func (g *gates) screened(table cdc.TableName, checkpoint uint64, sample *judge.Sample) {
	waiting := g.waiting[table]
	if len(waiting) == 0 || waiting[len(waiting)-1].checkpoint != checkpoint {
		return
	}
	if last := &waiting[len(waiting)-1]; sample == nil {
		last.blind = true
	} else {
		last.suspect = judge.Revise(last.suspect, sample.Suspect)
	}
}

func (c *committer) setGate(table cdc.TableName, gate uint64) {
	c.tables.update(table, func(state *lineage.TableState) { state.Gate, c.gates.moved = gate, c.gates.moved || state.Gate != gate })
}

// voidReplaced comes before a cut's decisions. It forgets the verdicts on rows that the cut replaces, and closes their review.
func (c *committer) voidReplaced(s stretch, next *lineage.Checkpoint) {
	replaced := slices.SortedFunc(maps.Keys(s.replayed), cdc.TableName.Compare)
	for _, d := range s.decisions {
		// A table that keeps deleted rows is still shown those that it lacks.
		if schema := cmp.Or(d.Schema, c.tables.schemas[d.Table]); removesRows(d.Kind) && d.Shard == "" && schema != nil && schema.Index(cdc.DeletedColumn) < 0 {
			replaced = append(replaced, d.Table)
		}
	}
	for _, table := range replaced {
		c.gates.restart(table, next.Number)
		c.setGate(table, 0)
		if review := c.tables.states[table].Breach.ID; review != "" {
			closing := cdc.Decision{Kind: cdc.ReviewRejected, Table: table, Review: review, Cause: "the held rows are replaced"}
			c.tables.applyToReviews(closing, next.Number, next.Time)
			next.Decisions = append(next.Decisions, closing)
		}
	}
}

// closeGates has the changes of a checkpoint wait.
func (c *committer) closeGates(next *lineage.Checkpoint) {
	for table := range next.Changes {
		if state := c.tables.states[table]; c.worker.learningOf(table).Enforce && state.Breach.ID == "" && !c.gates.orphaned(table, state) {
			from := cmp.Or(state.Barrier, next.Number)
			c.gates.waiting[table] = append(c.gates.waiting[table], gated{checkpoint: next.Number, from: from, at: time.Now()})
			c.setGate(table, cmp.Or(state.Gate, from))
		}
	}
}

// storedFrom returns a table's rows from a checkpoint on.
func (c *committer) storedFrom(ctx context.Context, table cdc.TableName, first uint64) (stored []judge.Stored, _ error) {
	changes, err := c.journal.Changes(ctx, map[cdc.TableName]uint64{table: first})
	if err != nil {
		return nil, err
	}
	for _, change := range changes[table] {
		kind := judge.Read
		if change.Reset || change.Restore != 0 {
			at, err := c.log.At(ctx, change.Checkpoint)
			if err != nil {
				return nil, err
			} else if at.Changes[table].Replays != 0 {
				kind = judge.Replayed
			}
		}
		for i, segment := range slices.Concat(change.Chunks, change.Segments) {
			if i == len(change.Chunks) {
				kind = judge.Events
			}
			stored = append(stored, judge.Stored{Schema: change.Schema, Segment: segment, Kind: kind})
		}
	}
	return stored, nil
}
