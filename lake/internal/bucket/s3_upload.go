package bucket

import (
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
)

type s3Upload struct {
	*io.PipeWriter
	ctx  context.Context
	done chan error
}

// upload differs from gocloud's in that it removes the parts of an upload that is given up.
func (c *s3Client) upload(ctx context.Context, key string) (io.WriteCloser, error) {
	manager := transfermanager.New(c.api, func(o *transfermanager.Options) {
		o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency, o.FailTimeout = PartBytes, PartBytes, partsInFlight, patience
		o.RequestChecksumCalculation = c.api.Options().RequestChecksumCalculation
	})
	reader, writer := io.Pipe()
	input := &transfermanager.UploadObjectInput{
		Bucket: &c.name, Key: &key, Body: reader, ServerSideEncryption: types.ServerSideEncryption(c.encryption), SSEKMSKeyID: c.kmsKey,
	}
	u := &s3Upload{writer, ctx, make(chan error, 1)}
	go func() {
		_, err := manager.UploadObject(ctx, input)
		reader.CloseWithError(err)
		u.done <- err
	}()
	return u, nil
}

func (u *s3Upload) Close() error {
	u.CloseWithError(u.ctx.Err())
	return <-u.done
}
