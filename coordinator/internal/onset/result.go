package onset

import (
	"cmp"
	"math"
	"slices"
)

// Sure is the least [Result.Chance] that needs no person.
const Sure = 0.999

// Result is where a fault began, and how well that explains the changes.
type Result struct {
	Transaction
	// Chance is that of the onset's being this very transaction, if the fault has one.
	Chance float64
	// Beside names the columns that the faulty ones were compared with.
	Beside []string
	// Key, if set, is the column in which only rows from Bound on have the fault.
	Key   string
	Bound int64

	// Rows counts the images that a fix would change. Of those, Rewritten were updated by just the fault,
	// Sound look as if they did not have it, and Inexact have too few zeros for a division.
	Rows, Rewritten, Sound, Inexact int
	// OnMain counts those of Rows that main has, and Missed the images that look wrong and are not among Rows.
	OnMain, Missed int
	// Spared counts the images from the onset on that are under the Bound.
	Spared int
	// Earlier counts the rows that changed only before the onset, and that the Bound does not spare.
	Earlier int
	// Unwitnessed says that no sound change was seen before it, and Partial that not all changes were looked at.
	Unwitnessed, Partial bool

	finder  *Finder
	changed map[int64]bool
}

// split is one account of the changes: those from a transaction on, with keys from a bound on, have the fault.
type split struct {
	from  int32
	bound int64
}

func (s split) covers(c change) bool {
	return !c.deleted && c.transaction >= s.from && c.key >= s.bound
}

// Result reports false if the changes are likelier without the fault.
func (f *Finder) Result() (Result, bool) {
	at, chance := f.likeliest(math.MinInt64)
	if f.ordered {
		// A fault in new rows alone can drown among the updates of old ones, so the bound is also sought first.
		for _, from := range []int32{at.from, 0} {
			bounded, _ := f.likeliest(f.likeliestBound(from))
			bounded, odds := f.likeliest(f.likeliestBound(bounded.from))
			if gain := f.weight(bounded) - f.weight(at); gain > plainly || gain > -1 && at.bound == math.MinInt64 && f.sparesMost(bounded) {
				at, chance = bounded, odds
			}
		}
	}
	if int(at.from) == len(f.transactions) {
		return Result{}, false
	}
	r := Result{Transaction: f.transactions[at.from], Chance: chance, Bound: at.bound, Unwitnessed: true, Partial: f.full, finder: f, changed: map[int64]bool{}}
	if at.bound != math.MinInt64 {
		r.Key = f.key[0]
	}
	for _, w := range f.witnesses {
		if w.by != "" && !slices.Contains(r.Beside, w.by) {
			r.Beside = append(r.Beside, w.by)
		}
	}
	for _, c := range f.changes {
		r.tally(c, at)
	}
	for _, earlier := range r.changed {
		r.Earlier += one(earlier)
	}
	return r, true
}

func (r *Result) tally(c change, at split) {
	covered := at.covers(c)
	switch {
	case covered:
		r.Rows++
		r.Rewritten, r.Sound, r.Inexact = r.Rewritten+one(c.rewritten), r.Sound+one(c.looksSound), r.Inexact+one(c.inexact && !c.looksSound)
		r.OnMain += one(r.finder.transactions[c.transaction].Published)
	case c.looksWrong:
		r.Missed++
	case c.transaction < at.from:
		r.Unwitnessed = r.Unwitnessed && c.evidence >= 0
	case !c.deleted:
		r.Spared++
	}
	// No fix changes a row that is the same either way, such as one with a null.
	r.changed[c.key] = !covered && !c.deleted && c.key >= at.bound && c.evidence != 0
}

func one(if1 bool) int {
	if if1 {
		return 1
	}
	return 0
}

// Untouched counts the rows of main that have had no change since, and that the fix would change if they were read again.
func (r Result) Untouched(rows Rows) (count int) {
	key := r.finder.identities(rows)
	moves := make([]bool, rows.len())
	for _, fault := range r.finder.faults {
		x, y := cells(rows[fault.Column]), cells(rows[fault.Swap])
		for row := range moves {
			fixed, _ := fault.mended(x(row), y(row))
			moves[row] = moves[row] || fixed != x(row)
		}
	}
	for row, moved := range moves {
		_, changed := r.changed[key(row)]
		count += one(moved && key(row) >= r.Bound && (!changed || len(r.finder.key) == 0))
	}
	return count
}

// likeliest returns the best split with a bound, and its chance. One from the end says that there is no fault.
func (f *Finder) likeliest(bound int64) (split, float64) {
	sums, migration := make([]float64, len(f.transactions)), -1
	for _, c := range f.changes {
		// An old value that an update carries along says nothing of what is being written.
		if !c.deleted && c.key >= bound && (!c.inherited || c.evidence > 0) {
			if sums[c.transaction] += float64(c.evidence); c.rewritten && migration < 0 {
				migration = int(c.transaction)
			}
		}
	}
	best, most, sum := len(sums), 0.0, 0.0
	weights := []float64{0}
	for i, evidence := range slices.Backward(sums) {
		sum += evidence
		weight := sum
		if i == migration {
			weight += plainly // A fault is far likelier to begin with its migration than just before that.
		}
		if evidence != 0 {
			weights = append(weights, weight)
		}
		if weight > most {
			best, most = i, weight
		}
	}
	total := 0.0
	for _, weight := range weights {
		total += math.Exp(weight - most)
	}
	return split{int32(best), bound}, 1 / total
}

func (f *Finder) likeliestBound(from int32) int64 {
	later := slices.DeleteFunc(slices.Clone(f.changes), func(c change) bool { return c.deleted || c.transaction < from })
	slices.SortFunc(later, func(a, b change) int { return cmp.Compare(b.key, a.key) })
	best, most, sum := int64(math.MaxInt64), 0.0, 0.0
	for i, c := range later {
		if sum += float64(c.evidence); sum > most && (i+1 == len(later) || later[i+1].key != c.key) {
			best, most = c.key, sum
		}
	}
	return best
}

// weight is how much likelier a fix makes the changes.
func (f *Finder) weight(s split) (sum float64) {
	for _, c := range f.changes {
		if s.covers(c) {
			sum += float64(c.evidence)
		}
	}
	return sum
}

// sparesMost reports whether a bound is above nine in ten of the sound rows.
func (f *Finder) sparesMost(s split) bool {
	above := 0
	for _, key := range f.soundKeys {
		above += one(key >= s.bound)
	}
	return 10*above < len(f.soundKeys)
}
