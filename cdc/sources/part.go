package sources

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/joint"
)

// part is the sink of one source.
type part struct {
	*joint.Member
	Named
	run      *run
	standing *standing
	// fromSink is the last error of a cut, which is not this source's to answer for.
	fromSink error
}

func (p *part) Decide(decision cdc.Decision) {
	r := p.run
	r.Lock()
	defer r.Unlock()
	if p.Delivered = true; r.refusal == nil {
		r.refusal = p.follow(decision)
	}
	if r.refusal == nil {
		r.sink.Decide(decision)
	}
}

// follow keeps track of the part's tables.
func (p *part) follow(d cdc.Decision) error {
	gone, had := d.Kind == cdc.TableDropped || d.Kind == cdc.TableUnfollowed, p.standing.has(d.Table)
	begun := d.Schema != nil || d.Kind == cdc.TableStale || d.Kind == cdc.ReadBlocked
	if had && !gone || !had && !begun {
		return nil
	}
	into := p.Into(d.Table)
	if err := p.rivalry(d.Table, into); err != nil && !gone {
		return err
	}
	p.run.source.mu.Lock()
	defer p.run.source.mu.Unlock()
	if p.standing.Tables[d.Table], p.run.encoded = into, (packed{}); gone {
		delete(p.standing.Tables, d.Table)
	}
	return nil
}

// rivalry refuses a table that another source has, under its own name or in the lake.
func (p *part) rivalry(table, into cdc.TableName) error {
	for _, name := range slices.Sorted(maps.Keys(p.run.standings)) {
		other := p.run.standings[name]
		if other == p.standing || !other.has(table) && !other.fills(into) {
			continue
		}
		problem := &cdc.Problem{
			Cause:  fmt.Sprintf("sources %s and %s both fill %s", min(name, p.Name), max(name, p.Name), into),
			Remedy: "leave it out of one, or give a stream another `into`; the shards of a database are the `servers` of one source", Permanent: true,
		}
		if _, there := p.run.source.named[name]; !there {
			problem.Cause = fmt.Sprintf("source %s would start %s afresh, which has the rows of the former source %s", p.Name, into, name)
			problem.Remedy = fmt.Sprintf("name the source %s again to go on from its position, or fill another table", name)
		}
		return problem
	}
	return nil
}

func (p *part) Append(ctx context.Context, changes *cdc.Batch) error {
	if changes.Table == cdc.DeadLetterTable() {
		changes = p.sign(changes)
	}
	r := p.run
	r.Lock()
	defer r.Unlock()
	if p.Delivered = true; r.refusal != nil {
		p.fromSink = r.refusal
		return r.refusal
	}
	return r.sink.Append(ctx, changes)
}

// sign notes in dead letters which source has to take them back.
func (p *part) sign(batch *cdc.Batch) *cdc.Batch {
	letters := cdc.ReadDeadLetters(batch)
	for i := range letters {
		notes := letters[i].Notes.Read()
		notes.Source = p.Name
		letters[i].Notes = notes.Encode()
	}
	return cdc.DeadLetters(letters)
}

func (p *part) Stage(ctx context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	return p.run.sink.Stage(ctx, rows)
}

func (p *part) Report(table cdc.TableName, progress cdc.ReadProgress) {
	p.run.sink.Report(table, progress)
}

// Cut is also where a source waits, since the others can cut without it there.
func (p *part) Cut(ctx context.Context, cut cdc.Cut) error {
	if p.fromSink = p.Member.Cut(ctx, cut); p.fromSink != nil {
		return p.fromSink
	}
	if p.run.releaseIfWhole(); !p.Waits {
		return nil
	}
	p.rest(true)
	defer p.rest(false)
	select {
	case <-p.run.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *part) rest(resting bool) {
	p.run.Lock()
	defer p.run.Unlock()
	p.Resting = resting
}
