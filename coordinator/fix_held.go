package coordinator

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// An onset is also sought among so many published changes, within so many checkpoints.
const (
	lookBackRows        = 2000
	lookBackCheckpoints = 1000
)

var errDerived = errors.New("the table is derived")

// Held is what a breach keeps from main.
type Held struct {
	// Checkpoint is the first of the journal that the table's sound rows lack.
	Checkpoint uint64 `json:"checkpoint"`
	Inserts    int64  `json:"inserts"`
	Updates    int64  `json:"updates"`
	Deletes    int64  `json:"deletes"`
	// Read says that rows which were read from the source are held too.
	Read bool `json:"read,omitempty"`
}

// heldRows reads a held table's journal through the running steps.
type heldRows struct {
	*record
	Held
	table   cdc.TableName
	input   transform.Table
	rebuild *transform.Rebuild
	stream  bool
	// irrevocable says why derives keep them from being rejected, if they do.
	irrevocable string
	// snapshot has the sound rows, or is 0.
	snapshot int64
	// published are the last changes that it has, and waiting all that it lacks.
	published, waiting []lineage.Stretch
	// obstacle says why no fix can apply from one change on, if none can.
	obstacle string
}

func (r *record) openHeld(ctx context.Context, table cdc.TableName) (*heldRows, error) {
	head := r.log.Head()
	running, err := r.steps("")
	if err != nil {
		return nil, err
	}
	h := &heldRows{record: r, table: table, irrevocable: worker.WhyNotRejected(running.Derive, table)}
	if running.derives(table) {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("%s is derived, so no fix can mend its held rows", table), Remedy: worker.InsteadOfMendingDerived, Permanent: true, Err: errDerived}
	}
	if h.rebuild, err = running.rebuildAt(r.lake, head); err != nil {
		return nil, err
	}
	var followed bool
	if h.input, followed = h.rebuild.Filling(table); !followed {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("the source no longer has %s", table), Remedy: "approve its review", Permanent: true}
	}
	h.stream = running.streams(h.input.Schema)
	footing, err := worker.Footing(ctx, r.lake, r.log, table)
	if errors.Is(err, worker.ErrFixHeld) {
		h.obstacle = err.Error() + "; " + worker.InsteadOfFixingTwice
	} else if err != nil {
		return nil, err
	}
	h.snapshot, h.Checkpoint = footing.Snapshot, footing.Lacks
	exposed, err := exposedAt(r.lake, head, running)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(exposed, h.input.Name):
		h.obstacle = "the journal holds values that its rules now conceal"
	case h.Checkpoint < head.Kept.Journal:
		h.obstacle = "the journal no longer has all that is held"
	case len(h.input.Schema.Key) == 0 && !h.input.Schema.AppendOnly:
		h.obstacle = "it has no key to find the old rows by"
	}
	return h, h.survey(ctx)
}

func (h *heldRows) survey(ctx context.Context) error {
	first := max(h.Checkpoint-min(h.Checkpoint, lookBackCheckpoints), h.log.Head().Kept.Journal, 1)
	for events, err := range lineage.NewJournal(h.log).Stretches(ctx, first) {
		switch {
		case err != nil:
			return err
		case events.Table != h.input.Name:
		case events.Checkpoint >= h.Checkpoint:
			h.waiting, h.Read = append(h.waiting, events), h.Read || events.Read
			for _, segment := range events.Segments {
				h.Inserts, h.Updates, h.Deletes = h.Inserts+segment.Inserts, h.Updates+segment.Updates, h.Deletes+segment.Deletes
			}
		case events.Version == h.log.Head().Version: // Other steps would make other rows than main has.
			h.published = append(h.published, events)
		}
	}
	if h.Read {
		h.obstacle = "it was read from the source, and the journal does not keep those rows"
	}
	from := len(h.published)
	for rows := int64(0); from > 0 && rows < lookBackRows; from-- {
		for _, segment := range h.published[from-1].Segments {
			rows += segment.Inserts + segment.Updates
		}
	}
	h.published = h.published[from:]
	return nil
}

// heldBatch is some events, and what the running steps make of them in the held table.
type heldBatch struct {
	checkpoint   uint64
	events, rows *cdc.Batch
}

func (h *heldRows) batches(ctx context.Context, stretches []lineage.Stretch) iter.Seq2[heldBatch, error] {
	return func(yield func(heldBatch, error) bool) {
		for _, stretch := range stretches {
			for _, segment := range stretch.Segments {
				events, err := h.rebuild.Revised(ctx, h.input, stretch.Schema, func(schema *cdc.Schema) (*cdc.Batch, error) {
					return h.lake.Replay(ctx, h.input.Name, schema, segment)
				})
				var made []*cdc.Batch
				if err == nil {
					made, _, err = h.rebuild.Make(ctx, events)
				}
				if err != nil {
					yield(heldBatch{}, err)
					return
				}
				for _, rows := range made {
					if rows.Table == h.table && !yield(heldBatch{stretch.Checkpoint, events, rows}, nil) {
						return
					}
				}
			}
		}
	}
}
