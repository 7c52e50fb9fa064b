package coordinator

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func (j *journaled) replay(options ReplayOptions) (Replayed, error) {
	options.Table, options.Into = cmp.Or(options.Table, shopOrders), cmp.Or(options.Into, scratchOrders)
	return ReplayTable(j.t.Context(), j.config, options)
}

func TestAReplayShowsAStretchThroughAnyVersion(t *testing.T) {
	j := newJournaled(t, "")
	j.commit("+1=5 +2=6 +3=7")
	saved, err := CreateSavepoint(t.Context(), j.config, "", "early")
	require.NoError(t, err)
	between := time.Now().Format(time.RFC3339Nano)
	j.commit("-1=5 2=6>8 +4=x")
	j.setSteps("{cast: {amount: long}}, {scale: {amount: 10}}")

	for _, c := range []struct {
		options ReplayOptions
		want    string
	}{
		{ReplayOptions{}, "2=80 3=70"},
		{ReplayOptions{Version: saved.Version[:5]}, "2=8 3=7 4=x"},
		{ReplayOptions{From: "early"}, "2=80"},
		{ReplayOptions{From: between}, "2=80"},
		{ReplayOptions{To: "early"}, "1=50 2=60 3=70"},
		{ReplayOptions{From: "1", To: between}, "1=50 2=60 3=70"},
		{ReplayOptions{To: "1"}, ""},
	} {
		done, err := j.replay(c.options)
		require.NoError(t, err, c)
		require.Equal(t, c.want, j.rows(scratchOrders), c)
		require.Empty(t, done.Gaps, c)
	}
	done, err := j.replay(ReplayOptions{})
	require.NoError(t, err)
	require.Equal(t, []int64{6, 2, 1}, []int64{done.Events, done.Tables[0].Rows, done.DeadLetters})
	require.Equal(t, "2=8 3=7 4=x", j.rows(shopOrders))
	require.NoError(t, j.lake.Walk(t.Context(), "weir/replays", func(file lake.StoredFile) error { return fmt.Errorf("%s is left", file.Path) }))
	owner, err := j.lake.Owner(t.Context(), scratchOrders)
	require.NoError(t, err)
	require.NotRegexp(t, pipelineName, owner)
}

func TestAScratchTableTakesAnyShapeInTurn(t *testing.T) {
	j := newJournaled(t, "")
	j.commit("+1=5")
	for _, c := range [][2]string{
		{"{cast: {amount: long}}", "1=5"},
		{`{compute: {amount: "id > 1"}}`, "1=false"},
		{`{compute: {amount: "[amount]"}}`, `1=["5"]`},
		{"{cast: {id: string}}, {drop: [amount]}", "1"},
		{"", "1=5"},
	} {
		j.setSteps(c[0])
		_, err := j.replay(ReplayOptions{})
		require.NoError(t, err, c[0])
		require.Equal(t, c[1], j.rows(scratchOrders), c[0])
	}
}

func TestAReplayOfEachKindOfTableReplacesTheLast(t *testing.T) {
	for kind, want := range map[string]string{"keyless": "2=7", "soft-delete": "2=7=false"} {
		j := newJournaled(t, "")
		if kind == "keyless" {
			j.schema.Key = nil
		} else {
			j.schema.Columns = append(j.schema.Columns, cdc.Column{ID: cdc.DeletedColumn, Name: cdc.ReservedPrefix + "deleted", Type: cdc.Type{Kind: cdc.Boolean}})
		}
		j.commit("+1=5 +2=6")
		from := fmt.Sprint(j.head() + 1)
		j.commit("2=6>7")
		for _, options := range []ReplayOptions{{}, {From: from}} {
			_, err := j.replay(options)
			require.NoError(t, err, kind)
		}
		require.Equal(t, want, j.rows(scratchOrders), kind)
	}
}

func TestAReplayGivesEachDestinationATableAndNamesItsGaps(t *testing.T) {
	j := newJournaled(t, `{route: [{when: "amount < '5'", into: shop.low}, {into: shop.high}]}`)
	j.commit("+9=9")
	j.read("+1=1")
	j.commit("+2=2 +3=3 3=3>8")
	done, err := j.replay(ReplayOptions{Table: cdc.TableName{Namespace: "shop", Name: "low"}})
	require.NoError(t, err)
	require.Equal(t, "2=2", j.rows(cdc.TableName{Namespace: "scratch", Name: "orders_low"}))
	require.Equal(t, "3=8", j.rows(cdc.TableName{Namespace: "scratch", Name: "orders_high"}))
	require.Len(t, done.Gaps, 2)
	require.Contains(t, done.Gaps[1], "rows were read from the source")
}

func TestAReplayRefusesWhatIsNotItsOwn(t *testing.T) {
	j := newJournaled(t, "")
	j.commit("+1=5")
	foreign := cdc.TableName{Namespace: "crm", Name: "people"}
	index, err := lake.OpenIndex(t.TempDir())
	require.NoError(t, err)
	defer index.Close()
	require.NoError(t, j.lake.Publish(t.Context(), index, lake.Publication{Table: foreign, Pipeline: "crm", Log: "l", Changes: []lake.Change{{Checkpoint: 1, Schema: j.schema, Reset: true}}}))
	j.setSteps("{route: [{into: shop.next}]}")
	for want, options := range map[string]ReplayOptions{
		"pipeline shop follows shop.orders":      {Into: shopOrders},
		"pipeline shop follows shop.next":        {Into: cdc.TableName{Namespace: "shop", Name: "next"}},
		"crm.people exists, and is not":          {Into: foreign},
		"the namespace weir":                     {Into: cdc.TableName{Namespace: "weir", Name: "x"}},
		"nothing of shop.order; the nearest is":  {Table: cdc.TableName{Namespace: "shop", Name: "order"}},
		"there is no checkpoint 99 yet":          {To: "99"},
		"the stretch is empty":                   {From: "2", To: "1"},
		`"noon" is no checkpoint, time or savep`: {From: "noon"},
		`there is no version "zz"`:               {Version: "zz"},
	} {
		_, err := j.replay(options)
		require.ErrorContains(t, err, want)
	}
	require.Equal(t, "1=5", j.rows(shopOrders))
}
