package lake

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

func (l *timeline) restore(id int64, after time.Duration) int64 {
	time.Sleep(after)
	l.update(append(forkTags(l.Metadata, id, time.Now()), setRef(table.MainBranch, id, table.BranchRef))...)
	return l.commit(table.MainBranch, 0, nil)
}

func TestAbandonedSnapshotsAgeFromWhenTheyWereLastCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := newTimeline(t), time.Now()
		for range 4 {
			l.commit(table.MainBranch, time.Hour, nil)
		}
		restored := l.restore(2, time.Hour)
		require.True(t, strings.HasPrefix(l.tags()[4], tagBefore))
		for id := range int64(4) {
			shown, _ := currentAt(l.Metadata, start.Add(time.Duration(id+1)*time.Hour+time.Minute))
			require.Equal(t, id+1, shown)
		}
		l.update(setRef("saved", 2, table.TagRef))
		for _, c := range []struct {
			total time.Duration
			kept  []int64
		}{{90 * time.Minute, []int64{2, 3, 4, restored}}, {time.Minute, []int64{2, 4, restored}}, {0, []int64{2, restored}}} {
			l.expire(Retention{Total: c.total})
			var kept []int64
			for _, s := range l.Snapshots() {
				kept = append(kept, s.SnapshotID)
			}
			require.Equal(t, c.kept, slices.Sorted(slices.Values(kept)))
		}
		_, shows := currentAt(l.Metadata, start.Add(4*time.Hour))
		require.False(t, shows, "the restored snapshot was not current then")
	})
}

func TestTheStateBeforeARestoreIsALandmark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTimeline(t)
		for range 3 {
			l.commit(table.MainBranch, time.Second, nil)
		}
		l.restore(1, time.Second)
		for range unthinned + 1 {
			l.commit(table.MainBranch, time.Second, nil)
		}
		l.expire(Retention{Total: day})
		require.Nil(t, l.SnapshotByID(2))
		require.NotNil(t, l.SnapshotByID(3))
	})
}
