// Package bucket speaks to S3, Google Cloud Storage and Azure Blob Storage. Every
// request has a deadline, and every error is a cdc.Problem or fs.ErrNotExist.
//
// Writes carry no precondition: a file's name is unique, and a repeated request
// would fail on its own first attempt.
package bucket

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	// PartBytes is the most that is sent in one request.
	PartBytes = 8 << 20

	// A request may take patience, and a second more for each slowestBytes.
	patience     = time.Minute
	slowestBytes = 128 << 10
	listPage     = 1000
)

// Properties say how to reach a store, under the names that Iceberg gives them.
type Properties = map[string]string

// Object is one entry of a listing.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}

// client is what differs between providers.
type client interface {
	put(ctx context.Context, key string, content []byte) error
	// upload shows the object when the writer is closed, unless ctx has ended.
	upload(ctx context.Context, key string) (io.WriteCloser, error)
	// get also returns the size of the whole object. A negative length is all of it.
	get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error)
	copy(ctx context.Context, from, to string) error
	remove(ctx context.Context, key string) error
	list(ctx context.Context, prefix, delimiter string, page []byte) (objects []Object, next []byte, err error)
	// answer finds the store's own reply in an error. Its status is 0 if there was none.
	answer(err error) answer
}

// Bucket is safe for concurrent use.
type Bucket struct {
	root     string
	client   client
	patience time.Duration
}

// Provider returns "s3", "gcs" or "azure" for a location in an object store, and otherwise "".
func Provider(location string) string {
	switch scheme, _, _ := strings.Cut(location, "://"); scheme {
	case location: // It has no scheme.
	case "s3", "s3a", "s3n":
		return "s3"
	case "gs":
		return "gcs"
	case "abfs", "abfss", "wasb", "wasbs":
		return "azure"
	}
	return ""
}

// Split cuts a location into its bucket, such as s3://name, and the key in that.
func Split(location string) (root, key string) {
	scheme, rest, _ := strings.Cut(location, "://")
	name, key, _ := strings.Cut(rest, "/")
	return scheme + "://" + name, key
}

// Open sends no request to the bucket.
func Open(root string, properties Properties) (*Bucket, error) {
	b := &Bucket{root: root, patience: patience}
	var err error
	// Credentials are renewed under this context for as long as the bucket is used.
	switch ctx := context.Background(); Provider(root) {
	case "s3":
		b.client, err = openS3(ctx, root, properties)
	case "gcs":
		b.client, err = openGCS(ctx, root, properties)
	case "azure":
		b.client, err = openAzure(ctx, root, properties)
	default:
		err = errors.New("Weir knows no such kind of store") //nolint:staticcheck // A name.
	}
	if err != nil {
		return nil, b.misconfigured(err)
	}
	return b, nil
}

func (b *Bucket) allowance(bytes int64) time.Duration {
	return b.patience + time.Duration(bytes/slowestBytes)*time.Second
}

func (b *Bucket) request(ctx context.Context, verb, key string, bytes int64, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, b.allowance(bytes))
	defer cancel()
	return b.explain(verb, key, do(ctx))
}

// Put creates or replaces an object in one request.
func (b *Bucket) Put(key string, content []byte) error {
	return b.request(context.Background(), "write", key, int64(len(content)), func(ctx context.Context) error { return b.client.put(ctx, key, content) })
}

// Get returns up to length bytes from offset, or with a negative length the
// whole object, and the size of the whole object.
func (b *Bucket) Get(key string, offset, length int64) (content []byte, size int64, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	deadline := time.AfterFunc(b.patience, cancel)
	defer deadline.Stop()
	body, size, err := b.client.get(ctx, key, offset, length)
	if err != nil {
		if offset == 0 && b.client.answer(err).unsatisfiable() {
			return nil, 0, nil // An empty object has no first byte.
		}
		return nil, 0, b.explain("read", key, err)
	}
	defer body.Close()
	if rest := max(size-offset, 0); length < 0 || length > rest {
		length = rest
	}
	deadline.Reset(b.allowance(length))
	content = make([]byte, length)
	_, err = io.ReadFull(body, content)
	return content, size, b.explain("read", key, err)
}

// Copy has the store copy an object.
func (b *Bucket) Copy(from, to string) error {
	const usualBytes = 64 << 20
	return b.request(context.Background(), "copy", from, usualBytes, func(ctx context.Context) error {
		err := b.client.copy(ctx, from, to)
		// SeaweedFS calls a missing source an invalid argument, which would pass for an outage.
		if err != nil && b.client.answer(err).status == http.StatusBadRequest {
			if body, _, unread := b.client.get(ctx, from, 0, 1); unread == nil {
				_ = body.Close()
			} else if b.client.answer(unread).noObject {
				return unread
			}
		}
		return err
	})
}

// Remove deletes an object. It may or may not tell that there was none.
func (b *Bucket) Remove(key string) error {
	return b.request(context.Background(), "delete", key, 0, func(ctx context.Context) error { return b.client.remove(ctx, key) })
}

// List visits the objects in a folder, in the order of their keys.
func (b *Bucket) List(ctx context.Context, folder string, recursive bool, visit func(Object) error) error {
	prefix, delimiter := strings.TrimPrefix(strings.TrimSuffix(folder, "/")+"/", "/"), "/"
	if recursive {
		delimiter = ""
	}
	for page, more := []byte(nil), true; more; more = len(page) > 0 {
		var objects []Object
		err := b.request(ctx, "list", prefix, 0, func(ctx context.Context) (err error) {
			objects, page, err = b.client.list(ctx, prefix, delimiter, page)
			return err
		})
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return err
		}
		for _, object := range objects {
			if strings.HasSuffix(object.Key, "/") {
				continue // Some tools mark folders so.
			}
			if err := visit(object); err != nil {
				return err
			}
		}
	}
	return nil
}
