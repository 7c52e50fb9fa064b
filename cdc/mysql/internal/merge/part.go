package merge

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/joint"
)

// part is the sink of one source.
type part struct {
	*joint.Member
	run *run
	// tables are those that it has told the sink of, sorted.
	tables []cdc.TableName
}

func (p *part) Cut(ctx context.Context, cut cdc.Cut) error {
	covered := map[cdc.TableName]int64{}
	for table, events := range cut.Covered {
		covered[Qualify(p.Name, table)] = events
	}
	cut.Covered = covered
	return p.Member.Cut(ctx, cut)
}

func (p *part) qualified(batch *cdc.Batch) *cdc.Batch {
	renamed := *batch
	renamed.Table = Qualify(p.Name, batch.Table)
	return &renamed
}

func (p *part) Decide(decision cdc.Decision) {
	p.run.Lock()
	defer p.run.Unlock()
	i, known := slices.BinarySearchFunc(p.tables, decision.Table, cdc.TableName.Compare)
	switch gone := decision.Kind == cdc.TableDropped || decision.Kind == cdc.TableUnfollowed; {
	case known && gone:
		p.tables, p.run.encoded.state = slices.Delete(p.tables, i, i+1), nil
	case !known && !gone && decision.Table != cdc.TableName{}:
		p.tables, p.run.encoded.state = slices.Insert(p.tables, i, decision.Table), nil
	}
	decision.Table, decision.From, p.Delivered = Qualify(p.Name, decision.Table), Qualify(p.Name, decision.From), true
	p.run.sink.Decide(decision)
}

func (p *part) Append(ctx context.Context, changes *cdc.Batch) error {
	p.run.Lock()
	defer p.run.Unlock()
	p.Delivered = true
	return p.run.sink.Append(ctx, p.qualified(changes))
}

func (p *part) Stage(ctx context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	return p.run.sink.Stage(ctx, p.qualified(rows))
}

func (p *part) Report(table cdc.TableName, progress cdc.ReadProgress) {
	p.run.sink.Report(Qualify(p.Name, table), progress)
}

func (p *part) Pin(ctx context.Context, table cdc.TableName) (string, error) {
	lookback, able := p.run.sink.(cdc.Lookback)
	if !able {
		return "", cdc.ErrUnavailable
	}
	p.run.Lock()
	defer p.run.Unlock()
	return lookback.Pin(ctx, Qualify(p.Name, table))
}

func (p *part) ReadPinned(ctx context.Context, table cdc.TableName, pin string, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	lookback, able := p.run.sink.(cdc.Lookback)
	if !able {
		return cdc.ErrUnavailable
	}
	return lookback.ReadPinned(ctx, Qualify(p.Name, table), pin, schema, visit)
}

// Recall holds the lock while it visits, so visit may not deliver.
func (p *part) Recall(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	lookback, able := p.run.sink.(cdc.Lookback)
	if !able {
		return cdc.ErrUnavailable
	}
	p.run.Lock()
	defer p.run.Unlock()
	return lookback.Recall(ctx, Qualify(p.Name, table), schema, visit)
}

func (p *part) Conceals(table cdc.TableName, column cdc.Column) bool {
	door, is := p.run.sink.(cdc.Door)
	return is && door.Conceals(Qualify(p.Name, table), column)
}

func (p *part) KeepsDeleted(table cdc.TableName) bool {
	door, is := p.run.sink.(cdc.Door)
	return is && door.KeepsDeleted(Qualify(p.Name, table))
}
