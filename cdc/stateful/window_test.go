package stateful

import (
	"fmt"
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/window"
)

func TestAHotKeyAndAnEndlessSessionAreSplitAndTold(t *testing.T) {
	g := newRig(t, "time: {column: at}\nlimits: {window_events: 5}\nsteps: [window: {by: [car], session: {gap: 10s, max_length: 20s}, aggregates: {n: count()}}]")
	for at := range int64(50) {
		if at < 12 {
			g.send(0, "hot", at, 0)
		}
		if at%10 == 0 {
			g.send(0, "slow", at, 0)
		}
	}
	g.send(0, "other", 100, 0)
	g.cut()
	assert.Equal(t, []string{"hot 0 5 window_events", "hot 10 2 gap", "hot 5 5 window_events", "slow 0 2 max_length", "slow 20 2 max_length", "slow 40 1 gap"},
		g.table("car", startColumn, "n", closedColumn))
	assert.Equal(t, []string{
		"a key is hot: its window was closed at 5 events, and goes on in another row",
		"a session does not end: it was closed after 20s, and goes on in another row",
	}, g.told(LimitReached))
	assert.EqualValues(t, 4, g.total.Split)
}

// aggregateOf returns a result or the reason of its dead letter. Each value comes in a cut of its own.
func aggregateOf(t *testing.T, call string, typedValues ...any) string {
	g := newRig(t, "time: {column: at}\nsteps: [window: {tumble: 1h, aggregates: {it: '"+call+"'}}]")
	var schema *cdc.Schema
	for i := 0; i < len(typedValues); i += 2 {
		schema = schemaOf(0, "at timestamp", "x "+typedValues[i].(string))
		g.give(inserts(eventTable, schema, row{"g:1", i, typedValues[i+1]}))
		g.cut()
		g.restart()
	}
	g.give(inserts(eventTable, schema, row{"g:2", 3600 * second, nil}))
	if paused := g.cut().Tables[outTable].Paused; paused != "" {
		return paused
	} else if len(g.letters) > 0 {
		return g.letters[0].Reason
	}
	require.Len(t, g.rows, 1)
	return g.table("it")[0]
}

func TestAggregatesAreExact(t *testing.T) {
	cents := func(n int64) decimal128.Num { return decimal128.FromI64(n) }
	most := decimal128.GetMaxValue(38)
	for i, c := range []struct {
		call   string
		values []any
		want   any
	}{
		{"sum(x)", []any{"double", 1e100, "double", 1.0, "double", -1e100}, 1},
		{"sum(x)", []any{"double", 1.5e308, "double", 1.5e308, "double", -1.5e308}, 1.5e308},
		{"sum(x)", []any{"double", 1.5e308, "double", 1.5e308}, "step 1: the result is out of range for double"},
		{"sum(x)", []any{"double", math.Inf(1), "double", math.Inf(-1)}, "NaN"},
		{"sum(x)", []any{"long", math.MaxInt64, "long", 5, "long", -6}, math.MaxInt64 - 1},
		{"sum(x)", []any{"long", math.MaxInt64, "long", 1}, "step 1: the result is out of range for long"},
		{"sum(x)", []any{"decimal(38,0)", most, "decimal(38,0)", most, "decimal(38,0)", most.Negate()}, most},
		{"sum(x)", []any{"decimal(38,0)", most, "decimal(38,0)", cents(1)}, "step 1: the result is out of range for decimal(38,0)"},
		{"sum(x)", []any{"long", nil}, nil},
		{"avg(x)", []any{"decimal(9,2)", cents(10), "decimal(9,2)", nil, "decimal(9,2)", cents(20)}, 0.15},
		{"count(x)", []any{"string", "", "string", nil}, 1},
		{"count_distinct(x)", []any{"double", 0.0, "double", math.Copysign(0, -1), "double", 1.0}, 2},
		{"max(x)", []any{"double", math.NaN(), "double", 1.0}, "NaN"},
		{"min(x)", []any{"double", math.NaN(), "double", 1.0}, 1},
		{"min(x)", []any{"string", "b", "string", "ab"}, "ab"},
		{"max(x)", []any{"boolean", false, "boolean", true}, true},
		{"last(x)", []any{"list<long>", []any{int64(1), nil}, "list<long>", nil}, "[1 <nil>]"},
		// A source gives a column of numbers more room.
		{"sum(x)", []any{"long", -3, "decimal(30,1)", cents(5), "decimal(30,2)", cents(1)}, cents(-249)},
		{"sum(x)", []any{"long", 3, "double", 0.5}, 3.5},
		{"max(x)", []any{"long", 3, "decimal(30,2)", cents(250)}, cents(300)},
		{"first(x)", []any{"decimal(9,2)", cents(250), "double", 1.0}, 2.5},
		{"max(x)", []any{"long", 3, "string", "4"}, "step 1 does not fit f.events: the argument of it is of type string now, and the state has it as long"},
	} {
		assert.Equal(t, fmt.Sprint(c.want), aggregateOf(t, c.call, c.values...), "case %d", i)
	}
}

