package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

var statefulFaults = flag.Int("stateful-faults", 48, "the faults of a stateful pipeline under -long")

const fleetVehicles = 30

// fleetTrial is the example and more derives on two nodes that share a lake, with a record of all that they are sent.
type fleetTrial struct {
	*fleet
	judge   judge
	traffic *traffic
	draw    *rand.Rand
	// owner ran last.
	owner, other *node
	notices      int
}

func newFleetTrial(t *testing.T) *fleetTrial {
	t.Helper()
	f, draw := newFleet(t, fleetPartitions), seeded(t)
	x := &fleetTrial{fleet: f, judge: judge{f.server.createDatabase(t, judgeTables)}, draw: draw, traffic: newTraffic(rand.New(rand.NewPCG(draw.Uint64(), 0)), fleetVehicles)}
	f.run(t, "CREATE TABLE notices (id INT PRIMARY KEY, low INT, high INT); INSERT INTO notices VALUES (0, 0, 4)")
	warehouse := t.TempDir()
	// No pause of the test may make a partition idle, and so its readings late.
	config := f.config(t, "./lake", warehouse, "idle_after: 1m", "idle_after: 24h", "    sources:", "    commit_interval: 200ms\n    sources:") + f.own(moreDerives)
	x.owner, x.other = f.newNode(t, config), f.newNode(t, config)
	x.owner.warehouse, x.other.warehouse = warehouse, warehouse
	x.notePolicies(t)
	return x
}

func (x *fleetTrial) notePolicies(t *testing.T) {
	t.Helper()
	x.judge.run(t, fmt.Sprintf("INSERT INTO policies SELECT %d, p.* FROM %s.policies p", x.traffic.era, x.name))
}

func (x *fleetTrial) produce(t *testing.T, readings []reading) error {
	records := make([]*kgo.Record, len(readings))
	for i, r := range readings {
		records[i] = r.record()
	}
	return x.topic.client.ProduceSync(t.Context(), records...).FirstErr()
}

func (x *fleetTrial) send(t *testing.T, fate string, readings []reading) {
	t.Helper()
	require.NoError(t, x.produce(t, readings))
	x.judge.note(t, fate, readings)
}

// during sends readings and notices for as long as something is done, up to a limit.
func (x *fleetTrial) during(t *testing.T, work func()) {
	t.Helper()
	const leastTicks, mostTicks = 20, 150
	var sent []reading
	var load errgroup.Group
	done := make(chan struct{})
	load.Go(func() (err error) {
		for tick := 0; tick < mostTicks && err == nil; tick++ {
			select {
			case <-time.After(15 * time.Millisecond):
			case <-done:
				if tick >= leastTicks {
					return nil
				}
			}
			readings := x.traffic.tick()
			if sent, err = append(sent, readings...), x.produce(t, readings); tick%25 == 10 && err == nil {
				x.notices++
				err = x.server.tryScript(t, x.name, fmt.Sprintf("INSERT INTO notices VALUES (%d, %d, %[2]d + 1)", x.notices, x.notices*7%fleetVehicles))
			}
		}
		return err
	})
	func() {
		defer func() { close(done); assert.NoError(t, load.Wait()) }()
		work()
	}()
	x.judge.note(t, "timely", sent)
}

func (x *fleetTrial) anyMoment() { time.Sleep(time.Duration(x.draw.IntN(900)) * time.Millisecond) }

func (x *fleetTrial) kill(t *testing.T) {
	p := x.owner.start(t)
	p.awaitReady(t)
	x.during(t, func() { x.anyMoment(); p.stop(t, syscall.SIGKILL) })
}

func (x *fleetTrial) killInRecovery(t *testing.T) {
	x.during(t, func() { p := x.owner.start(t); x.anyMoment(); p.stop(t, syscall.SIGKILL) })
}

func (x *fleetTrial) loseDisk(t *testing.T) {
	x.kill(t)
	x.owner.loseDisk(t)
}

