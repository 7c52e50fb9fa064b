// Package sample reads a file of CSV, JSON Lines or Parquet into one batch of flat, typed columns.
package sample

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream"
)

// The bounds of a sample, which is held in memory.
const (
	MaxRows  = 2_000_000
	maxBytes = 512 << 20
)

// Sample is the rows of a file, in order, as the after images of a batch. A struct's fields
// are columns with dotted names, and any other nested value is JSON text.
type Sample struct {
	*cdc.Batch
	// Notes say what was left out. They hold no value.
	Notes []string
}

// Read knows the format, the encoding and any gzip or zstd by the content. Its errors name the file.
func Read(ctx context.Context, path string) (*Sample, error) {
	content, err := load(path)
	var s *Sample
	if err == nil {
		s, err = Parse(ctx, content)
	}
	if err == nil || ctx.Err() != nil {
		return s, err
	}
	problem := cdc.Problem{Cause: err.Error(), Permanent: true, Err: err}
	if known, ok := errors.AsType[*cdc.Problem](err); ok {
		problem = *known
	} else if failed, ok := errors.AsType[*fs.PathError](err); ok {
		problem.Cause, problem.Remedy = failed.Err.Error(), "give the path of a file of CSV, JSON Lines or Parquet"
	}
	problem.Cause = fmt.Sprintf("the sample %s cannot be read: %s", path, problem.Cause)
	return nil, &problem
}

// Parse reads content that is not compressed.
func Parse(ctx context.Context, content []byte) (*Sample, error) {
	if bytes.HasPrefix(content, []byte("PAR1\x15")) || bytes.HasPrefix(content, []byte("PAR1")) && bytes.HasSuffix(content, []byte("PAR1")) {
		return parseParquet(ctx, content)
	}
	batch, notes, err := stream.ReadSample(ctx, content, MaxRows)
	if err != nil {
		return nil, err
	}
	return &Sample{batch, notes}, nil
}

func load(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := readBounded(file)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(content, []byte("\x1f\x8b")):
		expanded, err := gzip.NewReader(bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
		return readBounded(expanded)
	case bytes.HasPrefix(content, []byte("\x28\xb5\x2f\xfd")):
		expanded, err := zstd.NewReader(bytes.NewReader(content), zstd.WithDecoderMaxMemory(maxBytes))
		if err != nil {
			return nil, err
		}
		defer expanded.Close()
		return readBounded(expanded)
	}
	return content, nil
}

func readBounded(from io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, maxBytes+1))
	if len(content) > maxBytes {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("it holds more than %d MiB", maxBytes>>20), Remedy: "give a part of it", Permanent: true}
	}
	return content, err
}
