package onset

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

var sales = &cdc.Schema{Key: []int{1}, Columns: []cdc.Column{
	{ID: 1, Name: "id", Type: cdc.Type{Kind: cdc.Long}},
	{ID: 2, Name: "amount", Type: cdc.Type{Kind: cdc.Double}},
	{ID: 3, Name: "tax", Type: cdc.Type{Kind: cdc.Double}},
	{ID: 4, Name: "city", Type: cdc.Type{Kind: cdc.String}},
	{ID: 5, Name: "zip", Type: cdc.Type{Kind: cdc.String}},
}}

type sale struct {
	id          int64
	amount, tax float64
	city, zip   string
}

// shop has 2,000 sales on main, and numbers its transactions from 1.
type shop struct {
	*rand.Rand
	finder *Finder
	// spread is that of the amounts' logarithm, and related says that the tax follows from them.
	spread       float64
	related      bool
	main, rows   []sale
	transactions int
	published    bool
}

func newShop(seed uint64, spread float64, related bool, fault Fault) *shop {
	s := &shop{Rand: rand.New(rand.NewPCG(seed, 1)), finder: New(sales, []Fault{fault}), spread: spread, related: related}
	for range 2000 {
		s.rows = append(s.rows, s.draw())
	}
	s.main = append(s.main, s.rows...)
	s.finder.Learn(RowsOf(sales, imagesOf(s.rows, "")))
	return s
}

func (s *shop) draw() sale {
	amount, base := 40*math.Exp(s.spread*s.NormFloat64()), 40*math.Exp(s.spread*s.NormFloat64())
	if s.related {
		base = amount
	}
	return sale{int64(len(s.rows)), amount, 0.19 * base, []string{"Bonn", "Bad Ems", "Ulm"}[s.IntN(3)], strconv.Itoa(10000 + s.IntN(80000))}
}

func imagesOf(rows []sale, position string) cdc.Images {
	heap := memory.DefaultAllocator
	id, amount, tax := array.NewInt64Builder(heap), array.NewFloat64Builder(heap), array.NewFloat64Builder(heap)
	city, zip := array.NewStringBuilder(heap), array.NewStringBuilder(heap)
	for _, row := range rows {
		id.Append(row.id)
		amount.Append(row.amount)
		tax.Append(row.tax)
		city.Append(row.city)
		zip.Append(row.zip)
	}
	columns := []arrow.Array{id.NewArray(), amount.NewArray(), tax.NewArray(), city.NewArray(), zip.NewArray()}
	return cdc.Images{Columns: columns, Origins: []cdc.Origin{{Rows: len(rows), Position: position}}}
}

func (s *shop) commit(before, after []sale) (position string) {
	s.transactions++
	position = strconv.Itoa(s.transactions)
	batch := &cdc.Batch{Schema: sales, After: imagesOf(after, position), Before: imagesOf(before, position)}
	for at := range before {
		batch.Retractions = append(batch.Retractions, cdc.Retraction{At: int32(at), Update: true})
	}
	s.finder.Add(1, s.published, batch, batch)
	return position
}

// sell commits a sale at a time, and returns the first's position.
func (s *shop) sell(count int, fault func(*sale)) string {
	first := strconv.Itoa(s.transactions + 1)
	for range count {
		row := s.draw()
		fault(&row)
		s.rows = append(s.rows, row)
		s.commit(nil, []sale{row})
	}
	return first
}

func (s *shop) update(from, to int, change func(*sale)) string {
	before := append([]sale{}, s.rows[from:to]...)
	for i := from; i < to; i++ {
		change(&s.rows[i])
	}
	return s.commit(before, s.rows[from:to])
}

func (s *shop) result(t *testing.T) Result {
	t.Helper()
	result, found := s.finder.Result()
	require.True(t, found)
	return result
}

func (s *shop) spoiled(r Result) int {
	return r.Earlier + r.Untouched(RowsOf(sales, imagesOf(s.main, "")))
}

func sound(*sale) {}

func times(factor float64) func(*sale) { return func(s *sale) { s.amount *= factor } }

var cents = Fault{Column: "amount", Divide: 100}

