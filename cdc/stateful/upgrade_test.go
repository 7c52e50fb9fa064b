package stateful

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

const upgraded = `
time: {column: at, delay: 1s}
steps:
- compute: {fast: speed * 2, other: "1"}
- deduplicate: {by: [zone], ttl: 1h}
- window: {by: [car], tumble: 10s, aggregates: {n: sum(fast)}}
`

func TestTheEngineKeepsWhatCompareSaysItKeeps(t *testing.T) {
	const keys, windows = "f.out: the keys seen of zone: lost: ", "f.out: the open windows and the events that wait for them: lost: "
	for _, c := range []struct{ from, to, lost string }{
		{"delay: 1s", "delay: 2s, late: drop", ""},
		{"ttl: 1h", "ttl: 2h", ""},
		{`other: "1"`, `other: "2"`, ""},
		{"steps:", "steps:\n- filter: speed > 0", ""},
		{"sum(fast)}}", "sum(fast)}}\n- compute: {m: n + 1}", ""},
		{"speed * 2", "speed + speed", windows + "the making of its columns changed"},
		{"steps:", "steps:\n- cast: {speed: int}", windows + "the making of its columns changed"},
		{"tumble: 10s", "tumble: 20s", windows + "its length changed"},
		{"n: sum(fast)", "n: sum(fast), m: count()", windows + "an aggregate changed"},
		{"by: [zone]", "by: [zone, car]", keys + "its key changed"},
		{"- deduplicate: {by: [zone], ttl: 1h}\n", "", keys + "no step uses it any more"},
	} {
		g := newRig(t, upgraded)
		g.send(0, "a", 1, 5)
		g.cut()
		before := g.derives
		g.upgrade(strings.Replace(upgraded, c.from, c.to, 1))
		lost := ""
		for _, carry := range Compare(before, g.derives) {
			if carry.Fate == Lost {
				lost += carry.String()
			}
		}
		assert.Equal(t, c.lost, lost, c.to)

		g.send(0, "a", 2, 50)
		g.send(0, "a", 99, 1)
		g.cut()
		want := map[bool][]string{true: {"110"}, false: {"10"}}[strings.HasPrefix(lost, keys)]
		if strings.HasPrefix(lost, windows) {
			want = nil
		}
		assert.Equal(t, want, g.table("n"), c.to)
	}
}

func TestAVersionWithoutDerivesLeavesNoState(t *testing.T) {
	g := newRig(t, upgraded+"- drop: [car]")
	g.derives[0].Steps = append(parse(t, byProfile)[0].Steps, g.derives[0].Steps...)
	g.restart()
	g.createPolicies(policyRow(1, 50))
	g.joined()
	require.NotEmpty(t, g.entries())
	var fates []Fate
	for _, carry := range Compare(g.derives, nil) {
		fates = append(fates, carry.Fate)
	}
	assert.Equal(t, []Fate{Lost, Lost, Lost, Released}, fates)
	g.derives = nil
	g.restart()
	assert.True(t, g.cut().Changed)
	assert.Empty(t, g.entries())
}

func TestEventsThatDoNotFitAreParkedUntilAVersionDoes(t *testing.T) {
	g := newRig(t, "steps: [filter: sped > 0]")
	g.give(inserts(eventTable, schemaOf(0, "speed string", "tags list<int>"), row{"t/0@0", "5", []any{int64(1)}}, row{"t/0@1", "fast", nil}))
	g.cut()
	assert.Equal(t, []string{`step 1 does not fit f.events: there is no column "sped"`}, g.told(DerivePaused))
	g.give(inserts(eventTable, schemaOf(0, "speed long", "tags list<long>", "car string"), row{"t/0@2", 6, nil, "a"}))
	assert.EqualValues(t, 3, g.cut().Tables[outTable].Parked)
	assert.Len(t, g.decisions, 1)

	g.upgrade("steps: [filter: speed > 0]")
	assert.Zero(t, g.cut().Tables[outTable].Parked)
	assert.Equal(t, []string{"5 [1] <nil>", "6 <nil> a"}, g.table("speed", "tags", "car"))
	assert.Contains(t, g.letters[0].Record, `"speed":"fast"`)
	assert.Empty(t, g.entries())
}

