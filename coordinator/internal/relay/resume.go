package relay

import (
	"context"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// resume fences the earlier producers, and finds again what they have left to do.
func (s *session) resume(ctx context.Context) error {
	logged := s.state().Output
	stored, err := s.broker.takeOver(ctx, logged.Sent == 0)
	if err != nil {
		return err
	}
	// From here on, a successor has yet to fence this producer.
	if err := s.checkOwner(ctx); err != nil {
		return err
	}
	s.log, s.stored = s.latest.Load(), stored
	if s.cursor, err = s.loadCursor(ctx, logged, stored); err != nil {
		return err
	}
	s.update(func(p *progress) { p.Snapshots = s.cursor.snapshots() })
	if err := s.reroute(ctx); err != nil {
		return err
	}
	first := s.cursor.Through + 1
	for _, b := range s.tables {
		first = min(first, b.From)
	}
	return s.scan(ctx, first, s.cursor.Through)
}

// reroute gives up the tables that the output no longer has, and starts those that are new to their topic.
func (s *session) reroute(ctx context.Context) error {
	was, err := s.cursor.Routes.Topics()
	if err != nil {
		return err
	}
	s.cursor.Routes = s.config.Routes()
	if s.topicOf, err = s.cursor.Routes.Topics(); err != nil {
		return err
	}
	schemas, err := s.schemasAt(ctx, s.cursor.Through)
	if err != nil {
		return err
	}
	for table, at := range s.cursor.Behind {
		if topic := s.topicOf(table); topic != "" && topic == was(table) {
			s.tables[table] = &backlog{place: at, table: table}
		} else if topic != "" && at.Whole == "" {
			s.tables[table] = &backlog{place: place{From: at.From}, table: table}
		}
	}
	for table := range schemas {
		if topic := s.topicOf(table); topic != "" && topic != was(table) && s.config.SendsExistingRows() {
			s.tables[table] = &backlog{place: place{From: s.cursor.Through + 1, Whole: newToTopic}, table: table}
		}
	}
	return nil
}

func (s *session) schemasAt(ctx context.Context, number uint64) (map[cdc.TableName]*cdc.Schema, error) {
	if number == 0 {
		return nil, nil
	}
	checkpoint, err := s.log.At(ctx, number)
	if err != nil {
		return nil, err
	}
	return s.schemasOf(checkpoint)
}

func (s *session) schemasOf(checkpoint *lineage.Checkpoint) (map[cdc.TableName]*cdc.Schema, error) {
	if s.journal == nil {
		s.journal = lineage.NewJournal(s.log)
	}
	return s.journal.Schemas(checkpoint)
}

// scan adds checkpoints to the backlogs. Of those that the cursor has passed, only the tables that are behind take any.
func (s *session) scan(ctx context.Context, first, last uint64) error {
	if last = min(last, s.log.Head().Number); first > last {
		return nil
	}
	var before map[cdc.TableName]*cdc.Schema
	for checkpoint, err := range s.log.From(ctx, first-1) {
		if err != nil {
			return err
		}
		schemas, err := s.schemasOf(checkpoint)
		if err == nil && checkpoint.Number >= first {
			err = s.follow(checkpoint, before, schemas)
		}
		if before = schemas; err != nil || checkpoint.Number == last {
			return err
		}
	}
	return nil
}

func (s *session) follow(checkpoint *lineage.Checkpoint, before, schemas map[cdc.TableName]*cdc.Schema) error {
	isNew := checkpoint.Number > s.cursor.Through
	for table, change := range checkpoint.Changes {
		if change.LastSchema == nil && schemas[table] == nil {
			return fmt.Errorf("checkpoint %d has no schema for %s", checkpoint.Number, table)
		}
		if isNew && s.tables[table] == nil && s.topicOf(table) != "" {
			s.tables[table] = &backlog{place: place{From: checkpoint.Number}, table: table}
		}
	}
	for table, b := range s.tables {
		if checkpoint.Number >= b.From {
			b.follow(checkpoint, before[table], schemas[table])
		}
	}
	if isNew {
		s.cursor.Through, s.cursor.Hash = checkpoint.Number, checkpoint.Hash
	}
	return nil
}
