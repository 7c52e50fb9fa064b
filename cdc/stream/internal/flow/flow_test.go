package flow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

func TestEveryRecordIsARowALetterOrFiltered(t *testing.T) {
	r := newRig(t)
	r.produce("Web Logs/2026.json", `k=>`, `k=>{"a":1}`, `k=>{"a":1}`, `k=>`, `k=>{"a"`, `{"a":2}`)
	r.tape.records[5].Fault, r.tape.records[4].Header = "it is too long", []byte("h")
	r.run("")
	assert.Equal(t, []string{`{"a":1}`, `{"a":1}`}, r.rows("p.web_logs_2026_json"))
	assert.EqualValues(t, 2, r.filtered)
	require.Len(t, r.letters, 2)
	assert.Equal(t, cdc.DeadLetter{
		ID: r.letters[0].ID, Table: cdc.TableName{Namespace: "p", Name: "web_logs_2026_json"}, Stage: "decode", Reason: "the JSON is cut short after 4 bytes",
		Position: "Web Logs/2026.json/0@4", UnixMicros: 1_700_000_000_000_000, Stream: "Web Logs/2026.json", Offset: 4,
		Key: []byte("k"), Value: []byte(`{"a"`), Header: []byte("h"),
	}, r.letters[0])
	assert.Equal(t, []cdc.Fate{cdc.FailedAgain}, r.replay(cdc.Letters{All: r.letters[1:]}), "what was read of it is not all")
	assert.Equal(t, 6, r.tape.committed)
	assert.Equal(t, "6", r.bookmark.Position.String())
}

func TestUpsertsAndTombstones(t *testing.T) {
	r := newRig(t, Stream{Match: "field", Key: []string{"id"}}, Stream{Mode: "upsert"})
	r.produce("field", `9=>`, `{"v":1,"id":1}`, `{"v":2,"id":1}`, `{"v":1,"id":2}`, `{"v":1,"id":3}`, `2=>`, `{"id":3}=>`, `01=>`, `{"v":1}`)
	r.produce("single", `1=>{"v":1}`, `a=>{"v":1}`, `1=>{"v":2}`, `a=>`, `{"v":1}`)
	r.run("members", `{"a":1,"b":"x"}=>{"v":1}`, `{"a":1,"b":"y"}=>{"v":1}`, `{"b":"x","a":1}=>`)
	assert.Equal(t, []string{`{"v":2,"id":1}`}, r.rows("p.field"))
	assert.Equal(t, []string{`{"v":2,"record_key":"1"}`}, r.rows("p.single"))
	assert.Equal(t, []string{`{"v":1,"a":1,"b":"y"}`}, r.rows("p.members"))
	assert.Len(t, r.letters, 3)
	r.streams[0].Key = []string{"v"}
	assert.ErrorContains(t, r.try(), "p.field has rows under the key (id)")
}

func TestEnvelopesChangeKeysDeleteAndTruncate(t *testing.T) {
	for _, key := range [][]string{{"id"}, nil} {
		r := newRig(t)
		r.decoder = envelopeDecoder(key...)
		r.run("s", `{"put":{"id":9,"v":9}}`)
		r.run("s", `{"put":{"id":8,"v":8}}`, `{"truncate":{}}`, `{}`, `{"put":{"id":1,"v":1},"put2":{"id":2,"v":2}}`, `{"put":{"id":3,"v":1},"was":{"id":1}}`,
			`{"put":{"id":3,"v":5},"was":{"v":1}}`, `{"delete":{"id":2,"v":2}}`, `k=>`,
			`{"put":{"id":4,"v":4}}`, `{"put":{"id":5,"v":"bad"},"was":{"id":4,"v":4},"put2":{"id":6,"v":6}}`)
		assert.Equal(t, []string{`{"id":3,"v":5}`, `{"id":6,"v":6}`}, r.rows("db.t"))
		r.streams = []Stream{{Columns: map[string]string{"v": "string"}}}
		assert.Equal(t, []cdc.Fate{cdc.Recovered}, r.replay(cdc.Letters{All: r.letters}))
		assert.Equal(t, []string{`{"id":3,"v":"5"}`, `{"id":5,"v":"bad"}`, `{"id":6,"v":"6"}`}, r.rows("db.t"))
	}
}

