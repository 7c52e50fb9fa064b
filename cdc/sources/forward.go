package sources

import (
	"context"

	"github.com/weir/weir/cdc"
)

var (
	_ cdc.Lookback  = (*part)(nil)
	_ cdc.Converter = (*part)(nil)
	_ cdc.Defaults  = (*part)(nil)
	_ cdc.Door      = (*part)(nil)
	_ cdc.Screen    = (*part)(nil)
)

func (p *part) Pin(ctx context.Context, table cdc.TableName) (string, error) {
	lookback, able := p.run.sink.(cdc.Lookback)
	if !able {
		return "", cdc.ErrUnavailable
	}
	p.run.Lock()
	defer p.run.Unlock()
	return lookback.Pin(ctx, table)
}

func (p *part) ReadPinned(ctx context.Context, table cdc.TableName, pin string, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	if lookback, able := p.run.sink.(cdc.Lookback); able {
		return lookback.ReadPinned(ctx, table, pin, schema, visit)
	}
	return cdc.ErrUnavailable
}

// Recall holds the lock while it visits, so visit may not deliver.
func (p *part) Recall(ctx context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	lookback, able := p.run.sink.(cdc.Lookback)
	if !able {
		return cdc.ErrUnavailable
	}
	p.run.Lock()
	defer p.run.Unlock()
	return lookback.Recall(ctx, table, schema, visit)
}

func (p *part) Convert(ctx context.Context, table cdc.TableName, replaced map[int]int) error {
	converter, able := p.run.sink.(cdc.Converter)
	if !able {
		return cdc.ErrUnavailable
	}
	p.run.Lock()
	defer p.run.Unlock()
	return converter.Convert(ctx, table, replaced)
}

func (p *part) TakesDefaults(table cdc.TableName) bool {
	defaults, able := p.run.sink.(cdc.Defaults)
	p.run.Lock()
	defer p.run.Unlock()
	return able && defaults.TakesDefaults(table)
}

func (p *part) Conceals(table cdc.TableName, column cdc.Column) bool {
	door, is := p.run.sink.(cdc.Door)
	return is && door.Conceals(table, column)
}

func (p *part) KeepsDeleted(table cdc.TableName) bool {
	door, is := p.run.sink.(cdc.Door)
	return is && door.KeepsDeleted(table)
}

func (p *part) Screens() bool {
	screen, is := p.run.sink.(cdc.Screen)
	return is && screen.Screens()
}

func (p *part) Cover(table cdc.TableName, column string) cdc.Cover {
	if screen, is := p.run.sink.(cdc.Screen); is {
		return screen.Cover(table, column)
	}
	return cdc.Shown
}

func (p *part) Misses(table cdc.TableName, columns []string) bool {
	screen, is := p.run.sink.(cdc.Screen)
	return is && screen.Misses(table, columns)
}

func (p *part) Digest(text string) string {
	if screen, is := p.run.sink.(cdc.Screen); is {
		return screen.Digest(text)
	}
	return ""
}

func (p *part) Into(table cdc.TableName) cdc.TableName {
	if screen, is := p.run.sink.(cdc.Screen); is {
		return screen.Into(table)
	}
	return table
}
