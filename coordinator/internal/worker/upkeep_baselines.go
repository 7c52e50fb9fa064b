package worker

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/lake"
)

// sweepBaselines removes the files of other epochs that the head does not lead to, which no later checkpoint can.
func (u *upkeep) sweepBaselines(ctx context.Context) error {
	var found []lake.File
	if err := u.Lake.Walk(ctx, u.path(baselinesFolder), func(file lake.StoredFile) error {
		var epoch uint64
		if _, unknown := fmt.Sscanf(path.Base(file.Path), "%d-", &epoch); unknown == nil && epoch != u.committer.owner.Epoch && len(found) < maxSuspects {
			found = append(found, file.File)
		}
		return nil
	}); err != nil || len(found) == 0 {
		return err
	}
	log, err := u.confirmedLog(ctx)
	if err != nil {
		return err
	}
	reached, err := judge.Reached(u.Lake, log.Head().Baselines)
	if errors.Is(err, lake.ErrDamaged) {
		return nil // A record has been replaced meanwhile.
	} else if err != nil {
		return err
	}
	return u.removedOrphans(u.Lake.RemoveAll(ctx, slices.DeleteFunc(found, func(file lake.File) bool { return reached[file.Path] })))
}
