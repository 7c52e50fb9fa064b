package e2e

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var clusterFaults = flag.Int("faults", 0, "the faults that must bite in TestClusterChaos; 500 under -long")

// outagesInRound overlap with each other, and with the fault of a node.
const outagesInRound = 3

// deck deals every card before it deals one again.
type deck[T any] struct{ all, left []T }

func (k *deck[T]) deal(draw *rand.Rand) (card T) {
	if len(k.left) == 0 {
		k.left = slices.Clone(k.all)
	}
	i := draw.IntN(len(k.left))
	card = k.left[i]
	k.left = slices.Delete(k.left, i, i+1)
	return card
}

// faultTally counts by kind.
type faultTally struct {
	mutex            sync.Mutex
	injected, bitten map[string]int
	bites            int
}

func (f *faultTally) add(kind string, bit bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.injected[kind]++; bit {
		f.bitten[kind]++
		f.bites++
	}
}

func TestClusterChaos(t *testing.T) {
	draw, wanted := seeded(t), cmp.Or(*clusterFaults, quickOrLong(12, 500))
	c := startChaos(t, draw, quickOrLong(0, 1), "")
	history := c.steer(t, c.steered, draw)
	faults, side := deck[nodeFault]{all: quickNodeFaults}, deck[outage]{all: outages}
	finishRescaling := func() {}
	if *long {
		faults.all, finishRescaling = allNodeFaults, c.keepRescaling(t, draw)
	}

	tally, began := &faultTally{injected: map[string]int{}, bitten: map[string]int{}}, time.Now()
	for round := 1; tally.bites < wanted || len(tally.bitten) < len(faults.all)+len(side.all); round++ {
		require.LessOrEqual(t, round, max(wanted/2, 3*len(faults.all)), "too few faults bite: %v of %v", tally.bitten, tally.injected)
		var beside []outage
		for range outagesInRound {
			beside = append(beside, side.deal(draw))
		}
		// Once there have been enough, a kind that has missed so far need not wait for its turn.
		if missed := where(outages, func(o outage) bool { return tally.bitten[o.name] == 0 }); tally.bites >= wanted {
			copy(beside, missed)
		}
		c.round(t, draw, tally, faults.deal(draw), beside)
	}
	elapsed := time.Since(began)

	finishRescaling()
	c.wait(t, history.varied)
	history.stop()
	c.conclude(t)
	judge := c.audit.judge
	history.check(t, judge.logs["weir.log_steered"], c.dir)

	for _, kind := range slices.Sorted(maps.Keys(tally.injected)) {
		t.Logf("%4d of %4d bit: %s", tally.bitten[kind], tally.injected[kind], kind)
	}
	fenced := c.lake.tap.refusedAppends()
	t.Logf("%d faults in %s: %d takeovers, %d appends refused, and %d snapshots equal to the source, of which %d are compactions",
		tally.bites, elapsed.Round(time.Second), judge.takeovers, fenced, judge.snapshots, judge.compactions)
	assert.Positive(t, judge.takeovers)
	assert.Positive(t, fenced)
	assert.Positive(t, judge.compactions)
}

// round injects some faults at once, and waits for the cluster to get over them. Each has dice of
// its own, so that a seed gives the same choices however their moments fall.
func (c *chaos) round(t *testing.T, draw *rand.Rand, tally *faultTally, fault nodeFault, beside []outage) {
	t.Helper()
	newDice := func() dice { return dice{rand.New(rand.NewPCG(draw.Uint64(), 0))} }
	run := func(kind string, inject func() bool) {
		c.note(kind + " begins")
		bit := inject()
		c.note(fmt.Sprintf("%s ends; it bit: %t", kind, bit))
		tally.add(kind, bit)
	}
	var running sync.WaitGroup
	for _, o := range beside {
		d := newDice()
		running.Go(func() {
			time.Sleep(time.Duration(d.IntN(1500)) * time.Millisecond) // Any moment must do.
			run(o.name, func() bool { return o.inject(c, d) })
		})
	}
	run(fault.name, func() bool { return fault.inject(c, t, newDice()) })
	running.Wait()
	c.recover(t)
}

// keepRescaling gives the pipeline events from one to three tasks, whatever else goes on.
func (c *chaos) keepRescaling(t *testing.T, draw *rand.Rand) (finish func()) {
	const path = "/v1/pipelines/events"
	d, tasks := dice{rand.New(rand.NewPCG(draw.Uint64(), 0))}, 1
	var rescales atomic.Int64
	stop := repeat(t, 2*time.Second, func() {
		ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
		defer cancel()
		next, asked := 1+(tasks+d.IntN(2))%3, pick(d, c.members)
		var now controlState
		if asked.call(ctx, http.MethodGet, path, nil, &now) == nil &&
			asked.call(ctx, http.MethodPut, path, settingsMap{"yaml": "pipelines:\n" + c.eventsPipeline(next), "base": now.Base}, nil) == nil {
			tasks = next
			rescales.Add(1)
			c.note(fmt.Sprintf("events has %d tasks", tasks))
			<-ctx.Done() // They get some time to work.
		}
	})
	return func() {
		c.wait(t, func() (err error) {
			c.audit.with(func(j *lakeJudge) {
				err = expect(rescales.Load() > 1 && len(j.tables[eventsTable].readers) > 1, "the events have not been split and rescaled")
			})
			return err
		})
		stop()
		t.Logf("%d rescales", rescales.Load())
	}
}
