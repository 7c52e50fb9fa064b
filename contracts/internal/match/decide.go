package match

import (
	"fmt"
	"math"
)

const (
	// The odds from which a pair is proposed, and from which it is sure.
	proposedOdds = -1.0
	sureOdds     = 3.0
	// chainOdds are needed to propose that a name that both sides have is not the same column.
	chainOdds = 2.0
	// familyOdds is taken off a pair that has a lookalike.
	familyOdds = 1.5
)

// choice is the pairs that were taken, by either of their columns.
type choice map[*summary]*pair

func (m *matcher) decide(pairs []*pair) Result {
	chosen := choice{}
	odds := map[[2]*summary]float64{}
	for _, p := range pairs {
		odds[[2]*summary{p.old, p.fresh}] = p.odds
		least := proposedOdds
		if m.lives(p.old) || m.lives(p.fresh) {
			least = chainOdds
		}
		if chosen[p.old] == nil && chosen[p.fresh] == nil && p.odds >= least {
			chosen[p.old], chosen[p.fresh] = p, p
		}
	}
	verdicts := map[*pair]pair{}
	for _, old := range m.gone {
		if p := chosen[old]; p != nil {
			verdicts[p] = m.judge(*p, chosen.rivalry(p, pairs, odds))
		}
	}
	m.dropStrays(chosen, verdicts)
	var result Result
	for _, old := range m.gone {
		if p := chosen[old]; p != nil {
			result.Renames = append(result.Renames, m.rename(p, chosen, verdicts))
		} else if m.namesake[old] == nil || chosen[m.namesake[old]] != nil {
			result.Dropped = append(result.Dropped, old.name)
		}
	}
	for _, fresh := range m.come {
		if chosen[fresh] == nil && (m.namesake[fresh] == nil || chosen[m.namesake[fresh]] != nil && len(fresh.filled) > 0) {
			result.Added = append(result.Added, fresh.name)
		}
	}
	return result
}

// dropStrays gives up links that are better explained by drift: those that lost their odds to rivals,
// and those between two surviving names of which nothing else is claimed.
func (m *matcher) dropStrays(chosen choice, verdicts map[*pair]pair) {
	drop := func(stray func(p *pair) bool) {
		for _, old := range m.gone {
			if p := chosen[old]; p != nil && stray(p) {
				delete(chosen, p.old)
				delete(chosen, p.fresh)
			}
		}
	}
	drop(func(p *pair) bool { return (m.lives(p.old) || m.lives(p.fresh)) && verdicts[p].odds < chainOdds/2 })
	drop(func(p *pair) bool {
		return m.lives(p.old) && m.lives(p.fresh) && chosen[m.namesake[p.old]] == nil && chosen[m.namesake[p.fresh]] == nil
	})
}

// rivalry weighs the other ways to pair one of p's columns, each with what it would cost the pair that it breaks up.
func (c choice) rivalry(p *pair, pairs []*pair, odds map[[2]*summary]float64) evidence {
	var against, strongest float64
	var e evidence
	for _, rival := range pairs {
		if rival == p || rival.old != p.old && rival.fresh != p.fresh {
			continue
		}
		other := rival.old
		if other == p.old {
			other = rival.fresh
		}
		gain := rival.odds - p.odds
		if broken := c[other]; broken != nil {
			left := [2]*summary{broken.old, p.fresh}
			if other == rival.old {
				left = [2]*summary{p.old, broken.fresh}
			}
			gain += max(0, odds[left]) - broken.odds
		}
		if against += math.Exp(gain); math.Exp(gain) > strongest {
			strongest = math.Exp(gain)
			e.says = fmt.Sprintf("%q to %q is possible too", rival.old.name, rival.fresh.name)
		}
	}
	if strongest < 0.01 {
		return evidence{}
	}
	e.odds = -math.Log(math.Exp(-p.odds)+against) - p.odds
	return e
}

func (m *matcher) judge(p pair, rivalry evidence) pair {
	if name := m.lookalike(&p); name != "" && !compareNames(p.old.words, p.fresh.words).same {
		p.add(evidence{odds: -familyOdds, says: fmt.Sprintf("%q has such values too", name)})
	}
	p.add(rivalry)
	return p
}

func (p pair) sure() bool { return !p.doubt && p.odds-p.hinted >= sureOdds }

func (m *matcher) rename(p *pair, chosen choice, verdicts map[*pair]pair) Rename {
	verdict := verdicts[p]
	verdict.add(m.chain(p, chosen, verdicts))
	r := Rename{From: p.old.name, To: p.fresh.name, Sure: verdict.sure()}
	r.Confidence = 1 / (1 + math.Exp(-verdict.odds))
	if !r.Sure {
		r.Confidence = min(r.Confidence, 0.94)
	}
	r.Confidence = min(0.99, math.Round(100*r.Confidence)/100)
	for _, e := range verdict.evidence {
		r.Evidence = append(r.Evidence, e.says)
	}
	return r
}

// chain follows the names that survive with another meaning, both ways. Applying a part of a chain would mix
// two meanings in one column, so a link is sure only if all are, and if each such name is accounted for.
func (m *matcher) chain(p *pair, chosen choice, verdicts map[*pair]pair) (e evidence) {
	for _, end := range []func(*pair) *summary{func(p *pair) *summary { return p.old }, func(p *pair) *summary { return p.fresh }} {
		for link := p; m.lives(end(link)); {
			name := end(link).name
			if link = chosen[m.namesake[end(link)]]; link == nil || !verdicts[link].sure() {
				return evidence{doubt: true, says: fmt.Sprintf("the name %q survives with other values, and what became of it is not sure", name)}
			}
			if e.says == "" {
				e.says = fmt.Sprintf("the name %q survives with another meaning", name)
			}
			if link == p {
				break
			}
		}
	}
	return e
}
