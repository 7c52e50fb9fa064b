package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// gcsUpload is a resumable upload. Google discards one that is never finished.
type gcsUpload struct {
	ctx     context.Context
	client  *gcsClient
	session string
	stored  int64
	pending []byte
}

func (c *gcsClient) upload(ctx context.Context, key string) (io.WriteCloser, error) {
	_, header, err := c.exchange(ctx, http.MethodPost, c.uploadURL("resumable", key), http.Header{"Content-Type": {"application/json"}}, []byte("{}"), nil)
	if err != nil {
		return nil, err
	}
	return &gcsUpload{ctx: ctx, client: c, session: header.Get("Location")}, nil
}

func (u *gcsUpload) Write(p []byte) (int, error) {
	// Something is always kept for the last request, which gives the size.
	for u.pending = append(u.pending, p...); len(u.pending) > PartBytes; {
		if err := u.send(PartBytes, "*"); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (u *gcsUpload) Close() (err error) {
	size := strconv.FormatInt(u.stored+int64(len(u.pending)), 10)
	for err = u.ctx.Err(); err == nil && len(u.pending) > 0; {
		err = u.send(len(u.pending), size)
	}
	return err
}

// send offers the first bytes that are pending, of which the store may take only some.
func (u *gcsUpload) send(bytes int, size string) error {
	offered := http.Header{"Content-Range": {fmt.Sprintf("bytes %d-%d/%s", u.stored, u.stored+int64(bytes)-1, size)}}
	status, header, err := u.client.exchange(u.ctx, http.MethodPut, u.session, offered, u.pending[:bytes], nil)
	if err != nil {
		return err
	}
	taken := int64(bytes)
	if status == http.StatusPermanentRedirect {
		last, err := strconv.ParseInt(strings.TrimPrefix(header.Get("Range"), "bytes=0-"), 10, 64)
		if taken = last + 1 - u.stored; err != nil || taken <= 0 || taken > int64(bytes) || taken == int64(len(u.pending)) {
			return errors.New("the upload makes no progress")
		}
	}
	u.stored, u.pending = u.stored+taken, append(u.pending[:0], u.pending[taken:]...)
	return nil
}
