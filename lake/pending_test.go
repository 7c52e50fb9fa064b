package lake_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func TestRowsAfterUnpublishedChangesAreTheModels(t *testing.T) {
	for name, m := range modes() {
		if m.soft {
			continue // Its resets mark rows, which are left out.
		}
		for seed := range *seeds + 1 {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				t.Parallel()
				r, draw := newRig(t), rand.New(rand.NewPCG(seed, 1))
				var waiting []lake.Change
				var snapshot int64
				for i, h := range history(m, seed, 24) {
					change := r.change(uint64(i+1), h.schema)
					change.Reset, change.ResetShards = h.reset, h.shards
					change.Chunks, change.Segments = r.stageAll(change.Checkpoint, h.chunks, 5), r.stageAll(change.Checkpoint, h.segments, 5)
					if waiting = append(waiting, change); !h.whole {
						continue
					}
					var got []string
					require.NoError(t, r.RowsAfter(t.Context(), r.name, snapshot, waiting, h.schema, t.TempDir(), func(rows *cdc.Batch) error {
						got = append(got, linesOf(rows.After.Columns)...)
						return nil
					}))
					require.ElementsMatch(t, linesOf(imagesFrom(t, h.schema, h.rows).Columns), got, "checkpoint %d", i+1)
					if draw.IntN(4) == 0 {
						r.publish(waiting...)
						snapshot, waiting = r.current().ID, nil
					}
				}
			})
		}
	}
}
