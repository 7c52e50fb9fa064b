package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Past maxCheckpointsRead, looking at every table is cheaper.
const maxCheckpointsRead = 256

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