// takeOver fences an owner that is at work. The other node's disk is empty, or as it was some checkpoints ago.
func (x *fleetTrial) takeOver(t *testing.T) {
	p := x.owner.start(t)
	before := p.awaitState(t, "running")
	x.during(t, func() { x.other.succeed(t, "run", "--take-over", "--until-caught-up") })
	_ = p.command.Process.Kill() // It may have ended by itself.
	<-p.exited
	x.owner, x.other = x.other, x.owner
	after, err := x.owner.status(t)
	require.NoError(t, err)
	require.Greater(t, after.Epoch, before.Epoch)
}

// restore has the results since a savepoint made again, from its state and the journal.
func (x *fleetTrial) restore(t *testing.T) {
	x.owner.catchUp(t)
	x.owner.succeed(t, "savepoint", "create", "before")
	x.kill(t)
	x.changePolicies(t)
	x.loseDisk(t)
	x.owner.catchUp(t)
	x.judge.noteCheckpoints(t, x.fleet, x.owner)
	results := func() (all []string) {
		for _, name := range []string{"violations", "breaches", "noticed", "minutes"} {
			table := x.owner.read(t, x.database, name)
			all = append(all, table.lines(append(table.own(), "_weir_inputs")...)...)
		}
		return all
	}
	before := results()
	x.owner.succeed(t, "savepoint", "restore", "before")
	assertSameMultiset(t, "results with their inputs", before, results())
	x.owner.succeed(t, "savepoint", "delete", "before")
}

// changePolicies does so between two readings that the test knows, and then sends some that are late or far ahead.
func (x *fleetTrial) changePolicies(t *testing.T) {
	x.during(t, func() {})
	x.owner.catchUp(t)
	x.traffic.era++
	x.run(t, fmt.Sprintf(`BEGIN;
		UPDATE policies SET max_speed = %d + 10 * id, min_seconds = %d WHERE id <= 4 AND kind = 'speeding';
		DELETE FROM policies WHERE id > 5;
		INSERT INTO policies VALUES (%d, 'van', 'highway', 'speeding', 55, 20);
		COMMIT`, 25+x.draw.IntN(20), 10*x.draw.IntN(4), 6+x.traffic.era%2))
	x.notePolicies(t)
	x.owner.catchUp(t)
	late, ahead := x.traffic.at(x.traffic.now.Add(-3*time.Minute)), x.traffic.at(time.Now().UTC().AddDate(50, 0, 0))
	late[0].profile, late[0].speed = "truck", 200
	x.send(t, "late", late[:1])
	x.send(t, "ahead", ahead)
}

func TestStatefulResultsEqualSQLThroughFaults(t *testing.T) {
	t.Parallel()
	x := newFleetTrial(t)
	faults := []func(*testing.T){x.kill, x.takeOver, x.changePolicies, x.loseDisk}
	if *long {
		faults = slices.Repeat(append(faults, x.kill, x.killInRecovery), (*statefulFaults+5)/6)
		faults = append(faults, x.restore, x.restore)
		x.draw.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	}
	x.during(t, func() {}) // These are there before the policies have been read.
	for _, fault := range faults {
		fault(t)
	}
	x.send(t, "closing", x.traffic.at(x.traffic.now.Add(time.Hour)))
	x.owner.catchUp(t)
	x.judge.requireSame(t, x.fleet, x.owner)

	stages := map[string]int{}
	for _, letter := range x.owner.letters(t, "--table", x.own("fleet.violations")) {
		stages[letter.Stage]++
	}
	require.Equal(t, x.judge.rows(t, "SELECT (SELECT COUNT(*) FROM DB.pairs WHERE fate = 'late'), (SELECT COUNT(*) FROM DB.sent WHERE fate = 'ahead')"),
		[]string{fmt.Sprint(stages["late"], stages["derive"])}, "the dead letters")
	t.Logf("%d faults, %d readings, %d versions of the policies", len(faults), x.traffic.ids, x.traffic.era+1)
}