func TestColumnsKeepTheirIDsAndNoneIsUsedTwice(t *testing.T) {
	g := newRig(t, "steps: []")
	ids := func(columns ...string) (all []int) {
		g.decide(cdc.TableAltered, eventTable, schemaOf(0, columns...))
		g.cut()
		for _, c := range g.schema.Columns {
			all = append(all, c.ID-cdc.FirstColumnID)
			for _, field := range c.Type.Inner() {
				all = append(all, field.ID-cdc.FirstColumnID)
			}
		}
		return all
	}
	assert.Equal(t, []int{0, 1, 2, 3}, ids("a int", "b struct<x: int>"))
	assert.Equal(t, []int{0, 1, 2, 4, 3}, ids("a long", "b struct<x: long, y: int>"))
	assert.Equal(t, []int{5, 3}, ids("a string"))
	require.NoError(t, g.state.Drop([]byte(marksKey)))
	g.restart()
	g.Reserve(outTable, g.schema)
	assert.Equal(t, []int{5, 6, 3}, ids("a string", "b long"))
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	g := newRig(t, "steps: []")
	require.NoError(t, g.state.Set([]byte(marksKey), []byte(`{"version":2}`), cdc.Forever))
	_, err := New(g.derives, g.state, nil, nil)
	assert.ErrorContains(t, err, "it has format 2, and this Weir reads format 1")
}

func TestFaultsSayWhereAndWhat(t *testing.T) {
	schemas := map[cdc.TableName]*cdc.Schema{eventTable: eventSchema, policyTable: policySchema}
	for _, c := range [][2]string{
		{"into: out", `into: "out" is not a table's name`},
		{"from: f.out", "from: f.out is itself derived"},
		{"time: {late: drop}", "time.late: only a window has late events"},
		{"time: {delay: -1s}", "time.delay: -1s is not a usable length of time"},
		{"time: {late: keep}" + tumbling, `time.late: "keep" is not a choice here`},
		{"time: {column: speed}" + tumbling, `time.column: the time column "speed" is of type long`},
		{"limits: {matches: -1}", "limits.matches: -1 is out of range for matches"},
		{"steps: [{}]", "steps.0: the step is empty"},
		{"steps: [{filter: 'true', window: {tumble: 1s}}]", "steps.0: the step has several keys"},
		{"steps: [route: [into: a.b]]", "steps.0.route: a derived table cannot be routed"},
		{"steps: [cast: {speed: lung}]", `steps.0.cast.speed: "lung" is not a type`},
		{"steps: [deduplicate: {by: [id]}]", "steps.0.deduplicate.ttl: deduplicate has no ttl"},
		{"steps: [deduplicate: {by: [idd], ttl: 1s}]", `steps.0.deduplicate.by: there is no column "idd"`},
		{"steps: [lookup: {table: f.events}]", "steps.0.lookup.table: f.events has no key that identifies its rows"},
		{"steps: [lookup: {table: f.policies, on: {car: id}}]", `steps.0.lookup.on.car: "car" is of type string, and "id" of f.policies is of type long`},
		{"steps: [lookup: {table: f.policies, on: {id: car}}]", `steps.0.lookup.on.id: in f.policies, there is no column "car"`},
		{"steps: [rename: {car: p_id}, lookup: {table: f.policies, as: p}]", `steps.1.lookup.as: there would be two columns named "p_id"`},
		{"steps: [lookup: {table: f.policies, where: speed}]", "steps.0.lookup.where: the condition is of type long, not boolean"},
		{"steps: [window: {}]", "steps.0.window: a window is either tumbling or a session"},
		{"steps: [window: {session: {}}]", "steps.0.window.session.gap: 0s is not a usable length of time"},
		{"steps: [window: {tumble: 1s, aggregates: {n: sum()}}]", `steps.0.window.aggregates.n: "sum()" is not an aggregate`},
		{"steps: [window: {tumble: 1s, aggregates: {n: max(id) - min(id)}}]", `steps.0.window.aggregates.n: "max(id) - min(id)" is not an aggregate`},
		{"steps: [window: {tumble: 1s, aggregates: {n: count(*)}}]", `steps.0.window.aggregates.n: "count(*)" is not an aggregate`},
		{"steps: [window: {tumble: 1s, aggregates: {n: sum(car)}}]", "steps.0.window.aggregates.n: sum() does not take string"},
		{"steps: [window: {tumble: 1s, aggregates: {n: sum(cars)}}]", `steps.0.window.aggregates.n: there is no column "cars"`},
		{"steps: [window: {tumble: 1s, by: [car], aggregates: {car: count()}}]", `steps.0.window: there would be two columns named "car"`},
		{"steps: [window: {tumble: 1s}, filter: speed > 1]", `steps.1.filter: there is no column "speed"`},
		{"steps: [window: {tumble: 1s}, window: {tumble: 1m}]", "steps.1: a window cannot be followed by explode, deduplicate, lookup or another window"},
	} {
		derives := parse(t, c[0])
		err := Validate(derives)
		if err == nil {
			err = Check(derives, schemas)
		}
		fault, is := errors.AsType[*Fault](err)
		require.True(t, is, c[0])
		assert.Equal(t, c[1], fmt.Sprintf("%s: %s", strings.Join(fault.Path, "."), fault.Cause))
		assert.NotEmpty(t, fault.Remedy)
	}
}
