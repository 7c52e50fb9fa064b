package bucket

import (
	"context"
	"fmt"
	"io"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/blobfs"
	"gocloud.dev/blob"
)

const (
	partsInFlight = 2
	contentType   = "application/octet-stream"
)

// blobs is the part of a client that gocloud has for every provider.
type blobs struct{ bucket *blob.Bucket }

// openBlobs has iceberg-go choose the endpoint and the credentials. Its files are not
// used, since they spend a request on each small read and have no deadline.
func openBlobs(ctx context.Context, root string, properties Properties) (blobs, error) {
	files, err := icebergio.LoadFS(ctx, properties, root)
	if err != nil {
		return blobs{}, err
	}
	opened, ok := files.(*blobfs.FileIO)
	if !ok {
		return blobs{}, fmt.Errorf("iceberg-go opened it as a %T", files)
	}
	return blobs{opened.Bucket}, nil
}

func (b blobs) put(ctx context.Context, key string, content []byte) error {
	return b.bucket.WriteAll(ctx, key, content, &blob.WriterOptions{ContentType: contentType, BufferSize: len(content) + 1})
}

func (b blobs) upload(ctx context.Context, key string) (io.WriteCloser, error) {
	writer, err := b.bucket.NewWriter(ctx, key, &blob.WriterOptions{ContentType: contentType, BufferSize: PartBytes, MaxConcurrency: partsInFlight})
	if err != nil {
		return nil, err
	}
	return writer, nil
}

func (b blobs) get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	reader, err := b.bucket.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		return nil, 0, err
	}
	return reader, reader.Size(), nil
}

func (b blobs) copy(ctx context.Context, from, to string) error {
	return b.bucket.Copy(ctx, to, from, nil)
}

func (b blobs) remove(ctx context.Context, key string) error { return b.bucket.Delete(ctx, key) }

func (b blobs) list(ctx context.Context, prefix, delimiter string, page []byte) ([]Object, []byte, error) {
	if page == nil {
		page = blob.FirstPageToken
	}
	listed, next, err := b.bucket.ListPage(ctx, page, listPage, &blob.ListOptions{Prefix: prefix, Delimiter: delimiter})
	var objects []Object
	for _, object := range listed {
		if !object.IsDir {
			objects = append(objects, Object{object.Key, object.Size, object.ModTime})
		}
	}
	return objects, next, err
}
