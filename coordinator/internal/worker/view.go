package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// How a table's snapshot stands to a checkpoint.
const (
	// Exact: it is the source at that checkpoint.
	Exact = "exact"
	// Behind: the table never showed that checkpoint, and the snapshot, if any, is the last before it.
	Behind = "behind"
	// Expired: the snapshot for that checkpoint is gone, and the one given, if any, is older.
	Expired = "expired"
	// Shared: several tasks add rows to it, so the snapshot is the current one and that of no one checkpoint.
	Shared = "shared"
)

// View is a pipeline's tables at one checkpoint.
type View struct {
	Pipeline   string `json:"pipeline"`
	Checkpoint uint64 `json:"checkpoint"`
	Position   string `json:"position,omitempty"`
	// Tables are those that were followed then, sorted.
	Tables []TableView `json:"tables"`
}

// TableView is one table of a [View].
type TableView struct {
	Name cdc.TableName `json:"name"`
	// Condition is that of a [TableStatus], at the checkpoint.
	Condition string `json:"condition"`
	Match     string `json:"match"`
	// Snapshot is written as text, since JSON's numbers lose its last digits.
	Snapshot int64 `json:"snapshot,string,omitempty"`
	// CompleteTo is the source's time up to which the snapshot has every change.
	CompleteTo time.Time `json:"complete_to,omitzero"`
	lake.Statistics

	showing lake.Showing
}

// Moment chooses the checkpoint of a view: one by its number, or one of these.
type Moment int64

const (
	// Now is the log's head, with each table's current snapshot.
	Now Moment = 0
	// Latest is the last checkpoint that every live table has been published up to.
	Latest Moment = -1
)

// ViewAt reads a view from the lake alone.
func ViewAt(ctx context.Context, in *lake.Lake, pipeline string, moment Moment) (View, error) {
	log, err := lineage.Open(ctx, in, pipeline)
	if err != nil {
		return View{}, err
	}
	v := &viewer{lake: in, log: log, at: log.Head()}
	if moment > Moment(v.at.Number) {
		return View{}, &cdc.Problem{Cause: fmt.Sprintf("there is no checkpoint %d yet", moment), Remedy: fmt.Sprintf("the last is %d", v.at.Number), Permanent: true}
	}
	if moment == Latest {
		if moment, err = v.latest(ctx); err != nil {
			return View{}, err
		}
	}
	if moment != Now {
		for v.at, err = range log.From(ctx, uint64(moment)) {
			break
		}
	}
	if err != nil {
		return View{}, err
	}
	if moment != Now && v.at.Split.Shared() {
		return View{}, &cdc.Problem{
			Cause:  fmt.Sprintf("at checkpoint %d several tasks wrote the tables, each with checkpoints of its own", v.at.Number),
			Remedy: "list the current snapshots instead, or read a table as of a time", Permanent: true,
		}
	}
	view := View{Pipeline: pipeline, Checkpoint: v.at.Number, Position: v.at.Position.String()}
	view.Tables, err = v.tables(ctx)
	return view, err
}

type viewer struct {
	lake *lake.Lake
	log  *lineage.Log
	at   *lineage.Checkpoint
}

func (v *viewer) latest(ctx context.Context) (Moment, error) {
	head := v.log.Head()
	after, known := map[cdc.TableName]uint64{}, newTables(nil, head.Tables)
	for table, state := range head.Tables {
		if state.Cursor != 0 && known.status(table).Condition == conditionLive {
			showing, err := v.find(ctx, table)
			if err != nil {
				return 0, err
			}
			after[table] = showing.Through
		}
	}
	latest := head.Number
	changed, err := v.nextChanges(ctx, after)
	for _, checkpoint := range changed {
		latest = min(latest, checkpoint-1)
	}
	return Moment(latest), err
}

func (v *viewer) find(ctx context.Context, table cdc.TableName) (lake.Showing, error) {
	showing, err := v.lake.SnapshotAt(ctx, table, v.log.ID(), v.at.Number)
	if errors.Is(err, lake.ErrNoTable) {
		err = nil
	}
	// The head tells how far a table was up to date before it was loaded.
	if cursor := v.log.Head().Tables[table].Cursor; showing.Current && cursor == 0 {
		showing.Through = v.at.Number
	} else if showing.Current || showing.ID == 0 && cursor != 0 {
		showing.Through = max(showing.Through, cursor-1)
	}
	return showing, err
}

// nextChanges returns the first change of each table after its checkpoint, up to the viewer's.
func (v *viewer) nextChanges(ctx context.Context, after map[cdc.TableName]uint64) (map[cdc.TableName]uint64, error) {
	changed, first := map[cdc.TableName]uint64{}, v.at.Number+1
	for _, checkpoint := range after {
		first = min(first, checkpoint+1)
	}
	for checkpoint, err := range v.log.From(ctx, first) {
		if err != nil || checkpoint.Number > v.at.Number || len(changed) == len(after) {
			return changed, err
		}
		for table := range checkpoint.Changes {
			if since, asked := after[table]; asked && checkpoint.Number > since && changed[table] == 0 {
				changed[table] = checkpoint.Number
			}
		}
	}
	return changed, nil
}

func (v *viewer) tables(ctx context.Context) ([]TableView, error) {
	journal := lineage.NewJournal(v.log)
	schemas, err := journal.Schemas(v.at)
	unsure := err != nil && errors.Is(journal.Explain(ctx, v.at.Number, err), lineage.ErrExpired)
	if unsure {
		// Which tables there were is no longer known, so today's are asked.
		schemas, err = journal.Schemas(v.log.Head())
	}
	if err != nil {
		return nil, err
	}
	views, after := []TableView{}, map[cdc.TableName]uint64{}
	for _, status := range newTables(schemas, v.at.Tables).statuses() {
		showing, err := v.find(ctx, status.Name)
		if err != nil {
			return nil, err
		}
		if unsure && showing.ID == 0 && !showing.Gap && v.at.Tables[status.Name] == (lineage.TableState{}) {
			continue
		}
		if showing.ID != 0 && showing.Through < v.at.Number {
			after[status.Name] = showing.Through
		}
		views = append(views, TableView{Name: status.Name, Condition: status.Condition, Snapshot: showing.ID, CompleteTo: showing.SourceTime, showing: showing})
	}
	changed, err := v.nextChanges(ctx, after)
	for i := 0; i < len(views) && err == nil; i++ {
		err = v.describe(ctx, &views[i], changed[views[i].Name] != 0)
	}
	return views, err
}

func (v *viewer) describe(ctx context.Context, view *TableView, changed bool) (err error) {
	state := v.at.Tables[view.Name]
	switch {
	case withheld(state) || state.Breach.ID != "" || state.Upstream.Review != "" || state.Reread.Cause != "":
		view.Match = Behind
	case view.Snapshot != 0 && v.at.Split.Shared() && view.Name.Namespace != lineage.Namespace:
		view.Match, view.CompleteTo = Shared, time.Time{}
	case view.Snapshot != 0 && !changed:
		view.Match = Exact
		if v.at.Position.Time.After(view.CompleteTo) {
			view.CompleteTo = v.at.Position.Time
		}
	case view.showing.Gap:
		view.Match = Expired
	default:
		view.Match = Behind
	}
	if view.Snapshot != 0 {
		view.Statistics, err = v.lake.Statistics(ctx, view.Name, view.Snapshot)
	}
	if errors.Is(err, cdc.ErrUnavailable) {
		*view, err = TableView{Name: view.Name, Condition: view.Condition, Match: Expired}, nil
	}
	return err
}
