package rules

import (
	"context"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/reshape"
)

var _ cdc.Screen = (*sink)(nil)

func (s *sink) Screens() bool { return s.wrapper.rules.NamesColumns() }

func (s *sink) Cover(table cdc.TableName, column string) (cover cdc.Cover) {
	s.locked(func() { cover = s.machine.Cover(table, column) })
	return cover
}

func (s *sink) Misses(table cdc.TableName, columns []string) (misses bool) {
	s.locked(func() { misses = s.machine.Misses(table, columns) })
	return misses
}

func (s *sink) Digest(text string) string { return reshape.Digest(s.wrapper.rules.MaskKey, text) }

func (s *sink) Into(table cdc.TableName) (name cdc.TableName) {
	s.locked(func() { name = s.machine.LakeName(table) })
	return name
}

// lettersFor returns letters for the run at hand alone, whose Admit is shown rows as the lake has them. The lock is held.
func (w *wrapper) lettersFor(letters cdc.Letters) *cdc.Letters {
	machine, admit := w.machine, letters.Admit
	letters.Withdrawn = func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.machine != machine
	}
	if admit != nil {
		letters.Admit = func(ctx context.Context, letter cdc.DeadLetter, row *cdc.Batch) (_ bool, err error) {
			w.mu.Lock()
			plan := machine.KeyPlan(row)
			w.mu.Unlock()
			if plan != nil {
				if row, err = plan.Chunk(ctx, row, 0); err != nil {
					return false, err
				}
			}
			return admit(ctx, letter, row)
		}
	}
	return &letters
}
