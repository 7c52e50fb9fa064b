package steps

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

const maxColumns = 4096

// Plan is steps bound to a schema. It is not changed once it is made.
type Plan struct {
	// Columns is the output, in order.
	Columns []Column
	// Routes holds the distinct destinations. It is nil without a route.
	Routes []cdc.TableName
	// Explodes says that a row may become several, which the column _weir_index tells apart.
	Explodes bool
	// Names holds the id of the input column that each name in the steps was resolved to.
	Names map[string]int

	stages []stage
}

// Column is a column of a plan's output.
type Column struct {
	Name string
	// Type has the id 0 in the nested fields that steps make.
	Type cdc.Type
	// From is the id of the input column that it stands in place of, or 0 for a new one.
	From int
	// Same says that its values are that input's, untouched.
	Same bool
}

// stage is what a step does to rows.
type stage struct {
	step int
	run  func(*frame)
}

// binder follows the columns through the steps.
type binder struct {
	plan   *Plan
	input  *cdc.Schema
	pinned map[string]int
	slots  []slot
	step   int
}

// Bind checks steps against a schema. Its error is a [*Fault].
//
// names is nil, or the Names of an earlier plan of the same steps. A name in it means the
// same column as then, whatever that is now called, for as long as the input has it.
func Bind(steps []Step, input *cdc.Schema, names map[string]int) (*Plan, error) {
	if err := Validate(steps); err != nil {
		return nil, err
	}
	b := newBinder(input, names)
	for i := range steps {
		b.step = i
		fault := b.bind(&steps[i])
		if fault == nil {
			fault = b.collision(&steps[i], i == len(steps)-1)
		}
		if fault == nil && len(b.slots) > max(maxColumns, len(input.Columns)) {
			fault = faultf("", "drop some", "there would be more than %d columns", maxColumns)
		}
		if fault != nil {
			fault.Step, fault.Key = i, steps[i].keys()[0]
			return nil, fault
		}
	}
	for _, s := range b.slots {
		b.plan.Columns = append(b.plan.Columns, s.Column)
	}
	return b.plan, nil
}

func newBinder(input *cdc.Schema, names map[string]int) *binder {
	b := &binder{plan: &Plan{Names: map[string]int{}}, input: input, pinned: names}
	for _, c := range input.Columns {
		b.slots = append(b.slots, slot{Column: Column{Name: c.Name, Type: c.Type, From: c.ID, Same: true}})
	}
	return b
}

func (b *binder) add(run func(*frame)) { b.plan.stages = append(b.plan.stages, stage{b.step, run}) }

func (b *binder) bind(s *Step) *Fault {
	switch {
	case s.Filter != "":
		return b.filter(s.Filter)
	case len(s.Route) > 0:
		return b.route(s.Route)
	case len(s.Moved) > 0:
		return b.move(s.Moved)
	case s.Mapped != nil:
		return b.mapRows(s.Mapped)
	}
	names := s.columns()
	places := make([]int, len(names))
	for i, name := range names {
		if len(s.Compute) > 0 && !b.replaces(name) {
			places[i] = -1
			continue
		}
		var fault *Fault
		if places[i], fault = b.find(name); fault == nil && slices.Contains(places[:i], places[i]) {
			fault = faultf("", "name it once", "the step names the column %q twice", b.slots[places[i]].Name)
		}
		if fault != nil {
			fault.Entry = s.entry(name)
			return fault
		}
	}
	switch {
	case len(s.Drop) > 0:
		return b.drop(places)
	case s.Flatten != "":
		return b.flatten(s.Flatten, places[0])
	case s.Explode != "":
		return b.explode(places[0])
	case len(s.Compute) > 0:
		return b.compute(s.Compute, names, places)
	}
	for i, name := range names {
		if len(s.Rename) > 0 {
			b.slots[places[i]].Name, b.slots[places[i]].named = s.Rename[name], true
		} else if fault := b.change(s, name, places[i]); fault != nil {
			return fault
		}
	}
	return nil
}

// change binds an entry of a step that maps a column's values in place.
func (b *binder) change(s *Step, name string, place int) *Fault {
	from := b.slots[place].Type
	var (
		kernel column.Kernel
		to     = from
		err    error
		remedy string
	)
	switch {
	case len(s.Cast) > 0:
		if to, _ = ParseType(s.Cast[name]); to.String() == from.String() {
			return nil
		}
		kernel, err = column.Cast(from, to)
		remedy = "use parse_time for a number that is a time, or compute"
	case len(s.Default) > 0:
		if kernel, err = column.Default(from, s.Default[name]); err != nil {
			return faultf(name, "write a value of that type, or cast the column first", "the default of %q is no %s: %v", name, from, err)
		}
	case len(s.Scale) > 0:
		factor, _ := column.ParseFactor(s.Scale[name])
		kernel, to, err = column.Scale(from, factor)
		remedy = "cast it to a decimal that suits first, or use compute"
	case len(s.ParseJSON) > 0:
		if from.Kind != cdc.String && from.Kind != cdc.Binary {
			return faultf(name, "use cast", "the column %q is of type %s, which is not text", name, from)
		}
		to, _ = ParseType(s.ParseJSON[name])
		kernel = column.ParseJSON(to)
	default:
		format, zone, _ := s.ParseTime[name].load()
		kernel, to, err = column.ParseTime(from, format, zone)
		remedy = "change the step, or cast the column to string first"
	}
	if err != nil {
		return faultf(name, remedy, "column %q: %v", name, err)
	}
	b.slots[place].Type, b.slots[place].Same = to, false
	shown := b.slots[place].Name
	b.add(func(f *frame) { f.columns[place] = kernel(f.columns[place], f.failer(shown)) })
	return nil
}

func without[T any](all []T, places []int) []T {
	kept := make([]T, 0, len(all))
	for i, one := range all {
		if !slices.Contains(places, i) {
			kept = append(kept, one)
		}
	}
	return kept
}

func (b *binder) drop(places []int) *Fault {
	if b.slots = without(b.slots, places); !slices.ContainsFunc(b.slots, func(s slot) bool { return !reserved(s.Name) }) {
		return faultf("", "keep one, or compute the new columns first", "the step drops every column")
	}
	b.add(func(f *frame) { f.columns = without(f.columns, places) })
	return nil
}

// flatten prefixes the name as it is written, so that later steps survive a rename in the source.
func (b *binder) flatten(name string, place int) *Fault {
	of := b.slots[place].Type
	if of.Kind != cdc.Struct {
		return faultf("", "use parse_json on text, or explode on a list, first", "the column %q is of type %s, which is not a struct", name, of)
	}
	var made []slot
	for _, field := range of.Fields.All() {
		if fault := checkName(name + "_" + field.Name); fault != nil {
			return fault
		}
		made = append(made, slot{Column{Name: name + "_" + field.Name, Type: field.Type}, true})
	}
	b.slots = slices.Replace(b.slots, place, place+1, made...)
	b.add(func(f *frame) {
		fields := make([]arrow.Array, len(made))
		for i := range fields {
			fields[i] = column.Field(f.columns[place], i)
		}
		f.columns = slices.Replace(f.columns, place, place+1, fields...)
	})
	return nil
}
