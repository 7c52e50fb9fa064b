package match

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

const (
	// maxRows lets two columns be told apart if a twentieth of their values differ.
	maxRows    = 1024
	maxColumns = 2000
)

// Profile is a uniform sample of the rows that were added to it, at most 16 KiB a column. It keeps
// numbers and times as they are, and of text only the length and short hashes.
// The zero value is empty and ready for use.
type Profile struct {
	seen int64
	// arrivals says for each kept row how many came before it.
	arrivals []int64
	columns  []column
}

// column has a cell for each kept row. Its name is a dotted path.
type column struct {
	name  string
	cells []cell
}

// field is a column of a batch, or a field of a struct within the given parents.
type field struct {
	name    string
	values  arrow.Array
	parents []arrow.Array
}

// Add takes in the after images of a batch. Columns go by name, and one that a batch lacks is null there.
func (p *Profile) Add(batch *cdc.Batch) error {
	known := make(map[string]bool, len(p.columns))
	for _, c := range p.columns {
		known[c.name] = true
	}
	fields := map[string]field{}
	columns := p.columns
	for i, values := range batch.After.Columns {
		for _, f := range flatten(field{name: batch.Schema.Columns[i].Name, values: values}) {
			if fields[f.name] = f; !known[f.name] {
				known[f.name] = true
				columns = append(columns, column{f.name, make([]cell, len(p.arrivals))})
			}
		}
	}
	if len(columns) > maxColumns {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%d columns are too many to match", len(columns)),
			Remedy: fmt.Sprintf("leave out all but %d", maxColumns), Permanent: true,
		}
	}
	p.columns = columns
	rows := p.draw(batch.After.Len())
	for i := range p.columns {
		c := &p.columns[i]
		c.cells = append(c.cells, make([]cell, len(p.arrivals)-len(c.cells))...)
		f := fields[c.name]
		for slot, row := range rows {
			c.cells[slot] = f.cell(row)
		}
	}
	return nil
}

// draw is reservoir sampling. It says which of the next rows go to which slots.
func (p *Profile) draw(count int) map[int]int {
	rows := map[int]int{}
	for row := range count {
		if slot := len(p.arrivals); slot < maxRows {
			rows[slot], p.arrivals = row, append(p.arrivals, p.seen)
		} else if slot := scramble(uint64(p.seen)) % uint64(p.seen+1); slot < maxRows {
			rows[int(slot)], p.arrivals[slot] = row, p.seen
		}
		p.seen++
	}
	return rows
}

// scramble is SplitMix64's finalizer. It stands in for chance, so that the same rows get the same answer.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func flatten(f field) (leaves []field) {
	parent, ok := f.values.(*array.Struct)
	if !ok {
		return []field{f}
	}
	for i, child := range parent.DataType().(*arrow.StructType).Fields() {
		leaves = append(leaves, flatten(field{f.name + "." + child.Name, parent.Field(i), append(slices.Clip(f.parents), parent)})...)
	}
	return leaves
}

func (f field) cell(row int) cell {
	if f.values == nil || f.values.IsNull(row) || slices.ContainsFunc(f.parents, func(a arrow.Array) bool { return a.IsNull(row) }) {
		return cell{}
	}
	return cellAt(f.values, row)
}
