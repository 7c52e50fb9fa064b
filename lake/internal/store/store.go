// Package store keeps a warehouse's files on a local disk. A file is written
// once, and is durable, with its name, when its writer has closed.
package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	icebergio "github.com/apache/iceberg-go/io"

	"github.com/weir/weir/cdc"
)

const scheme = "file://"

// Interceptor wraps one operation on a target.
type Interceptor func(operation, target string, do func() error) error

// Store reads and writes files by location. It is safe for concurrent use.
//
// A location is "file://" and a path, unescaped, as pyiceberg and Iceberg Java read it.
type Store struct {
	root      string
	intercept Interceptor
}

// New returns the store of the folder root, which is absolute. intercept may be nil.
func New(root string, intercept Interceptor) *Store {
	if intercept == nil {
		intercept = func(_, _ string, do func() error) error { return do() }
	}
	return &Store{root, intercept}
}

// Location returns the location of a path within the warehouse.
func (s *Store) Location(relative string) string { return scheme + filepath.Join(s.root, relative) }

// Path returns where a location is on the disk.
func Path(location string) string {
	return filepath.Clean(strings.TrimPrefix(location, "file:"))
}

// Do runs an operation through the interceptor and explains its error.
func (s *Store) Do(operation, target string, do func() error) error {
	return Explain(s.intercept(operation, target, do), s.root)
}

// Open opens a file for reading.
func (s *Store) Open(location string) (icebergio.File, error) {
	var file *os.File
	err := s.Do("open", location, func() (err error) {
		file, err = os.Open(Path(location))
		return err
	})
	if err != nil {
		if file != nil {
			_ = file.Close() // Only read.
		}
		return nil, err
	}
	return file, nil
}

// ReadFile returns a whole file.
func (s *Store) ReadFile(location string) (content []byte, err error) {
	err = s.Do("read", location, func() (err error) {
		content, err = os.ReadFile(Path(location))
		return err
	})
	return content, err
}

// WriteFile creates a file that must not exist.
func (s *Store) WriteFile(location string, content []byte) error {
	return s.Write(location, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// Write creates a file that must not exist, with what fill writes.
func (s *Store) Write(location string, fill func(io.Writer) error) error {
	return s.Do("write", location, func() error {
		path := Path(location)
		if err := MakeFolder(filepath.Dir(path)); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		if err = fill(file); err == nil {
			err = file.Sync()
		}
		if closeErr := file.Close(); err != nil || closeErr != nil {
			_ = os.Remove(path) // Nothing names it yet, and a full disk needs the room.
			return errors.Join(err, closeErr)
		}
		return syncFolder(filepath.Dir(path))
	})
}

// Copy gives a file a second name whose life is independent of the first.
// It does nothing if the name exists, since a name is only ever given one content.
func (s *Store) Copy(from, to string) error {
	return s.Do("copy", to, func() error {
		source, target := Path(from), Path(to)
		if err := MakeFolder(filepath.Dir(target)); err != nil {
			return err
		}
		if err := os.Link(source, target); err != nil && !errors.Is(err, fs.ErrExist) {
			if err := copyBytes(source, target); err != nil {
				return err
			}
		}
		return syncFolder(filepath.Dir(target))
	})
}

// copyBytes serves file systems without hard links.
func copyBytes(source, target string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	return writeAtomically(target, in)
}

func writeAtomically(target string, content io.Reader) error {
	out, err := os.CreateTemp(filepath.Dir(target), unfinishedPrefix+"*")
	if err != nil {
		return err
	}
	defer os.Remove(out.Name())
	_, err = io.Copy(out, content)
	if err := errors.Join(err, out.Chmod(0o644), out.Sync(), out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), target)
}

// Remove deletes a file, if it is there.
func (s *Store) Remove(location string) error {
	return s.Do("remove", location, func() error {
		if err := os.Remove(Path(location)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// MakeFolder durably creates a folder and its parents.
func MakeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := MakeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Explain gives a remedy to the errors of the disk that holds folder.
func Explain(err error, folder string) error {
	if _, explained := errors.AsType[*cdc.Problem](err); explained {
		return err
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return &cdc.Problem{Cause: fmt.Sprintf("the disk that holds %s is full", folder), Remedy: "free some space; Weir carries on from its last checkpoint", Err: err}
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return &cdc.Problem{Cause: err.Error(), Remedy: fmt.Sprintf("make %s a folder that this user can read and write", folder), Err: err}
	}
	return err
}
