package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// ApplyOptions says how [Apply] has a version take over.
type ApplyOptions struct {
	// Pipeline may be empty if the file has only one.
	Pipeline string
	// Message says why, for the history.
	Message string
	// Base, if set, is the start of the id of the version that has to be running, or the apply is refused.
	Base string
	// Reprocess has the rows that other steps made, made again.
	Reprocess bool
	// DropState lets the version lose state of stateful steps that it cannot use.
	DropState bool
	// Trial is how long the version has to run before it stands, or 0. In that time it is rolled back if it
	// stops committing, pauses a table, or makes dead letters of more than the share MaxDeadLetters of the rows.
	Trial          time.Duration
	MaxDeadLetters float64
}

// Switch is a change of a pipeline's version.
type Switch struct {
	Pipeline string `json:"pipeline"`
	From     string `json:"from"`
	To       string `json:"to"`
	// Checkpoint is the first of the version. It is 0 if the pipeline was at that version already.
	Checkpoint uint64 `json:"checkpoint,omitempty"`
	// Revived says that the pipeline had been removed.
	Revived bool `json:"revived,omitempty"`
	// Savepoint is the one that an apply took, or that a rollback started from.
	Savepoint string `json:"savepoint,omitempty"`
	// Replayed are the tables that were made again from the journal.
	Replayed []cdc.TableName `json:"replayed,omitempty"`
	// Reread are those that have to be read from the source again, and Kept those that cannot be made again.
	Reread []TableCause `json:"reread,omitempty"`
	Kept   []TableCause `json:"kept,omitempty"`
	// Held are those of Replayed whose new rows break their contract, and so wait for a review.
	Held []TableCause `json:"held,omitempty"`
	// State says what becomes of each piece of the stateful steps' state that is not made again.
	State []TableCause `json:"state,omitempty"`
	// OnTrial says that the version may yet be rolled back unasked.
	OnTrial bool `json:"on_trial,omitempty"`
	// Conceals says that it has no trial, since a rollback would show columns that it conceals.
	Conceals bool `json:"conceals,omitempty"`
	// Running says that a node runs the pipeline. Otherwise the version waits for `weir run`.
	Running bool `json:"running"`
}

// TableCause says why something is done with a table.
type TableCause struct {
	Table cdc.TableName `json:"table"`
	Cause string        `json:"cause"`
}

// Apply checks a pipeline of a configuration from [LoadConfig] against its tables, takes a
// savepoint, and has it take over. It needs no node, and returns once the log has the version.
// A pipeline that has never run, or is removed, is sent to the file's node if that answers.
func Apply(ctx context.Context, config *Config, options ApplyOptions) (Switch, error) {
	if !config.loader.withSources {
		return Switch{}, errors.New("coordinator.Apply needs a configuration from LoadConfig")
	}
	r, err := openRecord(ctx, config, options.Pipeline)
	if err == nil {
		defer r.close()
	}
	if errors.Is(err, errNeverRan) || errors.Is(err, lake.ErrNoLake) || err == nil && isRemoved(r.log.Head()) {
		if remote, _, silent := OwnNode(ctx, config); silent == nil {
			draft, err := ReadDraft(config.loader.path, options.Pipeline)
			if err != nil {
				return Switch{}, err
			}
			return remote.Apply(ctx, draft, options)
		}
	}
	if err != nil {
		return Switch{}, err
	}
	if err := cmp.Or(r.needInFile(), r.state().checkBase(options.Base)); err != nil {
		return Switch{}, err
	}
	return r.apply(ctx, options, config.fileID())
}

func (p pipelineState) checkBase(base string) error {
	if !strings.HasPrefix(p.Version, strings.ToLower(base)) {
		return p.stale()
	}
	return nil
}

