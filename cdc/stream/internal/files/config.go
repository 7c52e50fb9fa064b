// Package files reads each file of a folder or a bucket prefix once.
//
// A file is known by its path within the folder. Files are read in the order of their times, and then of
// their paths. The cursor lists the latest ones, and holds all before them in a sketch of fixed
// size. Compared with a listing, the sketch names the files that came late or have changed.
package files

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/csv"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// Config says which files to read.
type Config struct {
	// Path is a folder, or a location such as s3://bucket/prefix. All below it is read.
	Path string `yaml:"path"`
	// Match is a pattern for names or, if it has a slash, for paths, where ** is any folders. The default is all.
	Match string `yaml:"match"`
	// Interval is the pause between listings, 10s by default. Each lists all files.
	Interval time.Duration `yaml:"interval"`
	// Settle is how long a file must have been left alone, 10s by default. Its records are that much later.
	Settle time.Duration `yaml:"settle"`
	// MaxExpansion is how many times its size a compressed file may grow to, 200 by default. 64 MiB are always allowed.
	MaxExpansion int64 `yaml:"max_expansion"`

	mayFollow func(link string) bool
}

// FollowLinksIf has a link in a local folder be an error, unless a function allows it.
func (c *Config) FollowLinksIf(allowed func(link string) bool) { c.mayFollow = allowed }

// Remote reports whether the files are in a bucket.
func (c *Config) Remote() bool { return strings.Contains(c.Path, "://") }

// Validate says what is wrong with the settings.
func (c *Config) Validate() error {
	problem := func(cause, remedy string) error { return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true} }
	if c.Path == "" {
		return problem("files.path is missing", "write a folder, or a location such as s3://bucket/prefix")
	}
	if strings.Contains(c.Path, "*") {
		return problem("files.path holds a pattern", "write the folder there, and the pattern in files.match")
	}
	if c.Remote() {
		scheme, rest, _ := strings.Cut(c.Path, "://")
		bucket, _, _ := strings.Cut(rest, "/")
		address, err := url.Parse(scheme + "://" + bucket)
		if err != nil || address.Host == "" || !slices.Contains([]string{"s3", "gs", "abfs", "abfss"}, scheme) {
			return problem("files.path is in no store that Weir reads", "write a folder, s3://bucket/prefix, gs://bucket/prefix or abfss://container@host/prefix")
		}
		if _, has := address.User.Password(); has || strings.Contains(rest, "?") {
			return problem("files.path holds a password or a query", "give the store's credentials under `lake`, or in the environment")
		}
	}
	for part := range strings.SplitSeq(c.Match, "/") {
		if _, err := path.Match(part, ""); err != nil || c.Match != "" && (part == "" || part == "." || part == "..") || strings.Contains(part, "{") {
			return problem(fmt.Sprintf("files.match %q is not a pattern for paths within the folder", c.Match), `write one with *, ?, [a-z] and **, such as "*.jsonl" or "orders/**/*.csv*"`)
		}
	}
	if c.Interval < 0 || c.Settle < 0 || c.MaxExpansion < 0 || c.MaxExpansion > 1e6 {
		return problem("files.interval, settle or max_expansion is out of range", "write times such as 10s, and an expansion of up to 1000000")
	}
	return nil
}

// Store reaches files by their full locations.
type Store interface {
	// Walk visits every file below a folder, in any order. An error of visit ends it.
	Walk(ctx context.Context, folder string, visit func(location string, size int64, modified time.Time) error) error
	// Open fails with fs.ErrNotExist if the file is gone.
	Open(location string) (fs.File, error)
}

// Options are what a reader needs from outside its own settings.
type Options struct {
	// Format is json, csv or text.
	Format string
	CSV    csv.Config
	// Buckets is needed for a remote path.
	Buckets Store
	Logger  *slog.Logger
}

// Reader implements [record.Reader].
type Reader struct {
	config  Config
	options Options
	store   Store
	// generation is how many files leave the cursor's list at a time, and queued how many one listing yields.
	generation, queued int
}

// New takes a valid config.
func New(config Config, options Options) *Reader {
	config.Path = strings.TrimSuffix(config.Path, "/")
	config.Interval, config.Settle = cmp.Or(config.Interval, 10*time.Second), cmp.Or(config.Settle, 10*time.Second)
	config.MaxExpansion = cmp.Or(config.MaxExpansion, 200)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	r := &Reader{config: config, options: options, store: disk{config.mayFollow}, generation: 2000, queued: 50_000}
	if config.Remote() {
		r.store = options.Buckets
	}
	return r
}

// Open implements [record.Reader].
func (r *Reader) Open(ctx context.Context, cursor []byte) (record.Session, error) {
	if r.store == nil {
		return nil, &cdc.Problem{Cause: "there is no store for " + r.config.Path, Remedy: "pass one in", Permanent: true}
	}
	taken, err := decodeLedger(cursor)
	if err != nil {
		return nil, err
	}
	s := &session{Reader: r, ledger: taken, openedAt: time.Now(), buffer: bufio.NewReaderSize(nil, bufferBytes)}
	s.life, s.end = context.WithCancel(ctx)
	return s, nil
}

// Check lists the files, and says how many there are to choose from.
func (r *Reader) Check(ctx context.Context) []cdc.Finding {
	count, odd := 0, ""
	if err := r.list(ctx, func(f file) {
		if count++; odd == "" && r.otherFormat(f.name()) != "" {
			odd = f.name()
		}
	}); err != nil {
		return []cdc.Finding{record.Failure("files", err)}
	}
	if count == 0 {
		return []cdc.Finding{{Check: "files", Verdict: cdc.Warned, Detail: "no file in " + r.config.Path + " matches", Remedy: "if there should be some by now, check files.path and files.match"}}
	}
	if odd != "" {
		return []cdc.Finding{{
			Check: "files", Verdict: cdc.Warned, Detail: fmt.Sprintf("%s would be read as %s", odd, r.options.Format),
			Remedy: "set `format: " + r.otherFormat(odd) + "`, or leave such files out with files.match",
		}}
	}
	return []cdc.Finding{{Check: "files", Verdict: cdc.Passed, Detail: fmt.Sprintf("%d in %s", count, r.config.Path)}}
}
