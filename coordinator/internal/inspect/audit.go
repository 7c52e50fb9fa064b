package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

// Audit judges the tables that have rows which the rules about other rows have not seen, where it can. It comes
// just before a cut. A table comes after those that it refers to, since their audits may remove rows.
func (in *Inspector) Audit(ctx context.Context) error {
	seen := map[cdc.TableName]bool{}
	var visit func(name cdc.TableName) error
	visit = func(name cdc.TableName) error {
		in.mu.Lock()
		t := in.tables[name]
		due := t != nil && !seen[name] && in.mayAudit(t)
		in.mu.Unlock()
		if seen[name] = true; !due {
			return nil
		}
		for _, rule := range t.Rules {
			if other, refers := referredBy(rule); refers {
				if err := visit(other); err != nil {
					return err
				}
			}
		}
		return in.audit(ctx, t)
	}
	in.mu.Lock()
	all := in.sorted()
	in.mu.Unlock()
	for _, t := range all {
		if err := visit(t.name); err != nil {
			return err
		}
	}
	return nil
}

// mayAudit reports whether an audit is due, and all that it takes is whole. The lock is held.
func (in *Inspector) mayAudit(t *table) bool {
	if !t.Unjudged || in.schemas[t.name] == nil || in.flows[t.name] != (flow{}) || in.unreadable[t.name] {
		return false
	}
	b := in.bind(t, in.schemas[t.name])
	for i, rule := range t.Rules {
		other, refers := referredBy(rule)
		if refers && (in.schemas[other] != nil && (in.flows[other] != flow{} || in.unreadable[other]) || in.awaitsTable(b, i)) {
			return false
		}
	}
	return true
}

func (in *Inspector) audit(ctx context.Context, t *table) error {
	if err := errors.Join(in.survey(), in.index.Drop(t.name)); err != nil {
		return err
	}
	schema := in.schemaOf(t.name)
	in.mu.Lock()
	contract := in.bind(t, schema).Only(func(rule int) bool { return t.Rules[rule].Relates() }).ForWholeTable()
	in.mu.Unlock()
	var growing []contracts.Projection
	for _, p := range contract.Projections() {
		if p.Use == contracts.ForUnique {
			growing = append(growing, p)
		} else if ready, err := in.build(ctx, p.Table, p); !ready {
			return err
		}
	}
	for _, p := range growing {
		if err := in.index.Begin(p); err != nil {
			return err
		}
	}
	done, expelled := true, false
	var err error
	if contract.Projections() != nil {
		done, err = in.read(ctx, Query{Table: t.name, Whole: schema, Wanted: schema}, func(rows *cdc.Batch) error {
			some, err := in.auditRows(ctx, t, contract, rows, growing)
			expelled = expelled || some
			return err
		})
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	t.Unjudged, in.outdated[t.name] = !done, expelled
	return err
}

// auditRows reports whether it has expelled any.
func (in *Inspector) auditRows(ctx context.Context, t *table, contract *contracts.Declared, rows *cdc.Batch, growing []contracts.Projection) (bool, error) {
	verdict, err := contract.Check(ctx, rows, in.index)
	if err != nil {
		return false, err
	}
	// A stream's letter has to be the record that came in, and a history keeps its rows. Then the rule holds the table.
	var out []int32
	if !in.streams(t.name) && !rows.Schema.AppendOnly {
		out = verdict.Quarantined
	}
	in.mu.Lock()
	for _, broken := range verdict.Violations {
		broken.Rows = slices.DeleteFunc(slices.Clone(broken.Rows), func(row int32) bool {
			_, found := slices.BinarySearch(out, row)
			return found
		})
		if len(broken.Rows) > 0 {
			t.count(rows, broken)
		}
	}
	in.mu.Unlock()
	if err := in.index.Apply(rows, growing...); err != nil || len(out) == 0 {
		return false, err
	}
	removal, err := in.options.Expel(ctx, rows, rejectionsOf(verdict))
	if err != nil {
		return false, err
	}
	return true, in.index.Apply(removal, growing...)
}
