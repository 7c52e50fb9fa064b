package transform

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// The source lets a record lack a field only while a step says where that has moved. But the journal and the dead
// letters keep such records past the step's end, as after a rollback, and they must not become rows without the field.

// Moves returns all that a table's steps have ever put right.
func (r *Rebuild) Moves(table cdc.TableName) []steps.Move {
	if f := r.machine.Feeds[table]; f != nil {
		return f.Moves
	}
	return nil
}

// rememberMoves follows the binding of a feed's steps.
func (m *machine) rememberMoves(f *feed, list []steps.Step) {
	if !m.program.Streams(f.Schema) {
		return
	}
	for _, move := range steps.Moves(list) {
		if !hasMove(f.Moves, move) {
			f.Moves, m.encoded = append(f.Moves, move), nil
		}
	}
}

// takenBack returns the moves that a feed once had, and that the program neither has nor sets aside by naming their fields.
func (m *machine) takenBack(f *feed) []steps.Move {
	if len(f.Moves) == 0 {
		return nil
	}
	kept := steps.Moves(m.program.of(f.name))
	return slices.DeleteFunc(slices.Clone(f.Moves), func(move steps.Move) bool {
		return hasMove(kept, move) || slices.ContainsFunc(slices.Concat(move.Old, move.New), func(path string) bool { return slices.Contains(m.program.Unbound, path) })
	})
}

func hasMove(moves []steps.Move, move steps.Move) bool {
	return slices.ContainsFunc(moves, func(known steps.Move) bool {
		return slices.Equal(known.Old, move.Old) && slices.Equal(known.New, move.New)
	})
}
