package transform

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

type entries = map[string]string

var (
	double = []steps.Step{{Scale: entries{"qty": "2"}}, {Cast: entries{"qty": "int"}}}
	parse  = []steps.Step{{Cast: entries{"note": "int"}}}
)

func shop(t *testing.T, list []steps.Step) (*rig, *cdc.Schema) {
	r, schema := &rig{T: t}, schemaOf(t, "0 id long", "1 qty int", "2 note string")
	r.run(list, deciding(cdc.TableCreated, schema))
	return r, schema
}

func TestWhatAChangeOfStepsCosts(t *testing.T) {
	reread := []string{"table_stale orders", "asked to reread orders"}
	altered := func(columns string) []string { return []string{"table_altered orders: " + columns} }
	total := []steps.Step{{Compute: entries{"total": "qty + 1"}}}
	for name, c := range map[string]struct {
		from, to []steps.Step
		want     []string
	}{
		"a rename keeps the id":     {nil, []steps.Step{{Rename: entries{"id": "key", "qty": "n"}}}, altered("0 key long, 1 n int, 2 note string")},
		"a widening keeps the id":   {nil, []steps.Step{{Cast: entries{"qty": "long"}}}, altered("0 id long, 1 qty long, 2 note string")},
		"a dropped key stays":       {nil, []steps.Step{{Drop: []string{"id"}}}, altered("1 qty int, 2 note string, 0 _weir_key_id long")},
		"a new column":              {nil, total, altered("0 id long, 1 qty int, 2 note string, * total long")},
		"another formula":           {total, []steps.Step{{Compute: entries{"total": "qty + 2"}}}, nil},
		"other values":              {double, nil, nil},
		"a column that comes back":  {[]steps.Step{{Drop: []string{"note"}}}, nil, altered("0 id long, 1 qty int, * note string")},
		"another type":              {nil, parse, reread},
		"another type, and renamed": {nil, append([]steps.Step{parse[0]}, steps.Step{Rename: entries{"note": "n"}}), reread},
		"a changed key":             {nil, []steps.Step{{Compute: entries{"id": "id + 1"}}}, reread},
		"a route":                   {nil, []steps.Step{{Route: []steps.Route{{Into: "shop.other"}}}}, reread},
		"an explode":                {nil, []steps.Step{{ParseJSON: entries{"note": "list<string>"}}, {Explode: "note"}}, reread},
		"steps that do not fit":     {nil, []steps.Step{{Drop: []string{"absent"}}}, []string{"read_blocked orders"}},
		"a route into weir":         {nil, []steps.Step{{Route: []steps.Route{{Into: "weir.log_shop"}}}}, []string{"read_blocked orders"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := shop(t, c.from)
			assert.Equal(t, c.want, r.run(c.to, nil))
			assert.Equal(t, len(c.want) != len(reread), r.last.CaughtUp)
		})
	}
}

func TestARereadShowsTheNewShapeOnlyWithItsRows(t *testing.T) {
	r, schema := shop(t, nil)
	appending := func(to cdc.Sink) { require.NoError(t, to.Append(t.Context(), inserts(t, schema, "1,1,7"))) }
	r.run(parse, nil)
	assert.Equal(t, []string{"asked to reread orders"}, r.run(parse, appending), "after a restart")
	assert.Equal(t, []string{"read_began orders: 0 id long, 1 qty int, * note int", "orders gains 1 and loses 0", "read_ended orders"}, r.run(parse, func(to cdc.Sink) {
		deciding(cdc.ReadBegan, schema)(to)
		appending(to)
		deciding(cdc.ReadEnded, nil)(to)
	}))
}

func TestAReadThatWasUnderWayDoesNotEndTheWait(t *testing.T) {
	r, schema := shop(t, nil)
	r.run(nil, deciding(cdc.ReadBegan, schema))
	heard := r.run(parse, deciding(cdc.ReadEnded, nil))
	assert.NotContains(t, heard, "read_ended orders")
	assert.Contains(t, heard, "asked to reread orders")
}

func TestStepsFollowTheSourcesSchema(t *testing.T) {
	r, _ := shop(t, double)
	alter := func(columns ...string) []string {
		return r.run(double, deciding(cdc.TableAltered, schemaOf(t, columns...)))
	}
	assert.Equal(t, []string{"table_altered orders: 0 id long, 1 amount int, 2 qty string"}, alter("0 id long", "1 amount int", "2 qty string"))
	assert.Equal(t, []string{"table_altered orders: 0 id long, 1 amount int, 3 qty string"}, alter("0 id long", "1 amount int", "3 qty string"),
		"a column that is dropped and added again is a new one")
	assert.Equal(t, []string{"read_blocked orders"}, alter("0 id long"))
	assert.Equal(t, []string{"table_stale orders", "asked to reread orders"}, r.run(nil, nil))
}

