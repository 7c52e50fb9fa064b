package lake_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/cdc"
)

// mode is a kind of table.
type mode struct{ keyless, appendOnly, sharded, soft, grouped bool }

// source is the model: a table in memory, which tells what it does as a history.
type source struct {
	mode
	*rand.Rand
	schema *cdc.Schema
	rows   []row
	nextID int
	// unread holds, by shard, the rows of a re-read that no checkpoint has listed yet.
	unread map[string][]delivery
}

// delivery is some events under the schema of their time.
type delivery struct {
	schema *cdc.Schema
	events []event
}

// happening is one checkpoint of a history.
type happening struct {
	schema           *cdc.Schema
	reset            bool
	shards           []string
	chunks, segments []delivery
	// rows are the table's afterwards. They may be shown only if it is whole.
	rows  []row
	whole bool
}

func newSource(m mode, seed uint64) *source {
	s := &source{mode: m, Rand: rand.New(rand.NewPCG(seed, 0)), nextID: colMore, unread: map[string][]delivery{}}
	var own []int
	if m.sharded {
		own = append(own, cdc.ShardColumn)
	}
	if m.soft {
		own = append(own, cdc.DeletedColumn)
	}
	if s.schema = simple(own...); m.keyless {
		s.schema.Key, s.schema.AppendOnly = nil, m.appendOnly
	}
	s.schema.Grouped, s.schema.Sparse = m.grouped, m.grouped
	return s
}

func history(m mode, seed uint64, checkpoints int) []happening {
	s, all := newSource(m, seed), make([]happening, checkpoints)
	for i := range all {
		all[i] = s.checkpoint(i == 0, i == checkpoints-1)
	}
	return all
}

func (s *source) shards() []string {
	if s.sharded {
		return []string{"a", "ab", "a shard whose name is longer than a bound"}
	}
	return []string{""}
}

func (s *source) checkpoint(first, last bool) (h happening) {
	if len(s.unread) == 0 && s.IntN(4) == 0 {
		s.alter(true)
	}
	// Half a re-read may be abandoned, but the model could not say which half is kept as deleted.
	mayReset := !s.appendOnly && (!s.soft || len(s.unread) == 0)
	if h.reset = first || mayReset && s.IntN(9) == 0; h.reset {
		s.reread(s.shards()...)
	} else if s.sharded && mayReset && s.IntN(3) == 0 {
		h.shards = slices.DeleteFunc(s.shards(), func(string) bool { return s.IntN(2) == 0 })
		s.reread(h.shards...)
	}
	for range s.IntN(4) {
		shard, events := s.shards()[s.IntN(len(s.shards()))], []event(nil)
		for range 1 + s.IntN(8) {
			events = append(events, s.write(shard))
		}
		h.segments = append(h.segments, delivery{s.schema, events})
		if s.IntN(6) == 0 {
			s.alter(false)
		}
	}
	for _, shard := range slices.Sorted(maps.Keys(s.unread)) {
		if last || s.IntN(2) == 0 {
			h.chunks = append(h.chunks, s.unread[shard]...)
			delete(s.unread, shard)
		}
	}
	h.schema, h.rows, h.whole = s.schema, slices.Clone(s.rows), len(s.unread) == 0
	return h
}

func (s *source) reread(shards ...string) {
	for _, shard := range shards {
		for i, r := range slices.Backward(s.rows) {
			if r[cdc.ShardColumn] == shard && s.soft {
				s.rows[i] = r.with(cdc.DeletedColumn, "true")
			} else if r[cdc.ShardColumn] == shard {
				s.rows = slices.Delete(s.rows, i, i+1)
			}
		}
		var found []row
		for _, id := range s.Perm(maxModelID)[:s.IntN(8)] {
			found = append(found, s.draw(shard, id))
			s.put(found[len(found)-1])
		}
		s.unread[shard] = []delivery{{s.schema, inserts(found...)}}
	}
}

const maxModelID = 16

func (s *source) find(like row) int {
	return slices.IndexFunc(s.rows, func(r row) bool { return r[colID] == like[colID] && r[cdc.ShardColumn] == like[cdc.ShardColumn] })
}

func (s *source) put(r row) {
	if i := s.find(r); i >= 0 && !s.keyless && !s.grouped {
		s.rows[i] = r
	} else {
		s.rows = append(s.rows, r)
	}
}

