package match

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

const (
	profileFormat = 1
	// maxRows lets two columns be told apart if a twentieth of their values differ.
	maxRows    = 1024
	maxColumns = 2000
)

// Profile is a uniform sample of the rows that were added to it, at most 16 KiB a column. It keeps
// numbers and times as they are, and of text only the length and short hashes, which can be
// guessed: store it where the rows themselves may be. The zero value is empty and ready for use.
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

type storedProfile struct {
	Format   int            `json:"format"`
	Seen     int64          `json:"seen"`
	Arrivals []int64        `json:"arrivals"`
	Columns  []storedColumn `json:"columns"`
}

type storedColumn struct {
	Name string `json:"name"`
	// Cells holds the fields of each cell in order, little-endian.
	Cells []byte `json:"cells"`
}

// MarshalJSON writes the profile with the version of its format.
func (p *Profile) MarshalJSON() ([]byte, error) {
	stored := storedProfile{Format: profileFormat, Seen: p.seen, Arrivals: p.arrivals}
	for _, c := range p.columns {
		cells, err := binary.Append(nil, binary.LittleEndian, c.cells)
		if err != nil {
			return nil, err
		}
		stored.Columns = append(stored.Columns, storedColumn{c.name, cells})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON refuses a format that it does not know.
func (p *Profile) UnmarshalJSON(data []byte) error {
	var stored storedProfile
	err := json.Unmarshal(data, &stored)
	if stored.Format > profileFormat {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("the profile of the columns has format %d, and this Weir reads only %d", stored.Format, profileFormat),
			Remedy: "upgrade Weir", Permanent: true,
		}
	}
	damaged := &cdc.Problem{Cause: "the profile of the columns is damaged", Remedy: "have it learned again", Permanent: true, Err: err}
	rows := len(stored.Arrivals)
	if err != nil || stored.Format != profileFormat || int64(rows) != min(stored.Seen, maxRows) || stored.Seen > 1<<62 || len(stored.Columns) > maxColumns {
		return damaged
	}
	read := Profile{seen: stored.Seen, arrivals: stored.Arrivals}
	names := map[string]bool{}
	for _, c := range stored.Columns {
		cells := make([]cell, rows)
		size, err := binary.Decode(c.Cells, binary.LittleEndian, cells)
		impossible := slices.ContainsFunc(cells, func(c cell) bool { return c.Kind > text || !(math.Abs(c.Size) <= math.MaxFloat64) })
		if err != nil || size != len(c.Cells) || impossible || names[c.Name] {
			return damaged
		}
		names[c.Name] = true
		read.columns = append(read.columns, column{c.Name, cells})
	}
	*p = read
	return nil
}
