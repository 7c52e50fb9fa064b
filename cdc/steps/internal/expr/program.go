// Package expr evaluates CEL over the rows of Arrow columns.
//
// cel-go parses expressions and supplies functions of strings and doubles. Typing and
// evaluation are done here, because its checker cannot carry a decimal's precision, its
// literals are doubles, and its operators fail on null where SQL's yield null.
// Values are boxed as [column.Reader] says, and a duration is an int64 of microseconds.
package expr

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

const (
	// maxCost is what one expression may spend on one row.
	maxCost = 1_000_000
	// bytesPerCost is the length of text that costs as much as an operation.
	bytesPerCost = 16
	// maxColumnCost bounds the boxed results that a batch holds at once.
	maxColumnCost = column.MaxBytes / bytesPerCost
)

var (
	errCost   = fmt.Errorf("the expression costs more than %d for this row", maxCost)
	errByZero = errors.New("division by zero")
)

// Resolver finds a column by name.
type Resolver func(name string) (place int, of cdc.Type, err error)

// Program is a checked expression. It is safe for concurrent use.
type Program struct {
	// Type has no field ids.
	Type cdc.Type

	root node
	// places holds the columns that it reads.
	places    []int
	variables int
}

// Compile checks an expression that makes a column. An error is the resolver's, or a [*cdc.Problem].
func Compile(text string, resolve Resolver) (*Program, error) {
	p, err := compile(text, resolve)
	if err != nil {
		return nil, err
	}
	if p.Type = anonymous(p.root.of); p.Type.Arrow() == nil {
		return nil, problemf("convert it, as in string(null), or call getSeconds() on a duration", "a column cannot be of type %s", p.Type)
	}
	return p, nil
}

// CompileCondition checks an expression that is true or not.
func CompileCondition(text string, resolve Resolver) (*Program, error) {
	p, err := compile(text, resolve)
	if err == nil && p.root.of != booleanType {
		return nil, problemf("compare it with something", "the condition is of type %s, not boolean", p.root.of)
	}
	return p, err
}

// Column evaluates every row. The result is arbitrary if ctx has ended.
func (p *Program) Column(ctx context.Context, columns []arrow.Array, rows int, fail column.Fail) arrow.Array {
	if p.root.column {
		return columns[p.places[0]]
	}
	m, results, held := p.machine(columns), make([]any, rows), 0
	for row := 0; row < rows && ctx.Err() == nil; row++ {
		value, err := m.run(p.root, row)
		if before := m.budget; err == nil {
			if err = m.weigh(value); err == nil && held+before-m.budget > maxColumnCost {
				err = column.ErrFull
			} else if err == nil {
				results[row], held = value, held+before-m.budget
			}
		}
		if err != nil {
			fail(row, err)
		}
	}
	return column.Unbox(p.Type.Arrow(), results, fail)
}

// Test returns a function, for one goroutine, that says whether a row meets a condition. Null does not.
func (p *Program) Test(columns []arrow.Array) func(row int) (bool, error) {
	m := p.machine(columns)
	return func(row int) (bool, error) {
		value, err := m.run(p.root, row)
		return value == true, err
	}
}

// machine is the state of an evaluation.
type machine struct {
	readers     []func(row int) any
	variables   []any
	row, budget int
}

func (p *Program) machine(columns []arrow.Array) *machine {
	m := &machine{variables: make([]any, p.variables)}
	for _, place := range p.places {
		m.readers = append(m.readers, column.Reader(columns[place]))
	}
	return m
}

func (m *machine) run(n node, row int) (any, error) {
	m.row, m.budget = row, maxCost
	value, err := n.eval(m)
	if m.budget < 0 { // Unlike other errors, this one is not excused by the other side of && or ||.
		return nil, errCost
	}
	return value, err
}

func (m *machine) spend(cost int) error {
	if m.budget -= cost; m.budget < 0 {
		return errCost
	}
	return nil
}

// weigh spends what it costs to go through a value.
func (m *machine) weigh(value any) error {
	switch value := value.(type) {
	case string:
		return m.spend(1 + len(value)/bytesPerCost)
	case []any:
		for _, element := range value {
			if err := m.weigh(element); err != nil {
				return err
			}
		}
	}
	return m.spend(1)
}

func problemf(remedy, format string, args ...any) error {
	return &cdc.Problem{Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}
