package files

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/stream/internal/record"
)

const prefix = "s3://bucket/in"

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// rig is a bucket, and a reader of it that keeps its cursor.
type rig struct {
	*Reader
	objects map[string]*fstest.MapFile
	// breakAfter, if positive, is how many more reads succeed.
	breakAfter int
	cursor     []byte
	log        bytes.Buffer
}

func newRig(format string) *rig {
	r := &rig{objects: map[string]*fstest.MapFile{}}
	r.Reader = New(Config{Path: prefix + "/", Settle: time.Nanosecond}, Options{Format: format, Buckets: r, Logger: slog.New(slog.NewTextHandler(&r.log, nil))})
	return r
}

func (r *rig) put(name, content string, second int) {
	r.objects[name] = &fstest.MapFile{Data: []byte(content), ModTime: longAgo.Add(time.Duration(second) * time.Second)}
}

func (r *rig) Walk(_ context.Context, _ string, visit func(string, int64, time.Time) error) error {
	for name, object := range r.objects {
		if err := visit(prefix+"/"+name, int64(len(object.Data)), object.ModTime); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) Open(location string) (fs.File, error) {
	object := r.objects[strings.TrimPrefix(location, prefix+"/")]
	if object == nil {
		return nil, fs.ErrNotExist
	}
	opened, err := fstest.MapFS{"f": {Data: object.Data}}.Open("f")
	return flaky{opened, r}, err
}

type flaky struct {
	fs.File
	rig *rig
}

func (f flaky) Read(p []byte) (int, error) {
	if f.rig.breakAfter--; f.rig.breakAfter == 0 {
		return 0, fs.ErrInvalid
	}
	return f.File.Read(p)
}

// try runs a session for some calls of Next or, with -1, until it has caught up.
func (r *rig) try(t *testing.T, calls int) (lines []string, err error) {
	t.Helper()
	s, err := r.Reader.Open(t.Context(), r.cursor)
	require.NoError(t, err)
	defer s.Close()
	for ; calls != 0 && !s.Mark().CaughtUp; calls-- {
		records, err := s.Next(t.Context(), nil)
		if r.cursor = s.Mark().Cursor; err != nil {
			return lines, err
		}
		lines = append(lines, describe(records)...)
	}
	return lines, nil
}

func (r *rig) catchUp(t *testing.T) []string {
	t.Helper()
	lines, err := r.try(t, -1)
	require.NoError(t, err)
	return lines
}

func describe(records []record.Record) (lines []string) {
	for _, r := range records {
		if r.Fault != "" {
			cause, _, _ := strings.Cut(r.Fault, ";")
			r.Value = []byte("FAULT " + cause)
		}
		lines = append(lines, fmt.Sprintf("%s:%d %s", r.Stream, r.Offset, r.Value))
	}
	return lines
}

func changed(name string) string {
	return name + ":1 FAULT the file has changed since it was ingested, and is not read again"
}
