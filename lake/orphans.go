package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/snapshot"
)

// maxSuspects bounds the files that a sweep holds in memory.
const maxSuspects = 200_000

var (
	uniqueID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// errSharedFolder ends a sweep, since one table's files would be the other's orphans.
	errSharedFolder = errors.New("another table has the same folder")
)

// Sweep says which of the files that a table does not reach may be deleted.
type Sweep struct {
	// Before spares later files, which another engine may be about to commit.
	Before time.Time
	// Settle is called after files are listed and before they are judged. It returns once
	// the caller's commits to the table have ended, with the staged files that may yet be
	// published to it. A table's copy of one is as old as the original, so age does not spare it.
	Settle func() (pending []File, err error)
}

// RemoveOrphans deletes the files in the folder of a pipeline's table that nothing reaches.
// If there are any it first commits to the table, so that nobody who has written one can still commit it.
func (l *Lake) RemoveOrphans(ctx context.Context, name cdc.TableName, pipeline string, sweep Sweep) (Removed, error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil || checkOwner(t, pipeline) != nil {
		return Removed{}, err
	}
	return l.sweepTable(ctx, t, sweep, true)
}

func (l *Lake) sweepTable(ctx context.Context, t *catalog.Table, sweep Sweep, fences bool) (Removed, error) {
	if !collects(t) {
		return Removed{}, nil
	}
	s := &tableSweep{Sweep: sweep, lake: l, table: t, fences: fences, suspects: snapshot.Suspects{}, versions: snapshot.Suspects{}}
	if err := s.run(ctx); !errors.Is(err, errSharedFolder) {
		return s.removed, err
	}
	return s.removed, nil
}

func (s *tableSweep) run(ctx context.Context) error {
	l := s.lake
	// Metadata comes first, since it tells whether another table shares the folder.
	metadata, data := s.table.Metadata.Location()+"/metadata", s.table.Metadata.Location()+"/data"
	for _, folder := range []string{metadata, data} {
		if err := l.store.Walk(ctx, folder, func(location string, size int64, modified time.Time) error {
			if strings.Contains(path.Base(location), "metadata.json") {
				s.versions.Add(location, size)
			}
			if modified.Before(s.Before) {
				s.suspects.Add(location, size)
			}
			if len(s.suspects)+len(s.versions) < maxSuspects {
				return nil
			}
			return s.judge(ctx)
		}); err != nil {
			return err
		}
	}
	if err := s.judge(ctx); err != nil {
		return err
	}
	return l.store.RemoveEmptyFolders(data, s.Before)
}

type tableSweep struct {
	Sweep
	lake  *Lake
	table *catalog.Table
	// fences is false for a ledger, which the takeover itself has moved.
	fences bool
	// versions are metadata files of any age.
	suspects, versions snapshot.Suspects
	removed            Removed
}

func (s *tableSweep) judge(ctx context.Context) error {
	defer clear(s.suspects)
	defer clear(s.versions)
	pending, err := s.Settle()
	if err != nil {
		return err
	}
	s.sparePending(pending)
	now, err := s.lake.catalog.Load(ctx, s.table.Name)
	if err == nil {
		err = s.spareReached(ctx, now)
	}
	if err != nil {
		return err
	}
	if shared, err := s.sharesFolder(ctx); err != nil || shared {
		return cmp.Or(err, errSharedFolder)
	}
	if s.fences && len(s.suspects) > 0 {
		if now, err = s.lake.fence(ctx, now); errors.Is(err, ErrDiverged) {
			return nil // They wait until the table has been read again.
		} else if err != nil {
			return err
		}
		if err := s.spareReached(ctx, now); err != nil {
			return err
		}
	}
	removed, err := s.lake.removeAll(ctx, slices.Collect(maps.Values(s.suspects)))
	s.removed = s.removed.Plus(removed)
	return err
}

func (s *tableSweep) spareReached(ctx context.Context, now *catalog.Table) error {
	if now.Metadata.TableUUID() != s.table.Metadata.TableUUID() {
		return ErrConflict
	}
	for _, location := range metadataFiles(now) {
		s.suspects.Clear(location)
		s.versions.Clear(location)
	}
	return s.suspects.ClearReached(ctx, s.lake.store, now.Metadata.Snapshots())
}

// sparePending goes by the id in a staged file's name, which the files that are made of it repeat.
func (s *tableSweep) sparePending(pending []File) {
	ids := map[string]bool{}
	for _, file := range pending {
		s.suspects.Clear(file.Path)
		ids[uniqueID.FindString(path.Base(file.Path))] = true
	}
	maps.DeleteFunc(s.suspects, func(name string, _ snapshot.Suspect) bool {
		id := uniqueID.FindString(name)
		return id != "" && ids[id]
	})
}

func metadataFiles(t *catalog.Table) []string {
	locations := []string{t.Location, "version-hint.text"}
	for entry := range t.Metadata.PreviousFiles() {
		locations = append(locations, entry.MetadataFile)
	}
	for file := range t.Metadata.Statistics() {
		locations = append(locations, file.StatisticsPath)
	}
	for file := range t.Metadata.PartitionStatistics() {
		locations = append(locations, file.StatisticsPath)
	}
	return locations
}

// sharesFolder finds a table that was renamed, and whose folder a new one of its old name then took.
func (s *tableSweep) sharesFolder(ctx context.Context) (bool, error) {
	own := s.table.Metadata
	for _, version := range s.versions {
		content, err := s.lake.store.ReadFile(version.Location)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return false, err
		}
		var header struct {
			UUID string `json:"table-uuid"`
		}
		if json.Unmarshal(content, &header) != nil || header.UUID != own.TableUUID().String() {
			return s.lake.hasTableAt(ctx, own.Location(), s.table.Name)
		}
	}
	return false, nil
}

func (l *Lake) hasTableAt(ctx context.Context, folder string, except cdc.TableName) (bool, error) {
	names, err := l.catalog.List(ctx)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		other, err := l.catalog.Load(ctx, name)
		if err != nil && !errors.Is(err, ErrNoTable) {
			return false, err
		}
		if err == nil && name != except && within(folder, other.Metadata.Location()+"/metadata") {
			return true, nil
		}
	}
	return false, nil
}
