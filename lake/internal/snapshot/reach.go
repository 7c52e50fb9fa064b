package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/url"
	"path"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/lake/internal/store"
)

// Suspect is a file that is garbage unless a snapshot reaches it.
type Suspect struct {
	Location string
	Size     int64
	// since is a sequence number below which no snapshot of Weir's reaches it.
	since int64
}

// Suspects are known by their last name alone, since engines spell one location in
// several ways. Two files of one name can only spare each other.
type Suspects map[string]Suspect

func nameOf(location string) string {
	name := path.Base(location)
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

// Add suspects a file.
func (s Suspects) Add(location string, size int64) { s.add(Suspect{location, size, 0}) }

func (s Suspects) add(file Suspect) {
	if known, found := s[nameOf(file.Location)]; !found || file.since < known.since {
		s[nameOf(file.Location)] = file
	}
}

// Clear lifts the suspicion from a file.
func (s Suspects) Clear(location string) { delete(s, nameOf(location)) }

func (s Suspects) earliest() int64 {
	earliest := int64(math.MaxInt64)
	for _, file := range s {
		earliest = min(earliest, file.since)
	}
	return earliest
}

// ClearReached lifts the suspicion from all that some snapshots reach. After an error nothing is known.
func (s Suspects) ClearReached(ctx context.Context, files *store.Store, snapshots []table.Snapshot) error {
	return s.clearReached(ctx, &lists{reader{files: files}, nil}, snapshots, true)
}

func (s Suspects) clearReached(ctx context.Context, r *lists, snapshots []table.Snapshot, withEntries bool) error {
	seen := map[string]bool{}
	for _, witness := range snapshots {
		var since int64
		// Only another engine gives a file that it already had a new sequence number.
		if isOwn(&witness) || len(s) == 0 {
			since = s.earliest()
		}
		if witness.SequenceNumber < since {
			continue
		}
		manifests, err := r.all(&witness)
		if err != nil {
			return err
		}
		s.Clear(witness.ManifestList)
		for _, manifest := range manifests {
			if s.Clear(manifest.FilePath()); !withEntries || seen[manifest.FilePath()] || manifest.SequenceNum() < since {
				continue
			}
			seen[manifest.FilePath()] = true
			entries, err := r.liveEntries(manifest)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			for _, entry := range entries {
				s.Clear(entry.DataFile().FilePath())
			}
		}
	}
	return nil
}

// Unreachable returns the files that the expired snapshots reach and the kept ones do
// not. It reads what those wrote and replaced, and not the whole of the table's history.
func Unreachable(ctx context.Context, files *store.Store, expired, kept []table.Snapshot) ([]Suspect, error) {
	r, witnesses := &lists{reader{files: files}, map[string][]iceberg.ManifestFile{}}, witnessesOf(expired, kept)
	deadLists, deadManifests, deadFiles, manifests := Suspects{}, Suspects{}, Suspects{}, map[string]iceberg.ManifestFile{}
	for _, gone := range expired {
		listed, err := (&lists{r.reader, nil}).all(&gone)
		if err = cmp.Or(unlessDamaged(err), ctx.Err()); err != nil {
			return nil, err
		}
		deadLists.Add(gone.ManifestList, 0)
		for _, manifest := range listed {
			deadManifests.add(Suspect{manifest.FilePath(), manifest.Length(), manifest.SequenceNum()})
			manifests[manifest.FilePath()] = manifest
		}
	}
	for _, other := range kept {
		deadLists.Clear(other.ManifestList)
	}
	if err := deadManifests.clearReached(ctx, r, witnesses, false); err != nil {
		return nil, err
	}
	for _, dead := range deadManifests {
		entries, err := r.liveEntries(manifests[dead.Location])
		if err = cmp.Or(unlessDamaged(err), ctx.Err()); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			deadFiles.add(Suspect{entry.DataFile().FilePath(), entry.DataFile().FileSizeBytes(), entry.SequenceNum()})
		}
	}
	if err := deadFiles.clearReached(ctx, r, witnesses, true); err != nil {
		return nil, err
	}
	return slices.AppendSeq(slices.AppendSeq(slices.Collect(maps.Values(deadFiles)), maps.Values(deadManifests)), maps.Values(deadLists)), nil
}

// unlessDamaged passes over an expired snapshot's file that another engine has removed first.
func unlessDamaged(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		return nil
	}
	return err
}

// witnessesOf returns, newest first, the kept snapshots that have to be asked. One that
// Weir made after all the expired ones shares with them only what its parent does.
func witnessesOf(expired, kept []table.Snapshot) []table.Snapshot {
	var newest int64
	for _, gone := range expired {
		newest = max(newest, gone.SequenceNumber)
	}
	stays := map[int64]bool{}
	for _, s := range kept {
		stays[s.SnapshotID] = true
	}
	witnesses := slices.DeleteFunc(slices.Clone(kept), func(s table.Snapshot) bool {
		return isOwn(&s) && s.SequenceNumber > newest && s.ParentSnapshotID != nil && stays[*s.ParentSnapshotID]
	})
	slices.SortFunc(witnesses, func(a, b table.Snapshot) int { return cmp.Compare(b.SequenceNumber, a.SequenceNumber) })
	return witnesses
}

func isOwn(s *table.Snapshot) bool {
	return s.Summary != nil && s.Summary.Properties[summaryManifests] != ""
}

// lists reads whole manifest lists, with the manifests that only record removals.
type lists struct {
	reader
	// known may be nil.
	known map[string][]iceberg.ManifestFile
}

func (r *lists) all(of *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if manifests, found := r.known[of.ManifestList]; found {
		return manifests, nil
	}
	content, err := r.files.ReadFile(of.ManifestList)
	if err != nil {
		return nil, store.Damaged(of.ManifestList, err)
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(content))
	if err == nil && isOwn(of) && len(manifests) < of.Summary.Properties.GetInt(summaryManifests, 0) {
		err = errCut
	}
	if err != nil {
		return nil, store.Unreadable(of.ManifestList, err)
	}
	if r.known != nil {
		r.known[of.ManifestList] = manifests
	}
	return manifests, nil
}
