package worker

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/holds"
)

func TestAViewGivesEachTablesSnapshotForACheckpoint(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), append(longShopStory(3), []event{decided(cdc.TableStale, clicks, nil), unseen(clicks, "+late,x")})
	require.Error(t, r.catchUp(newTeller(s)), "clicks stays stale")
	// matches gives those of clicks and orders at each cut, and checks the snapshots that are exact.
	matches := func() (all []string) {
		for cut := 1; cut <= len(s); cut++ {
			view, err := ViewAt(t.Context(), r.lake, "shop", Moment(cut+1))
			require.NoError(t, err)
			require.Equal(t, strconv.Itoa(cut), view.Position)
			for _, table := range view.Tables {
				if table.Match == Exact {
					require.Equal(t, s.rowsAt(table.Name, cut), r.scan(table.Name, table.Snapshot))
					require.EqualValues(t, len(s.rowsAt(table.Name, cut)), table.Rows)
				}
			}
			all = append(all, fmt.Sprint(view.Tables[0].Match, " ", view.Tables[1].Match))
		}
		return all
	}
	require.Equal(t, []string{"exact behind", "exact exact", "exact exact", "exact exact", "exact exact", "exact exact", "behind exact"}, matches())

	_, err := holds.Place(r.lake, "shop", holds.Hold{Snapshot: r.snapshots(orders)[2].ID, Until: time.Now().Add(time.Hour)})
	require.NoError(t, err)
	require.NoError(t, r.standIn(Config{}).Run(t.Context()))
	require.Equal(t, []string{"expired behind", "expired expired", "exact expired", "exact exact", "exact expired", "exact exact", "behind exact"}, matches())

	_, err = ViewAt(t.Context(), r.lake, "shop", 99)
	require.ErrorContains(t, err, "there is no checkpoint 99 yet")
}