// apply has r.inFile take over. One that is from no file was sent to the API.
func (r *record) apply(ctx context.Context, options ApplyOptions, file string) (Switch, error) {
	effects, err := r.effectsOfFile(ctx)
	if err != nil {
		return Switch{}, err
	}
	order := mailbox.Order{Version: versionOf(r.inFile.spec), Spec: string(r.inFile.spec), File: file, Sent: file == "", Reprocess: options.Reprocess, DropState: options.DropState}
	if options.Trial > 0 {
		order.Trial = &lineage.Trial{LeftMillis: options.Trial.Milliseconds(), MaxDeadLetters: options.MaxDeadLetters}
	}
	done, err := r.switchBy(ctx, cdc.Apply, options.Message, order)
	for _, effect := range effects {
		if effect.obstacle != "" && !options.Reprocess && done.Checkpoint != 0 {
			done.Reread = append(done.Reread, TableCause{effect.Name, effect.obstacle})
		}
	}
	if version, _ := r.register.At(done.Checkpoint); done.Checkpoint != 0 {
		done.Savepoint, done.Conceals = version.Savepoint, order.Trial != nil && !done.OnTrial
	}
	return done, err
}

// effectsOfFile also fails on steps that do not fit.
func (r *record) effectsOfFile(ctx context.Context) ([]effect, error) {
	running, err := r.config.withoutSource(r.lake, r.inFile, r.log.Head().Spec)
	if err != nil {
		return nil, err
	}
	if running.spec != nil {
		if err := mayFollow(running.spec, r.inFile.spec); err != nil {
			return nil, api.WithStatus(http.StatusBadRequest, err)
		}
	}
	effects, err := r.inFile.effects(ctx, r.lake, r.log.Head(), running)
	if err != nil {
		return nil, refusedIfLasting(err)
	}
	return effects, api.WithStatus(http.StatusBadRequest, cmp.Or(r.inFile.newFaults(effects, running), r.inFile.newMisfit(r.lake, r.log.Head(), running)))
}

func (r *record) switchBy(ctx context.Context, kind cdc.RequestKind, message string, order mailbox.Order) (Switch, error) {
	from, removed := r.current(), isRemoved(r.log.Head())
	order.Base = from.Checkpoint
	at, err := r.ask(ctx, kind, message, order)
	if err != nil {
		return Switch{}, err
	}
	done := Switch{Pipeline: r.inFile.Name, From: from.ID, To: at.Version, Revived: removed, OnTrial: at.Trial != nil}
	if version, _ := r.register.At(at.Number); version.Checkpoint == at.Number {
		done.Checkpoint = at.Number
	}
	for _, decision := range at.Decisions {
		switch change := at.Changes[decision.Table]; {
		case decision.Kind == cdc.TableReplayed, decision.Kind == cdc.TableCreated && change.Derived:
			done.Replayed = append(done.Replayed, decision.Table)
		case decision.Kind == cdc.TableStale:
			done.Reread = append(done.Reread, TableCause{decision.Table, decision.Cause})
		case decision.Kind == cdc.StateCarried:
			done.State = append(done.State, TableCause{decision.Table, decision.Cause})
		case decision.Kind == cdc.ChangeIgnored:
			done.Kept = append(done.Kept, TableCause{decision.Table, decision.Cause})
		}
	}
	done.Running, err = r.log.Head().OwnerRuns(r.lake)
	if err == nil && done.Running {
		err = r.awaitPublished(ctx, at.Number, done.Replayed)
	}
	for _, table := range done.Replayed {
		if breach := r.log.Head().Tables[table].Breach; breach.ID != "" {
			done.Held = append(done.Held, TableCause{table, breach.Cause})
		}
	}
	return done, err
}

// awaitPublished returns once each table shows a checkpoint or is known not to, or no node runs any more.
func (r *record) awaitPublished(ctx context.Context, checkpoint uint64, tables []cdc.TableName) error {
	for len(tables) > 0 {
		shown, _ := r.lake.Snapshot(ctx, tables[0]) // One that cannot be read shows nothing yet.
		state := r.log.Head().Tables[tables[0]]
		if shown.Checkpoint >= checkpoint || state.Cursor == 0 || state.Reread.Cause != "" || state.Breach.ID != "" || state.Upstream.Review != "" {
			tables = tables[1:]
			continue
		}
		if state.Paused.Cause != "" && r.log.Head().Number > checkpoint {
			return &cdc.Problem{Cause: fmt.Sprintf("the version has taken over, but %s is paused: %s", tables[0], state.Paused.Cause), Remedy: state.Paused.Remedy}
		}
		if running, err := r.log.Head().OwnerRuns(r.lake); err != nil || !running {
			return err
		}
		if !pause(ctx, waitPoll) {
			return ctx.Err()
		}
		if err := r.reload(ctx); err != nil {
			return err
		}
	}
	return nil
}