func TestRoutingByAFieldIsSafeAndCapped(t *testing.T) {
	r := newRig(t, Stream{Match: "events.*", Into: "events.e_{meta.type}", MaxTables: 3, Key: []string{"id"}})
	for _, kind := range []string{`"Click"`, `"../x"`, `"` + strings.Repeat("é", 99) + `"`, `"click"`, `"more"`, `"and more"`, `null`} {
		r.run("events.a", `{"id":1,"meta":{"type":`+kind+`}}`)
	}
	names := slices.Sorted(maps.Keys(r.tables))
	assert.Equal(t, []string{"events.e____x", "events.e_click"}, names[:2])
	assert.Len(t, names[2], len("events.e_")+maxNameBytes-1)
	assert.Len(t, r.letters, 3)
	assert.Len(t, r.decided(cdc.Drifted), 2)
	r.run("events.b", `1=>`)
	assert.Empty(t, r.rows("events.e_click"))
	r.streams[0].MaxTables = 5
	assert.Equal(t, []cdc.Fate{cdc.Recovered, cdc.Recovered, cdc.FailedAgain}, r.replay(cdc.Letters{All: r.letters[:3]}))
}

func TestAnOutageWaitsAndStillCuts(t *testing.T) {
	r := newRig(t)
	json, cuts, asked := r.decoder, 0, false
	r.crash = func() bool { cuts++; return false }
	r.decoder = decoderFunc(func(ctx context.Context, rec *record.Record) ([]doc.Change, error) {
		if rec.Offset == 1 && cuts < 2 {
			if !asked {
				r.due <- struct{}{}
			}
			asked = true
			return nil, errors.New("the registry is down")
		}
		assert.Equal(t, "0", r.bookmark.Position.Text)
		return json.Decode(ctx, rec)
	})
	r.run("s", `{"a":1}`, `{"a":2}`)
	assert.Len(t, r.rows("p.s"), 2)
	assert.Empty(t, r.letters)
}

func TestManyTablesShareOneBudgetOfMemory(t *testing.T) {
	r := newRig(t, Stream{Into: "p.t{kind}"})
	r.flushBytes, r.tape.size = 4000, func() int { return 5 }
	json, most := r.decoder, 0
	r.decoder = decoderFunc(func(ctx context.Context, rec *record.Record) ([]doc.Change, error) {
		held := int(rec.Offset)
		for _, batch := range r.appended {
			held -= batch.After.Len()
		}
		most = max(most, held)
		return json.Decode(ctx, rec)
	})
	r.run("s", slices.Repeat(repeat(30, `{"kind":#}`), 20)...)
	assert.Len(t, r.tables, 30)
	assert.Less(t, most, r.flushBytes/rowBytes)
}

func TestARereadIsDeclined(t *testing.T) {
	r := newRig(t)
	r.run("s", `{"a":1}`)
	require.Equal(t, errStop, r.try(cdc.Request{ID: "1", Kind: cdc.Reread, Table: cdc.TableName{Namespace: "p", Name: "s"}}))
	assert.Contains(t, r.decided(cdc.ChangeIgnored)[0].Cause, "cannot be read again")
}

func TestAnUnknownStateIsRefused(t *testing.T) {
	for state, cause := range map[string]string{
		`{"flow_version":2}`: "format 2", `{"tables":[]}`: "not that of a source of records",
		`{"flow_version":1,"tables":[{"name":"p.s","shape":{"root":{"kind":"struct","fields":[{"kind":"list"}]}}}]}`: "not that of a source of records",
	} {
		source, err := New(Config{}, nil, nil, nil)
		require.NoError(t, err)
		assert.ErrorContains(t, source.Run(t.Context(), cdc.Bookmark{State: []byte(state)}, newLake(t)), cause)
	}
}
