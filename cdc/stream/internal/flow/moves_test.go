package flow

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

func TestAFieldMayBeAbsentOnlyWhileAStepSaysWhereItHasMoved(t *testing.T) {
	const old = `{"id":#,"userId":7,"address":{"zip":5}}`
	for name, c := range map[string]struct {
		moved  map[string]string
		record string
		lacks  string
	}{
		"a rename":         {map[string]string{"userId": "client"}, `{"id":90#,"client":8,"address":{"zip":6}}`, "userId"},
		"another case":     {map[string]string{"userId": "userID_2"}, `{"id":90#,"userID":8,"address":{"zip":6}}`, "userId"},
		"the key":          {map[string]string{"id": "order"}, `{"order":90#,"userId":8,"address":{"zip":6}}`, "id"},
		"out of a struct":  {map[string]string{"address.zip": "zip"}, `{"id":90#,"userId":8,"address":{},"zip":6}`, "address.zip"},
		"without a struct": {map[string]string{"address.zip": "zip"}, `{"id":90#,"userId":8,"zip":6}`, "address.zip"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Stream{Key: []string{"id"}})
			r.run("s", slices.Concat(repeat(100, old), repeat(2, c.record))...)
			columns := r.columns("p.s")
			waiting, err := Config{Streams: r.streams}.Waiting(t.Context(), r.sourceState(), r.letters)
			require.NoError(t, err)
			require.Len(t, waiting, 1)
			require.Equal(t, []string{c.lacks}, waiting[0].Lacking)
			require.Equal(t, 2, waiting[0].Rows.After.Len())

			r.steps = []steps.Step{{Moved: c.moved}}
			require.Equal(t, []cdc.Fate{cdc.Recovered, cdc.Recovered}, r.replay(cdc.Letters{All: r.letters}))
			require.Len(t, r.decided(cdc.DriftEnded), 1)
			r.run("s", slices.Concat(repeat(3, c.record), repeat(1, old))...)
			require.Equal(t, columns, r.columns("p.s"))
			require.Len(t, r.rows("p.s"), 103)
			require.Contains(t, r.rows("p.s"), `{"id":902,"userId":8,"address":{"zip":6}}`)
			require.Len(t, r.letters, 2)

			r.run("s", `{"note":"it has neither name"}`)
			require.Len(t, r.letters, 3)
			r.steps = nil
			r.run("s", repeat(1, c.record)...)
			require.Len(t, r.letters, 4)
			require.Equal(t, stageSchema, r.letters[3].Stage)
		})
	}
}

func TestAMovedKeyIsTheKeyOfEnvelopesAndTombstones(t *testing.T) {
	r, plain := newRig(t), jsondoc.NewDecoder()
	r.decoder = decoderFunc(func(ctx context.Context, rec *record.Record) ([]doc.Change, error) {
		changes, err := plain.Decode(ctx, rec)
		require.NoError(t, err)
		change := changes[0]
		// The record's key is the old row.
		change.Table, change.KeyColumns = cdc.TableName{Namespace: "p", Name: "s"}, []string{change.Key.Nodes[1].Name}
		if change.Op == doc.Put {
			change.Before = change.Key
		} else {
			change.Row = change.Key
		}
		return []doc.Change{change}, nil
	})
	r.run("s", repeat(3, `{"id":#}=>{"id":#,"v":"old"}`)...)
	r.steps = []steps.Step{{Moved: map[string]string{"id": "order"}}}
	r.run("s", `{"order":0}=>{"order":0,"v":"new"}`, `{"order":1}=>{"order":7,"v":"rekeyed"}`, `{"order":2}=>`)
	require.Empty(t, r.letters)
	require.ElementsMatch(t, []string{`{"id":0,"v":"new"}`, `{"id":7,"v":"rekeyed"}`}, r.rows("p.s"))
}
