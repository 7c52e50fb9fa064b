package dryrun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// ScratchOwner owns every scratch table. No pipeline can have that name, so none maintains or writes one.
	ScratchOwner = "(scratch)"
	// stagingFolder holds files only while a replay runs. Those older than abandonedAfter are of one that crashed.
	stagingFolder  = "weir/replays"
	abandonedAfter = 7 * 24 * time.Hour
	// gatherBytes bounds the rows that wait to be stored together, since a journal has many small segments.
	gatherBytes = 32 << 20
	maxReasons  = 10
)

// Scratch is one table that a replay fills.
type Scratch struct {
	Name cdc.TableName `json:"name"`
	// For is the table that the version would put those rows in.
	For  cdc.TableName `json:"for"`
	Rows int64         `json:"rows"`
}

// Replay passes an extent of the journal through steps, and replaces the rows of scratch tables with the result.
type Replay struct {
	Extent
	Version string    `json:"version"`
	Tables  []Scratch `json:"tables"`
	// DeadLetters are counted and not kept. Reasons counts them by the first few failures.
	DeadLetters int64            `json:"dead_letters"`
	Reasons     map[string]int64 `json:"reasons,omitempty"`
}

// replayer is a [Replay] under way.
type replayer struct {
	*Replay
	lake    *lake.Lake
	rebuild *transform.Rebuild
	schema  *cdc.Schema
	// waiting and staged are by the table that the rows are for.
	waiting map[cdc.TableName][]*cdc.Batch
	bytes   int
	staged  map[cdc.TableName][]lake.Segment
}

// Run takes a rebuild that has been through [Start], and what that returned. Each table changes in one snapshot.
func (r *Replay) Run(ctx context.Context, in *lake.Lake, log *lineage.Log, rebuild *transform.Rebuild, made transform.Table) (err error) {
	p := &replayer{r, in, rebuild, scratchSchema(made.Made), map[cdc.TableName][]*cdc.Batch{}, 0, map[cdc.TableName][]lake.Segment{}}
	r.Reasons = map[string]int64{}
	defer func() { err = errors.Join(err, p.clearUp(context.WithoutCancel(ctx))) }()
	err = eachCheckpoint(ctx, log, lineage.NewJournal(log), r.first, r.To, func(_ *lineage.Checkpoint, stretches []lineage.Stretch) error {
		for _, stretch := range stretches {
			for i := 0; stretch.Table == r.Table && i < len(stretch.Segments); i++ {
				if err := p.add(ctx, made.Schema, stretch.Segments[i], stretch.Checkpoint); err != nil {
					return err
				}
			}
		}
		return ctx.Err()
	})
	if err == nil {
		err = p.flush(r.To)
	}
	if err != nil {
		return err
	}
	return p.publish(ctx)
}

// scratchSchema lets changes remove rows from before the stretch. It also takes the meaning from a
// soft-delete table's mark, which would have the rows of an earlier replay stay.
func scratchSchema(made *cdc.Schema) *cdc.Schema {
	schema := *made
	schema.Columns, schema.Sparse = slices.Clone(made.Columns), !made.AppendOnly
	for i := range schema.Columns {
		schema.Columns[i].Default = ""
	}
	if place := schema.Index(cdc.DeletedColumn); place >= 0 {
		schema.Columns[place].ID = cdc.FirstColumnID - 1
	}
	return &schema
}

func (p *replayer) add(ctx context.Context, input *cdc.Schema, segment lake.Segment, checkpoint uint64) error {
	events, err := p.lake.Replay(ctx, p.Table, input, segment)
	if err != nil {
		return err
	}
	made, letters, err := p.rebuild.Make(ctx, events)
	if err != nil {
		return err
	}
	p.DeadLetters += int64(len(letters))
	for _, letter := range letters {
		if reason := Describe(letter); p.Reasons[reason] > 0 || len(p.Reasons) < maxReasons {
			p.Reasons[reason]++
		}
	}
	for _, rows := range made {
		p.waiting[rows.Table] = append(p.waiting[rows.Table], rows)
		for _, column := range slices.Concat(rows.After.Columns, rows.Before.Columns) {
			p.bytes += int(column.Data().SizeInBytes())
		}
	}
	if p.bytes < gatherBytes {
		return nil
	}
	return p.flush(checkpoint)
}

func (p *replayer) flush(checkpoint uint64) error {
	for table, batches := range p.waiting {
		rows, err := cdc.Concatenate(batches)
		if err != nil {
			return err
		}
		rows.Schema = p.schema
		segment, err := p.lake.Stage(rows, lake.Staging{Path: path.Join(stagingFolder, uuid.NewString()), Checkpoint: checkpoint, Version: p.Version, Derived: true})
		if err != nil {
			return err
		}
		p.staged[table] = append(p.staged[table], segment)
	}
	clear(p.waiting)
	p.bytes = 0
	return nil
}

func (p *replayer) publish(ctx context.Context) error {
	folder, err := os.MkdirTemp("", "weir-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	index, err := lake.OpenIndex(folder)
	if err != nil {
		return err
	}
	defer index.Close()
	for i, table := range p.Tables {
		// Each replay is a log of its own, so that the table's mark from an earlier one does not skip it.
		if err := p.lake.Publish(ctx, index, lake.Publication{
			Table: table.Name, Pipeline: ScratchOwner, Log: uuid.NewString(),
			Changes: []lake.Change{{Checkpoint: p.To, Schema: p.schema, Reset: true, Segments: p.staged[table.For]}},
		}); err != nil {
			return fmt.Errorf("writing %s: %w", table.Name, err)
		}
		snapshot, err := p.lake.Snapshot(ctx, table.Name)
		if err != nil {
			return err
		}
		statistics, err := p.lake.Statistics(ctx, table.Name, snapshot.ID)
		if err != nil {
			return err
		}
		p.Tables[i].Rows = statistics.Rows
	}
	return nil
}

func (p *replayer) clearUp(ctx context.Context) error {
	var files []lake.File
	for _, segments := range p.staged {
		for _, segment := range segments {
			files = append(files, segment.Files()...)
		}
	}
	if _, err := p.lake.RemoveAll(ctx, files); err != nil {
		return err
	}
	return p.lake.Walk(ctx, stagingFolder, func(file lake.StoredFile) error {
		if time.Since(file.Modified) < abandonedAfter {
			return nil
		}
		return p.lake.Remove(file.File)
	})
}
