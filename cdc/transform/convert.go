package transform

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
)

var _ cdc.Converter = (*sink)(nil)

// conversion writes the rows of a feed's tables again, as the steps left them, with some columns in another type.
type conversion struct {
	feed *feed
	// from is the shape of the rows, and pins has those of each table.
	from *shape
	pins map[cdc.TableName]string
}

// Convert only tries the values. They are written once the source has settled the schema.
func (s *sink) Convert(ctx context.Context, table cdc.TableName, replaced map[int]int) error {
	var f *feed
	heirs := maps.Clone(replaced)
	if s.locked(func() { f = s.machine.Feeds[table] }); f == nil || f.earlier == nil {
		return cdc.ErrUnavailable
	}
	maps.Copy(heirs, f.Heirs)
	err := s.tryConversion(ctx, f, heirs)
	if err == nil {
		s.locked(func() { f.Heirs, s.machine.encoded = heirs, nil })
	}
	return err
}

// tryConversion queues that of the rows which a feed had at the last cut, if they need one and all their values fit.
func (s *sink) tryConversion(ctx context.Context, f *feed, ofInputs map[int]int) (err error) {
	c := conversion{feed: f, pins: map[cdc.TableName]string{}}
	var to *shape
	lake, able := s.next.(cdc.Lookback)
	s.locked(func() { c.from, f.earlier, to, able = f.earlier, nil, f.lakeShape(), able && f.live() })
	if f.fault != nil {
		return cdc.ErrUnavailable
	} else if c.from.Schema == nil {
		return nil
	}
	heirs := c.heirsIn(to, ofInputs)
	formers := &cdc.Schema{Columns: slices.DeleteFunc(slices.Clone(c.from.Schema.Columns), func(old cdc.Column) bool { return !hasFormer(heirs, old) })}
	if len(formers.Columns) == 0 {
		return nil
	} else if !able || to.Schema.Index(cdc.ShardColumn) >= 0 {
		return cdc.ErrUnavailable
	}
	for _, table := range c.from.Tables {
		if c.pins[table], err = lake.Pin(ctx, table); err != nil {
			return err
		}
		if err := c.read(ctx, lake, table, formers, to.Schema, heirs, func(*cdc.Batch) error { return nil }); err != nil {
			return err
		}
	}
	s.conversions = append(s.conversions, c)
	return nil
}

// followSteps converts the columns of a stream's tables to which other steps give another type, since it cannot be read again.
func (s *sink) followSteps(ctx context.Context, which func(cdc.TableName) bool) error {
	var due []*feed
	s.step(func() {
		for _, f := range s.machine.Feeds {
			if !f.gone && which(f.name) && s.machine.program.Streams(f.Schema) {
				if s.machine.settle(f); f.earlier != nil && !f.input.Reset && f.earlier.Steps != f.lakeShape().Steps {
					due = append(due, f)
				}
			}
		}
	})
	slices.SortFunc(due, func(a, b *feed) int { return a.name.Compare(b.name) })
	for _, f := range due {
		if err := s.tryConversion(ctx, f, f.Heirs); errors.Is(err, cdc.ErrUnavailable) {
			s.next.Decide(cdc.Decision{
				Kind: cdc.ChangeIgnored, Table: f.name, Remedy: "apply the version with --reprocess",
				Cause: "its steps give a column another type, which is null in the old rows: " + err.Error(),
			})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// convertDue comes before a change of some tables, or before a cut of all.
func (s *sink) convertDue(ctx context.Context, which func(cdc.TableName) bool) error {
	if program := s.machine.program; !program.Stream && !program.Several {
		return nil
	}
	if err := s.followSteps(ctx, which); err != nil {
		return err
	}
	for _, c := range s.conversions {
		var to *shape
		s.locked(func() { to = c.feed.lakeShape() })
		for _, table := range c.from.Tables {
			s.next.Decide(cdc.Decision{Kind: cdc.TableStale, Table: table, Cause: "a column has another type, so its rows are written again"})
			s.next.Decide(cdc.Decision{Kind: cdc.ReadBegan, Table: table, Schema: to.Schema})
			err := c.read(ctx, s.next.(cdc.Lookback), table, c.from.Schema, to.Schema, c.heirsIn(to, c.feed.Heirs), func(rows *cdc.Batch) error {
				chunk, err := s.next.Stage(ctx, rows)
				s.converted = append(s.converted, chunk)
				return err
			})
			if err != nil {
				return err
			}
			s.next.Decide(cdc.Decision{Kind: cdc.ReadEnded, Table: table})
		}
	}
	s.conversions = nil
	return nil
}

func (c conversion) read(ctx context.Context, lake cdc.Lookback, table cdc.TableName, from, to *cdc.Schema, heirs map[int]int, visit func(*cdc.Batch) error) error {
	count := 0
	return lake.ReadPinned(ctx, table, c.pins[table], from, func(rows *cdc.Batch) (err error) {
		if count += rows.After.Len(); count > cdc.MaxRewrittenRows {
			return cdc.ErrUnavailable
		}
		if rows, err = converted(ctx, rows, to, heirs); err != nil {
			return err
		}
		return visit(rows)
	})
}

// heirsIn adds to the heirs of the inputs those of the columns that steps have made.
func (c conversion) heirsIn(to *shape, ofInputs map[int]int) map[int]int {
	heirs, formers := map[int]int{}, slices.Collect(maps.Values(ofInputs))
	maps.Copy(heirs, ofInputs)
	for _, now := range to.Schema.Columns {
		if slices.Contains(formers, to.From[now.ID]) {
			continue // The source is about to drop it.
		}
		for _, old := range c.from.Schema.Columns {
			input, had := to.From[now.ID], c.from.From[old.ID]
			if c.from.Schema.Index(now.ID) < 0 && (had != 0 && descends(ofInputs, input, had) || input+had == 0 && now.Name == old.Name) {
				heirs[now.ID] = old.ID
			}
		}
	}
	return heirs
}
