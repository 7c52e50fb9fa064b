package lake

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// timeline is a table's metadata under a synthetic clock. Snapshot n has the id n.
type timeline struct {
	*testing.T
	table.Metadata
	last int64
}

func newTimeline(t *testing.T) *timeline {
	metadata, err := table.NewMetadata(iceberg.NewSchema(0), iceberg.UnpartitionedSpec, table.UnsortedSortOrder, "file:///t", nil)
	require.NoError(t, err)
	time.Sleep(time.Minute)
	return &timeline{T: t, Metadata: metadata}
}

func (l *timeline) update(updates ...table.Update) {
	var err error
	l.Metadata, err = table.UpdateTableMetadata(l.Metadata, updates, "")
	require.NoError(l, err)
}

func (l *timeline) commit(branch string, after time.Duration, summary iceberg.Properties) int64 {
	time.Sleep(after)
	l.last++
	s := &table.Snapshot{SnapshotID: l.last, SequenceNumber: l.last, TimestampMs: time.Now().UnixMilli(), ManifestList: "list", Summary: &table.Summary{Operation: table.OpAppend, Properties: summary}}
	if parent := l.SnapshotByName(branch); parent != nil {
		s.ParentSnapshotID = &parent.SnapshotID
	}
	l.update(table.NewAddSnapshotUpdate(s), table.NewSetSnapshotRefUpdate(branch, l.last, table.BranchRef, -1, -1, -1))
	return l.last
}

func (l *timeline) expire(r Retention) {
	r.Now = time.Now()
	if _, updates := r.plan(l.Metadata); len(updates) > 0 {
		l.update(updates...)
	}
}

func (l *timeline) tags() map[int64]string {
	tags := map[int64]string{}
	for name, ref := range l.Refs() {
		tags[ref.SnapshotID] = name
	}
	return tags
}

func TestHistoryThinsWithAgeAndStaysSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, retention := newTimeline(t), Retention{Total: 4 * day, Unbroken: time.Hour, Lazy: true}
		const step = 10 * time.Minute
		var beforeReset int64
		var resetAt time.Time
		for i := range 6 * int(day/step) {
			if i == 200 {
				beforeReset = l.commit(table.MainBranch, step, iceberg.Properties{summaryReset: "true"}) - 1
				resetAt = time.Now()
			}
			l.commit(table.MainBranch, step, nil)
			if i%8 > 0 {
				continue
			}
			l.expire(retention)
			require.Less(t, len(l.Snapshots()), 150)
			if beforeReset != 0 && time.Since(resetAt) < retention.Total {
				require.NotNil(t, l.SnapshotByID(beforeReset))
			}
			unbroken, tags := map[int64]bool{}, l.tags()
			for _, s := range ancestry(snapshotsByID(l.Metadata), l.last) {
				unbroken[s.SnapshotID] = true
			}
			for _, s := range l.Snapshots() {
				require.True(t, unbroken[s.SnapshotID] || strings.HasPrefix(tags[s.SnapshotID], "weir-"), "snapshot %d is behind a gap without a tag", s.SnapshotID)
			}
		}
		retention.Lazy = false
		l.expire(retention)
		require.Nil(t, l.SnapshotByID(beforeReset))
		for ago := time.Hour; ago < 5*day; ago += time.Hour {
			then := time.Now().Add(-ago).Truncate(time.Hour)
			age := time.Since(then)
			_, shows := currentAt(l.Metadata, then)
			require.Equal(t, age < day || age < retention.Total && then.Equal(then.Truncate(day)), shows, "%s ago", age)
		}
	})
}

func TestRefsAndHoldsOutliveTheRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTimeline(t)
		for range 6 {
			l.commit(table.MainBranch, time.Second, nil)
		}
		l.update(table.NewSetSnapshotRefUpdate("audit", 2, table.TagRef, -1, -1, -1), table.NewSetSnapshotRefUpdate("trial", 4, table.BranchRef, -1, -1, -1))
		l.commit("trial", time.Second, nil)
		l.commit("trial", time.Second, nil)
		l.commit("given-up", time.Second, nil)
		l.update(table.NewRemoveSnapshotRefUpdate("given-up"))
		l.commit(table.MainBranch, time.Second, nil)
		ids := func() (ids []int64) {
			for _, s := range l.Snapshots() {
				ids = append(ids, s.SnapshotID)
			}
			return ids
		}

		time.Sleep(time.Minute)
		l.expire(Retention{Total: time.Hour})
		require.Len(t, ids(), 10)
		l.expire(Retention{Total: time.Second, Held: []int64{5}})
		require.Equal(t, []int64{2, 4, 5, 7, 8, 10}, ids())
		l.update(table.NewRemoveSnapshotRefUpdate("audit"), table.NewRemoveSnapshotRefUpdate("trial"))
		l.expire(Retention{Total: time.Second})
		require.Equal(t, []int64{10}, ids())
		require.Equal(t, map[int64]string{10: table.MainBranch}, l.tags())
	})
}

func TestTheLastStateOfAnIdleTableCountsFromItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTimeline(t)
		old := l.commit(table.MainBranch, time.Second, nil)
		l.commit(table.MainBranch, 30*day, nil)
		l.expire(Retention{Total: day})
		require.NotNil(t, l.SnapshotByID(old))
	})
}
