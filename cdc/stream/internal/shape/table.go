// Package shape learns the structure of a table's records, says how one differs from it, and makes Arrow batches of those that fit.
//
// A record is checked while its values are appended. Only one that does not fit at once is examined: that either
// changes the structure, or finds a [Drift] and changes nothing. So the structure depends on the records and
// their order alone. A table is for one goroutine.
package shape

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// maxRemembered bounds a table's caches of names and of writers' schemas.
const maxRemembered = 1024

// Screen says how much the rules hide of a column.
type Screen func(column string) cdc.Cover

// stored is what a table keeps from run to run.
type stored struct {
	Root       *field `json:"root"`
	NextID     int    `json:"next_id"`
	AppendOnly bool   `json:"append_only,omitempty"`
}

// Table is the structure of some records, and the changes that they have made since the last drain.
type Table struct {
	stored
	name    cdc.TableName
	options *Options
	screen  Screen

	// schema is nil while no field has a type. told is what it was at the last drain.
	schema, told *cdc.Schema
	width        int
	encoded      []byte
	doubted      []string
	unlisted     map[string]bool
	accepted     map[*cdc.Type]bool

	after, before images
	retractions   []cdc.Retraction
	nulledDates   int64
	// sealed has the changes from before the structure last changed.
	sealed []*cdc.Batch
}

// New returns a table without records. Unless it is append-only, a row is known by its key, or without one by all its values.
func New(name cdc.TableName, key []string, appendOnly bool, options *Options, screen Screen) (*Table, error) {
	t := &Table{name: name, options: options, screen: screen}
	t.stored = stored{Root: &field{Kind: cdc.Struct}, NextID: cdc.FirstColumnID, AppendOnly: appendOnly}
	for i, source := range key {
		t.Root.add(source, false).Key = i + 1
	}
	return t, t.start()
}

// Restore is the inverse of [Table.Encode], under options that may have changed.
func Restore(name cdc.TableName, encoded []byte, options *Options, screen Screen) (*Table, error) {
	t := &Table{name: name, options: options, screen: screen}
	if err := json.Unmarshal(encoded, &t.stored); err != nil {
		return nil, err
	}
	if t.Root == nil || t.Root.Kind != cdc.Struct || !t.Root.link() || !t.Root.solid() {
		return nil, errors.New("a table's fields contradict themselves")
	}
	t.told = t.buildSchema()
	return t, t.start()
}

// link sets the parents below a field, and reports whether all there is sound.
func (f *field) link() bool {
	for _, child := range f.Fields {
		if child == nil {
			return false
		}
		if child.parent = f; !child.link() {
			return false
		}
	}
	if count, fixed := map[cdc.Kind]int{cdc.List: 1, cdc.Map: 2}[f.Kind]; fixed {
		return len(f.Fields) == count
	}
	return f.Kind == "" || f.Kind == cdc.Struct || f.columnType().Arrow() != nil
}

func (t *Table) start() error {
	t.unlisted, t.accepted = map[string]bool{}, map[*cdc.Type]bool{}
	if err := t.applyOptions(); err != nil {
		return err
	}
	t.rebuild()
	return nil
}

// Encode returns the structure. It is asked for after a drain, and is the same slice until that changes.
func (t *Table) Encode() []byte {
	if t.encoded == nil {
		t.encoded, _ = json.Marshal(t.stored) // Strings and numbers always encode.
	}
	return t.encoded
}

// Schema is the same pointer until it changes, and nil while no field has a type.
func (t *Table) Schema() *cdc.Schema { return t.schema }

// Told returns the schema as of the last drain, which is nil before the first.
func (t *Table) Told() *cdc.Schema { return t.told }

func (t *Table) keyFields() []*field {
	key := slices.DeleteFunc(slices.Clone(t.Root.Fields), func(f *field) bool { return f.Key == 0 })
	slices.SortFunc(key, func(a, b *field) int { return cmp.Compare(a.Key, b.Key) })
	return key
}

func (t *Table) buildSchema() *cdc.Schema {
	schema := &cdc.Schema{Columns: t.Root.columns(), AppendOnly: t.AppendOnly, Sparse: !t.AppendOnly}
	for _, f := range t.keyFields() {
		schema.Key = append(schema.Key, f.ID)
	}
	switch {
	case len(schema.Columns) == 0:
		return nil
	case schema.Equal(t.schema):
		return t.schema
	case schema.Equal(t.told):
		return t.told
	}
	return schema
}

// rebuild follows a change of the structure.
func (t *Table) rebuild() {
	t.seal()
	t.number(t.Root)
	t.Root.walk(func(f *field) { f.standIns = t.standInsOf(f) })
	t.schema, t.width, t.encoded = t.buildSchema(), t.Root.paths(), nil
	t.after, t.before = images{table: t, root: newColumn(t.Root)}, images{table: t}
	t.doubted = nil
	for _, f := range t.Root.Fields {
		if len(f.Suspects) > 0 {
			t.doubted = append(t.doubted, f.Source)
		}
	}
}

func (t *Table) number(parent *field) {
	for _, f := range parent.Fields {
		if f.solid() {
			if f.ID == 0 {
				f.ID = t.NextID
				t.NextID++
			}
			t.number(f)
		}
	}
}

func (t *Table) isUnlisted(name string) bool {
	if !t.unlisted[name] {
		if t.screen(name) != cdc.Unlisted {
			return false
		}
		if len(t.unlisted) == maxRemembered {
			clear(t.unlisted)
		}
		if len(name) <= maxNameBytes {
			t.unlisted[strings.Clone(name)] = true
		}
	}
	return true
}

// examine changes the structure to fit a record, or else says why not.
func (t *Table) examine(row []doc.Node, declared *cdc.Type, loose bool) *Drift {
	e := &exam{Table: t, row: row, declared: declared, loose: loose, saved: map[*field]field{}, visited: map[*field]bool{}}
	if declared != nil && declared.Kind == cdc.Struct && !t.accepted[declared] {
		e.declareMembers(t.Root, *declared, 0)
	}
	e.object(t.Root, row, 0)
	if e.judgeAbsent(); e.reshaped && len(e.drift.Faults) == 0 {
		// What a list's later elements have changed has to hold for its earlier ones.
		e.lacking = 0
		e.object(t.Root, row, 0)
		e.judgeAbsent()
	}
	if e.lacking > nullsPerRecord+nullsPerNode*len(row) {
		e.fault(TooSparse, t.Root, "")
	}
	if len(e.drift.Faults) > 0 || !t.Root.solid() {
		e.undo()
		e.drift.Similarity = float64(max(t.width-e.missing, 0)) / float64(max(t.width+e.added, 1))
		return &e.drift
	}
	if t.Root.Seen == 0 {
		t.orderAs(row)
		e.reshaped = true
	}
	for f := range e.visited {
		if f.Seen < t.options.Evidence {
			f.Seen, t.encoded = f.Seen+1, nil
		}
	}
	if len(e.saved) > 0 {
		t.encoded = nil
	}
	if e.reshaped {
		t.rebuild()
	}
	if len(t.accepted) == maxRemembered {
		clear(t.accepted)
	}
	t.accepted[declared] = true
	return nil
}

// orderAs puts the columns that the options name where the first record has them.
func (t *Table) orderAs(row []doc.Node) {
	places := map[*field]int{}
	for i := 1; i < len(row); i += int(row[i].Size) + 1 {
		places[t.Root.member(row[i].Name)] = i
	}
	slices.SortStableFunc(t.Root.Fields, func(a, b *field) int { return cmp.Compare(cmp.Or(places[a], len(row)), cmp.Or(places[b], len(row))) })
}
