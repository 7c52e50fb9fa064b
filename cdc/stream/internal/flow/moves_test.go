package flow

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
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
