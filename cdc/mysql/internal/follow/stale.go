package follow

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
)

const causeNew = "it is new to the pipeline"

// enrol takes on a table that may have rows.
func (f *follower) enrol(name cdc.TableName) { f.stale(f.add(name), causeNew) }

// stale has a table read again, from a point after this one.
func (f *follower) stale(t *table, cause string) {
	if !t.Silent {
		f.markStale(t, cause, cdc.TableName{})
	}
}

func (f *follower) markStale(t *table, cause string, renamedFrom cdc.TableName) {
	t.use(&f.catalog)
	f.dropDoubts(t)
	switch old := t.read; {
	case old == nil:
		f.makeLive(t)
		first := t.Schema == nil && renamedFrom == cdc.TableName{}
		t.read = &read{Cause: cause, First: first, Approved: first}
		f.reading = append(f.reading, t)
	case old.Began:
		f.stopJob(t)
		t.read = &read{Cause: cause, First: old.First, Approved: old.Approved, Whole: old.Whole, failures: old.failures, restarts: old.restarts + 1}
		if t.read.restarts > quietFailures {
			f.rest(t, t.read.restarts)
		}
	case renamedFrom == cdc.TableName{}:
		return // The read that is yet to begin covers this too.
	default:
		old.Cause, old.Remedy = cause, ""
	}
	if f.unscheduled = true; !t.Silent {
		f.decide(cdc.Decision{Kind: cdc.TableStale, Table: t.name, Cause: cause, From: renamedFrom})
	}
}

// doubt is for when the table's definition is not sure either.
func (f *follower) doubt(t *table, cause string) {
	f.forgetDefinition(t)
	f.markStale(t, cause, cdc.TableName{})
	f.describeAgain(t)
}

func (f *follower) forgetDefinition(t *table) {
	t.Doubted, t.Flowing, t.layout = true, false, nil
	f.catalogChanged()
}

func (f *follower) describeAgain(t *table) {
	f.stopJob(t)
	t.read.described = false
}

// staleWithChildren is for changes that were not logged, and so may have cascaded.
func (f *follower) staleWithChildren(t *table, cause string) {
	f.stale(t, cause)
	f.staleChildren(t, cause)
}

func (f *follower) staleAll(cause string) {
	for _, t := range f.sortedTables() {
		f.stale(t, cause)
	}
}

func (f *follower) doubtAll(cause string) {
	for _, t := range f.sortedTables() {
		f.doubt(t, cause)
	}
}

// dropDoubts gives up on a table's rows in doubt, and so on following their cascades further.
func (f *follower) dropDoubts(t *table) {
	d := t.doubts
	if t.doubts = nil; d != nil && len(d.references) > 0 {
		f.staleChildren(t, d.cause)
	}
}

// makeLive ends whatever reading a table waits for. The caller tells the sink.
func (f *follower) makeLive(t *table) {
	f.dropDoubts(t)
	if t.read != nil {
		if t.read.Review != "" {
			f.decide(cdc.Decision{Kind: cdc.ReviewRejected, Table: t.name, Review: t.read.Review, Cause: "the re-read is no longer needed"})
		}
		f.stopJob(t)
		f.reading = slices.DeleteFunc(f.reading, func(other *table) bool { return other == t })
	}
	t.read, t.ahead, t.withheld = nil, binlog.Mark{}, false
}

// stopJob voids what a table's job has yet to report. The read goes on from what counts.
func (f *follower) stopJob(t *table) {
	r := t.read
	if r.job != nil {
		r.job.cancel()
	}
	r.job, r.resting, r.nextChunk, r.arrived = nil, false, 0, nil
	f.unscheduled = true
}
