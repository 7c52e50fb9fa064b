package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// A refusal tells its asker that nothing was done, which only the owner can know.
func TestAFencedOwnerRefusesNoOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	box := mailbox.Open(r.lake, "shop")
	_, err := box.Place(cdc.Pause, "", mailbox.Order{})
	require.NoError(t, err)
	w := r.worker(Config{Source: newTeller(nil)})
	w.pace.mailbox = time.Millisecond
	owner := r.start(w)
	r.until("it is paused", func() bool { return owner.Status().State == Paused })

	log, err := lineage.Open(r.Context(), r.lake, "shop")
	require.NoError(t, err)
	next := *log.Head()
	next.Number++
	next.Owner.Epoch++
	require.NoError(t, log.Append(r.Context(), &next))
	order, err := box.Place(cdc.RollBack, "", mailbox.Order{Base: next.Number})
	require.NoError(t, err)
	require.ErrorIs(t, r.end(owner), lineage.ErrFenced)
	waiting, err := box.Waiting()
	require.NoError(t, err)
	require.Contains(t, waiting, order.ID)
}