var narrowSchema = schemaOf(0, "x long", "at timestamp")

func series(length int, at func(i int) int64) *cdc.Batch {
	rows := make([]row, length)
	for i := range rows {
		rows[i] = row{"g:1", i, at(i)}
	}
	return inserts(eventTable, narrowSchema, rows...)
}

func TestTooManyDistinctValuesFailTheWindow(t *testing.T) {
	g := newRig(t, "time: {column: at}\nsteps: [window: {tumble: 1s, aggregates: {n: count_distinct(x)}}]")
	g.give(series(20_002, func(i int) int64 { return int64(min(i/10_000, 1)+i/20_001) * second }))
	g.cut()
	assert.Equal(t, []string{"10000"}, g.table("n"))
	assert.Equal(t, "step 1: the window has more than 10000 distinct values, or 1 MiB of them", g.letters[0].Reason)
}

func TestManyKeysAndALongWaitAreWorkedOffInOrder(t *testing.T) {
	const keys, cuts = 34_000, 3
	g := newRig(t, "time: {column: at, delay: 1m}\nsteps: [window: {by: [x], session: {gap: 1s}, aggregates: {n: count()}}, filter: n != 3 || x == 7]")
	g.budget = 60_000
	g.restart()
	for cut := range cuts {
		g.give(series(keys, func(i int) int64 { return int64(i + (cuts-cut)*keys) }))
		g.cut()
	}
	g.give(series(1, func(int) int64 { return 100 * second }))
	assert.True(t, g.cut().More)
	assert.False(t, g.cut().More)
	assert.Equal(t, []string{"7 3"}, g.table("x", "n"))
	assert.EqualValues(t, keys, g.total.Windows)
}

func TestAKeyCanBeTooHotToUpdate(t *testing.T) {
	g := newRig(t, "time: {column: at, late: update}\nsteps: [window: {tumble: 1s, aggregates: {n: count()}}]")
	g.give(series(window.MaxRevised+2, func(i int) int64 { return int64(i) * 20 }))
	g.cut()
	g.give(series(1, func(int) int64 { return 4 * second }))
	g.cut()
	g.give(series(1, func(int) int64 { return 0 }))
	g.cut()
	assert.Equal(t, []string{"0 50000", "1 50000", "2 50000", "3 50000", "4 50001"}, g.table(startColumn, "n"))
	require.Len(t, g.letters, 1)
	assert.Contains(t, g.letters[0].Reason, "its key is too hot to update")
}

func TestFailuresAreCountedWhereTheyHappen(t *testing.T) {
	g := newRig(t, `
time: {column: at}
steps:
- compute: {parts: "[1, 2]"}
- explode: parts
- window: {by: [car], session: {gap: 5s, while: "div(9, speed) > 0"}, aggregates: {n: "sum(div(1, speed - 1))"}}
- compute: {share: "div(2, n)"}`)
	for at, speed := range []int{0, 1, 2, 10, 3, 10, 10} {
		g.send(0, "a", int64(at), speed)
	}
	g.cut()
	assert.Equal(t, []string{"2 2 1"}, g.table(startColumn, "n", "share"))
	assert.Equal(t, Counts{Events: 7, Added: 7, DeadLetters: 4, Taken: 10, Windows: 2, WindowsFailed: 1}, g.total)
	assert.Equal(t, []string{"step 3: while: division by zero", "n", "step 4: division by zero"}, []string{g.letters[0].Reason, g.letters[2].Column, g.letters[4].Reason})
}
