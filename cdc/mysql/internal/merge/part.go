package merge

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
)

// part is the sink of one source. Its flags are guarded by its run's lock.
type part struct {
	run  *run
	name string
	due  chan struct{}
	standing

	// delivered says that the next cut must wait for it, and expected that it may as well.
	delivered, expected          bool
	arrived, connected, caughtUp bool
}

func (p *part) askForCut() {
	select {
	case p.due <- struct{}{}:
	default:
	}
}

func (p *part) Due() <-chan struct{} { return p.due }

func (p *part) qualified(batch *cdc.Batch) *cdc.Batch {
	renamed := *batch
	renamed.Table = Qualify(p.name, batch.Table)
	return &renamed
}

func (p *part) Decide(decision cdc.Decision) {
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	i, known := slices.BinarySearchFunc(p.tables, decision.Table, cdc.TableName.Compare)
	switch gone := decision.Kind == cdc.TableDropped || decision.Kind == cdc.TableUnfollowed; {
	case known && gone:
		p.tables, p.run.encoded.state = slices.Delete(p.tables, i, i+1), nil
	case !known && !gone && decision.Table != cdc.TableName{}:
		p.tables, p.run.encoded.state = slices.Insert(p.tables, i, decision.Table), nil
	}
	decision.Table, decision.From, p.delivered = Qualify(p.name, decision.Table), Qualify(p.name, decision.From), true
	p.run.sink.Decide(decision)
}

func (p *part) Append(ctx context.Context, changes *cdc.Batch) error {
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	p.delivered = true
	return p.run.sink.Append(ctx, p.qualified(changes))
}

func (p *part) Stage(ctx context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	return p.run.sink.Stage(ctx, p.qualified(rows))
}

func (p *part) Report(table cdc.TableName, progress cdc.ReadProgress) {
	p.run.sink.Report(Qualify(p.name, table), progress)
}

func (p *part) Pin(ctx context.Context, table cdc.TableName) (string, error) {
	lookback, able := p.run.sink.(cdc.Lookback)
	if !able {
		return "", cdc.ErrUnavailable
	}
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	return lookback.Pin(ctx, Qualify(p.name, table))
}

func (p *part) ReadPinned(ctx context.Context, table cdc.TableName, pin string, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	lookback, able := p.run.sink.(cdc.Lookback)
	if !able {
		return cdc.ErrUnavailable
	}
	return lookback.ReadPinned(ctx, Qualify(p.name, table), pin, schema, visit)
}

// Recall holds the lock while it visits, so visit may not deliver.
func (p *part) Recall(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	lookback, able := p.run.sink.(cdc.Lookback)
	if !able {
		return cdc.ErrUnavailable
	}
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	return lookback.Recall(ctx, Qualify(p.name, table), schema, visit)
}

func (p *part) Conceals(table cdc.TableName, column cdc.Column) bool {
	door, is := p.run.sink.(cdc.Door)
	return is && door.Conceals(Qualify(p.name, table), column)
}

func (p *part) KeepsDeleted(table cdc.TableName) bool {
	door, is := p.run.sink.(cdc.Door)
	return is && door.KeepsDeleted(Qualify(p.name, table))
}
