package shape

import (
	"slices"

	"github.com/weir/weir/cdc"
)

// declare fits a field to the type that a writer's schema gives it. What the user has pinned stays.
func (e *exam) declare(f *field, t cdc.Type, depth int) {
	if f.cover != cdc.Shown || f.pinned && f.Kind != t.Kind || f.pinned && !f.nested() {
		return
	}
	if t.Nested() && depth > maxDepth {
		t = cdc.Type{Kind: cdc.String}
	}
	if f.Kind != t.Kind && !f.solid() {
		e.edit(f)
		if f.become(t); !t.Nested() {
			f.Loose, f.First = true, &t
		}
		e.reshaped = true
	}
	switch {
	case f.Kind != t.Kind && (f.nested() || t.Nested()):
		e.fault(Retyped, f, string(t.Kind))
	case t.Kind == cdc.Struct:
		e.declareMembers(f, t, depth)
	case t.Nested():
		fields := t.Fields.All()
		if key := f.Fields[0]; t.Kind == cdc.Map && key.ID == 0 && !key.pinned && !fields[0].Type.Nested() {
			e.edit(key)
			key.become(fields[0].Type)
		}
		e.declare(f.inner(), fields[len(fields)-1].Type, depth+1)
	default:
		e.declareScalar(f, t)
	}
}

func (e *exam) declareMembers(f *field, t cdc.Type, depth int) {
	for _, column := range t.Fields.All() {
		member := f.member(column.Name)
		if member == nil {
			if f == e.Root && e.isUnlisted(column.Name) {
				continue
			}
			if member = e.grow(f, column.Name); member == nil {
				return
			}
		}
		e.declare(member, column.Type, depth+1)
	}
}

func (e *exam) declareScalar(f *field, t cdc.Type) {
	switch own, policy := f.columnType(), e.options.Compatibility; {
	case own == t:
	case holds(own, t) && (policy == Forward || f.First == nil || holds(t, *f.First)):
	case holds(t, own) && policy == Backward && (f.Key == 0 || own.WidensTo(t)):
		retype(f, t, e.edit)
		e.reshaped = true
	default:
		e.fault(Retyped, f, t.String())
	}
}

// declares reports whether a writer's schema has a path, which a record of it may then leave out.
func declares(declared *cdc.Type, path Path) bool {
	if declared == nil {
		return false
	}
	t := *declared
	for _, step := range path {
		fields := t.Fields.All()
		place := len(fields) - 1
		if !step.Inside {
			place = slices.IndexFunc(fields, func(c cdc.Column) bool { return c.Name == step.Name })
		}
		if place < 0 {
			return false
		}
		t = fields[place].Type
	}
	return true
}
