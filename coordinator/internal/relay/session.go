package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// roundCheckpoints are read ahead of what is sent.
	roundCheckpoints = 256
	// publishPoll is the wait for a table that is to be sent as a whole, and is not published yet.
	publishPoll = 500 * time.Millisecond
)

// session is one producer's run from the cursor.
type session struct {
	*sender
	broker  *broker
	log     *lineage.Log
	journal *lineage.Journal
	topicOf func(cdc.TableName) string
	// cursor is kept up to date but for Behind, which is in tables.
	cursor cursor
	tables map[cdc.TableName]*backlog
	// stored is the cursor as it was last committed.
	stored   []byte
	encoders encoders
}

// stuckError is a trouble of one table, which leaves the transaction sound.
type stuckError struct{ problem *cdc.Problem }

func (e stuckError) Error() string { return e.problem.Error() }

func stuck(cause, remedy string) error { return stuckError{&cdc.Problem{Cause: cause, Remedy: remedy}} }

// runSession ends with an error, and after retryAfter if a table is stuck.
func (s *sender) runSession(ctx context.Context, retryAfter time.Duration) error {
	// A former owner must not fence its successor again and again.
	if err := s.checkOwner(ctx); err != nil {
		return err
	}
	b, err := dial(s.config, s.relay.Pipeline)
	if err != nil {
		return err
	}
	defer b.close(ctx)
	run := &session{sender: s, broker: b, tables: map[cdc.TableName]*backlog{}}
	if err := run.resume(ctx); err != nil {
		return err
	}
	var retry <-chan time.Time
	for {
		poll, err := run.round(ctx)
		if err != nil {
			return err
		}
		s.failingSince = time.Time{}
		s.update(func(p *progress) { p.failed = false })
		if run.cursor.Through < run.log.Head().Number {
			continue
		}
		if run.report(poll == nil) && retry == nil {
			retry = time.After(retryAfter)
		}
		select {
		case <-s.offered:
		case <-poll:
		case <-retry:
			return errRetryTables
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// round sends what some more checkpoints bring. poll is set if a table waits for something that no checkpoint need tell.
func (s *session) round(ctx context.Context) (poll <-chan time.Time, _ error) {
	s.log = s.latest.Load()
	if err := s.scan(ctx, s.cursor.Through+1, s.cursor.Through+roundCheckpoints); err != nil {
		return nil, err
	}
	for _, table := range slices.SortedFunc(maps.Keys(s.tables), cdc.TableName.Compare) {
		b := s.tables[table]
		if b.stuck != nil {
			continue
		}
		err := s.sendTable(ctx, b)
		switch trouble, isStuck := errors.AsType[stuckError](err); {
		case isStuck:
			b.stuck = trouble.problem
		case errors.Is(err, lake.ErrDamaged), errors.Is(err, cdc.ErrUnavailable):
			b.stuck = &cdc.Problem{Cause: err.Error(), Remedy: "restore the file from a backup, or " + leaveOut}
		case errors.Is(err, errUnpublished):
			poll = time.After(publishPoll)
		case err != nil && !errors.Is(err, errWithheld):
			return nil, err
		}
		if b.empty() {
			delete(s.tables, table)
		}
	}
	return poll, s.commit(ctx)
}

const leaveOut = "list the table under the output's exclude_tables; once it is taken off that list it is sent as a whole"

// report tells the sender how a session stands that has come to the head.
func (s *session) report(settled bool) (anyStuck bool) {
	var first *backlog
	count := 0
	for _, b := range s.tables {
		if b.stuck != nil {
			if count++; first == nil || b.table.Compare(first.table) < 0 {
				first = b
			}
		}
	}
	var problem *cdc.Problem
	if first != nil {
		problem = &cdc.Problem{Cause: fmt.Sprintf("%s waits, since %s", first.table, first.stuck.Cause), Remedy: first.stuck.Remedy}
	}
	if count > 1 {
		problem.Cause += fmt.Sprintf(" (%d tables wait in all)", count)
	}
	if s.setStopped(problem, false); settled {
		s.update(func(p *progress) { p.settled = s.cursor.Through })
	}
	return first != nil
}

// commit ends the transaction, with the cursor as its last message.
func (s *session) commit(ctx context.Context) error {
	s.cursor.Behind = map[cdc.TableName]place{}
	for table, b := range s.tables {
		if !b.empty() {
			s.cursor.Behind[table] = b.place
		}
	}
	encoded, err := json.Marshal(s.cursor)
	if err != nil || !s.broker.inTransaction() && slices.Equal(encoded, s.stored) {
		return err
	}
	if err := s.broker.commit(ctx, encoded); err != nil {
		return err
	}
	s.stored = encoded
	s.update(func(p *progress) {
		p.Sent, p.Needs, p.Snapshots = s.cursor.Through, s.cursor.needs(), s.cursor.snapshots()
	})
	return nil
}
