package follow

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/server"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

const (
	// Past maxDoubts rows, reading the table in order is cheaper than looking each up.
	maxDoubts = 200_000
	// rowsPerLookup keeps a statement within the memory that the optimizer has for ranges.
	rowsPerLookup = 500
)

// doubts are the rows of a table that the binlog has not told the truth about.
type doubts struct {
	cause string
	// keys holds runs of the fields of the table's key, and partial gathers more from events.
	keys    [][]arrow.Array
	partial *rows.Builder
	// references has, by foreign key, the values whose rows a cascade has touched.
	references map[string]*reference
	lookups    lookups
	// origin numbers the last event that cascaded, and several says that another did.
	origin  uint64
	several bool
}

type reference struct {
	key    tabledef.ForeignKey
	places []int
	values map[string]bool
	moved  bool
}

func (t *table) doubt(cause string) *doubts {
	if t.doubts == nil {
		t.doubts = &doubts{cause: cause, references: map[string]*reference{}}
	}
	return t.doubts
}

func (d *doubts) cascadedFrom(origin uint64) {
	d.several = d.several || d.origin != 0 && d.origin != origin
	d.origin = origin
}

func (d *doubts) refersTo(key tabledef.ForeignKey, places []int, folded string, moved bool) {
	if d.references[key.Name] == nil {
		d.references[key.Name] = &reference{key: key, places: places, values: map[string]bool{}}
	}
	r := d.references[key.Name]
	r.values[folded], r.moved = true, r.moved || moved
}

func (d *doubts) size() (rows int) {
	for _, run := range d.keys {
		rows += run[0].Len()
	}
	for _, r := range d.references {
		rows += len(r.values)
	}
	if d.partial != nil {
		rows += d.partial.Len()
	}
	return rows
}

// takePartial moves the keys that were gathered from events to the others.
func (d *doubts) takePartial(t *table) {
	if d.partial != nil && d.partial.Len() > 0 {
		d.keys = append(d.keys, pickColumns(d.partial.Take().After.Columns, t.layout.Key()))
	}
	d.partial = nil
}

// canPatch reports whether single rows of a table can be read again.
func (f *follower) canPatch(t *table) bool {
	return f.Pool != nil && t.Flowing && t.keyed() && (f.door == nil || !f.door.KeepsDeleted(t.name))
}

// doubtKeys takes an event that names its rows but does not hold them whole.
func (f *follower) doubtKeys(t *table, binding *rows.Binding, event rows.Event, cause string) {
	if t.read != nil && !t.read.Began {
		return
	}
	if f.canPatch(t) {
		d := t.doubt(cause)
		t.incomplete = true
		if d.partial == nil {
			d.partial = rows.NewBuilder(t.layout)
		}
		if d.partial.AppendKeys(binding, event, t.Definition.Key()) == nil && d.size() <= maxDoubts {
			return
		}
	}
	f.stale(t, cause)
}

// doubtRepair reports whether a request's keys can be read on their own.
func (f *follower) doubtRepair(t *table, request cdc.Request) bool {
	if !f.canPatch(t) || t.read != nil || request.Keys == nil || request.Keys.After.Len() == 0 {
		return false
	}
	var run []arrow.Array
	for _, place := range t.layout.Key() {
		column := t.Schema.Columns[place]
		i := request.Keys.Schema.Index(column.ID)
		if i < 0 || request.Keys.Schema.Columns[i].Type != column.Type {
			return false
		}
		run = append(run, request.Keys.After.Columns[i])
	}
	d := t.doubt(request.Cause)
	d.keys = append(d.keys, run)
	return d.size() <= maxDoubts
}

// lookups are conditions that each find a few rows.
type lookups struct {
	// byColumns has, for the quoted names of some columns, the distinct literals to find in them.
	byColumns map[string]map[string]bool
	count     int
}

// add takes the values of some fields in one row. It reports whether they can be spelled.
func (l *lookups) add(t *table, places []int, values []arrow.Array, row int) bool {
	var names, literals []string
	for i, place := range places {
		field := t.layout.Fields()[place]
		if field.Role != "" {
			continue
		}
		if next := i + 1; next < len(places) && t.layout.Fields()[places[next]].Role == rows.RoleKey && values[next].IsValid(row) {
			i, place = next, places[next]
		}
		literal, ok := t.layout.Literal(place, values[i], row)
		if !ok {
			return false
		}
		names, literals = append(names, server.QuoteName(field.Name)), append(literals, literal)
	}
	group, text := names[0], literals[0]
	if len(names) > 1 {
		for i := range names {
			names[i] += " = " + literals[i]
		}
		group, text = "", strings.Join(names, " AND ")
	}
	if l.byColumns == nil {
		l.byColumns = map[string]map[string]bool{}
	}
	if l.byColumns[group] == nil {
		l.byColumns[group] = map[string]bool{}
	}
	l.byColumns[group][text] = true
	l.count++
	return true
}

func (l *lookups) conditions() (conditions []string) {
	for group, set := range l.byColumns {
		texts := make([]string, 0, len(set))
		for text := range set {
			texts = append(texts, text)
		}
		slices.Sort(texts)
		for some := range slices.Chunk(texts, rowsPerLookup) {
			if group == "" {
				conditions = append(conditions, strings.Join(some, " OR "))
			} else {
				conditions = append(conditions, group+" IN ("+strings.Join(some, ", ")+")")
			}
		}
	}
	return conditions
}
