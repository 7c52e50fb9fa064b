package worker

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
)

// upserts is a keyed stream, whose changes may replace rows that are not there.
func upserts() story {
	schema := *keyed
	schema.Sparse = true
	return story{{decided(cdc.TableCreated, orders, &schema), changed(orders, "+1,a")}, {changed(orders, "+2,b")}, {changed(orders, "1,a>1,c")}}
}

func TestAStreamsTableWaitsOutAnotherWriterAndStartsAfreshWhenDropped(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), upserts()
	catchUp := func(s story) error {
		return r.worker(Config{Source: newTeller(s), Steps: transform.Program{Stream: true}, UntilCaughtUp: true}).Run(t.Context())
	}
	require.NoError(t, catchUp(s[:1]))
	r.overwrite(orders, keyed)
	require.ErrorContains(t, catchUp(s), rollBackOrDrop)
	r.dropFromLake(orders)
	require.NoError(t, catchUp(s))
	require.ElementsMatch(t, []string{"1,c", "2,b"}, r.scan(orders, 0, keyed.Columns[0].Name, keyed.Columns[1].Name))
	require.NotContains(t, r.decisionsAbout(orders), cdc.RereadRequested)
}

func TestAStreamStopsReadingRatherThanGiveUpChanges(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), countingStory(orders, 6)
	require.NoError(t, r.catchUp(newTeller(s[:2])))
	var broken atomic.Bool
	broken.Store(true)
	through := r.openLake(func(operation, target string, do func() error) error {
		if broken.Load() && operation == "catalog-commit" && target == orders.String() {
			return errInjected
		}
		return do()
	})
	source, settings := newTeller(s), keepNothing()
	settings.JournalLimit, settings.OrphanAge = 1, time.Hour
	run := r.start(r.maintaining(Config{Lake: through, Source: source, Steps: transform.Program{Stream: true}, Maintenance: settings}))
	r.until("it has paused", func() bool { return r.head().Pause != nil && strings.Contains(r.head().Pause.Cause, "journal_limit") })
	broken.Store(false)
	r.until("the table is live again", func() bool { return len(r.head().Tables) == 0 })
	r.stop(run)
	require.NotContains(t, r.decisionsAbout(orders), cdc.RereadRequested)
	read, err := strconv.Atoi(r.head().Position.GTIDs)
	require.NoError(t, err)
	require.Greater(t, read, 2)
	r.requireWhole(s[:read], orders)
}
