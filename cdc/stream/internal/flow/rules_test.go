package flow

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/steps"
)

const maskKey = "0123456789abcdef"

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte(maskKey))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func (r *rig) rule(list ...rules.Rule) { r.rules = rules.Config{MaskKey: maskKey, Tables: list} }

func TestWhatIsConcealedReachesNoLetterDecisionOrBookmark(t *testing.T) {
	r := newRig(t, Stream{Match: "s", Key: []string{"email"}, Evidence: 1, MaxColumns: 8})
	r.rule(rules.Rule{Match: "p.s", Mask: map[string]string{"email": "hash", "pin": "null"}, ExcludeColumns: []string{"friends"}, Into: "lake.users"},
		rules.Rule{Match: "p.listed", Columns: []string{"id"}})
	r.produce("listed", `{"id":1,"hush_name":"hush"}`, `{"id":"x","hush_other":"hush"}`)
	r.run("s",
		`{"email":"hush1","pin":1,"friends":{"hush":"hush"},"n":1,"Email":"hush"}`,
		`hush=>{"email":"hush2","pin":"hush","friends":{"hush2":[]},"n":"x","Email":"hush"}`,
		`{"email":"hush3","code":"hush","friends":null,"n":1,"Email":null}`,
		`{"email":"hush4","pin":1,"friends":1,"n":1,"Email":1,"hush_a":1,"hush_b":1,"hush_c":1,"hush_d":1}`,
		`hush=>{"email":"hush`)
	require.Len(t, r.letters, 5)
	assert.NotContains(t, fmt.Sprintf("%+v %+v %s %s %s", r.letters, r.log, r.bookmark.State, r.bookmark.Steps, r.rows("lake.users")), "hush")
	assert.False(t, slices.ContainsFunc(r.letters, func(l cdc.DeadLetter) bool { return l.Key != nil || l.Value != nil }))
	assert.Equal(t, hashOf(`{"email":"hush`), r.letters[4].Digest)

	r.streams[0].Columns = map[string]string{"n": "string"}
	var asked string
	fates := r.replay(cdc.Letters{All: r.letters[1:], Admit: func(_ context.Context, _ cdc.DeadLetter, row *cdc.Batch) (bool, error) {
		asked = row.Table.String() + " " + row.After.Columns[row.Schema.Index(row.Schema.Key[0])].ValueStr(0)
		return true, nil
	}})
	assert.Equal(t, []cdc.Fate{cdc.Recovered, cdc.FailedAgain, cdc.FailedAgain, cdc.FailedAgain}, fates)
	assert.Equal(t, "lake.users "+hashOf("hush2"), asked)
	assert.ElementsMatch(t, []string{
		`{"email":"` + hashOf("hush1") + `","pin":null,"n":"1","Email_2":null}`,
		`{"email":"` + hashOf("hush2") + `","pin":null,"n":"x","Email_2":null}`,
	}, r.rows("lake.users"))
}

func TestRulesChangeWithoutAReread(t *testing.T) {
	r := newRig(t, Stream{Key: []string{"id"}})
	r.run("s", `{"id":1,"name":"a","in":{"x":1}}`)
	r.rule(rules.Rule{Match: "p.s", Mask: map[string]string{"name": "hash"}})
	r.run("s", `{"id":2,"name":"b","in":{"x":1,"y":[2]},"more":{"z":3}}`, `3=>`)
	assert.Equal(t, []string{
		`{"id":1,"name":null,"in":{"x":1,"y":null},"more":null}`, `{"id":2,"name":"` + hashOf("b") + `","in":{"x":1,"y":[2]},"more":{"z":3}}`,
	}, r.rows("p.s"))
	assert.True(t, r.tables["p.s"].schema.Sparse)

	r.rule(rules.Rule{Match: "p.s", Into: "p.log", Mode: "history"})
	r.streams[0].Columns = map[string]string{"m": "map<string, long>"}
	r.run("s", `{"id":3,"m":{"k":1}}`, `3=>`, `{"id":4}`)
	assert.Len(t, r.rows("p.log"), 3)
	assert.Len(t, r.rows("p.s"), 2)
	assert.Empty(t, r.decided(cdc.TableStale))
}

func TestWhatRulesCannotDoToRecordsEndsTheRunAndLosesNone(t *testing.T) {
	for cause, rule := range map[string]rules.Rule{
		"matches none of its columns": {Match: "p.s", Mask: map[string]string{"emial": "hash"}},
		"would change the key":        {Match: "p.s", Mask: map[string]string{"id": "hash"}},
		"its new mode":                {Match: "p.s", Mode: "history"},
		"nested columns":              {Match: "p.*", Into: "p.all"},
	} {
		r := newRig(t, Stream{Key: []string{"id"}})
		r.run("s", `{"id":"a","in":{"x":1}}`)
		r.rule(rule)
		r.produce("s", `{"id":"b"}`)
		assert.ErrorContains(t, r.try(), cause)
		r.rule()
		r.run("s")
		assert.Len(t, r.rows("p.s"), 2, cause)
	}
	r := newRig(t, Stream{Into: "p.{email}"})
	r.rule(rules.Rule{Match: "p.*", ExcludeColumns: []string{"email"}})
	r.produce("s", `{"email":"hush","a":1}`)
	assert.ErrorContains(t, r.try(), "names would show email")
}

func TestRulesMergeStreamsAndIgnoreNestedChanges(t *testing.T) {
	r := newRig(t, Stream{Key: []string{"id"}})
	r.rule(rules.Rule{Match: "p.shard_*", Into: "p.all"}, rules.Rule{Match: "p.still", OnSchemaChange: "ignore"})
	r.produce("shard_1", `{"id":1}`)
	r.run("still", `{"id":1,"in":[{"x":1}]}`)
	r.produce("shard_2", `{"id":1,"v":2}`, `2=>`)
	r.run("still", `{"id":2,"in":[{"y":2,"x":2}]}`)
	assert.Len(t, r.rows("p.all"), 2)
	assert.Equal(t, []string{`{"id":1,"in":[{"x":1}]}`, `{"id":2,"in":[{"x":2}]}`}, r.rows("p.still"))
}

func TestStepsGoOnWithAFieldWhoseOldValuesAreSetAside(t *testing.T) {
	r := newRig(t, Stream{Key: []string{"id"}})
	r.steps = []steps.Step{{Filter: "price > 0"}}
	r.run("s", `{"id":1,"price":10}`)
	r.run("s", `{"id":2,"price":10.5}`)
	r.streams[0].Rename, r.streams[0].Columns = map[string]string{"price": "cost"}, map[string]string{"cost": "double"}
	r.run("s", `{"id":3,"cost":1}`)
	assert.Empty(t, r.letters)
	assert.Len(t, r.rows("p.s"), 3)
}
