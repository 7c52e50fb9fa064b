package inspect

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

// A projection is built from the lake when it is first needed, and then follows the table's changes until the run ends.

// survey finds the projections that the rules read, and drops those that are no longer right.
func (in *Inspector) survey() (err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.surveyed {
		wanted := map[cdc.TableName][]contracts.Projection{}
		for _, t := range in.sorted() {
			if in.schemas[t.name] == nil {
				continue
			}
			for _, p := range in.bind(t, in.schemas[t.name]).Projections() {
				if !slices.ContainsFunc(wanted[p.Table], func(other contracts.Projection) bool { return reflect.DeepEqual(p, other) }) {
					wanted[p.Table] = append(wanted[p.Table], p)
				}
			}
		}
		for name, before := range in.wanted {
			in.outdated[name] = in.outdated[name] || !reflect.DeepEqual(before, wanted[name])
		}
		in.wanted, in.surveyed = wanted, true
	}
	for name, outdated := range in.outdated {
		if outdated {
			err = errors.Join(err, in.index.Drop(name))
		}
	}
	clear(in.outdated)
	return err
}

func (in *Inspector) flowOf(name cdc.TableName) flow {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.flows[name]
}

func (in *Inspector) streams(name cdc.TableName) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.program.streams(in.schemas[name])
}

// prepare reports whether a table's changes can be looked up in a projection, and whether that may lack rows which the source has.
func (in *Inspector) prepare(ctx context.Context, own cdc.TableName, p contracts.Projection) (ready, doubtful bool, err error) {
	if err := in.survey(); err != nil || in.flowOf(own).reading {
		return false, false, err
	}
	ready, err = in.build(ctx, p.Table, p)
	return ready, p.Use == contracts.ForOthers && (in.flowOf(p.Table).stale || in.options.Replays && !in.streams(p.Table)), err
}

// follow keeps a table's projections up to date. They are built before its first change, since
// a value that leaves with that may be referred to in the same cut.
func (in *Inspector) follow(ctx context.Context, changes *cdc.Batch) error {
	if in.options.Rows == nil {
		return nil
	}
	if err := in.survey(); err != nil {
		return err
	}
	wanted := in.wanted[changes.Table]
	if in.options.Replays {
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(p contracts.Projection) bool { return p.Use == contracts.ForOthers })
	}
	if len(wanted) == 0 {
		return nil
	}
	if ready, err := in.build(ctx, changes.Table, wanted...); !ready {
		return errors.Join(err, in.index.Drop(changes.Table))
	}
	return in.index.Apply(changes, wanted...)
}

// build reports whether the index has some projections of a table now.
func (in *Inspector) build(ctx context.Context, name cdc.TableName, all ...contracts.Projection) (bool, error) {
	whole := in.schemaOf(name)
	if whole == nil || in.flowOf(name).reading || in.unreadable[name] {
		return false, nil
	}
	lacking := slices.DeleteFunc(slices.Clone(all), in.index.Has)
	if len(lacking) == 0 {
		return true, nil
	}
	wanted, ids := *whole, append(slices.Clone(whole.Key), cdc.DeletedColumn)
	for _, p := range lacking {
		if err := in.index.Begin(p); err != nil {
			return false, err
		}
		ids = append(ids, p.Columns...)
	}
	if len(whole.Key) > 0 || whole.AppendOnly {
		wanted.Columns = slices.DeleteFunc(slices.Clone(whole.Columns), func(c cdc.Column) bool { return !slices.Contains(ids, c.ID) })
	}
	query := Query{Table: name, Whole: whole, Wanted: &wanted, ForOthers: lacking[0].Use == contracts.ForOthers}
	return in.read(ctx, query, func(rows *cdc.Batch) error { return in.index.Apply(rows, lacking...) })
}

// read reports false if the lake cannot give the rows for now.
func (in *Inspector) read(ctx context.Context, query Query, visit func(*cdc.Batch) error) (bool, error) {
	err := in.options.Rows(ctx, query, visit)
	if errors.Is(err, cdc.ErrUnavailable) {
		in.unreadable[query.Table] = true
		return false, in.index.Drop(query.Table)
	}
	return err == nil, err
}

func (in *Inspector) schemaOf(name cdc.TableName) *cdc.Schema {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.schemas[name]
}