func TestAStreamMakesDeadLettersOfWhatItsStepsDoNotFit(t *testing.T) {
	r, schema := shop(t, nil)
	r.stream = true
	heard := r.run([]steps.Step{{Drop: []string{"absent"}}}, func(to cdc.Sink) {
		require.NoError(t, to.Append(t.Context(), inserts(t, schema, "1,1,a", "2,1,b")))
	})
	assert.Equal(t, []string{"orders gains 0 and loses 2", "dead_letters gains 2 and loses 0"}, heard)
}

func TestCountsAddUp(t *testing.T) {
	list := []steps.Step{parse[0], {Filter: "qty > 0"}}
	r, schema := shop(t, list)
	r.run(list, func(to cdc.Sink) {
		require.NoError(t, to.Append(t.Context(), inserts(t, schema, "1,1,7", "2,0,7", "3,0,7", "4,1,x")))
		_, err := to.Stage(t.Context(), inserts(t, schema, "5,1,x"))
		require.NoError(t, err)
	})
	assert.Equal(t, cdc.Counts{Rows: 4, Filtered: 2, DeadLetters: 1}, r.last.Inputs[orders].Counts, "a chunk counts once it is listed")
}

func TestOnlyTheSourcesOwnValuesAreRecalled(t *testing.T) {
	r, schema := shop(t, parse)
	recalls := func(list []steps.Step, columns ...string) (able bool) {
		r.run(list, func(to cdc.Sink) {
			able = !errors.Is(to.(cdc.Lookback).Recall(t.Context(), orders, schemaOf(t, columns...), nil), cdc.ErrUnavailable)
		})
		return able
	}
	assert.True(t, recalls(parse, "0 id long", "1 qty int"))
	assert.False(t, recalls(parse, "0 id long", "2 note string"))
	r.run(append(double[:2:2], parse...), nil)
	assert.False(t, recalls(parse, "1 qty int"), "earlier steps made some of the rows")
	assert.True(t, recalls(parse, "0 id long"))
	r.run(parse, func(to cdc.Sink) { require.NoError(t, to.Append(t.Context(), inserts(t, schema, "1,1,x"))) })
	assert.False(t, recalls(parse, "0 id long"), "a row is missing")
}

func TestATableHasOneSource(t *testing.T) {
	other := cdc.TableName{Namespace: "shop", Name: "other"}
	route := []steps.Step{{Route: []steps.Route{{Into: other.String()}}}}
	creating := func(schema *cdc.Schema) func(cdc.Sink) {
		return func(to cdc.Sink) { to.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: other, Schema: schema}) }
	}
	r, schema := shop(t, nil)
	r.run(nil, creating(schema))
	assert.Equal(t, []string{"read_blocked orders"}, r.run(route, nil))

	r, _ = shop(t, route)
	assert.Equal(t, []string{"change_ignored other"}, r.run(route, func(to cdc.Sink) {
		creating(schema)(to)
		rows := inserts(t, schema, "1,1,a")
		rows.Table = other
		require.NoError(t, to.Append(t.Context(), rows))
	}))
}

func TestALaterFormatIsRefused(t *testing.T) {
	for state, cause := range map[string]string{`{"format":2,"feeds":[]}`: "upgrade Weir", `{"feeds":null}`: "cannot be read", `{`: "cannot be read"} {
		_, err := NewRebuild(Program{}, []byte(state))
		assert.ErrorContains(t, err, cause)
	}
}

func TestEventsFromBeforeAFieldHadAnotherTypeAreNotForItsSteps(t *testing.T) {
	then, now := schemaOf(t, "0 id long", "1 qty long"), schemaOf(t, "0 id long", "2 qty double", "1 qty_long long")
	misreads := func(filter string, events *cdc.Schema) bool {
		r, err := NewRebuild(Program{Stream: true, Steps: func(cdc.TableName) []steps.Step { return []steps.Step{{Filter: filter}} }}, nil)
		require.NoError(t, err)
		return r.Misreads(Table{Schema: now}, events)
	}
	assert.True(t, misreads("qty != null", then))
	assert.False(t, misreads("qty != null", now))
	assert.False(t, misreads("id > 0", then))
}
