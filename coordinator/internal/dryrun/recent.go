package dryrun

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// The log is read backwards in windows, and only so far, since a quiet table would have all of it read.
	windowCheckpoints = 256
	maxCheckpoints    = 100 * windowCheckpoints
)

// Recent returns, newest first, the segments that hold so many of each table's last inserts and
// updates. It leaves out those from before a table was last started afresh.
func Recent(ctx context.Context, log *lineage.Log, tables []cdc.TableName, events int) (map[cdc.TableName][]lake.Segment, error) {
	found, lacking := map[cdc.TableName][]lake.Segment{}, map[cdc.TableName]int64{}
	for _, table := range tables {
		lacking[table] = int64(events)
	}
	head, journal := log.Head(), lineage.NewJournal(log)
	oldest := max(head.Kept.Journal, head.Number-min(head.Number, maxCheckpoints)+1)
	for last := head.Number; last >= oldest && len(lacking) > 0; {
		first := max(oldest, last-min(last, windowCheckpoints)+1)
		var window []lineage.Stretch
		err := eachCheckpoint(ctx, log, journal, first, last, func(_ *lineage.Checkpoint, stretches []lineage.Stretch) error {
			window = append(window, slices.DeleteFunc(stretches, func(s lineage.Stretch) bool { return lacking[s.Table] == 0 })...)
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, stretch := range slices.Backward(window) {
			for _, segment := range slices.Backward(stretch.Segments) {
				if rows := segment.Inserts + segment.Updates; rows > 0 && lacking[stretch.Table] > 0 {
					found[stretch.Table] = append(found[stretch.Table], segment)
					lacking[stretch.Table] -= rows
				}
			}
			if stretch.Reset || lacking[stretch.Table] <= 0 {
				delete(lacking, stretch.Table)
			}
		}
		last = first - 1
	}
	return found, nil
}

func eachCheckpoint(ctx context.Context, log *lineage.Log, journal *lineage.Journal, first, last uint64, visit func(*lineage.Checkpoint, []lineage.Stretch) error) error {
	for checkpoint, err := range log.From(ctx, first) {
		if err != nil || checkpoint.Number > last {
			return err
		}
		stretches, err := journal.StretchesOf(checkpoint)
		if err == nil {
			err = visit(checkpoint, stretches)
		}
		if err != nil {
			return journal.Explain(ctx, checkpoint.Number, err)
		}
	}
	return nil
}
