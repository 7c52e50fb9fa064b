package lake_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
)

func entry(number uint64) lake.Entry {
	return lake.Entry{Number: number, Epoch: 1 + number/7, Time: time.UnixMicro(int64(number)), Hash: fmt.Sprint("h", number), Body: fmt.Sprint("b", number)}
}

func (r *rig) ledger() *lake.Ledger {
	r.t.Helper()
	ledger, err := r.Ledger(r.t.Context(), r.name)
	require.NoError(r.t, err)
	return ledger
}

func TestALedgerKeepsEveryEntryAndFewSnapshots(t *testing.T) {
	r := newRig(t)
	ledger := r.ledger()
	var all []lake.Entry
	for number := range uint64(70) {
		require.Equal(t, number, ledger.Last())
		all = append(all, entry(number+1))
		var err error
		ledger, err = ledger.Append(t.Context(), all[number])
		require.NoError(t, err)
	}
	assert.Equal(t, ledger.ID(), r.ledger().ID())
	assert.LessOrEqual(t, len(r.metadata().Snapshots()), 20)
	assert.Len(t, r.scan(lake.ScanOptions{}), 70)
	got, err := r.ledger().Read(t.Context(), 0, 99)
	require.NoError(t, err)
	assert.Equal(t, all, got)
	assert.Equal(t, 3, r.countOpens(func() { got, err = r.ledger().Read(t.Context(), 15, 17) }))
	require.NoError(t, err)
	assert.Equal(t, all[14:17], got)
}

func TestOnlyOneAppendFollowsAVersion(t *testing.T) {
	r := newRig(t)
	for number := uint64(1); number <= 2; number++ {
		winner, loser := r.ledger(), r.ledger()
		_, err := winner.Append(t.Context(), entry(number))
		require.NoError(t, err)
		_, err = loser.Append(t.Context(), lake.Entry{Number: number, Body: "stale"})
		assert.ErrorIs(t, err, lake.ErrConflict)
	}
	got, err := r.ledger().Read(t.Context(), 1, 2)
	require.NoError(t, err)
	assert.Equal(t, []lake.Entry{entry(1), entry(2)}, got)
}

func TestATableOfRowsIsNoLedger(t *testing.T) {
	r := newRig(t)
	r.publish(r.change(1, simple()))
	_, err := r.Ledger(t.Context(), r.name)
	assert.ErrorContains(t, err, "not a log")
}

func TestALedgerDoesNotBeginInTheFolderOfOneThatTheCatalogLacks(t *testing.T) {
	r := newRig(t)
	late, ledger := r.ledger(), r.ledger()
	for number := uint64(1); number <= 2; number++ {
		var err error
		ledger, err = ledger.Append(t.Context(), entry(number))
		require.NoError(t, err)
	}
	_, err := late.Append(t.Context(), entry(1))
	require.ErrorIs(t, err, lake.ErrConflict, "one that was merely slower is no stranger")

	names, err := r.Tables(t.Context())
	require.NoError(t, err)
	other, err := lake.Open(t.Context(), lake.Config{Warehouse: r.warehouse, Catalog: lake.CatalogConfig{Name: "other"}})
	require.NoError(t, err)
	defer other.Close()
	fresh, err := other.Ledger(t.Context(), names[0])
	require.NoError(t, err)
	_, err = fresh.Append(t.Context(), entry(1))
	require.ErrorContains(t, err, "that this catalog does not have")
}
