// Package match finds which new column of a table is which old one under another name.
//
// Each pair of a vanished and a new column gathers evidence from its names, its values, and how it relates
// to the columns that stayed. Evidence adds up as log odds. The best pairs are taken first, and one is
// sure only if its odds are high, no rival comes near, and no evidence speaks against it.
package match

import (
	"context"
	"slices"
)

// Result says what became of the columns. Those that kept their name and meaning are not in it.
type Result struct {
	Renames        []Rename
	Added, Dropped []string
}

// Rename is a proposal that the column From is now called To.
type Rename struct {
	From, To string
	// Confidence, from 0 to 1, ranks proposals. It is not a measured probability.
	Confidence float64
	// Sure says that it can be applied unasked.
	Sure bool
	// Evidence is in clauses that hold no value of a row.
	Evidence []string
}

// evidence is one reason for or against a pair.
type evidence struct {
	odds float64
	// doubt keeps the pair from being sure, whatever its odds.
	doubt bool
	// hint is the part of the odds that two columns of one family would get too. It makes no pair sure.
	hint float64
	says string
}

const (
	// The gaps from which a column that kept its name may hold something else.
	changedValues, changedRelation = 0.3, 0.15
	// The bounds of the allowance for drift. Even in a steady table, rows are not drawn by pure chance.
	minDrift, maxDrift = 0.015, 0.3
)

// matcher holds the columns of both sides, sorted by what may have become of them.
type matcher struct {
	// gone and come are the candidates: names that one side lacks, and those that may have changed their meaning.
	gone, come []*summary
	// namesake leads from a column to the one of its name on the other side.
	namesake  map[*summary]*summary
	anchors   []*joined
	strangers []rowPair
	// valueDrift and relationDrift are how much the columns that stayed differ from themselves.
	valueDrift, relationDrift float64
	meanings                  meanings
}

// Match compares the rows of two stretches of one table. The model may be nil. Its only error is the context's.
func Match(ctx context.Context, old, fresh *Profile, model Embedder) (Result, error) {
	m := matcher{namesake: map[*summary]*summary{}, meanings: meanings{model, map[string][]float32{}}}
	m.strangers = neighbours(make([]cell, len(old.arrivals)+len(fresh.arrivals)))
	m.sortColumns(summarize(old), summarize(fresh))
	m.measureRelations()
	pairs, err := m.weighPairs(ctx)
	if err != nil {
		return Result{}, err
	}
	return m.decide(pairs), nil
}

func (m *matcher) sortColumns(old, fresh []*summary) {
	byName := map[string]*summary{}
	for _, s := range fresh {
		byName[s.name] = s
	}
	var drifts []float64
	steady := map[*summary]bool{}
	for _, before := range old {
		if after := byName[before.name]; after != nil {
			m.namesake[before], m.namesake[after] = after, before
			l := compareValues(before, after)
			if drifts = append(drifts, l.differs); l.differs < changedValues && (!l.unseen || before.kind != text) {
				steady[after] = true
				if len(m.anchors) < maxAnchors {
					m.anchors = append(m.anchors, join(before, after, m.strangers))
				}
				continue
			}
		}
		m.gone = append(m.gone, before)
	}
	m.come = slices.DeleteFunc(fresh, func(s *summary) bool { return steady[s] })
	m.valueDrift = allowance(drifts)
}

// measureRelations also makes candidates of columns whose values look as before, but no longer fit their rows.
func (m *matcher) measureRelations() {
	var drifts []float64
	for _, a := range m.anchors {
		differs := a.relate(m.anchors).differs
		if differs >= changedRelation {
			m.gone, m.come = append(m.gone, a.old), append(m.come, a.fresh)
		} else {
			drifts = append(drifts, differs)
		}
	}
	m.relationDrift = allowance(drifts)
}

// allowance is the drift that a quarter of the columns exceed.
func allowance(drifts []float64) float64 {
	if len(drifts) == 0 {
		return minDrift
	}
	slices.Sort(drifts)
	return min(maxDrift, minDrift+drifts[(len(drifts)-1)*3/4])
}
