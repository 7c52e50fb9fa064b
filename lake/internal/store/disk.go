package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weir/weir/cdc"
)

// unfinishedPrefix starts the name of a file until it is whole.
const unfinishedPrefix = ".unfinished-"

func writeOnDisk(path string, fill func(io.Writer) error) error {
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
}

func replaceOnDisk(path string, content io.Reader) error {
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := writeAtomically(path, content); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func copyOnDisk(source, target string) error {
	if err := MakeFolder(filepath.Dir(target)); err != nil {
		return err
	}
	if err := os.Link(source, target); err != nil && !errors.Is(err, fs.ErrExist) {
		if err := copyBytes(source, target); err != nil {
			return err
		}
	}
	return syncFolder(filepath.Dir(target))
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

func walkDisk(ctx context.Context, folder string, visit func(location string, size int64, modified time.Time) error) error {
	return filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && entry.Type().IsRegular() {
			info, err = entry.Info()
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case info == nil:
			return err
		}
		return visit(scheme+path, info.Size(), info.ModTime())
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
