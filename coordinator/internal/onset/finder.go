// Package onset finds the transaction with which a known fault began.
//
// Each changed row gives evidence for or against the fault: by how usual it would be with and without the
// fix, alone or beside another column, and by its before image. The onset is the transaction from which the
// sum of that is greatest. It does no I/O.
package onset

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

const (
	// SoundRows is how many rows a [Finder] learns from.
	SoundRows = 4096
	// FewestSound is how many it needs.
	FewestSound = 20
	// maxChanges bounds its memory, at 24 bytes each and a position for each transaction.
	maxChanges = 1 << 20
	maxOthers  = 64
)

// Fault says that a column is Divide times what it should be, or else has changed places with Swap.
type Fault struct {
	Column string
	Divide float64
	Swap   string
}

// Transaction is one of the source's, or a stream's record.
type Transaction struct {
	Checkpoint uint64
	Position   string
	UnixMicros int64
	// Published says that main has it.
	Published bool
}

// change is what one row image says.
type change struct {
	key         int64
	transaction int32
	evidence    float32
	// looksWrong and looksSound are both set if several faults disagree.
	looksWrong, looksSound bool
	// inherited says that an update left the faulty columns alone, and rewritten that it did just what a fault does.
	inherited, rewritten bool
	// inexact says that a division would lose digits.
	inexact, deleted bool
}

// Finder takes sound rows, and then a table's changes in order.
type Finder struct {
	faults []Fault
	// scales has the decimals of each column that has a fixed number of them.
	scales map[string]int
	key    []string
	// ordered says that the key is one integer which a step can read.
	ordered bool
	others  []string
	seed    maphash.Seed

	sound     map[string][]cell
	soundKeys []int64
	witnesses []*witness

	transactions []Transaction
	changes      []change
	full         bool
}

// New returns a finder for faults, at least one, in the columns of a schema.
func New(schema *cdc.Schema, faults []Fault) *Finder {
	f := &Finder{faults: faults, scales: map[string]int{}, seed: maphash.MakeSeed(), sound: map[string][]cell{}}
	for _, column := range schema.Columns {
		kind, own := column.Type.Kind, strings.HasPrefix(column.Name, cdc.ReservedPrefix)
		faulty := slices.ContainsFunc(faults, func(fault Fault) bool { return fault.Column == column.Name || fault.Swap == column.Name })
		if kind == cdc.Int || kind == cdc.Long || kind == cdc.Decimal {
			f.scales[column.Name] = column.Type.Scale
		}
		switch {
		case slices.Contains(schema.Key, column.ID):
			f.key, f.ordered = append(f.key, column.Name), len(schema.Key) == 1 && (kind == cdc.Int || kind == cdc.Long) && !own && !faulty
		case isNumber(column.Type) && !own && !faulty && len(f.others) < maxOthers:
			f.others = append(f.others, column.Name)
		}
	}
	return f
}

// Learn takes rows without the fault, and returns how many it has had.
func (f *Finder) Learn(rows Rows) int {
	names := slices.Clone(f.others)
	for _, fault := range f.faults {
		names = append(names, fault.Column, fault.Swap)
	}
	count := min(rows.len(), SoundRows-len(f.soundKeys))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		read := cells(rows[name])
		for row := range count {
			f.sound[name] = append(f.sound[name], read(row))
		}
	}
	key := f.identities(rows)
	for row := range count {
		f.soundKeys = append(f.soundKeys, key(row))
	}
	return len(f.soundKeys)
}

