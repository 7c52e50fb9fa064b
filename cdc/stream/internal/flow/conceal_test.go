package flow

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

// stored is all that has left the source.
func (r *rig) stored() string {
	all := fmt.Sprintf("%+v %+v %s %s", r.letters, r.log, r.bookmark.State, r.bookmark.Steps)
	for name := range r.tables {
		all += fmt.Sprint(r.rows(name))
	}
	return all
}

func TestAMisspeltMaskKeepsTheRowOutOfAnEarlyLetter(t *testing.T) {
	for column, kept := range map[string]bool{"emial": false, "email": true} {
		r := newRig(t, Stream{Key: []string{"email"}, Required: []string{"id"}})
		r.rule(rules.Rule{Match: "p.s", Mask: map[string]string{column: "hash"}})
		r.run("s", `{"email":"hush"}`)
		require.Len(t, r.letters, 1)
		assert.NotContains(t, r.stored(), "hush")
		assert.Equal(t, kept, r.letters[0].Record != "")
	}
}

func TestAValueThatLooksLikeAHashIsHashedOnceItIsMasked(t *testing.T) {
	token := strings.Repeat("ab", 32)
	r := newRig(t, Stream{Required: []string{"id"}})
	r.rule(rules.Rule{Match: "p.s", Mask: map[string]string{"pin": "hash"}})
	r.run("s", `{"pin":"1","token":"`+token+`"}`)
	r.rules.Tables[0].Mask["token"], r.streams = "hash", nil
	r.replay(cdc.Letters{All: r.letters})
	assert.Equal(t, []string{`{"pin":"` + hashOf("1") + `","token":"` + hashOf(token) + `"}`}, r.rows("p.s"))
}

func withOptionalEmail(t *testing.T) *rig {
	r := newRig(t, Stream{Evidence: 2})
	r.rule(rules.Rule{Match: "p.s", Mask: map[string]string{"email": "hash"}})
	r.run("s", `{"id":1,"email":"hush"}`, `{"id":2}`)
	return r
}

func TestAFieldThatMayBeAConcealedOneRenamedIsWithheld(t *testing.T) {
	for _, renamed := range []string{`"mail":"hush"`, `"mail":{"hush":1}`, `"email":"hush","mail":"hush"`} {
		r := withOptionalEmail(t)
		r.run("s", `{"id":"bad",`+renamed+`}`, `{"id":3,`+renamed+`}`, `{"id":4,"email":"hush"}`)
		r.run("s", `{"id":5,"mail":"hush"}`, `{"id":"bad","mail":"hush"}`)
		assert.NotContains(t, r.stored(), "hush")
		assert.Len(t, r.rows("p.s"), 5)
		drifts := r.decided(cdc.Drifted)
		require.Len(t, drifts, 2)
		assert.True(t, drifts[1].Severe)
		assert.Contains(t, drifts[1].Cause, "mail")

		r.streams[0].Rename, r.rules.Tables[0].Mask["mail"] = map[string]string{"email": "mail"}, "hash"
		r.run("s", `{"id":6,"mail":"hush"}`)
		assert.Equal(t, "id long, mail string", r.columns("p.s"))
		assert.Equal(t, `{"id":6,"mail":"`+hashOf("hush")+`"}`, r.rows("p.s")[5])
		require.Len(t, r.decided(cdc.DriftEnded), 1)
		assert.Equal(t, drifts[1].Incident, r.decided(cdc.DriftEnded)[0].Incident)
	}
}

func TestAFieldIsShownOnceItIsKnownToBeAnother(t *testing.T) {
	r := withOptionalEmail(t)
	r.run("s", `{"id":3,"email":"hush","beside":1}`, `{"id":4,"email":null,"next":1}`)
	assert.Empty(t, r.decided(cdc.Drifted))
	r.run("s", `{"id":5,"seen":1,"named":1}`, `{"id":6,"seen":2,"email":"hush"}`)
	assert.Equal(t, "id long, email string, beside long, next long, seen long", r.columns("p.s"))
	assert.Empty(t, r.decided(cdc.DriftEnded))
	r.streams[0].Optional = []string{"named"}
	r.run("s", `{"id":7,"named":2}`)
	assert.Contains(t, r.rows("p.s")[6], `"named":2`)
	assert.Len(t, r.decided(cdc.DriftEnded), 1)
}

func TestAReplayShowsAKeyAsTheLakeWillHaveIt(t *testing.T) {
	asked := func(r *rig) (rows []string) {
		r.replay(cdc.Letters{All: r.letters, Admit: func(_ context.Context, _ cdc.DeadLetter, row *cdc.Batch) (bool, error) {
			text := row.Table.String()
			for _, id := range row.Schema.Key {
				text += " " + row.After.Columns[row.Schema.Index(id)].ValueStr(0)
			}
			rows = append(rows, text)
			return true, nil
		}})
		return rows
	}
	r := newRig(t, Stream{Key: []string{"a"}, Compatibility: "full"})
	r.decoder = declaringDecoder(t, map[string]string{"first": "struct<a: int>", "wide": "struct<a: long>"})
	r.rule(rules.Rule{Match: "p.s", Into: "lake.users"})
	r.run("s", `first=>{"a":1}`, `wide=>{"a":2}`, `wide=>{"a":3}`)
	r.streams[0].Compatibility = ""
	assert.Equal(t, []string{"lake.users 2", "lake.users 3"}, asked(r), "the first widens the key")

	r = newRig(t, Stream{Key: []string{"a"}, Required: []string{"typo"}})
	r.run("s", `{"a":"hush"}`)
	r.streams[0].Required = nil
	r.rule(rules.Rule{Match: "p.*", Into: "lake.all", Mask: map[string]string{"a": "hash"}})
	assert.Equal(t, []string{"lake.all p.s " + hashOf("hush")}, asked(r), "the table is yet to be made")
}
