package match

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// pair is a candidate for a rename.
type pair struct {
	old, fresh *summary
	evidence   []evidence
	odds       float64
	doubt      bool
	hinted     float64
	// valueOdds is the part of the odds that comes from the values.
	valueOdds float64
}

const (
	// hopeless are the odds below which a pair is neither proposed nor a rival.
	hopeless = -3.0
	// survivorOdds are what a pair starts from if it needs a name to have changed its meaning, which is rare.
	survivorOdds = -0.5
	// maxRivals is how many new columns are looked at closely for each old one.
	maxRivals = 8
)

func (p *pair) add(e evidence) {
	if e.says == "" {
		return
	}
	p.evidence, p.odds, p.doubt = append(p.evidence, e), p.odds+e.odds, p.doubt || e.doubt
	p.hinted += e.hint
}

func byOdds(a, b *pair) int {
	return cmp.Or(cmp.Compare(b.odds, a.odds), cmp.Compare(a.old.name, b.old.name), cmp.Compare(a.fresh.name, b.fresh.name))
}

// weighPairs returns the pairs that have a chance, the best first.
func (m *matcher) weighPairs(ctx context.Context) (pairs []*pair, err error) {
	moves := m.countMoves()
	for _, old := range m.gone {
		var rivals []*pair
		for _, fresh := range m.come {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if p := m.weigh(old, fresh, moves); p != nil && p.odds > hopeless {
				rivals = append(rivals, p)
			}
		}
		slices.SortFunc(rivals, byOdds)
		for _, p := range rivals[:min(len(rivals), maxRivals)] {
			p.add(join(p.old, p.fresh, m.strangers).relate(m.anchors).evidence(m.relationDrift, p.valueOdds))
			p.add(m.meanings.evidence(compareNames(p.old.words, p.fresh.words)))
			pairs = append(pairs, p)
		}
	}
	slices.SortFunc(pairs, byOdds)
	return pairs, nil
}

// weigh gathers the evidence that costs little. It returns nil for a pair that cannot be a rename.
func (m *matcher) weigh(old, fresh *summary, moves map[move]int) *pair {
	if old.name == fresh.name {
		return nil
	}
	values := compareValues(old, fresh).evidence(old, fresh, m.valueDrift)
	// Only the values can show that a name has passed to another column.
	if (m.namesake[old] != nil || m.namesake[fresh] != nil) && (values.doubt || values.odds < 1) {
		return nil
	}
	p := &pair{old: old, fresh: fresh, valueOdds: values.odds}
	if m.lives(old) || m.lives(fresh) {
		p.odds = survivorOdds
	}
	p.add(compareNames(old.words, fresh.words).evidence())
	if to, moved := moveOf(old.name, fresh.name); moved && moves[to] > 1 {
		p.add(evidence{odds: 2, says: fmt.Sprintf("%d fields moved from %s to %s", moves[to], place(to.from), place(to.to))})
	}
	p.add(values)
	return p
}

// lives reports whether the column's name also holds values on the other side.
func (m *matcher) lives(s *summary) bool {
	return m.namesake[s] != nil && len(m.namesake[s].filled) > 0
}

// move is a change of parent, as from "user.city" to "address.city".
type move struct{ from, to string }

func moveOf(old, fresh string) (move, bool) {
	i, j := strings.LastIndexByte(old, '.')+1, strings.LastIndexByte(fresh, '.')+1
	return move{old[:i], fresh[:j]}, old[:i] != fresh[:j] && strings.EqualFold(old[i:], fresh[j:])
}

func (m *matcher) countMoves() map[move]int {
	moves := map[move]int{}
	for _, old := range m.gone {
		for _, fresh := range m.come {
			if to, moved := moveOf(old.name, fresh.name); moved && !m.lives(old) && !m.lives(fresh) {
				moves[to]++
			}
		}
	}
	return moves
}

func place(parent string) string {
	if parent == "" {
		return "the top"
	}
	return fmt.Sprintf("%q", strings.TrimSuffix(parent, "."))
}

// lookalike finds a column that stayed and that neither values nor relations tell from the pair, although it is no copy
// of it. The table then has a family of like columns, and the new one may be another member.
func (m *matcher) lookalike(p *pair) string {
	for _, a := range m.anchors {
		counts, total := orders(p.old.cells, a.old.cells)
		if a.fresh == p.fresh || len(a.old.filled) == 0 || total > 0 && counts[1] >= total*9/10 {
			continue
		}
		if l := compareValues(a.old, p.fresh); l.differs <= m.valueDrift && !l.unseen &&
			join(a.old, p.fresh, m.strangers).relate(m.anchors).differs <= m.relationDrift {
			return a.old.name
		}
	}
	return ""
}
