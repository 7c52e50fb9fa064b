package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// A standby looks at the log this often. What it has not seen, a takeover reads.
	warmPollOnDisk = time.Second
	warmPollRemote = 5 * time.Second
	// maxWarmRest is between two looks at a table that no checkpoint changes. A compaction still may.
	maxWarmRest = 5 * time.Minute
	// Past maxCheckpointsRead, looking at every table is cheaper.
	maxCheckpointsRead = 256
	// maxWarmRounds bounds the wait for a round that leaves little to catch up on.
	maxWarmRounds = 3
)

// StandbyConfig is what a node needs to keep a pipeline's key index warm.
type StandbyConfig struct {
	Pipeline string
	Lake     *lake.Lake
	Index    *lake.Index
	Logger   *slog.Logger
	// Warm is called once, when the index has first caught up.
	Warm func()
}

// standby follows the log only to learn which tables to look at, so an idle pipeline costs one request a round.
type standby struct {
	StandbyConfig
	poll time.Duration
	// log is nil until the pipeline has one.
	log    *lineage.Log
	tables map[cdc.TableName]*followed
	// problem is the last that was logged.
	problem string
}

// followed is a table that has an index.
type followed struct {
	// rest doubles with each look that finds no change.
	rest   time.Duration
	lookAt time.Time
	// awaited is a checkpoint that changed the table, and which it did not show yet, or 0.
	awaited uint64
	// failed says that the last look did, and hopeless that waiting for the next is of no use.
	failed, hopeless bool
}

// KeepWarm has the index follow the pipeline's tables until ctx ends, and rides out any failure.
// It writes nothing to the lake. No worker may run the pipeline on that index meanwhile.
func KeepWarm(ctx context.Context, config StandbyConfig) {
	s := &standby{StandbyConfig: config, poll: warmPollRemote}
	if config.Lake.Local() {
		s.poll = warmPollOnDisk
	}
	s.run(ctx)
}

// ForgetIndex frees what the index holds of a pipeline that the node neither runs nor stands by for.
func ForgetIndex(_ context.Context, _ *lake.Lake, index *lake.Index, pipeline string) error {
	return index.Release(pipeline)
}

func (s *standby) run(ctx context.Context) {
	for warm, rounds := false, 0; ctx.Err() == nil; {
		began := time.Now()
		if whole := s.round(ctx, began); whole && !warm && ctx.Err() == nil {
			if rounds++; time.Since(began) > warmPollOnDisk && rounds < maxWarmRounds {
				continue
			}
			warm = true
			s.Warm()
		}
		_ = sleep(ctx, s.poll) // It fails only when ctx ends.
	}
}

// round reports whether each table that can be published has caught up at its last look.
func (s *standby) round(ctx context.Context, now time.Time) (whole bool) {
	if err := s.followLog(ctx); err != nil {
		s.report(ctx, err)
		return false
	}
	whole = true
	for name, table := range s.tables {
		if !now.Before(table.lookAt) && ctx.Err() == nil {
			s.look(ctx, name, table, now)
		}
		whole = whole && (!table.failed || table.hopeless)
	}
	return whole
}

func (s *standby) look(ctx context.Context, name cdc.TableName, table *followed, now time.Time) {
	mark, changed, err := s.Lake.Warm(ctx, s.Index, name, s.Pipeline)
	// The owner reports these, and would not use an index either.
	if errors.Is(err, lake.ErrNoTable) || errors.Is(err, lake.ErrRefused) || errors.Is(err, lake.ErrDiverged) {
		err = nil
	}
	// A file may expire while it is read, but hardly twice running.
	table.failed, table.hopeless = err != nil, table.failed && errors.Is(err, lake.ErrDamaged)
	if s.report(ctx, err); mark >= table.awaited {
		table.awaited = 0
	}
	if table.rest = min(max(2*table.rest, s.poll), maxWarmRest); changed {
		table.rest = 0
	}
	table.lookAt = now.Add(table.rest)
}

func (s *standby) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && err.Error() != s.problem {
		s.problem = err.Error()
		s.Logger.WarnContext(ctx, "the standby's key index is behind, and will be tried again", "problem", s.problem)
	}
}

func (s *standby) followLog(ctx context.Context) error {
	seen := &lineage.Checkpoint{}
	if s.log != nil {
		if err := s.log.Confirm(ctx); !errors.Is(err, lineage.ErrFenced) {
			return err
		}
		seen = s.log.Head()
	}
	// Some catalogs make the table of a log that is opened.
	if _, err := s.Lake.Owner(ctx, lineage.LogTable(s.Pipeline)); errors.Is(err, lake.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	log, err := lineage.Open(ctx, s.Lake, s.Pipeline)
	if err != nil || log.Head().Number == 0 {
		return err
	}
	if s.tables == nil || log.Head().Schemas != seen.Schemas {
		err = s.listTables(log)
	}
	if err == nil {
		err = s.noteChanges(ctx, log, seen)
	}
	if err == nil {
		s.log = log
	}
	return err
}

func (s *standby) listTables(log *lineage.Log) error {
	schemas, err := lineage.NewJournal(log).Schemas(log.Head())
	if err != nil {
		return err
	}
	tables := map[cdc.TableName]*followed{}
	for name, schema := range schemas {
		if schema != nil && !schema.AppendOnly {
			if tables[name] = s.tables[name]; tables[name] == nil {
				tables[name] = &followed{}
			}
		}
	}
	s.tables = tables
	return s.Index.Release(s.Pipeline, slices.Collect(maps.Keys(tables))...)
}

// noteChanges has the tables that the checkpoints after one have changed looked at, and those that waited before.
func (s *standby) noteChanges(ctx context.Context, log *lineage.Log, seen *lineage.Checkpoint) error {
	head := log.Head()
	all := seen.Number == 0 || head.Number <= seen.Number || head.Number-seen.Number > maxCheckpointsRead
	if !all {
		for checkpoint, err := range log.From(ctx, seen.Number+1) {
			if err != nil {
				return err
			}
			for name := range checkpoint.Changes {
				if table := s.tables[name]; table != nil {
					table.awaited = checkpoint.Number
				}
			}
		}
	}
	for _, table := range s.tables {
		if (all || table.awaited != 0) && !table.failed {
			table.rest, table.lookAt = 0, time.Time{}
		}
	}
	return nil
}
