// Package holds lets any process keep a snapshot from expiring while it reads it.
//
// A hold is an empty file in weir/pipelines/<pipeline>/holds whose name says it all, so
// that one listing tells what to keep: v1_<snapshot>_<checkpoint>_<unix seconds>_<id>.
package holds

import (
	"fmt"
	"path"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const nameFormat = "v1_%d_%d_%d_%s"

// Hold keeps one snapshot, of whichever of a pipeline's tables has that id.
type Hold struct {
	Snapshot int64
	// Checkpoint, if it is not 0, is the head at which a source pinned the snapshot.
	// The worker releases such a hold when the rewrite has ended.
	Checkpoint uint64
	// Until is when any other lapses, in case its process has died.
	Until time.Time

	path string
}

func folderOf(pipeline string) string {
	return path.Join(lineage.Namespace, "pipelines", pipeline, "holds")
}

// Place stores a hold on a snapshot that was current just now.
func Place(in *lake.Lake, pipeline string, hold Hold) (Hold, error) {
	hold.path = path.Join(folderOf(pipeline), fmt.Sprintf(nameFormat, hold.Snapshot, hold.Checkpoint, max(hold.Until.Unix(), 0), uuid.New()))
	return hold, in.Post(hold.path, nil)
}

// Release removes a hold that Place or List has returned.
func (h Hold) Release(in *lake.Lake) error { return in.Remove(lake.File{Path: h.path}) }

// List returns a pipeline's holds, lapsed or not. One that cannot be understood is an error.
func List(in *lake.Lake, pipeline string) ([]Hold, error) {
	paths, err := in.List(folderOf(pipeline))
	if err != nil {
		return nil, err
	}
	all := make([]Hold, len(paths))
	for i, file := range paths {
		var seconds int64
		var id string
		if _, err := fmt.Sscanf(path.Base(file), nameFormat, &all[i].Snapshot, &all[i].Checkpoint, &seconds, &id); err != nil {
			return nil, fmt.Errorf("%s is no hold that this release of Weir knows; upgrade Weir, or delete it", file)
		}
		all[i].Until, all[i].path = time.Unix(seconds, 0), file
	}
	return all, nil
}
