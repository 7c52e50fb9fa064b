package stream

import (
	"cmp"
	"context"
	"log/slog"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/files"
	"github.com/weir/weir/cdc/stream/internal/poll"
	"github.com/weir/weir/cdc/stream/internal/push"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// The ways in beside Kafka.
type (
	// Files says which files to read, each once.
	Files = files.Config
	// Buckets reaches the files of a location such as s3://bucket/prefix.
	Buckets = files.Store
	// Poll says which API or feed to ask for items.
	Poll = poll.Config
	// PollPaging says how to get from a page to the next.
	PollPaging = poll.Paging
	// PollCursor says how to ask for new and changed items only.
	PollCursor = poll.Cursor
	// Push says which HTTP requests are taken.
	Push = push.Config
	// Inlet leads a pipeline's requests to the source that is running.
	Inlet = push.Inlet
)

// WithBuckets returns a config whose files can be in a bucket.
func (c Config) WithBuckets(buckets Buckets) Config {
	c.buckets = buckets
	return c
}

// WithInlet returns a config whose source takes what is pushed to an inlet.
func (c Config) WithInlet(inlet *Inlet) Config {
	c.inlet = inlet
	return c
}

type checkedReader interface {
	record.Reader
	Check(context.Context) []cdc.Finding
}

// otherReader is for a config without Kafka.
func (c Config) otherReader(logger *slog.Logger) checkedReader {
	switch {
	case c.Files != nil:
		return files.New(*c.Files, files.Options{Format: c.format(), CSV: c.csv(), Buckets: c.buckets, Logger: logger})
	case c.Poll != nil:
		return poll.New(*c.Poll, logger)
	}
	return push.New(*c.Push, c.inlet)
}

// validateFraming refuses a format whose records a way in could not tell apart.
func (c Config) validateFraming() error {
	switch format := c.format(); {
	case c.Files != nil && !slices.Contains([]string{"json", "csv", "text"}, format):
		return invalid("files cannot have the format "+format, "write json, csv or text")
	case (c.Poll != nil || c.Push != nil) && format != "json":
		return invalid("poll and push cannot have the format "+format, "remove it: their records are JSON")
	}
	return nil
}

var notInName = regexp.MustCompile(`[^\pL\pN_]+`)

// streams sends files to a table of their folder's name where nothing names another, since each file is a stream.
func (c Config) streams(pipeline string) []Stream {
	if c.Files == nil || c.Envelope != "" {
		return c.Streams
	}
	folder := strings.Trim(notInName.ReplaceAllString(strings.ToLower(path.Base(c.Files.Path)), "_"), "_")
	streams, rest := slices.Clone(c.Streams), Stream{Into: pipeline + "." + cmp.Or(folder, "files")}
	for i := range streams {
		if streams[i].Into = cmp.Or(streams[i].Into, rest.Into); streams[i].Into == rest.Into {
			rest = streams[i] // A table has one set of settings.
		}
	}
	rest.Match = "*"
	return append(streams, rest)
}
