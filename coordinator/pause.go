package coordinator

import (
	"context"
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Steering is what a pause, a resumption, a seek or a removal did.
type Steering struct {
	Pipeline   string `json:"pipeline"`
	Checkpoint uint64 `json:"checkpoint"`
	Position   string `json:"position,omitempty"`
	// Decisions is empty if the pipeline was already as it was asked to be.
	Decisions []cdc.Decision `json:"decisions"`
	// Pause says why the pipeline is paused now, if it is.
	Pause *lineage.Pause `json:"pause,omitempty"`
	// Running says that a node runs the pipeline.
	Running bool `json:"running"`
}

// Pause stops a pipeline's reading until [Resume], across restarts. It needs no node, and returns once the
// log has the pause. What was read before it is still published. The name may be empty if there is only one.
func Pause(ctx context.Context, config *Config, pipeline, message string) (Steering, error) {
	return steer(ctx, config, pipeline, cdc.Pause, message)
}

// Resume ends a pause. A source that still cannot go on pauses the pipeline again.
func Resume(ctx context.Context, config *Config, pipeline, message string) (Steering, error) {
	return steer(ctx, config, pipeline, cdc.Resume, message)
}

// Remove ends a pipeline until it is applied again, even if a file still has it. Its tables and its log
// stay. It needs no node.
func Remove(ctx context.Context, config *Config, pipeline, message string) (Steering, error) {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return Steering{}, err
	}
	defer r.close()
	done, err := r.steer(ctx, cdc.Remove, message, nil)
	if err == nil {
		err = config.forgetSent(r.lake, r.inFile.Name)
	}
	return done, err
}

// Seek has a Kafka pipeline go on from other offsets, and ends a pause for a gap. It needs a
// configuration from [LoadConfig] and the brokers, but no node.
func Seek(ctx context.Context, config *Config, pipeline, message string, to stream.Seek) (Steering, error) {
	if !config.loader.withSources {
		return Steering{}, errors.New("coordinator.Seek needs a configuration from LoadConfig")
	}
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return Steering{}, err
	}
	defer r.close()
	return r.seek(ctx, message, to)
}

func (r *record) seek(ctx context.Context, message string, to stream.Seek) (Steering, error) {
	return r.steer(ctx, cdc.Seek, message, func() (order mailbox.Order, err error) {
		running, err := r.config.versionAtHead(r.lake, r.log, r.inFile.Name)
		if err != nil {
			return order, err
		}
		part, err := running.seekable(to.Source)
		if err != nil {
			return order, err
		}
		var from cdc.Bookmark
		head := r.log.Head()
		for file, content := range map[lake.File]*[]byte{head.SourceState: &from.State, head.SourceProgress: &from.Progress} {
			if file != (lake.File{}) && err == nil {
				*content, err = r.lake.Get(file)
			}
		}
		if order.Base = r.current().Checkpoint; err == nil {
			order.Seek, err = part.planSeek(ctx, from, to)
		}
		return order, err
	})
}

func steer(ctx context.Context, config *Config, pipeline string, kind cdc.RequestKind, message string) (Steering, error) {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return Steering{}, err
	}
	defer r.close()
	return r.steer(ctx, kind, message, nil)
}

func (r *record) steer(ctx context.Context, kind cdc.RequestKind, message string, prepare func() (mailbox.Order, error)) (_ Steering, err error) {
	var order mailbox.Order
	if prepare != nil {
		if order, err = prepare(); err != nil {
			return Steering{}, refusedIfLasting(err)
		}
	}
	at, err := r.ask(ctx, kind, message, order)
	if err != nil {
		return Steering{}, err
	}
	done := Steering{Pipeline: r.inFile.Name, Checkpoint: at.Number, Position: at.Position.String(), Decisions: []cdc.Decision{}, Pause: at.Pause}
	for _, decision := range at.Decisions {
		if decision.Kind == cdc.PipelinePaused || decision.Kind == cdc.PipelineResumed || decision.Kind == cdc.SourceRepositioned {
			done.Decisions = append(done.Decisions, decision)
		}
	}
	done.Running, err = r.log.Head().OwnerRuns(r.lake)
	return done, err
}
