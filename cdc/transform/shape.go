package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// keyPrefix starts the name under which a key column stays when a step changes or drops it.
// So a row has the same key after any steps, and a delete needs no more than that key.
const keyPrefix = cdc.ReservedPrefix + "key_"

// reshaper gives the columns that steps make their field ids, so that the lake's rows keep all that they can.
type reshaper struct {
	state *state
	input *cdc.Schema
	old   *shape
	next  *shape
	// taken holds the ids that next has.
	taken map[int]bool
}

// reshape returns the shape that follows old, and the columns of its rows.
func (s *state) reshape(f *feed, old *shape, fingerprint string, plan *steps.Plan) (*shape, []steps.Column) {
	input := f.Schema
	keyed := len(input.Key) > 0 && !input.AppendOnly
	next := &shape{
		Steps: fingerprint, Number: old.Number, Names: plan.Names, Tables: plan.Routes, From: map[int]int{}, Seen: old.Seen,
		Schema: &cdc.Schema{Key: input.Key, Partial: input.Partial, AppendOnly: input.AppendOnly, Grouped: keyed && plan.Explodes},
	}
	// A before image without a key is not screened, since the verdict on its row may have been another.
	next.Schema.Sparse = keyed || (input.Sparse || isScreened(fingerprint)) && !input.AppendOnly
	if next.Tables == nil {
		next.Tables = []cdc.TableName{f.name}
	}
	if fingerprint != old.Steps {
		next.Number = s.newID()
	}
	columns := withKey(plan.Columns, input)
	r := reshaper{state: s, input: input, old: old, next: next, taken: map[int]bool{}}
	r.identify(columns)
	for _, column := range input.Columns {
		next.Seen = max(next.Seen, column.ID)
		if i := next.Schema.Index(column.ID); i < 0 || !columns[i].Same || columns[i].From != column.ID {
			next.Changed = append(next.Changed, column.ID)
		}
	}
	return next, columns
}

func withKey(made []steps.Column, input *cdc.Schema) []steps.Column {
	columns := slices.Clone(made)
	for _, id := range input.Key {
		if !slices.ContainsFunc(made, func(c steps.Column) bool { return c.From == id && c.Same }) {
			key := input.Columns[input.Index(id)]
			columns = append(columns, steps.Column{Name: keyPrefix + key.Name, Type: key.Type, From: id, Same: true})
		}
	}
	return columns
}

func (r reshaper) identify(columns []steps.Column) {
	var before []cdc.Column
	if r.old.Schema != nil {
		before = r.old.Schema.Columns
	}
	otherSteps := r.next.Steps != r.old.Steps
	out := make([]cdc.Column, len(columns))
	// The surest claims to an id come first.
	for _, find := range []func(steps.Column) (cdc.Column, bool){
		func(c steps.Column) (cdc.Column, bool) {
			own := c.From != 0 && c.From < cdc.FirstColumnID
			return r.inputOf(c), c.Same && (own || slices.Contains(r.input.Key, c.From))
		},
		func(c steps.Column) (cdc.Column, bool) {
			return r.first(before, func(old cdc.Column) bool { return c.From != 0 && r.old.From[old.ID] == c.From })
		},
		func(c steps.Column) (cdc.Column, bool) {
			// A source that drops a column and adds one of its name means a new one.
			return r.first(before, func(old cdc.Column) bool { return old.Name == c.Name && (otherSteps || c.From == 0) })
		},
		func(c steps.Column) (cdc.Column, bool) { return r.inputOf(c), c.From > r.old.Seen && !r.taken[c.From] },
	} {
		for i, column := range columns {
			if old, found := find(column); found && out[i].ID == 0 {
				out[i] = r.inherit(column, old)
			}
		}
	}
	for i, column := range columns {
		if out[i].ID == 0 {
			out[i] = cdc.Column{ID: r.state.newID(), Name: column.Name, Type: r.number(column.Type, cdc.Type{})}
		}
		if column.From != 0 {
			r.next.From[out[i].ID] = column.From
		}
	}
	r.next.Schema.Columns = out
}

func (r reshaper) inputOf(c steps.Column) cdc.Column {
	if i := r.input.Index(c.From); i >= 0 {
		return r.input.Columns[i]
	}
	return cdc.Column{}
}

func (r reshaper) first(columns []cdc.Column, fits func(cdc.Column) bool) (cdc.Column, bool) {
	i := slices.IndexFunc(columns, func(c cdc.Column) bool { return !r.taken[c.ID] && fits(c) })
	if i < 0 {
		return cdc.Column{}, false
	}
	return columns[i], true
}

// inherit returns a column in the place of an old one, or the zero value if the old rows could not be read as it.
func (r reshaper) inherit(column steps.Column, old cdc.Column) cdc.Column {
	t := column.Type
	if !column.Same || column.From != old.ID {
		t = r.number(t, old.Type)
	}
	if !old.Type.WidensTo(t) {
		return cdc.Column{}
	}
	r.taken[old.ID] = true
	return cdc.Column{ID: old.ID, Name: column.Name, Type: t, Default: old.Default}
}

// number gives each nested field the id of its namesake in an old type, or a new one.
func (r reshaper) number(t, old cdc.Type) cdc.Type {
	fields, before := t.Fields.All(), old.Fields.All()
	for i, field := range fields {
		j := slices.IndexFunc(before, func(c cdc.Column) bool { return c.Name == field.Name })
		if j < 0 {
			fields[i].ID, fields[i].Type = r.state.newID(), r.number(field.Type, cdc.Type{})
		} else {
			fields[i].ID, fields[i].Type = before[j].ID, r.number(field.Type, before[j].Type)
		}
	}
	t.Fields = cdc.FieldsOf(fields...)
	return t
}

// obstacle says why the rows of an old shape cannot stay under the next, or is empty.
func obstacle(old, next *shape) string {
	switch {
	case old.Schema == nil:
		return "its steps had never fitted it"
	case !sameSet(old.Tables, next.Tables):
		return "its steps route it to other tables"
	case old.Schema.Grouped != next.Schema.Grouped:
		return "its steps make another number of rows of each"
	case old.Steps != next.Steps && len(next.Schema.Key) == 0 && !next.Schema.AppendOnly:
		return "its steps have changed, and it has no key to find the old rows by"
	case slices.ContainsFunc(next.Schema.Key, func(id int) bool { return slices.Contains(old.Changed, id) }):
		return "its steps had changed a column of its new key"
	}
	for _, column := range next.Schema.Columns {
		for _, was := range old.Schema.Columns {
			sameInput := next.From[column.ID] != 0 && next.From[column.ID] == old.From[was.ID]
			sameName := was.Name == column.Name && (old.Steps != next.Steps || next.From[column.ID] == 0)
			if (sameInput || sameName) && old.Schema.Index(column.ID) < 0 && !strings.HasPrefix(column.Name, keyPrefix) {
				return fmt.Sprintf("its steps make %s a %s, which its rows do not hold", column.Name, column.Type)
			}
		}
	}
	return ""
}

func sameSet(a, b []cdc.TableName) bool { return len(a) == len(b) && len(union(a, b)) == len(a) }

func union[T comparable](a, b []T) []T {
	all := slices.Clone(a)
	for _, item := range b {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// carryOn has next take over the rows of old.
func (next *shape) carryOn(old *shape) {
	next.Changed = slices.SortedFunc(slices.Values(union(next.Changed, old.Changed)), cmp.Compare)
	next.Lossy, next.Mixed = old.Lossy, old.Mixed || old.Steps != next.Steps
}
