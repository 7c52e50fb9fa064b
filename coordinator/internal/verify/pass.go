package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

// cutInterval is how soon a pass notices that it is over.
const cutInterval = 250 * time.Millisecond

var errPassOver = errors.New("the pass is over")

// idleSink takes everything and keeps nothing.
type idleSink struct{}

func (idleSink) Decide(cdc.Decision)                                  {}
func (idleSink) Append(context.Context, *cdc.Batch) error             { return nil }
func (idleSink) Stage(context.Context, *cdc.Batch) (cdc.Chunk, error) { return nil, nil }
func (idleSink) Report(cdc.TableName, cdc.ReadProgress)               {}
func (idleSink) Cut(context.Context, cdc.Cut) error                   { return nil }
func (idleSink) Due() <-chan struct{}                                 { return nil }

func (idleSink) Pin(context.Context, cdc.TableName) (string, error) { return "", cdc.ErrUnavailable }

func (idleSink) ReadPinned(context.Context, cdc.TableName, string, *cdc.Schema, func(*cdc.Batch) error) error {
	return cdc.ErrUnavailable
}

func (idleSink) Recall(context.Context, cdc.TableName, *cdc.Schema, func(*cdc.Batch) error) error {
	return nil
}

// pass is one run of a private source from the baseline, and what its sinks share. They are given feeds.
type pass struct {
	idleSink
	*attempt
	due  chan struct{}
	stop context.CancelCauseFunc
	// causes has why each table last went stale.
	causes map[cdc.TableName]string
}

func (p *pass) Due() <-chan struct{} { return p.due }

// run follows some of the source's tables, and has the first few read, until the sink ends it.
func (p *pass) run(ctx context.Context, sink cdc.Sink, read, followed []cdc.TableName) error {
	source, err := p.source(append(read[:len(read):len(read)], followed...))
	if err != nil {
		return err
	}
	// Asked below the rules, the shards of a table are read without the table starting afresh.
	for _, table := range read {
		source.Request(cdc.Request{Kind: cdc.Reread, Table: table, Cause: "it is being verified"})
	}
	if source, err = rules.Wrap(source, p.Rules); err != nil {
		return err
	}
	p.due, p.causes = make(chan struct{}, 1), map[cdc.TableName]string{}
	ctx, p.stop = context.WithCancelCause(ctx)
	defer p.stop(nil)
	go p.askForCuts(ctx)
	err = source.Run(ctx, p.base.bookmark, sink)
	if err = cmp.Or(context.Cause(ctx), err); errors.Is(err, errPassOver) {
		return nil
	}
	return err
}

func (p *pass) askForCuts(ctx context.Context) {
	for ticks := time.Tick(cutInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		select {
		case p.due <- struct{}{}:
		default:
		}
	}
}

// check ends the pass at a decision after which rows cannot be compared. Going stale is
// none: that may be over as soon as the binlog has reached some rows that were looked up.
func (p *pass) check(d cdc.Decision) {
	cause := cmp.Or(d.Cause, p.causes[d.Table], strings.ReplaceAll(string(d.Kind), "_", " "))
	switch d.Kind {
	case cdc.TableStale:
		p.causes[d.Table] = d.Cause
	case cdc.ReadBlocked:
		p.stop(&doubtError{cause: fmt.Sprintf("%s: %s", d.Table, cause), remedy: remedyOfBlock(d)})
	case cdc.ReadBegan:
		p.upset(d.Table, cause)
	case cdc.TableCreated, cdc.TableTruncated, cdc.TableDropped, cdc.TableUnfollowed, cdc.TableHeld, cdc.ChangeIgnored:
		if d.Table == p.feed.name {
			p.upset(d.Table, cause)
		}
	case cdc.TableAltered:
		if d.Table == p.feed.name && !sameShape(d.Schema, p.feed.schema) {
			p.upset(d.Table, cause)
		}
	default:
	}
}

// remedyOfBlock offers no review of the private source's, which nobody can answer.
func remedyOfBlock(d cdc.Decision) string {
	if d.Review != "" {
		return catchUp
	}
	return d.Remedy
}

func (p *pass) upset(table cdc.TableName, cause string) {
	p.stop(&doubtError{cause: fmt.Sprintf("%s changed in a way that cannot be followed row by row (%s)", table, cause), remedy: catchUp})
}

// made returns what the feed's rows are in the table. It ends the pass if they are not of the baseline's shape.
func (p *pass) made(ctx context.Context, rows *cdc.Batch) (*cdc.Batch, error) {
	if sameShape(rows.Schema, p.feed.schema) {
		return p.feed.make(ctx, rows, p.held.schema)
	}
	p.upset(p.feed.name, "its columns are no longer those of the lake")
	return nil, errPassOver
}

func (p *pass) tallyChanges(ctx context.Context, events *cdc.Batch) error {
	changes, err := p.made(ctx, events)
	if err == nil {
		err = p.tally.addChanges(ctx, changes)
	}
	return p.endAt(ctx, err)
}

// endAt ends the pass at an error of its own, after which the source would try again for ever.
func (p *pass) endAt(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		p.stop(err)
	}
	return err
}
