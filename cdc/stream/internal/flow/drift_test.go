package flow

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

const good = `{"id":#,"user_id":7,"zip_code":110001,"email":"e"}`

func TestADriftIsOneIncidentAndAVersionMendsIt(t *testing.T) {
	for _, c := range []struct {
		bad, cause, columns, first, last string
		severe                           bool
		mend                             Stream
	}{
		{
			bad: `{"id":9#,"account_uuid":"u-1","zip_code":110001,"email":"e"}`, severe: true,
			cause:   "user_id is missing; new: account_uuid; their similarity to the table is 0.60",
			mend:    Stream{Rename: map[string]string{"user_id": "account_uuid"}, Columns: map[string]string{"account_uuid": "string"}},
			columns: "id long, account_uuid string, zip_code long, email string", first: `"account_uuid":"7"`, last: `"account_uuid":"u-1"`,
		},
		{
			bad:   `{"id":9#,"user_id":7,"zip_code":"110001-ND","email":"e","extra":1}`,
			cause: "zip_code is of type long, and has a value of type string that does not fit; new: extra; their similarity to the table is 0.80",
			mend:  Stream{Columns: map[string]string{"zip_code": "string"}}, severe: true,
			columns: "id long, user_id long, zip_code string, email string, extra long", first: `"zip_code":"110001"`, last: `"zip_code":"110001-ND"`,
		},
		{
			bad: `{"id":9#,"user_id":7,"zip_code":110001}`, cause: "email is missing; their similarity to the table is 0.75",
			mend:    Stream{Optional: []string{"email"}},
			columns: "id long, user_id long, zip_code long, email string", first: `"email":"e"`, last: `"email":null`,
		},
	} {
		r := newRig(t, Stream{Similarity: map[bool]string{false: "0.7"}[c.severe]})
		r.run("s", repeat(100, good)...)
		for range 2 {
			r.run("s", slices.Concat(repeat(2, c.bad), repeat(1, good), repeat(1, c.bad))...)
		}
		drifts := r.decided(cdc.Drifted)
		require.Len(t, drifts, 1)
		assert.Equal(t, "records are quarantined: "+c.cause, drifts[0].Cause)
		assert.Equal(t, c.severe, drifts[0].Severe)
		assert.Empty(t, r.decided(cdc.TableAltered))
		require.Len(t, r.rows("p.s"), 102)
		require.Len(t, r.letters, 6)

		r.streams = []Stream{{MaxTables: 5}}
		assert.Equal(t, slices.Repeat([]cdc.Fate{cdc.FailedAgain}, 6), r.replay(cdc.Letters{All: r.letters}))
		assert.Empty(t, r.decided(cdc.DriftEnded), "that version mends nothing")

		r.streams = []Stream{c.mend}
		assert.Equal(t, slices.Repeat([]cdc.Fate{cdc.Recovered}, 6), r.replay(cdc.Letters{All: append(r.letters[:6:6], r.letters[0])}))
		r.run("s", repeat(1, good)[0], repeat(1, c.bad)[0])
		rows := r.rows("p.s")
		assert.Equal(t, c.columns, r.columns("p.s"))
		assert.Len(t, rows, 110)
		assert.Contains(t, rows[0], c.first)
		assert.Equal(t, 7, strings.Count(strings.Join(rows, ""), c.last))
		assert.Len(t, r.letters, 6)
		assert.Len(t, r.decided(cdc.Drifted), 1)
		require.Len(t, r.decided(cdc.DriftEnded), 1)
		assert.Equal(t, drifts[0].Incident, r.decided(cdc.DriftEnded)[0].Incident)
	}
}

func TestOptionalFieldsComeAndGo(t *testing.T) {
	r := newRig(t, Stream{Evidence: 5, Required: []string{"id"}})
	r.run("s", slices.Concat(repeat(4, `{"id":#,"a":1,"in":{"x":1},"never":null}`), repeat(9, `{"id":#,"late":1,"in":{"x":1},"never":null}`))...)
	r.run("s", `{"id":1,"in":null}`, `{"in":{"x":null},"a":2,"id":1}`)
	assert.Empty(t, r.letters)
	r.run("s", `{"id":1,"in":{}}`, `{"id":null,"in":null}`, `{"id":null,"in":{}}`)
	require.Len(t, r.letters, 3)
	assert.Equal(t, "in.x is missing", r.letters[0].Reason)
	assert.Len(t, r.decided(cdc.Drifted), 2, "the third has no fault of its own")
}

func TestADriftEndsAfterEnoughGoodRecordsAndTime(t *testing.T) {
	r := newRig(t, Stream{Evidence: 3})
	r.run("s", append([]string{`{"a":1}`, `{"a":"x"}`}, repeat(3, `{"a":#}`)...)...)
	r.streams[0].DriftEndsAfter = time.Nanosecond
	r.run("s", repeat(2, `{"a":#}`)...)
	assert.Empty(t, r.decided(cdc.DriftEnded))
	r.run("s", repeat(3, `{"a":#}`)...)
	assert.Len(t, r.decided(cdc.DriftEnded), 1)
	r.run("s", `{"a":"x"}`)
	assert.Len(t, r.decided(cdc.Drifted), 2)
}

