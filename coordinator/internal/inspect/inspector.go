package inspect

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lineage"
)

// Options say where an inspector starts, and what it can use.
type Options struct {
	State   []byte
	Schemas map[cdc.TableName]*cdc.Schema
	Tables  map[cdc.TableName]lineage.TableState
	// Rows visits exactly those that a table has after all that was watched. Without it, no rule about other rows is applied.
	// The error may be [cdc.ErrUnavailable].
	Rows func(ctx context.Context, query Query, visit func(*cdc.Batch) error) error
	// Expel takes rows that an audit has rejected out of their table, and returns that change.
	Expel func(ctx context.Context, rows *cdc.Batch, rejections []transform.Rejection) (*cdc.Batch, error)
	// Impossible may be nil.
	Impossible func(*cdc.Batch) []contracts.Outlier
	// Replays says that the batches are from another time. They bring their schemas, and other tables are taken as they are now.
	Replays bool
	// Calm is how long rows have to keep to a rule for its breach to end.
	Calm    time.Duration
	Scratch string
}

// Query asks for some columns of a table's rows.
type Query struct {
	Table         cdc.TableName
	Whole, Wanted *cdc.Schema
	// ForOthers says that they are for the references of other tables.
	ForOthers bool
}

// Inspector is for one run of a source. One goroutine uses it, but for the rows that were read.
type Inspector struct {
	program *Program
	options Options
	index   *contracts.Index
	// wanted has the projections that rules read, and unreadable the tables that have none until the next cut.
	wanted     map[cdc.TableName][]contracts.Projection
	unreadable map[cdc.TableName]bool
	// caughtUp says that the source has once been so.
	caughtUp atomic.Bool

	// mu guards these, and all in a table.
	mu      sync.Mutex
	schemas map[cdc.TableName]*cdc.Schema
	tables  map[cdc.TableName]*table
	flows   map[cdc.TableName]flow
	// outdated are the tables whose projections have to go, and surveyed says that wanted is up to date.
	outdated map[cdc.TableName]bool
	surveyed bool
}

// flow is how far a table is from its source.
type flow struct {
	stale bool
	// reading lasts until the cut that ends the read.
	reading bool
}

// table is one that has a contract, or has had one.
type table struct {
	name cdc.TableName
	Contract
	memory
	bound *binding
	// tallies has the rules that were broken in this cut, and judged says that it had rows.
	tallies map[int]*tally
	judged  bool
}

// binding is a contract under the schemas that it takes.
type binding struct {
	*contracts.Declared
	schemas map[cdc.TableName]*cdc.Schema
	// fingerprint is that of the rules and the steps.
	fingerprint string
}

// Inspect returns an inspector that has to be closed. With an error, it has no memory.
func (p *Program) Inspect(options Options) (*Inspector, error) {
	in := &Inspector{
		program: p, options: options, index: contracts.NewIndex(options.Scratch), flows: map[cdc.TableName]flow{},
		outdated: map[cdc.TableName]bool{}, unreadable: map[cdc.TableName]bool{}, schemas: map[cdc.TableName]*cdc.Schema{}, tables: map[cdc.TableName]*table{},
	}
	maps.Copy(in.schemas, options.Schemas)
	memories, err := decodeState(options.State)
	for name, m := range memories {
		in.tables[name] = &table{name: name, Contract: p.Of(name), memory: *m}
	}
	for name, state := range options.Tables {
		if state.Stale.Cause != "" && (memories[name] == nil || !memories[name].Withheld) {
			in.flows[name] = flow{stale: true, reading: true}
		}
	}
	for name, schema := range in.schemas {
		if t := in.table(name); t != nil {
			in.bind(t, schema)
		}
	}
	return in, err
}

// Close deletes its scratch files.
func (in *Inspector) Close() { in.index.Close() }

// table returns nil for one without a contract. The lock is held.
func (in *Inspector) table(name cdc.TableName) *table {
	if in.tables[name] == nil && name.Namespace != lineage.Namespace {
		if contract := in.program.Of(name); len(contract.Rules) > 0 || contract.Impossible {
			in.tables[name] = &table{name: name, Contract: contract}
		}
	}
	return in.tables[name]
}

