package letters

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	cursorFormat   = 1
	firstCopyDelay = 250 * time.Millisecond
	maxCopyDelay   = time.Minute
)

// Outlet takes copies of dead letters.
type Outlet interface {
	// Send may return before the copy is stored, and blocks while too many wait. It may keep what it is given.
	Send(ctx context.Context, letter cdc.DeadLetter, labels map[string]string) error
	// Flush returns nil once every copy so far is stored.
	Flush(ctx context.Context) error
	Close()
}

// Target is where copies go. The zero value is nowhere.
type Target struct {
	Topic string
	Open  func() (Outlet, error)
}

// Copier follows a log, and copies each dead letter at least once. A file in the warehouse says how far it has come.
type Copier struct {
	Pipeline string
	Lake     *lake.Lake
	Logger   *slog.Logger
	// Target returns that of the running version.
	Target func() Target

	// latest is the log as of a checkpoint that may have something to copy.
	latest             atomic.Pointer[lineage.Log]
	version            string
	offered, finishing chan struct{}
	done               chan struct{}
	cancel             context.CancelFunc
}

type cursor struct {
	Format int    `json:"format"`
	Log    string `json:"log"`
	Topic  string `json:"topic"`
	// Next is the first checkpoint whose letters may not have been copied.
	Next uint64 `json:"next"`
}

// Start has it wait for the first offer. It is called once, before any other method.
func (c *Copier) Start() {
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(context.Background())
	c.offered, c.finishing, c.done = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	go c.run(ctx)
}

// Offer takes the log after each checkpoint. It is for one goroutine, and does not block.
func (c *Copier) Offer(log *lineage.Log) {
	// A version that has just taken over may have another topic.
	head := log.Head()
	if len(head.Letters) == 0 && head.Version == c.version {
		return
	}
	c.version = head.Version
	c.latest.Store(log)
	select {
	case c.offered <- struct{}{}:
	default:
	}
}

// Stop gives a topic that works some time for what is due. The rest is copied by the next run.
func (c *Copier) Stop(grace time.Duration) {
	close(c.finishing)
	defer time.AfterFunc(grace, c.cancel).Stop()
	<-c.done
	c.cancel()
}

func (c *Copier) run(ctx context.Context) {
	defer close(c.done)
	var delay time.Duration
	var reported string
	for finishing := false; ; {
		err := c.copyUpTo(ctx, c.latest.Load())
		if finishing || ctx.Err() != nil {
			return
		}
		offered, retry := c.offered, (<-chan time.Time)(nil)
		if err == nil {
			delay, reported = 0, ""
		} else {
			if err.Error() != reported {
				reported = err.Error()
				c.Logger.WarnContext(ctx, "dead letters cannot be copied to their topic, and are tried again", "problem", reported)
			}
			delay = min(max(2*delay, firstCopyDelay), maxCopyDelay)
			offered, retry = nil, time.After(delay)
		}
		select {
		case <-offered:
		case <-retry:
		case <-c.finishing:
			if finishing = true; err != nil {
				return
			}
		}
	}
}

func (c *Copier) copyUpTo(ctx context.Context, log *lineage.Log) error {
	target := c.Target()
	if log == nil || target.Topic == "" {
		return nil
	}
	file := path.Join(lineage.Namespace, "pipelines", c.Pipeline, "copied_letters.json")
	content, err := c.Lake.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var at cursor
	// One that is not understood, or is of another topic, only has letters copied again.
	if json.Unmarshal(content, &at) != nil || at != (cursor{cursorFormat, log.ID(), target.Topic, at.Next}) {
		at = cursor{cursorFormat, log.ID(), target.Topic, 0}
	}
	if at.Next > log.Head().Number {
		return nil
	}
	if err := c.copyFrom(ctx, Shelf{c.Lake, log, c.Pipeline}, at.Next, target); err != nil {
		return err
	}
	at.Next = log.Head().Number + 1
	if content, err = json.Marshal(at); err != nil {
		return err
	}
	return c.Lake.Post(file, content)
}

func (c *Copier) copyFrom(ctx context.Context, shelf Shelf, first uint64, target Target) error {
	outlet, err := target.Open()
	if err != nil {
		return err
	}
	defer outlet.Close()
	if err := shelf.Each(ctx, first, func(row Row) error {
		return outlet.Send(ctx, row.Reopened(), map[string]string{
			"pipeline": c.Pipeline, "version": strings.Clone(row.Version), "checkpoint": strconv.FormatUint(row.Checkpoint, 10),
		})
	}); err != nil {
		return err
	}
	return outlet.Flush(ctx)
}
