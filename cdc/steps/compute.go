package steps

import (
	"errors"
	"slices"
	"strconv"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps/internal/expr"
)

func checkSyntax(entry, text string) *Fault { return faultOf(entry, expr.Check(text)) }

// faultOf converts an error of package expr.
func faultOf(entry string, err error) *Fault {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		fault.Entry = entry
		return fault
	}
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return faultf(entry, problem.Remedy, "%s", problem.Cause)
	}
	return faultf(entry, "report this as a bug", "%v", err)
}

func (b *binder) resolve(name string) (int, cdc.Type, error) {
	place, fault := b.find(name)
	if fault != nil {
		return 0, cdc.Type{}, fault
	}
	return place, b.slots[place].Type, nil
}

// compute replaces the columns at places, and adds those whose place is -1.
func (b *binder) compute(texts map[string]string, names []string, places []int) *Fault {
	programs := make([]*expr.Program, len(names))
	for i, name := range names {
		var err error
		if programs[i], err = expr.Compile(texts[name], b.resolve); err != nil {
			return faultOf(name, err)
		}
	}
	shown := make([]string, len(names))
	for i, name := range names {
		if places[i] < 0 {
			places[i], b.slots = len(b.slots), append(b.slots, slot{Column{Name: name}, true})
		}
		s := &b.slots[places[i]]
		s.Type, s.Same, shown[i] = programs[i].Type, false, s.Name
	}
	width := len(b.slots)
	b.add(func(f *frame) {
		out := slices.Grow(slices.Clone(f.columns), width)[:width]
		for i, program := range programs {
			out[places[i]] = program.Column(f.ctx, f.columns, f.length, f.failer(shown[i]))
		}
		f.columns = out
	})
	return nil
}

// meets returns the test of a condition on a frame's rows. A row on which it fails does not meet it.
func (f *frame) meets(condition *expr.Program) func(row int) bool {
	if condition == nil {
		return func(int) bool { return true }
	}
	test, fail := condition.Test(f.columns), f.failer("")
	return func(row int) bool {
		if f.failed(row) || f.ctx.Err() != nil {
			return false
		}
		met, err := test(row)
		if err != nil {
			fail(row, err)
		}
		return met && err == nil
	}
}

func (b *binder) filter(text string) *Fault {
	condition, err := expr.CompileCondition(text, b.resolve)
	if err != nil {
		return faultOf("", err)
	}
	b.add(func(f *frame) { f.keep(f.meets(condition)) })
	return nil
}

func (b *binder) route(routes []Route) *Fault {
	conditions, destinations := make([]*expr.Program, len(routes)), make([]int32, len(routes))
	for i, route := range routes {
		if route.When != "" {
			var err error
			if conditions[i], err = expr.CompileCondition(route.When, b.resolve); err != nil {
				return faultOf(strconv.Itoa(i), err)
			}
		}
		into, _ := cdc.ParseTableName(route.Into) // It has been validated.
		if !slices.Contains(b.plan.Routes, into) {
			b.plan.Routes = append(b.plan.Routes, into)
		}
		destinations[i] = int32(slices.Index(b.plan.Routes, into))
	}
	b.add(func(f *frame) {
		tests := make([]func(int) bool, len(conditions))
		for i, condition := range conditions {
			tests[i] = f.meets(condition)
		}
		f.routes = make([]int32, f.length)
		f.keep(func(row int) bool {
			for i, test := range tests {
				if test(row) {
					f.routes[row] = destinations[i]
					return true
				}
			}
			return false
		})
	})
	return nil
}
