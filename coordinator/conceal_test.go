package coordinator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNothingIsMadeOfEventsFromBeforeAMask(t *testing.T) {
	j := newJournaled(t, "{compute: {copy: amount}}")
	j.commit("+1=secret")
	saved, err := CreateSavepoint(t.Context(), j.config, "", "early")
	require.NoError(t, err)
	const mask = `tables: [{match: shop.orders, mask: {amount: "null"}`
	j.setKeys(mask + "}]")
	_, err = j.replay(ReplayOptions{})
	require.ErrorContains(t, err, "holds values that its rules conceal")

	done := j.apply(ApplyOptions{Reprocess: true, Trial: time.Hour})
	require.Empty(t, done.Replayed)
	require.Contains(t, done.Reread[0].Cause, "rules now conceal")
	require.True(t, done.Conceals && !done.OnTrial, "a failed trial would take the mask away")

	j.setKeys(mask + ", steps: [{compute: {again: amount}}]}]")
	preview, err := PreviewApply(t.Context(), j.config, "", 10)
	require.NoError(t, err)
	require.Nil(t, preview.Tables[0].Rows)
	require.Contains(t, preview.Tables[0].Note, "rules conceal")

	j.read("+1=secret")
	j.commit("+2=secret")
	_, err = j.replay(ReplayOptions{To: "early", Version: saved.Version})
	require.ErrorContains(t, err, "holds values that its rules conceal")
	_, err = j.replay(ReplayOptions{})
	require.NoError(t, err)
	require.Equal(t, "2=(null)=(null)", j.rows(scratchOrders))
}

func TestGoingBackPastAMaskHasToBeAskedFor(t *testing.T) {
	j := newJournaled(t, "")
	j.commit("+1=secret")
	j.setKeys(`tables: [{match: shop.orders, mask: {amount: "null"}}]`)
	masked := j.apply(ApplyOptions{})
	_, err := RollBack(t.Context(), j.config, RollBackOptions{})
	require.ErrorContains(t, err, "lacks the null mask of amount in shop.orders")
	_, err = RestoreSavepoint(t.Context(), j.config, masked.Savepoint, RollBackOptions{})
	require.ErrorContains(t, err, "--unmask")
	done, err := RollBack(t.Context(), j.config, RollBackOptions{Unmask: true})
	require.NoError(t, err)
	require.Equal(t, masked.From, done.To)
}
