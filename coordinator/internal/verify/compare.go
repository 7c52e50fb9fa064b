package verify

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

const (
	maxNamed = 100
	// maxSpelledBytes is room for any value that MySQL can index whole.
	maxSpelledBytes = 8 << 10
	// Past either of these, a repair reads the whole table.
	maxRepairKeys     = 100_000
	maxRepairKeyBytes = 32 << 20
)

// group is all that is known of one identity.
type group struct {
	identity []byte
	counts   [removed + 1]int64
	// rows has one row of each side.
	rows [removed + 1][]byte
	// sums has all the rows of the lake and of the source, if several may share a key.
	sums [inSource + 1]sums
}

// comparison is one pass over a tally.
type comparison struct {
	*tally
	result   Result
	keys     [][]byte
	keyBytes int
	// whole says that reading the rows of keys again would not be enough.
	whole bool
}

// compare may be called again after more has been added.
func (t *tally) compare(ctx context.Context) (Result, error) {
	c, g := comparison{tally: t, whole: !t.keyed()}, group{}
	judge := c.judgeRow
	if t.keyed() {
		judge = c.judgeKey
	}
	seed := maphash.MakeSeed()
	if t.schema.Grouped {
		g.sums[inLake], g.sums[inSource] = make(sums, len(t.all)+1), make(sums, len(t.all)+1)
	}
	err := t.records.each(ctx, func(identity, value []byte) error {
		if !bytes.Equal(identity, g.identity) {
			judge(&g)
			g.identity = append(g.identity[:0], identity...)
			clear(g.counts[:])
			clear(g.sums[inLake])
			clear(g.sums[inSource])
		}
		if from := side(value[0]); from != inSource || t.counted[binary.BigEndian.Uint32(value[1:])] {
			g.counts[from]++
			g.rows[from] = append(g.rows[from][:0], value[headerBytes:]...)
			if t.schema.Grouped && from <= inSource {
				g.sums[from].add(seed, value[headerBytes:])
			}
		}
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	judge(&g)
	if c.result.Outcome = Equal; len(c.result.Differences) > 0 {
		c.result.Outcome = Different
	}
	if len(c.keys) > 0 && !c.whole {
		schema := &cdc.Schema{Columns: c.columns(t.key), Key: t.schema.Key}
		c.result.keys = &cdc.Batch{Schema: schema, After: cdc.Images{Columns: decodeRows(schema.Columns, c.keys)}}
	}
	return c.result, nil
}

// judgeKey counts all the rows that an explode makes of one as one.
func (c *comparison) judgeKey(g *group) {
	lake, source, grouped := g.counts[inLake], g.counts[inSource], c.schema.Grouped
	var found Difference
	switch {
	case lake > 1 && !grouped:
		// A change replaces one row, so it does not mend this.
		found, c.whole = Difference{Kind: Extra, Rows: lake - min(source, 1)}, true
	case c.schema.Sparse && lake+source+g.counts[added] == 0:
		return // Steps remove a changed key from every table that it does not go to.
	case g.counts[added]+g.counts[removed] > 0:
		c.result.Changing++
		return
	case lake+source == 0:
		return
	case lake == 0 && g.counts[quarantined] > 0:
		c.result.Quarantined++
		return
	case lake == 0:
		found = Difference{Kind: Missing, Rows: 1}
	case source == 0:
		found = Difference{Kind: Extra, Rows: 1}
	case lake != source && grouped:
		found = Difference{Kind: Changed, Rows: 1}
	case grouped && slices.Equal(g.sums[inLake], g.sums[inSource]), !grouped && bytes.Equal(g.rows[inLake], g.rows[inSource]):
		c.result.Equal++
		return
	case grouped:
		found = Difference{Kind: Changed, Rows: 1, Columns: g.sums[inLake].changedColumns(g.sums[inSource], c.schema)}
	default:
		found = Difference{Kind: Changed, Rows: 1, Columns: c.changedColumns(g.rows[inLake], g.rows[inSource])}
	}
	c.note(found, c.key, g.identity)
	c.keyBytes += len(g.identity)
	if c.whole = c.whole || len(c.keys) == maxRepairKeys || c.keyBytes > maxRepairKeyBytes; !c.whole {
		c.keys = append(c.keys, bytes.Clone(g.identity))
	}
}

// judgeRow counts a removal that finds no row as the lake's publisher does: as nothing.
func (c *comparison) judgeRow(g *group) {
	lake, source := max(0, g.counts[inLake]+g.counts[added]-g.counts[removed]), g.counts[inSource]
	c.result.Equal += min(lake, source)
	out := min(g.counts[quarantined], max(source-lake, 0))
	c.result.Quarantined, source = c.result.Quarantined+out, source-out
	switch {
	case lake < source:
		c.note(Difference{Kind: Missing, Rows: source - lake}, c.all, g.rows[inSource])
	case lake > source && g.counts[inLake] > 0:
		c.note(Difference{Kind: Extra, Rows: lake - source}, c.all, g.rows[inLake])
	case lake > source:
		c.note(Difference{Kind: Extra, Rows: lake - source}, c.all, g.rows[added])
	}
}

func (c *comparison) changedColumns(one, other []byte) (names []string) {
	for _, column := range c.schema.Columns {
		var a, b []byte
		a, one = cutCell(one)
		b, other = cutCell(other)
		if !bytes.Equal(a, b) || (a == nil) != (b == nil) {
			names = append(names, column.Name)
		}
	}
	return names
}

func (c *comparison) note(found Difference, places []int, cells []byte) {
	switch found.Kind {
	case Missing:
		c.result.Missing += found.Rows
	case Extra:
		c.result.Extra += found.Rows
	case Changed:
		c.result.Changed += found.Rows
	}
	if len(c.result.Differences) == maxNamed {
		return
	}
	for _, column := range c.columns(places) {
		var value []byte
		value, cells = cutCell(cells)
		text := spell(column.Type, value)
		if len(text) > maxSpelledBytes {
			text = strings.ToValidUTF8(text[:maxSpelledBytes], "") + "…"
		}
		found.Key = append(found.Key, Cell{column.Name, text})
	}
	c.result.Differences = append(c.result.Differences, found)
}

func (t *tally) columns(places []int) (columns []cdc.Column) {
	for _, place := range places {
		columns = append(columns, t.schema.Columns[place])
	}
	return columns
}
