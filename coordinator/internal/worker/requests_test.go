package worker

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

func (r *rig) submit(request cdc.Request) lineage.Request {
	receipt, err := mailbox.Open(r.lake, "shop").Submit(request)
	require.NoError(r, err)
	return receipt
}

func (r *rig) filesIn(folder string) []string {
	paths, err := r.lake.List("weir/pipelines/shop/" + folder)
	require.NoError(r, err)
	return paths
}

func TestRequestsLeftWhileNoNodeRunsAreServedByACatchUp(t *testing.T) {
	t.Parallel()
	r, source, logged := newRig(t), newTeller(countingStory(orders, 2)), &transcript{}
	require.NoError(t, r.catchUp(source))
	require.NoError(t, r.lake.Post("weir/pipelines/shop/requests/0-torn.json", []byte(`{"format":1,`)))
	resync := r.submit(cdc.Request{Kind: cdc.Reread, Table: orders, Cause: "by hand"})
	ids := &cdc.Schema{Columns: keyed.Columns[:1], Key: keyed.Key}
	repair := r.submit(cdc.Request{Kind: cdc.Repair, Table: orders, Keys: batchOf(orders, ids, "+7", "+8")})

	require.NoError(t, r.worker(Config{Source: source, UntilCaughtUp: true, Logger: logged.logger()}).Run(t.Context()))
	heard := source.requested()
	require.Len(t, heard, 2)
	require.Equal(t, cdc.Request{ID: resync.ID, Kind: cdc.Reread, Table: orders, Cause: "by hand"}, heard[0])
	require.Equal(t, []string{"7", "8"}, rowsOf(heard[1].Keys.After.Columns))
	require.Equal(t, ids, heard[1].Keys.Schema)
	r.requireEqualTo(source.told(), orders)
	r.untilShown(orders, 3)

	log := r.checkpoints()
	require.Equal(t, []lineage.Request{resync, repair}, log[len(log)-1].Requests)
	require.Empty(t, append(r.filesIn("requests"), r.filesIn("request_keys")...))
	require.Len(t, r.filesIn("bad_requests"), 1)
	require.Contains(t, logged.String(), "bad_requests/0-torn.json")
	require.Contains(t, logged.String(), "request=reread by="+resync.By)
}

func TestARunningWorkerFindsARequest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	source := newTeller(append(countingStory(orders, 1), []event{review(cdc.TableHeld, orders, "r"), changed(orders, "+2,b")}))
	w := r.worker(Config{Source: source})
	w.pace.mailbox = time.Millisecond
	run := r.start(w)
	r.until("the table is held", func() bool { return statusOf(run.Status(), orders).Condition == conditionHeld })
	r.submit(cdc.Request{Kind: cdc.Approve, Table: orders, Review: "r"})
	r.untilShown(orders, 2)
	r.stop(run)
	require.Len(t, source.requested(), 1)
	require.Empty(t, r.filesIn("requests"))
}

func TestARequestIsOfferedUntilACheckpointListsIt(t *testing.T) {
	t.Parallel()
	r, source := newRig(t), newTeller(countingStory(orders, 1))
	r.submit(cdc.Request{Kind: cdc.Reread, Table: orders})
	source.deaf = true
	var failed atomic.Bool
	flaky := r.openLake(func(operation, target string, do func() error) error {
		if operation == "write" && strings.Contains(target, "/journal/") && !failed.Swap(true) || operation == "remove" && strings.Contains(target, "/requests/") {
			return errInjected
		}
		return do()
	})
	require.NoError(t, r.worker(Config{Lake: flaky, Source: source, UntilCaughtUp: true}).Run(t.Context()))
	require.Len(t, source.requested(), 2, "once in each session")

	source.deaf = false
	require.NoError(t, r.worker(Config{Lake: flaky, Source: source, UntilCaughtUp: true}).Run(t.Context()))
	require.Len(t, r.filesIn("requests"), 1)
	require.NoError(t, r.catchUp(source))
	require.Len(t, source.requested(), 3, "one that was served is only removed")
	require.Empty(t, r.filesIn("requests"))
}

func TestARepairRebuildsTheIndexFromTheTable(t *testing.T) {
	t.Parallel()
	r, s := newRig(t), countingStory(orders, 3)
	index := r.newIndex()
	var scans atomic.Int32
	counted := r.openLake(func(operation, target string, do func() error) error {
		if operation == "open" && strings.Contains(target, "shop/orders/data/") {
			scans.Add(1)
		}
		return do()
	})
	require.NoError(t, r.worker(Config{Lake: counted, Index: index, Source: newTeller(s[:2]), UntilCaughtUp: true}).Run(t.Context()))
	require.Zero(t, scans.Load())
	r.submit(cdc.Request{Kind: cdc.Repair, Table: orders})
	require.NoError(t, r.worker(Config{Lake: counted, Index: index, Source: newTeller(s), UntilCaughtUp: true}).Run(t.Context()))
	require.NotZero(t, scans.Load())
	r.requireEqualTo(s, orders)
}
