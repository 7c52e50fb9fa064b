// Package store keeps a warehouse's files, on a local disk or in an object store. A
// file is written once, and is durable, with its name, when its writer has closed.
package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	icebergio "github.com/apache/iceberg-go/io"

	"github.com/weir/weir/lake/internal/bucket"
)

const scheme = "file://"

// Interceptor wraps one operation on a target.
type Interceptor func(operation, target string, do func() error) error

// Store reads and writes files by location, also outside its root. It is safe for concurrent use.
//
// A location is a URL, unescaped, as pyiceberg and Iceberg Java read it.
type Store struct {
	root      string
	intercept Interceptor
	buckets   *buckets
}

// New returns the store of root, which is an absolute path or a location in an
// object store. intercept may be nil.
func New(root string, intercept Interceptor) *Store { return NewWith(root, nil, intercept) }

// NewWith is [New] with the settings of object stores.
func NewWith(root string, properties bucket.Properties, intercept Interceptor) *Store {
	if intercept == nil {
		intercept = func(_, _ string, do func() error) error { return do() }
	}
	return &Store{root, intercept, newBuckets(properties)}
}

// Remote reports whether a location is not on a local disk.
func Remote(location string) bool {
	return !strings.HasPrefix(location, "file:") && !strings.HasPrefix(location, "/") && strings.Contains(location, "://")
}

// Local reports whether the warehouse is on a local disk.
func (s *Store) Local() bool { return !Remote(s.root) }

// Location returns the location of a path within the warehouse.
func (s *Store) Location(relative string) string {
	if s.Local() {
		return scheme + filepath.Join(s.root, relative)
	}
	return strings.TrimSuffix(strings.TrimRight(s.root, "/")+path.Clean("/"+relative), "/")
}

// Path returns where a location is on the disk. For one in an object store, it
// returns the location, in one spelling for s3, s3a and s3n.
func Path(location string) string {
	if _, rest, _ := strings.Cut(location, "://"); bucket.Provider(location) == "s3" {
		return "s3://" + rest
	} else if Remote(location) {
		return location
	}
	return filepath.Clean(strings.TrimPrefix(location, "file:"))
}

// Do runs an operation through the interceptor and explains its error.
func (s *Store) Do(operation, target string, do func() error) error {
	return Explain(s.intercept(operation, target, do), s.root)
}

// on runs an operation in the way that suits its location.
func (s *Store) on(operation, location string, disk func(path string) error, remote func(b *bucket.Bucket, key string) error) error {
	return s.Do(operation, location, func() error {
		if Remote(location) {
			return s.buckets.use(location, remote)
		}
		return disk(Path(location))
	})
}

// Open opens a file for reading.
func (s *Store) Open(location string) (icebergio.File, error) {
	if Remote(location) {
		return s.openObject(location)
	}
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
	err = s.on("read", location, func(path string) (err error) {
		content, err = os.ReadFile(path)
		return err
	}, func(b *bucket.Bucket, key string) (err error) {
		content, _, err = b.Get(key, 0, -1)
		return err
	})
	return content, err
}

// WriteFile creates a file that must not exist, which only a disk checks.
func (s *Store) WriteFile(location string, content []byte) error {
	return s.Write(location, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// Write is WriteFile with what fill writes.
func (s *Store) Write(location string, fill func(io.Writer) error) error {
	return s.on("write", location,
		func(path string) error { return writeOnDisk(path, fill) },
		func(b *bucket.Bucket, key string) error { return b.Write(key, fill) })
}

// Replace creates or replaces a file, so that a reader sees all of it or none.
func (s *Store) Replace(location string, content []byte) error {
	return s.on("replace", location,
		func(path string) error { return replaceOnDisk(path, bytes.NewReader(content)) },
		func(b *bucket.Bucket, key string) error { return b.Put(key, content) })
}

// Copy gives a file a second name whose life is independent of the first.
// The name may exist, since a name is only ever given one content.
func (s *Store) Copy(from, to string) error {
	if Remote(from) == Remote(to) && (!Remote(to) || s.buckets.together(from, to)) {
		_, source := bucket.Split(from)
		return s.on("copy", to,
			func(path string) error { return copyOnDisk(Path(from), path) },
			func(b *bucket.Bucket, key string) error { return b.Copy(source, key) })
	}
	source, err := s.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return s.on("write", to,
		func(path string) error { return replaceOnDisk(path, source) },
		func(b *bucket.Bucket, key string) error {
			return b.Write(key, func(w io.Writer) error {
				_, err := io.Copy(w, source)
				return err
			})
		})
}

// Remove deletes a file, if it is there.
func (s *Store) Remove(location string) error {
	return s.on("remove", location,
		func(path string) error { return unlessAbsent(os.Remove(path)) },
		func(b *bucket.Bucket, key string) error { return unlessAbsent(b.Remove(key)) })
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