// bind returns a table's contract for rows of a schema. The lock is held.
func (in *Inspector) bind(t *table, schema *cdc.Schema) *binding {
	if t.bound != nil && t.bound.holds(t.name, schema, in.schemas) {
		return t.bound
	}
	b := &binding{schemas: map[cdc.TableName]*cdc.Schema{}}
	for _, rule := range t.Rules {
		if other, refers := referredBy(rule); refers {
			b.schemas[other] = in.schemas[other]
		}
	}
	b.schemas[t.name] = schema
	if b.fingerprint = digestOf(t.Config, t.Steps); t.For != b.fingerprint {
		t.Names, t.For = nil, ""
	}
	b.Declared, _ = contracts.Declare(t.Config, t.name, b.schemas, t.Names) // The rules were validated when they were loaded.
	for _, fault := range b.Unfit {
		if in.failsAll(t, fault) {
			b.FailAll(fault.Rule)
		}
	}
	// A reader may be late with rows of an earlier schema.
	if !schema.Equal(in.schemas[t.name]) {
		return b
	}
	if t.bound = b; t.For != "" {
		t.Names = b.Names
	}
	return b
}

// failsAll is for a stream, which cannot wait: a field that no record has had is null, and one of another type is wrong.
func (in *Inspector) failsAll(t *table, fault *contracts.Fault) bool {
	return in.program.streams(in.schemas[t.name]) && (!fault.Absent || t.Rules[fault.Rule].Required != "")
}

func (b *binding) holds(name cdc.TableName, own *cdc.Schema, all map[cdc.TableName]*cdc.Schema) bool {
	for other, then := range b.schemas {
		now := all[other]
		if other == name {
			now = own
		}
		if now != then && !now.Equal(then) {
			return false
		}
	}
	return true
}

// setSchema takes nil for a table that is gone. The lock is held.
func (in *Inspector) setSchema(name cdc.TableName, schema *cdc.Schema) {
	old := in.schemas[name]
	if old == schema || old.Equal(schema) {
		return
	}
	if old != nil && (schema == nil || !slices.Equal(old.Key, schema.Key) || len(old.Key) == 0 && !old.AppendOnly || old.Grouped != schema.Grouped) {
		in.outdated[name] = true
	}
	if in.schemas[name], in.surveyed = schema, false; schema == nil {
		delete(in.schemas, name)
	} else if t := in.table(name); t != nil {
		in.bind(t, schema)
	}
}

// Decide follows a decision about a table of the lake. It reports false for one that has to be left out.
func (in *Inspector) Decide(d cdc.Decision) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if d.Schema != nil {
		in.setSchema(d.Table, d.Schema)
	}
	t, f := in.table(d.Table), in.flows[d.Table]
	if t == nil {
		t = &table{}
	}
	switch d.Kind {
	case cdc.TableCreated, cdc.TableTruncated, cdc.TableDropped, cdc.TableUnfollowed, cdc.TableReplayed, cdc.ReadBegan:
		if in.outdated[d.Table] = true; d.Shard != "" {
			return true
		}
		if d.Kind == cdc.TableDropped || d.Kind == cdc.TableUnfollowed {
			in.setSchema(d.Table, nil)
		}
		f = flow{stale: d.Kind == cdc.ReadBegan, reading: d.Kind == cdc.ReadBegan}
		t.startAfresh()
	case cdc.TableStale, cdc.ReadBlocked:
		f.stale, t.Withheld = true, false
	case cdc.ReadEnded:
		f.stale, t.Withheld = false, t.Unjudged && t.isStrict()
	default:
		return true
	}
	in.flows[d.Table] = f
	return !t.Withheld
}

func (t *table) startAfresh() {
	t.Unjudged, t.Withheld, t.tallies = false, false, nil
	for _, open := range t.Breaches {
		open.Untold = true
	}
}

// isStrict reports whether an audit may find rows that must not be published.
func (t *table) isStrict() bool {
	return slices.ContainsFunc(t.Rules, func(rule contracts.Rule) bool { return rule.Relates() && isStrict(rule) })
}

func isStrict(rule contracts.Rule) bool {
	return rule.Action == contracts.Quarantine || rule.Action == contracts.Hold
}
