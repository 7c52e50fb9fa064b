package lake

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/opstate"
)

// spillBytes bounds the writes in memory. Past half of it, a [State] wants to be sealed.
const spillBytes = 64 << 20

// State is the [cdc.State] of a pipeline. Writes gather in memory, and [State.Seal] stores them in the warehouse
// as one sorted run, so a checkpoint costs what has changed. Pebble has a copy of all runs, which is a cache.
//
// One goroutine at a time uses it, but for [State.Logged]. It is spent until [State.Restore] succeeds, and after any error.
type State struct {
	*overlay
	lake  *Lake
	local *opstate.Local
	// newPath returns a path that no file has.
	newPath    func() string
	spillBytes int64
	// line names what is written since the last Restore.
	line string

	mu    sync.Mutex
	image StateImage
	// logged is the last run that a checkpoint has.
	logged uint64
	// unlogged has the files that no checkpoint is known to name, and whether one may.
	unlogged map[File]bool
	merges   merges
}

type overlay = opstate.Overlay

var _ cdc.State = (*State)(nil)

func (x *Index) stateFolder(pipeline string) string {
	return filepath.Join(x.dir, "state", folderName(pipeline))
}

// ReleaseState frees the copy of a pipeline's state, which is not open.
func (x *Index) ReleaseState(pipeline string) error {
	folder := x.stateFolder(pipeline)
	if _, err := os.Stat(folder); err != nil {
		return nil //nolint:nilerr // There is nothing to free.
	}
	local, err := opstate.OpenLocal(folder)
	if err != nil {
		return err
	}
	err = local.Clear()
	if local.Close(false); err != nil {
		return err
	}
	return os.RemoveAll(folder)
}

// OpenState opens the copy of a pipeline's state that is kept beside an index. newPath names
// its files in the warehouse, without an extension, and is called from several goroutines.
func (l *Lake) OpenState(index *Index, pipeline string, newPath func() string) (*State, error) {
	local, err := opstate.OpenLocal(index.stateFolder(pipeline))
	if err != nil {
		return nil, err
	}
	return &State{lake: l, local: local, newPath: newPath, spillBytes: spillBytes, unlogged: map[File]bool{}}, nil
}

// Close deletes the files that no checkpoint can name, and releases the copy.
func (s *State) Close() {
	s.stopMerges()
	s.discard(func(_ File, offered bool) bool { return !offered })
	stamp, _ := s.local.Stamp()
	s.local.Close(stamp.Begun <= s.logged) // Writes that may never count would spoil the copy.
}

func (s *State) discard(which func(file File, offered bool) bool) {
	s.mu.Lock()
	var files []File
	for file, offered := range s.unlogged {
		if which(file, offered) {
			files = append(files, file)
			delete(s.unlogged, file)
		}
	}
	s.mu.Unlock()
	for _, file := range files {
		_ = s.lake.Remove(file) // The next epoch removes it otherwise.
	}
}

// Set implements [cdc.State].
func (s *State) Set(key, value []byte, expires int64) error {
	return s.spillAfter(s.overlay.Set(key, value, expires))
}

// Delete implements [cdc.State].
func (s *State) Delete(key []byte) error { return s.spillAfter(s.overlay.Delete(key)) }

// Drop implements [cdc.State].
func (s *State) Drop(prefix []byte) error { return s.spillAfter(s.overlay.Drop(prefix)) }

func (s *State) spillAfter(err error) error {
	if err != nil || s.overlay.Bytes() < s.spillBytes {
		return err
	}
	return s.spill()
}

// Large reports whether it is time for a checkpoint.
func (s *State) Large() bool { return s.overlay.Bytes() >= s.spillBytes/2 }

// Changed reports whether anything was written since the last seal.
func (s *State) Changed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overlay.Bytes() > 0 || s.image.last() > s.merges.sealed
}

func (s *State) spill() error {
	header, entries := s.overlay.Run()
	file, err := s.writeRun(header, entries)
	if err != nil {
		return err
	}
	sheds := s.local.Sheds(header.Drops)
	s.mu.Lock()
	s.image = s.image.with(file, s.line, sheds)
	last := s.image.last()
	s.startMerges()
	s.mu.Unlock()
	if err := s.local.Apply(s.line, last, header, entries); err != nil {
		return err
	}
	s.overlay = opstate.NewOverlay(s.local)
	return nil
}

func (s *State) writeRun(header opstate.Header, entries opstate.Entries) (File, error) {
	file, err := s.lake.write(s.newPath()+".run", func(to io.Writer) error { return opstate.WriteRun(to, header, entries) })
	if err != nil {
		_ = s.lake.Remove(file) // The next epoch removes it otherwise.
		return File{}, err
	}
	s.own(file)
	return file, nil
}

func (s *State) own(file File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unlogged[file] = false
}

// Seal durably stores the writes so far, and returns the image for a checkpoint. It waits if merges are far behind.
// Images go into the log in order, and none may follow one that was left out.
func (s *State) Seal(ctx context.Context) (StateImage, error) {
	if s.overlay.Bytes() > 0 {
		if err := s.spill(); err != nil {
			return StateImage{}, err
		}
	}
	if err := s.awaitMerges(ctx); err != nil {
		return StateImage{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, run := range s.image.Runs {
		if _, own := s.unlogged[run.File]; own {
			s.unlogged[run.File] = true
		}
	}
	s.merges.sealed = s.image.last()
	return s.image, nil
}

// Logged says that a checkpoint with an image is in the log.
func (s *State) Logged(image StateImage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, run := range image.Runs {
		delete(s.unlogged, run.File)
	}
	s.logged = image.last()
}

// Restore goes to the image of the log's head, and reads only the runs that the copy lacks.
// It deletes the files of the seals that never were logged, so no commit may be in doubt.
func (s *State) Restore(ctx context.Context, image StateImage) error {
	s.stopMerges()
	s.Logged(image)
	s.discard(func(File, bool) bool { return true })
	s.image, s.line, s.overlay, s.merges = image, rand.Text()[:13], nil, merges{sealed: image.last(), bound: runsAtRest}
	if err := s.catchUp(ctx, image); err != nil {
		return fmt.Errorf("restoring the state: %w", err)
	}
	s.overlay = opstate.NewOverlay(s.local)
	return nil
}

// Branch is Restore for the image of an earlier checkpoint. The runs get new names, since the old ones expire with that.
func (s *State) Branch(ctx context.Context, image StateImage) error {
	if err := s.Restore(ctx, image); err != nil {
		return err
	}
	s.image.Runs = slices.Clone(image.Runs)
	for i := range s.image.Runs {
		file := &s.image.Runs[i].File
		from, err := s.lake.locate(*file)
		if err != nil {
			return err
		}
		file.Path = s.newPath() + ".run"
		s.own(*file)
		if err := s.lake.copyRun(from, *file); err != nil {
			return err
		}
	}
	return nil
}
