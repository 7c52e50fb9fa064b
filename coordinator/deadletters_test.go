package coordinator

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

func (j *journaled) letters(options DeadLetterOptions) (records string, total int64) {
	letters, total, err := DeadLetters(j.t.Context(), j.config, options)
	require.NoError(j.t, err)
	for _, letter := range letters {
		records += string(letter.Record)
	}
	return strings.NewReplacer(`{"id":`, "", `,"amount":"x"}`, "").Replace(records), total
}

func TestDeadLettersAreListedNewestFirst(t *testing.T) {
	j := newJournaled(t, "{cast: {amount: long}}")
	records, _ := j.letters(DeadLetterOptions{Limit: 10})
	require.Empty(t, records)
	j.commit("+1=x +9=9")
	j.commit("+2=x")
	since := time.Now()
	j.setSteps(`{cast: {amount: long}}, {filter: "id > 0"}`)
	second := j.apply(ApplyOptions{})
	j.commit("+3=x")

	for want, options := range map[string]DeadLetterOptions{
		"321": {Limit: 10, Table: shopOrders},
		"21":  {Limit: 10, Version: second.From[:4]},
		"3":   {Limit: 10, Since: since},
		"":    {Limit: 10, Table: scratchOrders},
	} {
		records, total := j.letters(options)
		require.Equal(t, want, records)
		require.EqualValues(t, len(want), total)
	}
	letters, total, err := DeadLetters(t.Context(), j.config, DeadLetterOptions{Limit: 1})
	require.NoError(t, err)
	require.EqualValues(t, 3, total)
	require.Len(t, letters, 1)
	found, err := FindDeadLetter(t.Context(), j.config, "", letters[0].ID[:10])
	require.NoError(t, err)
	require.Equal(t, DeadLetter{
		ID: letters[0].ID, Pipeline: "shop", Table: "shop.orders", Stage: "step 1", Column: "amount", Reason: found.Reason, Record: []byte(`{"id":3,"amount":"x"}`),
		Version: second.To, Checkpoint: found.Checkpoint, Position: "binlog.1:3", SourceTime: time.Unix(3, 0).UTC(),
	}, found)
	require.Greater(t, found.Checkpoint, second.Checkpoint)

	listed, err := ListPipelines(t.Context(), j.config)
	require.NoError(t, err)
	require.Equal(t, []int64{1, 3}, []int64{int64(listed[0].Tables), listed[0].DeadLetters})
	_, err = Resync(t.Context(), j.config, "", lineage.DeadLetterTable("shop"))
	require.ErrorContains(t, err, "is Weir's own")
	compacted, err := Compact(t.Context(), j.config, CompactOptions{Tables: []cdc.TableName{lineage.DeadLetterTable("shop")}})
	require.NoError(t, err)
	require.Equal(t, []int64{3, 1}, []int64{compacted[0].After.Rows, compacted[0].After.DataFiles})
}

func TestDeadLettersAreListedBeforeTheyArePublished(t *testing.T) {
	j := newJournaled(t, "{cast: {amount: long}}")
	j.commit("+1=x")
	config := j.config.Lake
	config.Intercept = func(_, target string, do func() error) error {
		if strings.Contains(target, "dead_letters") {
			return lake.ErrRefused
		}
		return do()
	}
	failing, err := lake.Open(t.Context(), config)
	require.NoError(t, err)
	defer failing.Close()
	require.ErrorContains(t, j.run(failing, j.appending("+2=x")), "is paused")

	listed, err := ListPipelines(t.Context(), j.config)
	require.NoError(t, err)
	require.EqualValues(t, 2, listed[0].DeadLetters)
	records, _ := j.letters(DeadLetterOptions{Limit: 10})
	require.Equal(t, "21", records)
}
