package flow

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/steps"
)

func TestOldValuesFollowTheirFieldToItsNewType(t *testing.T) {
	type entries = map[string]string
	const plain = `{"id":1,"price":10.000000000,"in":{"n":1.000000000},"pin":"a"`
	for name, c := range map[string]struct {
		rule        rules.Rule
		steps       []steps.Step
		table, want string
	}{
		"a mask":      {rule: rules.Rule{Mask: entries{"pin": "hash"}}, want: `{"id":1,"price":10.000000000,"in":{"n":1.000000000},"pin":"` + hashOf("a") + `"}`},
		"a list":      {rule: rules.Rule{Columns: []string{"id", "price"}}, steps: []steps.Step{{Filter: "price > 0"}}, want: `{"id":1,"price":10.000000000}`},
		"soft-delete": {rule: rules.Rule{Mode: "soft-delete"}, want: plain + `,"_weir_deleted":false}`},
		"a history":   {rule: rules.Rule{Mode: "history", Into: "p.log"}, table: "p.log", want: plain + `,"_weir_op":"insert","_weir_sequence":1}`},
		"a filter":    {steps: []steps.Step{{Filter: "price > 0"}}, want: plain + "}"},
		"a route":     {steps: []steps.Step{{Route: []steps.Route{{When: "id == 1", Into: "p.one"}, {Into: "p.rest"}}}}, table: "p.one", want: plain + "}"},
		"a cast and a rename": {
			steps: []steps.Step{{Cast: entries{"price": "double"}}, {Rename: entries{"price": "cost"}}, {Drop: []string{"in", "pin"}}}, want: `{"id":1,"cost":10}`,
		},
		"what is computed from a dropped field": {
			rule:  rules.Rule{ExcludeColumns: []string{"pin"}},
			steps: []steps.Step{{Compute: entries{"twice": "price + price"}}, {Drop: []string{"price", "in"}}}, want: `{"id":1,"twice":20.000000000}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Stream{Key: []string{"id"}})
			c.rule.Match, r.steps = "p.s", c.steps
			r.rule(c.rule)
			r.run("s", `{"id":1,"price":10,"in":{"n":1},"pin":"a"}`)
			r.run("s", `{"id":2,"price":11,"in":{"n":1},"pin":"b"}`, `{"id":3,"price":10.5,"in":{"n":0.5},"pin":"c"}`)
			if c.table == "" {
				c.table = "p.s"
			}
			assert.Equal(t, c.want, r.rows(c.table)[0])
			for _, row := range r.rows(c.table) {
				assert.NotContains(t, row, "null")
			}
			assert.Empty(t, r.letters)
			assert.Empty(t, r.decided(cdc.Drifted))
		})
	}
}

func TestExplodedRowsFollowTheirListToItsNewType(t *testing.T) {
	r := newRig(t)
	r.steps = []steps.Step{{Explode: "l"}}
	r.run("s", `{"l":[1,2]}`)
	r.run("s", `{"l":[0.5]}`)
	assert.Equal(t, []string{`{"l":0.500000000,"_weir_index":0}`, `{"l":1.000000000,"_weir_index":0}`, `{"l":2.000000000,"_weir_index":1}`}, r.rows("p.s"))
}

func TestOldValuesFollowTheTypeThatNewStepsGiveThem(t *testing.T) {
	r := newRig(t)
	r.run("s", `{"id":1,"v":"7","pin":"1"}`)
	r.steps = []steps.Step{{Cast: map[string]string{"v": "long", "pin": "binary"}}}
	r.rule(rules.Rule{Match: "p.s", Mask: map[string]string{"pin": "null"}})
	r.run("s")
	assert.Equal(t, []string{`{"id":1,"v":7,"pin":null}`}, r.rows("p.s"))
	r.steps = nil
	r.run("s", `{"id":2,"v":"x","pin":"1"}`)
	assert.Equal(t, []string{`{"id":1,"v":"7","pin":null}`, `{"id":2,"v":"x","pin":null}`}, r.rows("p.s"))
	assert.Empty(t, r.decided(cdc.ChangeIgnored))

	r.steps = []steps.Step{{Cast: map[string]string{"v": "long"}}}
	r.run("s")
	require.Len(t, r.decided(cdc.ChangeIgnored), 1)
	assert.Contains(t, r.decided(cdc.ChangeIgnored)[0].Cause, "v has old values that are no long")
}

func TestANewColumnDoesNotInheritByItsName(t *testing.T) {
	r := newRig(t, Stream{Key: []string{"id"}})
	r.steps = []steps.Step{{Filter: "id > 0"}}
	r.run("s", `{"id":1,"user":7,"pin":"hush","n":1}`)
	r.streams[0].Rename, r.streams[0].Columns = map[string]string{"user": "account"}, map[string]string{"account": "string"}
	r.rule(rules.Rule{Match: "p.s", Mask: map[string]string{"pin": "hash", "n": "hash"}})
	r.run("s")
	assert.Equal(t, []string{`{"id":1,"account":"7","pin":null,"n":null}`}, r.rows("p.s"))
}

func TestValuesThatAreSetAsideOpenAnIncident(t *testing.T) {
	for _, list := range [][]steps.Step{nil, {{Filter: "id > 0"}}} {
		for _, forgetful := range []bool{false, true} {
			r := newRig(t)
			r.steps, r.forgetful = list, forgetful
			r.run("s", `{"id":1,"zip":"1-A"}`)
			r.streams = []Stream{{Columns: map[string]string{"zip": "long"}}}
			r.run("s")
			assert.Equal(t, []string{`{"id":1,"zip":null,"zip_string":"1-A"}`}, r.rows("p.s"))
			require.Len(t, r.decided(cdc.Drifted), 1)
			assert.Contains(t, r.decided(cdc.Drifted)[0].Cause, "zip_string")
		}
	}
}

func TestAStepsLetterFindsItsColumnsByTheirIds(t *testing.T) {
	failing := func() *rig {
		r := newRig(t, Stream{Key: []string{"id"}})
		r.steps = []steps.Step{{Cast: map[string]string{"v": "int"}}}
		r.run("s", `{"id":1,"v":"x","price":10,"email":"hush"}`)
		require.Len(t, r.letters, 1)
		r.steps = []steps.Step{{Drop: []string{"v"}}}
		return r
	}
	r := failing()
	r.streams[0].Rename = map[string]string{"email": "mail"}
	r.run("s", `{"id":2,"v":"1","price":10.5,"mail":"m"}`)
	assert.Equal(t, []cdc.Fate{cdc.Recovered}, r.replay(cdc.Letters{All: r.letters}))
	assert.Contains(t, r.rows("p.s"), `{"id":1,"price":10.000000000,"mail":"hush"}`)

	for _, mask := range []string{"hash", "null"} {
		r = failing()
		r.rule(rules.Rule{Match: "p.s", Mask: map[string]string{"email": mask}})
		assert.Equal(t, []cdc.Fate{cdc.FailedAgain}, r.replay(cdc.Letters{All: r.letters}))
		assert.Empty(t, r.rows("p.s"))
	}
}