func TestTheCapStopsKeysThatAreData(t *testing.T) {
	r := newRig(t, Stream{MaxColumns: 4})
	r.run("s", repeat(6, `{"id":#,"by":{"user#":#}}`)...)
	assert.Equal(t, "id long, by struct<user0: long, user1: long>", r.columns("p.s"))
	require.Len(t, r.decided(cdc.Drifted), 1)
	assert.NotContains(t, r.decided(cdc.Drifted)[0].Cause, "user")
	r.streams[0].Columns = map[string]string{"by": "map<string, long>"}
	r.replay(cdc.Letters{All: r.letters})
	assert.Equal(t, repeat(6, `{"id":#,"by":{"user#":#}}`), r.rows("p.s"))
	assert.Len(t, r.decided(cdc.DriftEnded), 1)
}

func TestARecordMayNotSwellWithNulls(t *testing.T) {
	r := newRig(t)
	wide := `{"l":[{` + strings.Join(repeat(400, `"f#":1`), ",") + `}`
	r.run("s", `{"l":[{"f0":1}]}`, wide+strings.Repeat(",{}", 1000)+`]}`)
	require.Len(t, r.letters, 1)
	assert.Equal(t, "l list<struct<f0: long>>", r.columns("p.s"))
}

func TestARenamedFieldMayComeTwiceWithOneValue(t *testing.T) {
	r := newRig(t, Stream{Rename: map[string]string{"in.old": "new"}, Evidence: 1})
	r.run("s", `{"in":{"old":1}}`, `{"in":{"old":2,"new":2}}`, `{"in":{"new":3}}`, `{"in":{"old":4,"new":5}}`)
	assert.Equal(t, []string{`{"in":{"new":1}}`, `{"in":{"new":2}}`, `{"in":{"new":3}}`}, r.rows("p.s"))
	assert.Len(t, r.letters, 1)
}

func TestAReplayAsksBeforeItReplacesARow(t *testing.T) {
	r := newRig(t, Stream{Key: []string{"id"}})
	r.run("s", `{"id":1,"v":1}`, `{"id":2,"v":1}`, `{"id":1,"v":"bad"}`, `{"id":2,"v":"bad"}`, `{"id":2,"v":2}`, `garbage`)
	assert.Equal(t, []string{`{"id":2,"v":2}`}, r.rows("p.s"), "a quarantined update removes the old row")
	assert.JSONEq(t, `{"id":1}`, r.letters[0].RowKey)
	r.streams[0].Columns = map[string]string{"v": "string"}
	fates := r.replay(cdc.Letters{All: r.letters, Admit: func(_ context.Context, _ cdc.DeadLetter, row *cdc.Batch) (bool, error) {
		return row.After.Columns[row.Schema.Index(row.Schema.Key[0])].ValueStr(0) != "2", nil
	}})
	assert.Equal(t, []cdc.Fate{cdc.Recovered, cdc.Superseded, cdc.FailedAgain}, fates)
	assert.Equal(t, []string{`{"id":1,"v":"bad"}`, `{"id":2,"v":"2"}`}, r.rows("p.s"))
	batches := r.tables["p.s"].batches
	assert.Equal(t, []cdc.Origin{{Rows: 1, Position: "s/0@2", UnixMicros: 1_700_000_000_000_000}}, batches[len(batches)-1].After.Origins)
}

func TestAReplayAsksAlsoWhereItsLettersMakeTheTable(t *testing.T) {
	r := newRig(t, Stream{Key: []string{"id"}, Required: []string{"typo"}})
	r.run("s", `{"id":1,"v":1}`, `{"id":1,"v":2}`, `{"id":1,"v":3}`)
	r.streams[0].Required = nil
	taken := map[string]bool{}
	fates := r.replay(cdc.Letters{All: []cdc.DeadLetter{r.letters[2], r.letters[1], r.letters[0]}, Admit: func(_ context.Context, _ cdc.DeadLetter, row *cdc.Batch) (bool, error) {
		key := row.After.Columns[0].ValueStr(0)
		defer func() { taken[key] = true }()
		return !taken[key], nil
	}})
	assert.Equal(t, []cdc.Fate{cdc.Recovered, cdc.Superseded, cdc.Superseded}, fates)
	assert.Equal(t, []string{`{"id":1,"v":3}`}, r.rows("p.s"))
}

func TestALetterWithoutAllOfItsKeyNamesNone(t *testing.T) {
	r := newRig(t, Stream{Key: []string{"shop", "id"}})
	r.run("s", `{"shop":1,"id":1}`, `{"shop":1,"uuid":2}`, `{"shop":1,"id":null}`)
	require.Len(t, r.letters, 2)
	assert.Empty(t, r.letters[0].RowKey+r.letters[1].RowKey)
}

func TestAnOldNameFillsItsColumnAfterARollback(t *testing.T) {
	before := Stream{Key: []string{"id"}, Evidence: 1}
	r := newRig(t, before)
	r.run("s", `{"id":1,"a":1}`)
	r.streams[0] = Stream{Key: []string{"uid"}, Evidence: 1, Rename: map[string]string{"id": "uid", "a": "b"}}
	r.run("s", `{"uid":2,"b":2}`)
	r.streams[0] = before
	r.run("s", `{"id":3,"a":3}`, `{"uid":4,"b":4}`)
	assert.Empty(t, r.letters)
	assert.Equal(t, []string{`{"uid":1,"b":1}`, `{"uid":2,"b":2}`, `{"uid":3,"b":3}`, `{"uid":4,"b":4}`}, r.rows("p.s"))

	r.streams[0].Optional = []string{"a"}
	r.run("s", `{"id":5,"a":5,"b":6}`)
	assert.Contains(t, r.rows("p.s"), `{"uid":5,"b":6,"a":5}`)
}
