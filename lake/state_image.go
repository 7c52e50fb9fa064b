package lake

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/opstate"
	"github.com/weir/weir/lake/internal/store"
)

// maxLines is how many restarts a copy of the state may miss and still catch up.
const maxLines = 8

// StateImage is a [State] at one moment: what its runs do, in order. It is never changed, and the zero value is empty.
type StateImage struct {
	Runs []StateRun `json:"runs,omitempty"`
	// Lines tells the runs that made it from others of the same numbers, which a crash or a rollback has left behind.
	Lines []StateLine `json:"lines,omitempty"`
}

// StateRun is a sorted file of changes. Runs are numbered as they are sealed, and a merged one has the number of its last.
type StateRun struct {
	File
	Last uint64 `json:"last"`
	// Sheds says that it drops much of what the runs before hold.
	Sheds bool `json:"sheds,omitempty"`
}

// StateLine is one writer's series of runs, of which those up to Last count.
type StateLine struct {
	ID   string `json:"id"`
	Last uint64 `json:"last"`
}

// Bytes returns the size of its files.
func (m StateImage) Bytes() (size int64) {
	for _, run := range m.Runs {
		size += run.Size
	}
	return size
}

func (m StateImage) last() uint64 {
	if len(m.Runs) == 0 {
		return 0
	}
	return m.Runs[len(m.Runs)-1].Last
}

func (m StateImage) with(file File, line string, sheds bool) StateImage {
	next := m.last() + 1
	lines := slices.DeleteFunc(slices.Clone(m.Lines), func(l StateLine) bool { return l.ID == line })
	return StateImage{
		Runs:  append(slices.Clip(m.Runs), StateRun{file, next, sheds}),
		Lines: append(lines[max(len(lines)+1-maxLines, 0):], StateLine{line, next}),
	}
}

func (m StateImage) lineOf(run StateRun) string {
	for _, line := range m.Lines {
		if run.Last <= line.Last {
			return line.ID
		}
	}
	return ""
}

// follows reports whether applying its runs to a copy gives the image. The first run
// does not say what is gone, so a copy has all of it or has to be empty.
func (m StateImage) follows(local *opstate.Local) bool {
	stamp, sound := local.Stamp()
	ancestor := slices.ContainsFunc(m.Lines, func(l StateLine) bool { return l.ID == stamp.Line && stamp.Begun <= l.Last })
	return sound && (stamp.Begun == 0 || ancestor && len(m.Runs) > 0 && stamp.Done >= m.Runs[0].Last)
}

func (s *State) catchUp(ctx context.Context, image StateImage) error {
	for _, giveUp := range []func() error{s.local.Rewind, s.local.Clear} {
		if !image.follows(s.local) {
			if err := giveUp(); err != nil {
				return err
			}
		}
	}
	stamp, _ := s.local.Stamp()
	lacking := slices.DeleteFunc(slices.Clone(image.Runs), func(run StateRun) bool { return run.Last <= stamp.Done })
	// Keys that come in order leave Pebble next to nothing to compact.
	for runs := range slices.Chunk(lacking, opstate.MaxMerged) {
		last := runs[len(runs)-1]
		err := s.lake.readRuns(ctx, runs, func(read []*opstate.Reader) error {
			header, entries := opstate.Merge(read, runs[0] == image.Runs[0])
			return s.local.Apply(image.lineOf(last), last.Last, header, entries)
		})
		if errors.Is(err, ErrDamaged) {
			return errors.Join(err, s.local.Clear()) // It may have taken in what was never written.
		} else if err != nil {
			return err
		}
	}
	return nil
}

// runFile checks a run's digest as it is read.
type runFile struct {
	io.Reader
	ctx      context.Context
	file     File
	location string
	digest   hash.Hash
	// err is why it cannot be read, or is damaged.
	err error
}

func (f *runFile) Read(into []byte) (int, error) {
	n, err := f.Reader.Read(into)
	f.digest.Write(into[:n])
	if err == nil {
		err = f.ctx.Err()
	}
	if !errors.Is(err, io.EOF) {
		f.err = cmp.Or(f.err, err)
	} else if hex.EncodeToString(f.digest.Sum(nil)) != f.file.SHA256 {
		f.err = store.Unreadable(f.location, errors.New("its digest is not the one in the log"))
	}
	return n, cmp.Or(f.err, err)
}

// readRuns streams some runs to use, which reads them to the end unless it fails.
func (l *Lake) readRuns(ctx context.Context, runs []StateRun, use func([]*opstate.Reader) error) (err error) {
	var files []*runFile
	var readers []*opstate.Reader
	for _, run := range runs {
		f := &runFile{ctx: ctx, file: run.File, digest: sha256.New()}
		if f.location, err = l.locate(run.File); err != nil {
			return err
		}
		opened, err := l.store.Open(f.location)
		if err != nil {
			return store.Damaged(f.location, err)
		}
		defer opened.Close()
		f.Reader, files = opened, append(files, f)
	}
	for i := 0; i < len(files) && err == nil; i++ {
		var reader *opstate.Reader
		reader, err = opstate.NewReader(bufio.NewReaderSize(files[i], int(min(files[i].file.Size, 256<<10))))
		readers = append(readers, reader)
	}
	if err == nil {
		err = use(readers)
	}
	// Only the digest can tell whose fault an error of decoding is.
	for _, f := range files {
		if f.err == nil {
			_, _ = io.Copy(io.Discard, f) // It notes its error.
		}
		if f.err != nil {
			return f.err
		}
	}
	if errors.Is(err, opstate.ErrCorrupt) {
		return &cdc.Problem{Cause: "the state has a format that this release of Weir does not read", Remedy: "upgrade Weir", Permanent: true, Err: err}
	}
	return err
}

func (l *Lake) copyRun(from string, to File) error {
	return store.Damaged(from, l.store.Copy(from, l.store.Location(to.Path)))
}

// CheckState reads all of an image's runs. The error is ErrDamaged if one is missing or is not what was stored.
func (l *Lake) CheckState(ctx context.Context, image StateImage) error {
	for _, run := range image.Runs {
		if err := l.readRuns(ctx, []StateRun{run}, func([]*opstate.Reader) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}
