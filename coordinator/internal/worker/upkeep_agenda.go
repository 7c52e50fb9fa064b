package worker

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
)

// chore is a kind of maintenance, as a status names it.
type chore string

const (
	mergeLog        chore = "merging the log"
	expireJournal   chore = "expiring the journal"
	findTables      chore = "finding the pipeline's tables"
	sweepPipeline   chore = "removing the pipeline's orphans"
	expireSnapshots chore = "expiring snapshots"
	sweepTable      chore = "removing orphans"
	checkTable      chore = "checking for other writers"
	compactTable    chore = "compacting"
	copyIndex       chore = "copying the key index"
)

// job is a chore for a table or, without one, for the pipeline.
type job struct {
	chore chore
	table cdc.TableName
}

// rhythm says when a job is due: after burst commits, settle after it last ran if there
// was any, and every idle otherwise. Its first run is first after the start at the latest.
type rhythm struct {
	burst               int
	first, settle, idle time.Duration
}

// compactionCommits make a compaction due. Until then each costs a scan a data file and a delete file.
const compactionCommits = 8

// suiting has compaction come sooner than a table's other jobs, and first at once: a node
// that is restarted often would otherwise never get to it.
func (r rhythm) suiting(c chore) rhythm {
	if c == compactTable {
		r.burst, r.first = compactionCommits, 0
	}
	return r
}

type jobState struct {
	ranAt time.Time
	// commits is the table's count when it last ran, or -1.
	commits  int
	failures int
	cause    string
	retryAt  time.Time
	// waiting says that it was due while another job had its table.
	waiting bool
}

// agenda knows which jobs are due. It does no I/O, and is safe for concurrent use.
type agenda struct {
	began time.Time

	mu sync.Mutex
	// commits counts by table, and the log's under the zero name.
	commits map[cdc.TableName]int
	// names holds the tables in order, or is nil if that is to be worked out again.
	names []cdc.TableName
	jobs  map[job]jobState
	busy  map[cdc.TableName]bool
	woken chan struct{}
}

func newAgenda(now time.Time) *agenda {
	return &agenda{began: now, commits: map[cdc.TableName]int{{}: 0}, jobs: map[job]jobState{}, busy: map[cdc.TableName]bool{}, woken: make(chan struct{})}
}

// news returns a channel that is closed when a job may have become due.
func (a *agenda) news() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.woken
}

func (a *agenda) wake() {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.woken)
	a.woken = make(chan struct{})
}

// note counts commits to a table, and puts it on the agenda even with none.
func (a *agenda) note(table cdc.TableName, commits int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, known := a.commits[table]; !known {
		a.names = nil
	}
	a.commits[table] += commits
}

func (a *agenda) commitsTo(table cdc.TableName) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.commits[table]
}

func (a *agenda) forget(table cdc.TableName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.commits, table)
	maps.DeleteFunc(a.jobs, func(j job, _ jobState) bool { return j.table == table })
	a.names = nil
}

// tables returns a slice that must not be changed.
func (a *agenda) tables() []cdc.TableName {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.names == nil {
		a.names = slices.SortedFunc(maps.Keys(a.commits), cdc.TableName.Compare)[1:]
	}
	return a.names
}

func (a *agenda) state(j job) jobState {
	if state, ran := a.jobs[j]; ran {
		return state
	}
	return jobState{ranAt: a.began, commits: -1}
}

// due also says whether the job's table has been quiet since it last ran.
func (a *agenda) due(j job, r rhythm, now time.Time) (due, quiet bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	state, r := a.state(j), r.suiting(j.chore)
	commits, rested := a.commits[j.table]-state.commits, now.Sub(state.ranAt)
	if j.chore == compactTable && a.awaited(j.table) {
		return false, commits == 0
	}
	if state.failures > 0 {
		return !now.Before(state.retryAt), commits == 0
	}
	return r.burst > 0 && commits >= r.burst || commits > 0 && rested >= r.settle || state.commits < 0 && rested >= r.first || rested >= r.idle, commits == 0
}

// awaited keeps a compaction that is always due, as in a slow store, from starving the table's other jobs.
func (a *agenda) awaited(table cdc.TableName) bool {
	return slices.ContainsFunc([]chore{checkTable, expireSnapshots, sweepTable}, func(c chore) bool { return a.jobs[job{c, table}].waiting })
}

// begin reports false if another job has the table. Otherwise end must follow.
func (a *agenda) begin(j job) (commits int, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.busy[j.table] {
		state := a.state(j)
		state.waiting = true
		a.jobs[j] = state
		return 0, false
	}
	a.busy[j.table] = true
	return a.commits[j.table], true
}

// end takes a job's outcome, and reports whether it has failed in a new way. The wait after a failure doubles from firstDelay.
func (a *agenda) end(j job, commits int, now time.Time, failure error, firstDelay time.Duration) (news bool) {
	const maxDelay = time.Hour
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.busy, j.table)
	before, state := a.state(j), jobState{ranAt: now, commits: commits}
	if failure != nil {
		state.failures, state.cause = before.failures+1, failure.Error()
		state.retryAt = now.Add(min(firstDelay<<min(before.failures, 20), maxDelay))
	}
	a.jobs[j] = state
	return failure != nil && state.cause != before.cause
}

func (a *agenda) failing() (failing []MaintenanceFailure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for j, state := range a.jobs {
		if state.failures > 0 {
			failing = append(failing, MaintenanceFailure{Job: string(j.chore), Table: j.table, Cause: state.cause, Failures: state.failures, RetryAt: state.retryAt.UTC()})
		}
	}
	slices.SortFunc(failing, func(a, b MaintenanceFailure) int { return cmp.Or(a.Table.Compare(b.Table), cmp.Compare(a.Job, b.Job)) })
	return failing
}