func TestAnOnsetThatIsCalledSureIsRight(t *testing.T) {
	for _, c := range []struct {
		name      string
		spread    float64
		related   bool
		fault     Fault
		change    func(*sale)
		leastSure int
	}{
		{"cents beside their tax", 2, true, cents, times(100), 20},
		{"miles beside their tax", 1, true, Fault{Column: "amount", Divide: 1.609344}, times(1.609344), 19},
		{"cents alone", 0.6, false, cents, times(100), 17},
		{"widely spread cents alone", 1.5, false, cents, times(100), 0},
		{"miles alone", 1, false, Fault{Column: "amount", Divide: 1.609344}, times(1.609344), 0},
		{"a sign", 2, false, Fault{Column: "amount", Divide: -1}, times(-1), 10},
		{"swapped numbers", 2, true, Fault{Column: "amount", Swap: "tax"}, func(s *sale) { s.amount, s.tax = s.tax, s.amount }, 20},
		{"swapped texts", 1, false, Fault{Column: "city", Swap: "zip"}, func(s *sale) { s.city, s.zip = s.zip, s.city }, 20},
	} {
		sure, right := 0, 0
		for seed := range uint64(20) {
			s := newShop(seed, c.spread, c.related, c.fault)
			s.sell(30, sound)
			first := s.sell(60, c.change)
			r := s.result(t)
			if right += one(r.Position == first); r.Chance >= Sure && r.Sound+r.Missed == 0 {
				require.Equal(t, first, r.Position, "%s, seed %d", c.name, seed)
				sure++
			}
		}
		t.Logf("%s: %d of 20 right, %d sure", c.name, right, sure)
		require.GreaterOrEqual(t, sure, c.leastSure, c.name)
	}
}

func TestSoundChangesHaveNoOnset(t *testing.T) {
	s := newShop(1, 0.6, true, cents)
	s.sell(300, sound)
	_, found := s.finder.Result()
	require.False(t, found)
}

func TestAFaultInNewRowsIsBoundedByTheirKey(t *testing.T) {
	for _, old := range []func(*sale){sound, func(s *sale) { s.amount, s.tax = 2*s.amount, 2*s.tax }} {
		s := newShop(2, 1, true, cents)
		s.sell(50, sound)
		first := s.sell(1, times(100))
		for i := range 100 {
			s.update(10*i, 10*i+10, old)
			s.sell(1, times(100))
		}
		r := s.result(t)
		require.Equal(t, fmt.Sprint(first, " id 2050"), fmt.Sprint(r.Position, " ", r.Key, " ", r.Bound))
		require.Equal(t, []int{101, 1000, 0, 0, 0}, []int{r.Rows, r.Spared, r.Sound, r.Missed, s.spoiled(r)})
	}
}

func TestBeforeImagesShowAMigrationThatNoSizeWould(t *testing.T) {
	s := newShop(3, 3, false, Fault{Column: "amount", Divide: 1.2})
	s.sell(50, sound)
	first := s.update(0, 1000, times(1.2))
	r := s.result(t)
	require.Equal(t, first, r.Position)
	require.Equal(t, []int{1000, 1050}, []int{r.Rewritten, s.spoiled(r)}, "half of it is yet to come")

	s.update(1000, 2050, times(1.2))
	r = s.result(t)
	require.Equal(t, first, r.Position)
	require.Empty(t, r.Key)
	require.Zero(t, s.spoiled(r))
}

func TestChangesThatNoOnsetExplainsAreCounted(t *testing.T) {
	s := newShop(4, 1, true, cents)
	s.sell(1, times(100))
	s.sell(20, sound)
	first := s.sell(100, times(100))
	s.sell(3, sound)
	r := s.result(t)
	require.Equal(t, first, r.Position)
	require.Equal(t, []int{3, 1}, []int{r.Sound, r.Missed})
}

func TestAnOnsetOnMainIsTold(t *testing.T) {
	s := newShop(5, 1, true, cents)
	s.published = true
	s.sell(20, sound)
	s.sell(4, times(100))
	s.published = false
	s.sell(100, times(100))
	r := s.result(t)
	require.True(t, r.Published)
	require.Equal(t, 4, r.OnMain)
	require.False(t, r.Unwitnessed)

	s = newShop(5, 1, true, cents)
	s.sell(100, times(100))
	require.True(t, s.result(t).Unwitnessed)
}

func TestOnlyAPowerOfTenIsGauged(t *testing.T) {
	for factor, want := range map[float64]float64{100: 100, 0.001: 0.001, 10: 10, 60: 0, 37: 0, 1: 0} {
		for _, related := range []bool{true, false} {
			s := newShop(6, 0.6, related, cents)
			gauge := s.finder.Gauge("amount")
			for i := range 3000 {
				if s.rows = append(s.rows, s.draw()); i%3 > 0 {
					s.rows[len(s.rows)-1].amount *= factor
				}
			}
			gauge.Add(RowsOf(sales, imagesOf(s.rows[2000:], "")))
			require.InDelta(t, want, gauge.PowerOfTen(), 1e-12, "factor %v, related %v", factor, related)
		}
	}
}