// Add takes the next changes, after at least [FewestSound] rows have been learned, and reports whether it has
// room for more. events are what steps made them of, and have the before images that the steps leave out.
func (f *Finder) Add(checkpoint uint64, published bool, changes, events *cdc.Batch) bool {
	if f.witnesses == nil {
		for _, fault := range f.faults {
			f.witnesses = append(f.witnesses, bestWitness(fault, f.sound, f.others))
		}
	}
	after := RowsOf(changes.Schema, changes.After)
	judge, key, formerKey := f.judge(changes, events), f.identities(after), f.identities(RowsOf(changes.Schema, changes.Before))
	row, retracted := 0, 0
	retract := func() {
		for ; retracted < len(changes.Retractions) && int(changes.Retractions[retracted].At) <= row; retracted++ {
			if len(f.key) > 0 && (!changes.Retractions[retracted].Update || formerKey(retracted) != key(row)) {
				f.changes = append(f.changes, change{key: formerKey(retracted), transaction: int32(len(f.transactions) - 1), deleted: true})
			}
		}
	}
	for _, origin := range changes.After.Origins {
		if n := len(f.transactions); n == 0 || f.transactions[n-1].Position != origin.Position || f.transactions[n-1].Checkpoint != checkpoint {
			f.transactions = append(f.transactions, Transaction{checkpoint, origin.Position, origin.UnixMicros, published})
		}
		for end := row + origin.Rows; row < end; row++ {
			retract()
			c := judge(row)
			c.key, c.transaction = key(row), int32(len(f.transactions)-1)
			f.changes = append(f.changes, c)
		}
	}
	retract()
	f.full = len(f.changes) >= maxChanges
	return !f.full
}

// judge returns what each after image says.
func (f *Finder) judge(changes, events *cdc.Batch) func(row int) change {
	type reader struct{ x, y, by, nowX, nowY, wasX, wasY func(int) cell }
	after, formers := RowsOf(changes.Schema, changes.After), map[int]int{}
	var now, was Rows
	if events.After.Len() == changes.After.Len() {
		now, was = RowsOf(events.Schema, events.After), RowsOf(events.Schema, events.Before)
		for i, retraction := range events.Retractions {
			if retraction.Update {
				formers[int(retraction.At)] = i
			}
		}
	}
	inEvents := func(name string) string {
		i := slices.IndexFunc(changes.Schema.Columns, func(c cdc.Column) bool { return c.Name == name })
		if i < 0 || events.Schema.Index(changes.Schema.Columns[i].ID) < 0 {
			return ""
		}
		return events.Schema.Columns[events.Schema.Index(changes.Schema.Columns[i].ID)].Name
	}
	var readers []reader
	for _, w := range f.witnesses {
		x, y := inEvents(w.Column), inEvents(w.Swap)
		readers = append(readers, reader{cells(after[w.Column]), cells(after[w.Swap]), cells(after[w.by]), cells(now[x]), cells(now[y]), cells(was[x]), cells(was[y])})
	}
	return func(row int) change {
		former, updated := formers[row]
		c := change{inherited: updated}
		for i, r := range readers {
			w, x := f.witnesses[i], r.x(row)
			evidence := w.evidence(x, r.y(row), r.by(row))
			if updated {
				nowX, nowY, wasX, wasY := r.nowX(row), r.nowY(row), r.wasX(former), r.wasY(former)
				fixedX, fixedY := w.mended(nowX, nowY)
				same := nowX == wasX && nowY == wasY
				c.inherited = c.inherited && same && wasX.known
				if !same && alike(fixedX, wasX) && alike(fixedY, wasY) {
					evidence, c.rewritten = surest, true
				}
			}
			c.evidence += float32(evidence)
			c.looksWrong, c.looksSound = c.looksWrong || evidence >= plainly, c.looksSound || evidence <= -plainly
			if scale, fixed := f.scales[w.Column]; fixed && w.Swap == "" {
				units := x.number / w.Divide * math.Pow10(scale)
				c.inexact = c.inexact || math.Abs(units-math.Round(units)) > 1e-14*math.Abs(units)
			}
		}
		return c
	}
}

// alike allows for the digits of a float.
func alike(a, b cell) bool {
	return a.known == b.known && a.text == b.text && math.Abs(a.number-b.number) <= 1e-6*math.Min(math.Abs(b.number), 1e6)
}
