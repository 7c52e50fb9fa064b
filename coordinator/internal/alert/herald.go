package alert

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/lineage"
)

const (
	firstDelay = time.Second
	maxDelay   = 5 * time.Minute
)

// Store keeps small files, as a lake does.
type Store interface {
	Read(path string) ([]byte, error)
	Post(path string, content []byte) error
}

// Herald announces the incidents of one pipeline.
type Herald struct {
	Pipeline  string
	Endpoints []Endpoint
	Store     Store
	Logger    *slog.Logger

	firstDelay time.Duration
	latest     atomic.Pointer[news]
	couriers   []*courier
	// finishing is closed when only what is due already is to be sent.
	finishing chan struct{}
	cancel    context.CancelFunc
	running   sync.WaitGroup
}

type news struct {
	incidents lineage.Incidents
	// first is the time of the first checkpoint that was offered.
	first time.Time
}

// Start has it wait for the first offer. It is called once, before any other method.
func (h *Herald) Start() {
	var ctx context.Context
	ctx, h.cancel = context.WithCancel(context.Background())
	if h.finishing = make(chan struct{}); h.firstDelay == 0 {
		h.firstDelay = firstDelay
	}
	for _, endpoint := range h.Endpoints {
		c := &courier{
			herald: h, to: endpoint, client: newClient(), offered: make(chan struct{}, 1), logger: h.Logger.With("endpoint", endpoint.Name()),
			path: path.Join(lineage.Namespace, "pipelines", h.Pipeline, "alerts", endpoint.Name()+".json"),
		}
		h.couriers = append(h.couriers, c)
		h.running.Go(func() { c.run(ctx) })
	}
}

// Offer takes the incidents of a checkpoint that is committed. It is for one goroutine, and does not block.
func (h *Herald) Offer(incidents lineage.Incidents, committed time.Time) {
	if before := h.latest.Load(); before != nil {
		if before.incidents.Equal(incidents) {
			return
		}
		committed = before.first
	}
	h.latest.Store(&news{incidents, committed})
	for _, c := range h.couriers {
		select {
		case c.offered <- struct{}{}:
		default:
		}
	}
}

// Undelivered counts the messages that endpoints have failed to take.
func (h *Herald) Undelivered() (count int) {
	for _, c := range h.couriers {
		count += int(c.undelivered.Load())
	}
	return count
}

// Stop gives the endpoints that work some time for what is due. The rest is sent by the next run.
func (h *Herald) Stop(grace time.Duration) {
	close(h.finishing)
	defer time.AfterFunc(grace, h.cancel).Stop()
	h.running.Wait()
	h.cancel()
}

// courier serves one endpoint.
type courier struct {
	herald      *Herald
	to          Endpoint
	path        string
	client      *http.Client
	logger      *slog.Logger
	offered     chan struct{}
	undelivered atomic.Int64

	told *told
	// unsaved says that the file lacks some of told.
	unsaved bool
}

func (c *courier) run(ctx context.Context) {
	defer c.client.CloseIdleConnections()
	var delay time.Duration
	var reported string
	for finishing := false; ; {
		wake, failed := c.deliver(ctx)
		if finishing || ctx.Err() != nil {
			return
		}
		offered, timer := c.offered, (<-chan time.Time)(nil)
		if failed == nil {
			if delay = 0; reported != "" {
				reported = ""
				c.logger.InfoContext(ctx, "alerts are delivered again")
			}
			if !wake.IsZero() {
				timer = time.After(time.Until(wake))
			}
		} else {
			if failed.cause != reported {
				reported = failed.cause
				c.logger.WarnContext(ctx, "alerts cannot be delivered, and are tried again", "problem", reported)
			}
			delay = min(max(2*delay, c.herald.firstDelay, failed.wait), maxDelay)
			offered, timer = nil, time.After(delay+rand.N(delay/4+1))
		}
		select {
		case <-offered:
		case <-timer:
		case <-c.herald.finishing:
			if finishing = true; failed != nil {
				return
			}
		}
	}
}

// deliver sends all that is due, and returns when to look again.
func (c *courier) deliver(ctx context.Context) (wake time.Time, _ *failure) {
	for latest := c.herald.latest.Load(); latest != nil; latest = c.herald.latest.Load() {
		if err := c.load(latest.first); err != nil {
			return wake, &failure{cause: "what it was told cannot be read: " + err.Error()}
		}
		// A lake that cannot be written is worth an alert all the more.
		saveErr := c.save()
		var due []message
		if due, wake = c.told.due(c.to, latest.incidents, time.Now()); len(due) == 0 {
			if c.undelivered.Store(0); saveErr != nil {
				return wake, &failure{cause: "what it was told cannot be stored: " + saveErr.Error()}
			}
			break
		}
		switch failed := send(ctx, c.client, c.to, due[0].body(c.to, c.herald.Pipeline)); {
		case failed != nil && !failed.hopeless:
			c.undelivered.Store(int64(len(due)))
			return wake, failed
		case failed != nil:
			c.logger.ErrorContext(ctx, "an alert was refused, and is not sent again", "incident", due[0].incident.ID, "event", string(due[0].event), "problem", failed.cause)
		}
		c.told.note(due[0])
		c.unsaved = true
	}
	return wake, nil
}

// load takes a file that it cannot understand for none, which only repeats messages.
func (c *courier) load(since time.Time) error {
	if c.told != nil {
		return nil
	}
	content, err := c.herald.Store.Read(c.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if json.Unmarshal(content, &c.told) != nil || c.told == nil || c.told.Format != toldFormat || c.told.Incidents == nil {
		c.told, c.unsaved = &told{toldFormat, since, map[string]lineage.Incident{}}, true
	}
	return nil
}

func (c *courier) save() error {
	if !c.unsaved {
		return nil
	}
	content, err := json.Marshal(c.told)
	if err == nil {
		err = c.herald.Store.Post(c.path, content)
	}
	c.unsaved = err != nil
	return err
}
