// Package relay sends the changes in a pipeline's log to its outputs, exactly once.
//
// An output follows the log from a goroutine of its own, and never holds the worker up. Its cursor is a
// record in a topic, written in the same Kafka transaction as the messages that it covers. Work
// happens in sessions: one fences every earlier producer, which settles whatever those had under way,
// and only then reads the cursor. After any error the session is dropped, so no outcome is ever guessed.
//
// What is sent follows from the cursor and the log alone. So a paused owner that wakes up
// can at worst make its successor begin another session.
package relay

import (
	"errors"
	"log/slog"
	"maps"
	"sync"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Version is what one version of a pipeline says of its outputs.
type Version struct {
	ID      string
	Outputs []output.Config
	// Declared, if set, returns how the source declares each lake table's columns as of a bookmark.
	Declared func(cdc.Bookmark) (map[cdc.TableName][]cdc.Declared, error)
	// Exposed, if set, returns the lake's tables whose rows, as of a checkpoint, hold values that the version conceals.
	Exposed func(*lake.Lake, *lineage.Checkpoint) ([]cdc.TableName, error)
	// Reads, if set, reports whether the pipeline reads a topic from the brokers of an output.
	Reads func(to output.Config, topic string) bool
}

// Relay runs the outputs of one owner of a pipeline. It is safe for concurrent use.
type Relay struct {
	Pipeline string
	Lake     *lake.Lake
	Logger   *slog.Logger
	// Scratch is a folder for what does not fit in memory.
	Scratch string
	// Note has a decision logged, and does not block.
	Note func(cdc.Decision)

	mu      sync.Mutex
	version Version
	log     *lineage.Log
	senders map[string]*sender
	running sync.WaitGroup
}

// Adopt takes effect once the log is at that version too.
func (r *Relay) Adopt(version Version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.version = version
	r.reconcile()
}

// Offer takes the log after each checkpoint. It does not block.
func (r *Relay) Offer(log *lineage.Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = log
	r.reconcile()
}

func (r *Relay) reconcile() {
	if r.log == nil || r.log.Head().Version != r.version.ID {
		return
	}
	earlier := r.senders
	r.senders = map[string]*sender{}
	for _, config := range r.version.Outputs {
		logged, known := r.log.Head().Outputs[config.Name]
		if !known {
			continue
		}
		s := earlier[config.Name]
		if s == nil || s.version.ID != r.version.ID {
			s = r.startSender(config, logged, s)
		}
		r.senders[config.Name] = s
		s.offer(r.log)
	}
	for name, s := range earlier {
		if r.senders[name] != s {
			s.cancel()
		}
	}
}

// Any reports whether the adopted version has an output.
func (r *Relay) Any() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.version.Outputs) > 0
}

// Progress returns the outputs for the checkpoint of a version that follows head.
func (r *Relay) Progress(head *lineage.Checkpoint, version string) map[string]lineage.Output {
	r.mu.Lock()
	defer r.mu.Unlock()
	if version != r.version.ID {
		return maps.Clone(head.Outputs)
	}
	outputs := map[string]lineage.Output{}
	for _, config := range r.version.Outputs {
		progress, known := head.Outputs[config.Name]
		if s := r.senders[config.Name]; !known {
			progress = lineage.Output{Since: head.Number + 1, Needs: max(head.Number, 1)}
		} else if s != nil {
			progress = s.state().Output
		}
		outputs[config.Name] = progress
	}
	return outputs
}

// CaughtUp reports whether every output has sent all that it can of the log as last offered. The
// error then says why that is not all that is due.
func (r *Relay) CaughtUp() (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var problems []error
	for _, s := range r.senders {
		state := s.state()
		if state.settled < r.log.Head().Number && !state.failed {
			return false, nil
		}
		if state.Stopped.Cause != "" {
			problems = append(problems, &cdc.Problem{Cause: state.Stopped.Cause, Remedy: state.Stopped.Remedy, Permanent: true})
		}
	}
	return true, errors.Join(problems...)
}

// Stop gives up the transactions under way. The next owner sends their messages.
func (r *Relay) Stop() {
	r.mu.Lock()
	for _, s := range r.senders {
		s.cancel()
	}
	r.mu.Unlock()
	r.running.Wait()
}
