package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// record is one pipeline's log, as a command sees it.
type record struct {
	config   *Config
	inFile   Pipeline
	lake     *lake.Lake
	log      *lineage.Log
	register lineage.Register
	// ownerSeen is when an order last saw a node run the pipeline.
	ownerSeen time.Time
}

// openRecord opens the log of a pipeline that has run. The name may be empty if the file has only one.
func openRecord(ctx context.Context, config *Config, name string) (*record, error) {
	chosen, err := config.chooseOne(name)
	if err != nil {
		return nil, err
	}
	r := &record{config: config, inFile: chosen}
	if r.lake, err = lake.OpenExisting(ctx, config.Lake); err != nil {
		return nil, err
	}
	if err = r.reload(ctx); err == nil && r.log.Head().Number == 0 {
		err = &cdc.Problem{Cause: fmt.Sprintf("pipeline %s has never run", r.inFile.Name), Remedy: "start it with `weir run`", Permanent: true, Err: errNeverRan}
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *record) close() { _ = r.lake.Close() } // What was written is durable.

func (r *record) reload(ctx context.Context) (err error) {
	if r.log, err = lineage.Open(ctx, r.lake, r.inFile.Name); err == nil {
		r.register, err = r.log.Register()
	}
	return err
}

func (r *record) current() lineage.Version {
	version, _ := r.register.At(r.log.Head().Number)
	return version
}

// order has the pipeline's worker, or else a stand-in, carry an order out. It returns the
// checkpoint that did, and leaves the record at or after that.
func (r *record) order(ctx context.Context, kind cdc.RequestKind, cause string, order mailbox.Order) (*lineage.Checkpoint, error) {
	name := r.inFile.Name
	box := mailbox.Open(r.lake, name)
	request, err := box.Place(kind, cause, order)
	if err != nil {
		return nil, err
	}
	// An order that nobody waits for must not surprise somebody later.
	defer func() { _ = box.Remove(request.ID) }()
	var standInErr error
	r.ownerSeen = time.Now()
	for {
		if err := r.reload(ctx); err != nil {
			return nil, errors.Join(err, standInErr)
		}
		if checkpoint, served := r.register.Served[request.ID]; served {
			return r.log.At(ctx, checkpoint)
		}
		refused, problem, err := worker.FetchAnswer(r.lake, name, request.ID)
		switch {
		case refused:
			return nil, &cdc.Problem{Cause: problem, Permanent: true, Err: errRefused}
		case err != nil || standInErr != nil:
			return nil, errors.Join(err, standInErr)
		}
		if standInErr = r.waitOrStandIn(ctx); ctx.Err() != nil {
			return nil, &cdc.Problem{Cause: "stopped waiting, and withdrew the request unless the node had begun it", Remedy: "`weir pipeline history` shows what happened", Err: ctx.Err()}
		}
	}
}

func (r *record) waitOrStandIn(ctx context.Context) error {
	running, err := r.log.Head().OwnerRuns(r.lake)
	if running {
		r.ownerSeen = time.Now()
	}
	// A cluster gets the time to find another owner, which has the key index at hand.
	if err == nil && !running && (isRemoved(r.log.Head()) || time.Since(r.ownerSeen) >= 2*r.config.Cluster.FailoverAfter) {
		before := r.log.Head().Number
		if err = r.standIn(ctx); !errors.Is(err, worker.ErrBusy) && !errors.Is(err, lineage.ErrFenced) {
			return err
		}
		// On a disk, the lock of a node that is just starting is all that can be in the way.
		if r.lake.Local() || r.reload(ctx) == nil && r.log.Head().Number != before {
			err = nil
		}
	}
	pause(ctx, waitPoll)
	return err
}

// standIn leaves data_dir alone, so that a node can start meanwhile and stand by.
func (r *record) standIn(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "weir-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	index, err := lake.OpenIndex(scratch)
	if err != nil {
		return err
	}
	defer index.Close()
	l := r.config.rulesLoader()
	l.withSources = false
	return worker.New(worker.Config{
		Pipeline: r.inFile.Name, Cluster: uuid.NewString(), Node: "a command", TakeoverAfter: r.inFile.TakeoverAfter, UntilCaughtUp: true,
		Maintenance: r.inFile.Maintenance.forWorker(), Lake: r.lake, Index: index, Logger: slog.New(slog.DiscardHandler),
		MayFollow: mayFollow, Seek: moveBookmark,
		Build: func(spec json.RawMessage, _ bool) (worker.Logic, error) {
			version, err := l.otherVersion(r.inFile, spec)
			if err != nil {
				return worker.Logic{}, err
			}
			return version.logicWithoutSource()
		},
	}).Run(ctx)
}
