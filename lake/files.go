package lake

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/weir/weir/lake/internal/store"
)

// File is a file in the warehouse that is never changed.
type File struct {
	// Path is relative to the warehouse.
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Put durably stores a new file.
func (l *Lake) Put(path string, content []byte) (File, error) {
	return l.write(path, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

func (l *Lake) write(path string, fill func(io.Writer) error) (File, error) {
	digest, size := sha256.New(), new(byteCounter)
	err := l.store.Write(l.store.Location(path), func(file io.Writer) error {
		buffered := bufio.NewWriterSize(io.MultiWriter(file, digest, size), 32<<10)
		return errors.Join(fill(buffered), buffered.Flush())
	})
	return File{path, int64(*size), hex.EncodeToString(digest.Sum(nil))}, err
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// Get returns a file's content, or ErrDamaged if that is not what was stored.
func (l *Lake) Get(file File) ([]byte, error) {
	location, err := l.locate(file)
	if err != nil {
		return nil, err
	}
	content, err := l.store.ReadFile(location)
	if err != nil {
		return nil, store.Damaged(location, err)
	}
	if digest := sha256.Sum256(content); hex.EncodeToString(digest[:]) != file.SHA256 {
		return nil, store.Unreadable(location, errors.New("its digest is not the one in the log"))
	}
	return content, nil
}

// Remove deletes a file that nothing needs.
func (l *Lake) Remove(file File) error {
	location, err := l.locate(file)
	if err != nil {
		return err
	}
	return l.store.Remove(location)
}

func (l *Lake) locate(file File) (string, error) {
	if !filepath.IsLocal(file.Path) {
		return "", fmt.Errorf("%w: %q is outside the warehouse", ErrDamaged, file.Path)
	}
	return l.store.Location(file.Path), nil
}

// folderName keeps a plain lower-case name, and makes any other safe in a path
// and distinct, also where the file system ignores case.
func folderName(name string) string {
	plain := strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	if plain == name {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s.%x", plain, digest[:6])
}
