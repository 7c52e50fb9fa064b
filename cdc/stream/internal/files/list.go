package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
)

// file is an entry of a listing.
type file struct {
	// Path is in bytes, since it need not be UTF-8.
	Path     []byte `json:"path,omitempty"`
	Size     int64  `json:"size,omitempty"`
	Modified int64  `json:"modified,omitempty"`
}

func (f file) compare(other file) int {
	return cmp.Or(cmp.Compare(f.Modified, other.Modified), slices.Compare(f.Path, other.Path))
}

func (f file) id() uint64 {
	digest := sha256.Sum256(f.Path)
	return binary.LittleEndian.Uint64(digest[:])
}

// stamp changes when the file does.
func (f file) stamp() uint64 { return mix(mix(uint64(f.Size)) ^ uint64(f.Modified)) }

func (f file) name() string { return strings.ToValidUTF8(string(f.Path), "\ufffd") }

// list visits the files that the settings choose. An empty one may have yet to be written.
func (r *Reader) list(ctx context.Context, visit func(file)) error {
	pattern := strings.Split(cmp.Or(r.config.Match, "*"), "/")
	if len(pattern) == 1 {
		pattern = []string{"**", pattern[0]}
	}
	return r.store.Walk(ctx, r.config.Path, func(location string, size int64, modified time.Time) error {
		within := strings.TrimPrefix(location, r.config.Path+"/")
		if parts := strings.Split(within, "/"); size > 0 && !slices.ContainsFunc(parts, unfinished) && matches(pattern, parts) {
			visit(file{[]byte(within), size, modified.UnixNano()})
		}
		return ctx.Err()
	})
}

var unfinishedEndings = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".inprogress", ".swp", "._copying_"}

// unfinished knows the names that editors, browsers, rsync and Hadoop give to work in progress.
// A folder such as _day=1 is a partition.
func unfinished(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~") || strings.HasSuffix(name, "~") ||
		strings.HasPrefix(name, "_") && !strings.Contains(name, "=") || slices.Contains(unfinishedEndings, strings.ToLower(path.Ext(name)))
}

func matches(pattern, parts []string) bool {
	if len(pattern) == 0 {
		return len(parts) == 0
	}
	if pattern[0] == "**" {
		return matches(pattern[1:], parts) || len(parts) > 0 && matches(pattern, parts[1:])
	}
	if len(parts) == 0 {
		return false
	}
	matched, _ := path.Match(pattern[0], parts[0]) // The pattern is valid.
	return matched && matches(pattern[1:], parts[1:])
}

// disk is the store of a local folder. It follows links to files, and not those to folders, which may loop.
type disk struct{ mayFollow func(link string) bool }

var errLeadsOut = errors.New("it is a link to what the pipeline is not offered")

func (d disk) Open(location string) (fs.File, error) {
	if d.mayFollow != nil && !d.mayFollow(location) { // It may have become a link since it was listed.
		return nil, unreadable(location, errLeadsOut)
	}
	opened, err := os.Open(location)
	if err != nil {
		return nil, unreadable(location, err)
	}
	return opened, nil
}

func (d disk) Walk(ctx context.Context, folder string, visit func(string, int64, time.Time) error) error {
	opened, err := os.Open(folder + "/")
	if err != nil {
		return unreadable(folder, err)
	}
	defer opened.Close()
	for ctx.Err() == nil {
		entries, err := opened.ReadDir(1000) // Not all at once: there may be millions.
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return unreadable(folder, err)
		}
		for _, entry := range entries {
			if err := d.visitEntry(ctx, folder+"/"+entry.Name(), entry, visit); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return ctx.Err()
}

func (d disk) visitEntry(ctx context.Context, location string, entry fs.DirEntry, visit func(string, int64, time.Time) error) error {
	if unfinished(entry.Name()) || entry.Name() == "lost+found" {
		return nil
	}
	if entry.IsDir() {
		return d.Walk(ctx, location, visit)
	}
	if entry.Type()&fs.ModeSymlink != 0 && d.mayFollow != nil && !d.mayFollow(location) {
		return unreadable(location, errLeadsOut)
	}
	info, err := os.Stat(location)
	if err != nil {
		return unreadable(location, err)
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	return visit(location, info.Size(), info.ModTime())
}

func unreadable(location string, err error) error {
	reason := err
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		reason = inner.Err
	}
	return &cdc.Problem{Cause: fmt.Sprintf("cannot read %s (%v)", location, reason), Remedy: "check that files.path is a folder, and that Weir may read all in it", Err: err}
}
