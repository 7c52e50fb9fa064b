package contracts

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// order is a row of a made-up shop. A NaN is null.
type order struct {
	id, customer, quantity                               int64
	price, amount, tax, shipping, total, speed, distance float64
	placed, shipped                                      time.Time
	status, sku, note, city                              string
	gift                                                 bool
	rating                                               int64
}

func (o *order) cells() []any {
	return []any{
		o.id, o.customer, o.quantity, o.price, o.amount, o.tax, o.shipping, o.total, o.speed, o.distance,
		o.placed, o.shipped, o.status, o.sku, o.note, o.city, o.gift, o.rating,
	}
}

func shopSchema() *cdc.Schema {
	schema := &cdc.Schema{Key: []int{0}}
	add := func(of cdc.Type, names ...string) {
		for _, name := range names {
			schema.Columns = append(schema.Columns, cdc.Column{ID: len(schema.Columns), Name: name, Type: of})
		}
	}
	add(cdc.Type{Kind: cdc.Long}, "id", "customer_id", "quantity")
	add(cdc.Type{Kind: cdc.Decimal, Precision: 18, Scale: 2}, "price", "amount", "tax", "shipping", "total")
	add(cdc.Type{Kind: cdc.Double}, "speed", "distance")
	add(cdc.Type{Kind: cdc.TimestampTZ}, "placed", "shipped")
	add(cdc.Type{Kind: cdc.String}, "status", "sku", "note", "city")
	add(cdc.Type{Kind: cdc.Boolean}, "gift")
	add(cdc.Type{Kind: cdc.Int}, "rating")
	return schema
}

type shop struct {
	*Baseline
	schema *cdc.Schema
	random *rand.Rand
	orders int64
	// prices multiplies all of them.
	prices float64
}

func newShop() *shop {
	return &shop{Baseline: NewBaseline(2500), schema: shopSchema(), random: rand.New(rand.NewPCG(1, 2)), prices: 1}
}

func warmShop(t testing.TB) *shop {
	s := newShop()
	for range 12 {
		require.Empty(t, s.Learn(s.window(nil)))
	}
	require.Zero(t, s.WarmupRows())
	return s
}

func (s *shop) next() order {
	cents := func(x float64) float64 { return math.Round(x*100) / 100 }
	r := s.random
	s.orders++
	o := order{
		id: s.orders, customer: 50_000 + r.Int64N(5000), quantity: 1 + r.Int64N(9), price: cents(s.prices * 20 * math.Exp(0.6*r.NormFloat64())),
		shipping: cents(3 + 6*r.Float64()), speed: 40 + 80*r.Float64(), distance: 5 * math.Exp(0.5*r.NormFloat64()),
		placed: time.Date(2024, 3, 1, 0, 0, int(s.orders)*60, 0, time.UTC), status: []string{"paid", "paid", "shipped", "open"}[r.IntN(4)],
		sku: fmt.Sprintf("AB-%d", 1000+r.IntN(9000)), note: fmt.Sprintf("Please leave it with the neighbour at number %d", r.IntN(300)),
		city: []string{"Oslo", "Lima", "Pune"}[r.IntN(3)], gift: r.IntN(10) == 0, rating: 1 + r.Int64N(5),
	}
	o.amount = cents(o.price * float64(o.quantity))
	o.tax = cents(o.amount * 0.08)
	o.total, o.shipped = cents(o.amount+o.tax+o.shipping), o.placed.Add(time.Duration(1+r.IntN(48))*time.Hour)
	return o
}

func (s *shop) rows(count int, fault func(*order)) (rows cdc.Images) {
	var builders []array.Builder
	for _, c := range s.schema.Columns {
		builders = append(builders, array.NewBuilder(memory.DefaultAllocator, c.Type.Arrow()))
	}
	for range count {
		o := s.next()
		if fault != nil {
			fault(&o)
		}
		for i, cell := range o.cells() {
			appendCell(builders[i], cell)
		}
	}
	for _, builder := range builders {
		rows.Columns = append(rows.Columns, builder.NewArray())
	}
	return rows
}

func appendCell(builder array.Builder, cell any) {
	if number, ok := cell.(float64); ok && math.IsNaN(number) {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.Int32Builder:
		b.Append(int32(cell.(int64)))
	case *array.Int64Builder:
		b.Append(cell.(int64))
	case *array.Float64Builder:
		b.Append(cell.(float64))
	case *array.Decimal128Builder:
		b.Append(decimal128.FromI64(int64(math.Round(100 * cell.(float64)))))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(cell.(time.Time).UnixMicro()))
	case *array.StringBuilder:
		b.Append(cell.(string))
	case *array.BooleanBuilder:
		b.Append(cell.(bool))
	}
}

func (s *shop) window(fault func(*order)) *Window {
	w := NewWindow(s.schema)
	w.Observe(s.rows(250, fault))
	return w
}
