package worker

import (
	"context"
	"errors"
	"log/slog"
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
	// maxWarmRound is the longest that leaves little to catch up on, and maxWarmRounds bounds the wait for one.
	maxWarmRound  = 500 * time.Millisecond
	maxWarmRounds = 3
)

// StandbyConfig is what a node needs to keep a pipeline's key index warm.
type StandbyConfig struct {
	Pipeline string
	Lake     *lake.Lake
	Index    *lake.Index
	Logger   *slog.Logger
	// Warm is told when the index has caught up, and when it has fallen behind again, as after a large compaction.
	Warm func(bool)
}

// standby follows the log only to learn which tables to look at, so an idle pipeline costs one request a round.
type standby struct {
	StandbyConfig
	poll, short time.Duration
	// log is nil until the pipeline has one.
	log    *lineage.Log
	tables map[cdc.TableName]*followed
	// state is nil until the pipeline has any, and stateAt is the checkpoint that it has caught up with.
	state   *lake.State
	stateAt uint64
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
	s := &standby{StandbyConfig: config, poll: warmPollRemote, short: maxWarmRound}
	if config.Lake.Local() {
		s.poll = warmPollOnDisk
	}
	s.run(ctx)
}

func (s *standby) run(ctx context.Context) {
	defer s.closeState()
	warm := false
	tell := func(now bool) {
		if now != warm && ctx.Err() == nil {
			warm = now
			s.Warm(now)
		}
	}
	for long := 0; ctx.Err() == nil; {
		outcome := make(chan bool, 1)
		go func() { outcome <- s.round(ctx, time.Now()) }()
		var whole bool
		select {
		case whole = <-outcome:
		case <-time.After(s.short):
			tell(false)
			if whole, long = <-outcome, long+1; whole && long < maxWarmRounds {
				continue
			}
		}
		tell(whole)
		long = 0
		_ = sleep(ctx, s.poll) // It fails only when ctx ends.
	}
}

// round reports whether each table that can be published has caught up at its last look.
func (s *standby) round(ctx context.Context, now time.Time) (whole bool) {
	if err := s.followLog(ctx); err != nil {
		s.report(ctx, err)
		return false
	}
	err := s.followState(ctx)
	s.report(ctx, err)
	whole = err == nil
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
