package lake_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/snapshot"
)

// tender does at random what must not show in a table's rows.
type tender struct {
	*rig
	*rand.Rand
	mishapEvery int
	pending     *lake.Compaction
	ran         bool
}

// relayout leaves a format that was asked for as it is, and otherwise may upgrade.
func (u *tender) relayout(schema *cdc.Schema) {
	if u.layout.FormatVersion == 0 && u.IntN(16) == 0 {
		u.layout.FormatVersion = 3
	}
	if u.IntN(4) > 0 {
		return
	}
	u.layout.PartitionBy, u.layout.SortBy, u.layout.TargetFileSize = nil, nil, []string{"", "1KiB"}[u.IntN(2)]
	numbers, times := []string{"%s", "bucket(3, %s)", "truncate(2, %s)"}, []string{"%s", "bucket(2, %s)", "year(%s)", "month(%s)", "day(%s)"}
	forms := map[cdc.Kind][]string{
		cdc.Boolean: {"%s"}, cdc.Int: numbers, cdc.Long: numbers, cdc.Decimal: numbers, cdc.String: numbers, cdc.Binary: numbers,
		cdc.Date: times, cdc.Timestamp: append(times, "hour(%s)"), cdc.TimestampTZ: times,
	}
	for _, i := range u.Perm(len(schema.Columns)) {
		c := schema.Columns[i]
		if choices := forms[c.Type.Kind]; len(choices) > 0 && len(u.layout.PartitionBy) < 2 && u.IntN(3) == 0 {
			u.layout.PartitionBy = append(u.layout.PartitionBy, fmt.Sprintf(choices[u.IntN(len(choices))], c.Name))
		}
		if u.IntN(3) == 0 {
			u.layout.SortBy = append(u.layout.SortBy, c.Name+[]string{"", " desc", " nulls last"}[u.IntN(3)])
		}
	}
}

// compact takes a compaction some way, so that publications fall between any two of its stages.
func (u *tender) compact() {
	for range u.IntN(5) {
		stage := func() {
			err := u.nextStage()
			if !errors.Is(err, lake.ErrOutdated) && !errors.Is(err, errInjected) {
				require.NoError(u.t, err)
			}
		}
		if u.IntN(u.mishapEvery) == 0 {
			u.failing(u.Int64N(12), u.IntN(2) == 0, func() error { stage(); return nil })
		} else {
			stage()
		}
	}
	u.checkFiles()
}

func (u *tender) nextStage() (err error) {
	c := u.pending
	switch u.pending = nil; {
	case c == nil:
		u.ran = false
		u.pending, err = u.PlanCompaction(u.t.Context(), u.name, lake.CompactionOptions{MinFiles: 2 + u.IntN(3), Everything: u.IntN(4) == 0})
	case !u.ran:
		if err = c.Run(u.t.Context(), nil); err == nil {
			u.pending, u.ran = c, true
		}
	case u.IntN(4) == 0:
		err = c.Commit(u.t.Context(), nil)
	default:
		err = c.Commit(u.t.Context(), u.index)
	}
	return err
}

// checkFiles holds the current snapshot to what other engines rely on.
func (r *rig) checkFiles() {
	r.t.Helper()
	files, _, loaded := r.outside()
	current, partitions, totals := loaded.Metadata.CurrentSnapshot(), map[string]string{}, map[string]int64{}
	var deletes []iceberg.DataFile
	require.NoError(r.t, snapshot.Files(files, current, func(entry iceberg.ManifestEntry) error {
		if file := entry.DataFile(); file.ContentType() == iceberg.EntryContentData {
			partitions[file.FilePath()] = layout.PartitionOf(file)
			totals["total-data-files"]++
			totals["total-records"] += file.Count()
		} else {
			deletes = append(deletes, file)
			totals["total-delete-files"]++
			totals["total-position-deletes"] += file.Count()
		}
		return nil
	}))
	vectors := map[string]bool{}
	for _, file := range deletes {
		const idPath = 2147483546
		targets := []string{string(file.LowerBoundValues()[idPath]), string(file.UpperBoundValues()[idPath])}
		if target := file.ReferencedDataFile(); target != nil {
			require.False(r.t, vectors[*target], "a second deletion vector")
			targets, vectors[*target] = []string{*target}, true
		}
		for _, target := range targets {
			require.Equal(r.t, partitions[target], layout.PartitionOf(file), "a delete file dangles, or is in another partition")
		}
	}
	for _, name := range []string{"total-data-files", "total-records", "total-delete-files", "total-position-deletes"} {
		require.Equal(r.t, strconv.FormatInt(totals[name], 10), current.Summary.Properties[name], name)
	}
	require.Equal(r.t, strconv.FormatInt(totals["total-records"]-totals["total-position-deletes"], 10), loaded.Metadata.Properties()["weir.rows"])
}
