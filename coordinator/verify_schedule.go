package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/coordinator/internal/verify"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

const (
	duePoll = time.Second
	// resultPoll is how soon a node shows what `weir table verify` has found.
	resultPoll = 10 * time.Second
	// inconclusiveRetry is the longest that an inconclusive result stands.
	inconclusiveRetry = time.Hour
)

// VerifySchedule is a pipeline's `verify` section.
type VerifySchedule struct {
	// Every is the time from the end of a table's verification to the start of its next.
	// The default is never. Each reads the whole table, in the source and in the lake.
	Every time.Duration `yaml:"every"`
	// Repair has the rows that differ read again.
	Repair bool `yaml:"repair"`
}

func checkSchedule(pipeline *Pipeline, written strictyaml.Value) error {
	switch {
	case pipeline.Verify.Every == 0 && pipeline.Verify.Repair:
		return written.Refuse("verify has repair but no schedule", `add "every: 24h"`)
	case pipeline.Verify.Every > 0 && pipeline.isStream():
		return written.Refuse("a stream has no tables to compare with", "remove verify")
	case pipeline.Verify.Every > 0 && !pipeline.live():
		return written.Refuse("archived binlogs have no tables to compare with", "remove verify")
	}
	return nil
}

// dueAt returns when a table is next verified. Without a last result, that is long past.
func (s VerifySchedule) dueAt(last verify.Summary) time.Time {
	if last.Outcome == verify.Inconclusive {
		return last.Time.Add(min(s.Every, inconclusiveRetry))
	}
	return last.Time.Add(s.Every)
}

// verifications are the last results of a node's tables, by pipeline. The zero value has none.
type verifications struct {
	mu   sync.Mutex
	last map[string]map[cdc.TableName]verify.Summary
}

// merge takes what is newer, and has a worker log it. The first results of a pipeline are not news.
func (v *verifications) merge(t *task, results map[cdc.TableName]verify.Summary) {
	v.mu.Lock()
	defer v.mu.Unlock()
	known := v.last[t.name]
	if known == nil {
		if v.last == nil {
			v.last = map[string]map[cdc.TableName]verify.Summary{}
		}
		v.last[t.name] = results
		return
	}
	for _, table := range slices.SortedFunc(maps.Keys(results), cdc.TableName.Compare) {
		result := results[table]
		if !result.Time.After(known[table].Time) {
			continue
		}
		known[table] = result
		if w := t.worker.Load(); w != nil {
			w.Note(decisionOf(table, result))
		}
	}
}

func decisionOf(table cdc.TableName, result verify.Summary) cdc.Decision {
	const incident = "verification"
	if result.Outcome == verify.Equal {
		return cdc.Decision{Kind: cdc.TableVerified, Table: table, Incident: incident, Cause: result.String()}
	}
	if result.Outcome == verify.Different {
		return cdc.Decision{Kind: cdc.TableDiffers, Table: table, Incident: incident, Cause: result.String(), Remedy: "`weir table verify " + table.String() + "` names the rows, and with --repair mends them"}
	}
	return cdc.Decision{Kind: cdc.TableVerified, Table: table, Cause: result.String()}
}

func (v *verifications) show(status PipelineStatus) PipelineStatus {
	v.mu.Lock()
	defer v.mu.Unlock()
	showResults(status, v.last[status.Name])
	return status
}

func showResults(status PipelineStatus, last map[cdc.TableName]verify.Summary) {
	for i, table := range status.Tables {
		if result, ok := last[table.Name]; ok {
			status.Tables[i].Verified = &result
		}
	}
}

func showStoredResults(warehouse *lake.Lake, status PipelineStatus) error {
	last, err := verify.Load(warehouse, status.Name)
	showResults(status, last)
	return err
}

// startVerifying keeps the results at hand, and verifies what is due, until stop is called.
func (n *node) startVerifying(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for pause(ctx, resultPoll) {
			for _, t := range n.ownTasks() {
				n.loadResults(ctx, t)
			}
		}
	})
	running.Go(func() {
		// It holds the version under which a table was, since the next may give it another mode.
		incomparable := map[cdc.TableName]*Pipeline{}
		for !n.options.UntilCaughtUp && ctx.Err() == nil {
			if t, version, table := n.longestDue(n.ownTasks(), (*task).status, incomparable); t == nil {
				pause(ctx, duePoll)
			} else if errors.Is(n.verifyOnSchedule(ctx, t, version.Verify, table), verify.ErrIncomparable) {
				incomparable[table] = version
			}
		}
	})
	return func() error {
		cancel()
		running.Wait()
		return nil
	}
}

func (n *node) loadResults(ctx context.Context, t *task) {
	if t.assigned.Number > 0 {
		return
	}
	if stored, err := verify.Load(n.lake, t.name); err == nil {
		n.verified.merge(t, stored)
	} else {
		n.options.Logger.DebugContext(ctx, "the results of verifications cannot be read", "pipeline", t.name, "problem", err.Error())
	}
}

func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// longestDue chooses among the live tables of the pipelines that this node is running.
func (n *node) longestDue(tasks []*task, statusOf func(*task) PipelineStatus, except map[cdc.TableName]*Pipeline) (owner *task, version *Pipeline, table cdc.TableName) {
	earliest := time.Now()
	for _, t := range tasks {
		pipeline := t.running.Load()
		if pipeline == nil || pipeline.Verify.Every == 0 {
			continue
		}
		status := n.verified.show(statusOf(t))
		for _, candidate := range status.Tables {
			var due time.Time
			if candidate.Verified != nil {
				due = pipeline.Verify.dueAt(*candidate.Verified)
			}
			if status.State == worker.Running && candidate.Condition == "live" && except[candidate.Name] != pipeline && due.Before(earliest) {
				earliest, owner, version, table = due, t, pipeline, candidate.Name
			}
		}
	}
	return owner, version, table
}

func (n *node) verifyOnSchedule(ctx context.Context, t *task, schedule VerifySchedule, table cdc.TableName) error {
	check := n.config.checkerOf(n.lake, t.name, VerifyOptions{Repair: schedule.Repair, Logger: n.options.Logger.With(slog.String("pipeline", t.name))})
	check.saved = func(result Comparison) {
		n.verified.merge(t, map[cdc.TableName]verify.Summary{table: result.Summary})
	}
	done, err := check.verify(ctx, table)
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, verify.ErrIncomparable):
	case done.Outcome == verify.Different:
		check.options.Logger.WarnContext(ctx, "a repair was not seen to its end", "table", table.String(), "problem", err.Error())
	default:
		check.save(ctx, Comparison{Table: table, Pipeline: t.name, Summary: verify.Summary{Time: time.Now().UTC(), Outcome: verify.Inconclusive, Cause: err.Error()}})
	}
	return err
}
