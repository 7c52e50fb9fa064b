package bucket

import (
	"context"
	"io"
	"time"
)

// Write creates an object with what fill writes, or nothing if fill fails. A
// small one costs one request, and a large one is sent in parts as it grows.
func (b *Bucket) Write(key string, fill func(io.Writer) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w := &writer{ctx: ctx, cancel: cancel, bucket: b, key: key}
	err := fill(w)
	if w.err != nil {
		err = w.err // Encoders may flatten or drop it.
	}
	switch {
	case w.parts == nil && err == nil:
		return b.Put(key, w.head)
	case w.parts == nil:
		return err
	case err != nil:
		cancel()
		_ = w.parts.Close() // This discards the parts.
		return err
	}
	return w.watch(w.parts.Close)
}

type writer struct {
	ctx    context.Context
	cancel context.CancelFunc
	bucket *Bucket
	key    string

	head  []byte
	parts io.WriteCloser
	err   error
}

func (w *writer) Write(p []byte) (int, error) {
	if w.err == nil && w.parts == nil {
		if len(w.head)+len(p) <= PartBytes {
			w.head = append(w.head, p...)
			return len(p), nil
		}
		w.err = w.watch(func() (err error) {
			w.parts, err = w.bucket.client.upload(w.ctx, w.key)
			return err
		})
		w.send(w.head)
		w.head = nil
	}
	if w.send(p); w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *writer) send(p []byte) {
	for ; len(p) > 0 && w.err == nil; p = p[min(len(p), PartBytes):] {
		w.err = w.watch(func() error {
			_, err := w.parts.Write(p[:min(len(p), PartBytes)])
			return err
		})
	}
}

// watch limits only the time spent waiting for the store, since fill may be slow on purpose.
func (w *writer) watch(do func() error) error {
	defer time.AfterFunc(w.bucket.allowance(partsInFlight*PartBytes), w.cancel).Stop()
	return w.bucket.explain("write", w.key, do())
}
