package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
)

// Move says that some records have the fields New in the place of Old. A nested field goes by its dotted path.
type Move struct {
	Old []string `json:"old"`
	New []string `json:"new"`
}

// Moves returns what the steps moved and mapped put right. Of a chain, that is the name that goes and the one that comes.
func Moves(steps []Step) (moves []Move) {
	for _, s := range steps {
		for _, chain := range chainsOf(s.Moved) {
			moves = append(moves, Move{chain[:1], chain[len(chain)-1:]})
		}
		if s.Mapped != nil {
			moves = append(moves, Move{s.Mapped.Fields, s.Mapped.From})
		}
	}
	return moves
}

func (s *Step) isMove() bool { return len(s.Moved) > 0 || s.Mapped != nil }

// chainsOf returns runs of paths in which each has moved to the next. Those of a cycle are in none.
func chainsOf(moved map[string]string) (chains [][]string) {
	taken := map[string]bool{}
	for _, to := range moved {
		taken[to] = true
	}
	for _, head := range sortedKeys(moved) {
		if taken[head] {
			continue
		}
		chain := []string{head}
		for next, more := moved[head]; more && len(chain) <= len(moved); next, more = moved[next] {
			chain = append(chain, next)
		}
		chains = append(chains, chain)
	}
	return chains
}

func validateMoved(moved map[string]string) *Fault {
	inChain := map[string]bool{}
	for _, chain := range chainsOf(moved) {
		for _, path := range chain {
			if inChain[path] {
				return faultf(chain[0], "give each field a place of its own", "two fields have moved to %q", path)
			}
			inChain[path] = true
		}
	}
	for _, old := range sortedKeys(moved) {
		if !inChain[old] {
			return faultf(old, "swap columns with rename", "%q takes its own place, so old records cannot be told from new ones", old)
		}
		for _, path := range []string{old, moved[old]} {
			for name := range strings.SplitSeq(path, ".") {
				if fault := checkName(name); fault != nil {
					fault.Entry = old
					return fault
				}
			}
			for _, other := range sortedKeys(inChain) {
				if strings.HasPrefix(other, path+".") {
					return faultf(old, "name only the fields within it", "%q is within %q", other, path)
				}
			}
		}
	}
	return nil
}

func (b *binder) move(moved map[string]string) *Fault {
	for _, chain := range chainsOf(moved) {
		if fault := b.moveChain(chain); fault != nil {
			return fault
		}
	}
	return nil
}

// moveChain gives each of a chain's paths the values of the next, in the rows that have the last. It does nothing until the table has that.
func (b *binder) moveChain(chain []string) *Fault {
	last := len(chain) - 1
	fields := make([]nestedField, len(chain))
	for i, path := range chain {
		fields[i] = b.locate(path)
	}
	if !fields[last].exists() {
		return nil
	}
	var writes []func(f *frame, before []arrow.Array, moved []int32)
	for i := range last {
		fill, fault := b.filler(chain[i], fields[i+1].Type)
		if fault != nil {
			return fault
		}
		writes = append(writes, func(f *frame, before []arrow.Array, moved []int32) { fill(f, moved, before[i+1]) })
	}
	remove := b.replace(chain[last], cdc.Type{})
	b.add(func(f *frame) {
		before := make([]arrow.Array, len(fields))
		for i, field := range fields {
			before[i] = field.in(f)
		}
		moved := movedRows(chain, before, f.failer(chain[0]))
		for _, write := range writes {
			write(f, before, moved)
		}
		remove(f, nil)
	})
	return nil
}

// movedRows returns those that have a chain's last field and not its first, and fails those that could be read either way.
func movedRows(chain []string, values []arrow.Array, fail func(row int, reason error)) (moved []int32) {
	last := len(chain) - 1
	both := fmt.Errorf("it has both %s and %s, which has taken its place", chain[0], chain[last])
	neither := fmt.Errorf("it has neither %s nor %s, so it cannot be told what %s means in it", chain[0], chain[last], chain[1])
	for row := range values[last].Len() {
		switch old, fresh := values[0].IsValid(row), values[last].IsValid(row); {
		case fresh && !old:
			moved = append(moved, int32(row))
		case fresh && (last > 1 || !sameValue(values[0], values[last], row)):
			fail(row, both)
		case !fresh && !old && slices.ContainsFunc(values[1:last], func(a arrow.Array) bool { return a.IsValid(row) }):
			fail(row, neither)
		}
	}
	return moved
}

// Refusing returns a plan that first fails the rows which have the new fields of a move that was taken back, and lack an old one
// or have it in the key. It passes those in which a move that is kept fills the old one.
func (p *Plan) Refusing(takenBack, kept []Move, input *cdc.Schema) *Plan {
	b := newBinder(input, nil)
	b.step = -1
	for _, move := range takenBack {
		fresh := b.locateAll(move.New)
		reason := errors.New("it has " + strings.Join(move.New, ", ") + " in the place of " + strings.Join(move.Old, ", ") +
			", and the step for that was taken back; apply one again, or name " + move.New[0] + " under the stream's `optional` to keep both")
		for _, path := range move.Old {
			var fillers []nestedField
			if old := b.locate(path); old.exists() && !b.inKey(old.place) {
				fillers = append(fillers, old)
			}
			for _, other := range kept {
				if slices.Contains(other.Old, path) {
					fillers = append(fillers, b.locateAll(other.New)...)
				}
			}
			b.add(func(f *frame) {
				fail, filling := f.failer(move.Old[0]), valuesOf(f, fillers)
				for _, row := range rowsWithAny(f, fresh) {
					if !slices.ContainsFunc(filling, func(a arrow.Array) bool { return a.IsValid(int(row)) }) {
						fail(int(row), reason)
					}
				}
			})
		}
	}
	guarded := *p
	guarded.stages = slices.Concat(b.plan.stages, p.stages)
	return &guarded
}