// writeGroup keeps to a few keys, so that groups grow.
func (s *source) writeGroup(shard string) event {
	r := s.draw(shard, s.IntN(maxModelID/4))
	if s.IntN(5) > 0 {
		s.put(r)
		return event{after: r}
	}
	for i := s.find(r); i >= 0; i = s.find(r) {
		s.rows = slices.Delete(s.rows, i, i+1)
	}
	return event{before: r}
}

func (s *source) write(shard string) event {
	if s.grouped {
		return s.writeGroup(shard)
	}
	after := s.draw(shard, s.IntN(maxModelID))
	if s.keyless && len(s.rows) > 0 && s.IntN(3) == 0 {
		after = s.rows[s.IntN(len(s.rows))]
	}
	target := s.find(s.draw(shard, s.IntN(maxModelID)))
	if taken := s.find(after); taken >= 0 && !s.keyless {
		target = taken
	}
	if target < 0 || s.soft || s.appendOnly || s.keyless && s.IntN(3) == 0 {
		s.put(after)
		return event{after: after}
	}
	before := s.rows[target]
	if s.rows = slices.Delete(s.rows, target, target+1); s.IntN(3) == 0 {
		return event{before: before}
	}
	s.put(after)
	return event{before, after}
}

func (s *source) draw(shard string, id int) row {
	r := row{}
	for _, c := range s.schema.Columns {
		if values := samples()[c.Type.Kind]; s.IntN(4) > 0 {
			r[c.ID] = values[s.IntN(len(values))]
		}
	}
	if r[colID] = fmt.Sprint((id - 3) * 100); s.sharded {
		r[cdc.ShardColumn] = shard
	}
	return r
}

// samples fit the narrowest type of their kind, and are spelled alike when widened.
func samples() map[cdc.Kind][]string {
	whole, halves := []string{"-2147483648", "0", "7"}, []string{"-1.5", "0", "0.25"}
	return map[cdc.Kind][]string{
		cdc.Boolean: {"true", "false"}, cdc.Int: whole, cdc.Long: whole, cdc.Float: halves, cdc.Double: halves,
		cdc.Decimal: {"-999.99", "0", "1.28"}, cdc.Date: {"1000-01-01", "2024-02-29"},
		cdc.Timestamp: {"1969-12-31T23:59:59.999999", "2024-02-29T01:02:03"}, cdc.TimestampTZ: {"1969-12-31T23:59:59.999999Z", "2024-02-29T01:02:03Z"},
		cdc.String: {"", "a", "é and more than sixteen characters"}, cdc.Binary: {"", "AP8="},
	}
}

// alter changes the schema, and what identifies a row only if rekey allows it.
func (s *source) alter(rekey bool) {
	mayReshape := rekey || len(s.schema.Key) > 0 || s.appendOnly
	s.schema = altered(s.schema, func(next *cdc.Schema) {
		i := s.IntN(len(next.Columns))
		switch c, choice := &next.Columns[i], s.IntN(7); {
		case choice < 2 && mayReshape:
			kinds := slices.Sorted(maps.Keys(samples()))
			added := column(s.nextID, fmt.Sprint("c", s.nextID), kinds[s.IntN(len(kinds))])
			if s.nextID++; added.Type.Kind == cdc.Decimal {
				added.Type.Precision, added.Type.Scale = 5, 2
			}
			next.Columns = slices.Insert(next.Columns, i, added)
		case choice == 2 && mayReshape && c.ID >= colMore:
			next.Columns = slices.Delete(next.Columns, i, i+1)
		case choice == 3:
			// Trading names is the rename that a match by name gets wrong.
			if other := &next.Columns[next.Index(colTag)]; c.ID >= colID {
				c.Name, other.Name = other.Name, c.Name
			}
		case choice == 4 && rekey && !s.keyless && !s.soft && !s.sharded && !s.grouped:
			next.Key = [][]int{{colID}, {colTag, colID}, nil}[s.IntN(3)]
		case c.Type.Kind == cdc.Decimal:
			c.Type.Precision = min(c.Type.Precision+10, 38)
		default:
			c.Type.Kind = cmp.Or(map[cdc.Kind]cdc.Kind{cdc.Int: cdc.Long, cdc.Float: cdc.Double}[c.Type.Kind], c.Type.Kind)
		}
	})
}
