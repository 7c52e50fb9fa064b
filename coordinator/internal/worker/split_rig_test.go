package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/split"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const splitPartitions = 6

var splitEvents = cdc.TableName{Namespace: "shop", Name: "events"}

// splitVersion is a version's spec.
type splitVersion struct {
	Tasks int
	// Factor, if set, has a step compute a column.
	Factor int
	// Pinned declares the type of the field n.
	Pinned string
}

func (v splitVersion) order() mailbox.Order {
	spec, _ := json.Marshal(v)
	return mailbox.Order{Version: fmt.Sprint(v), Spec: string(spec)}
}

// tasks is a rig with a topic, and with the workers of a pipeline that reads it.
type tasks struct {
	*rig
	address     string
	client      *kgo.Client
	first       splitVersion
	maintenance Maintenance
	breaker     Breaker
	workers     map[int]*task
	starts      uint64
	// ids are those of the good records.
	ids []string
}

// task is a worker whose lake fails for good after a number of commits, as if its node had died.
type task struct {
	*running
	left atomic.Int64
	// barred fails only its commits to the table.
	barred atomic.Bool
}

var errDead = errors.New("the node is dead")

func newTasks(t *testing.T, first splitVersion) *tasks {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(splitPartitions, "events"))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	s := &tasks{rig: newRig(t), address: broker.ListenAddrs()[0], first: first, workers: map[int]*task{}}
	s.client, err = kgo.NewClient(kgo.SeedBrokers(s.address), kgo.DefaultProduceTopic("events"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	require.NoError(t, err)
	t.Cleanup(s.client.Close)
	return s
}

func (s *tasks) send(partition int, value string) {
	require.NoError(s, s.client.ProduceSync(s.Context(), &kgo.Record{Partition: int32(partition), Value: []byte(value)}).FirstErr())
}

// produce sends a record with a new id, and perhaps more fields, to some partitions or else to each.
func (s *tasks) produce(more string, partitions ...int) {
	for partition := range splitPartitions {
		if len(partitions) == 0 || slices.Contains(partitions, partition) {
			s.ids = append(s.ids, fmt.Sprint(len(s.ids)+1))
			s.send(partition, fmt.Sprintf(`{"id": %d%s}`, len(s.ids), more))
		}
	}
}

func (s *tasks) build(spec json.RawMessage, _ bool) (Logic, error) {
	var v splitVersion
	if err := json.Unmarshal(spec, &v); err != nil {
		return Logic{}, err
	}
	config := stream.Config{Kafka: &stream.Kafka{Brokers: []string{s.address}, Topics: []string{"events"}}}
	if v.Pinned != "" {
		config.Streams = []stream.Stream{{Columns: map[string]string{"n": v.Pinned}}}
	}
	source, err := stream.New("shop", config, slog.New(slog.DiscardHandler))
	if err == nil {
		source, err = rules.Wrap(source, rules.Config{})
	}
	program := transform.Program{Stream: true}
	if v.Factor != 0 {
		program.Steps = func(cdc.TableName) []steps.Step {
			return []steps.Step{{Compute: map[string]string{"times": fmt.Sprint("id * ", v.Factor)}}}
		}
	}
	return Logic{
		CommitInterval: 50 * time.Millisecond, TakeoverAfter: time.Hour, Maintenance: s.maintenance, Breaker: s.breaker,
		Source: transform.Wrap(source, program), Steps: program, Tasks: v.Tasks, Rules: fmt.Sprint(v.Factor),
	}, err
}

func (s *tasks) newWorker(number int, config Config) *Worker {
	order := s.first.order()
	logic, err := s.build(json.RawMessage(order.Spec), false)
	require.NoError(s, err)
	s.starts++
	config.Task, config.Cluster, config.Assignment, config.Build, config.Seek = number, "cluster", s.starts, s.build, seekInKafka
	w := s.worker(config)
	w.adopt(logic)
	w.Version, w.Spec, w.pace.firstRetry, w.pace.mailbox = order.Version, json.RawMessage(order.Spec), time.Millisecond, 20*time.Millisecond
	return w
}

func seekInKafka(from cdc.Bookmark, plan json.RawMessage) (moved cdc.Bookmark, effect string, err error) {
	moved, err = rules.Edit(from, func(inner cdc.Bookmark) (_ cdc.Bookmark, err error) {
		inner, effect, err = stream.Move(inner, plan)
		return inner, err
	})
	return moved, effect, err
}

func (s *tasks) launch(number int) {
	t := &task{}
	t.left.Store(1 << 60)
	through := s.openLake(func(operation, target string, do func() error) error {
		if operation == "catalog-commit" && target == splitEvents.String() && t.barred.Load() {
			return errDead
		}
		left := t.left.Load()
		if operation == "catalog-commit" {
			left = t.left.Add(-1)
		}
		if left < 0 {
			return errDead
		}
		// Every other one is cut off after a commit, and not before the next.
		if err := do(); left != 0 || operation != "catalog-commit" || t.Assignment%2 == 0 {
			return err
		}
		t.left.Store(-1)
		return errDead
	})
	t.running = &running{Worker: s.newWorker(number, Config{Lake: through}), done: make(chan struct{})}
	var ctx context.Context
	ctx, t.cancel = context.WithCancel(s.Context())
	go func() {
		defer close(t.done)
		t.err = t.Run(ctx)
	}()
	s.Cleanup(func() { <-t.done })
	s.workers[number] = t
}

func (s *tasks) halt(number int) {
	t := s.workers[number]
	t.cancel()
	<-t.done
	delete(s.workers, number)
}

// tend does what a cluster does: it runs as many tasks as task 0 says, and replaces the dead.
func (s *tasks) tend() {
	for number, t := range s.workers {
		if t.left.Load() < 0 {
			s.halt(number)
		} else if isClosed(t.done) {
			require.Fail(s, "a task has ended", "task %d: %v", number, t.err)
		}
	}
	if s.workers[0] == nil {
		s.launch(0)
	}
	count := s.workers[0].Status().Tasks
	for number := 1; count > 0 && number < 4; number++ {
		if runs := s.workers[number] != nil; runs && number >= count {
			s.halt(number)
		} else if !runs && number < count {
			s.launch(number)
		}
	}
}

func (s *tasks) haltAll() {
	for number := range s.workers {
		s.halt(number)
	}
}

// until tends the tasks until a condition holds.
func (s *tasks) until(what string, holds func() bool) {
	s.Helper()
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if s.tend(); holds() {
			return
		}
		if time.Since(began) > patience {
			for number, t := range s.workers {
				assert.Failf(s, "a task", "%+v\n%+v", t.Status(), s.log(number).Head().Split)
			}
			require.Fail(s, "it never came about that "+what)
		}
	}
}

func (s *tasks) log(number int) *lineage.Log {
	log, err := lineage.Open(s.Context(), s.lake, lineage.TaskName("shop", number))
	require.NoError(s, err)
	return log
}

// ask returns the refusal of an order, or "".
func (s *tasks) ask(kind cdc.RequestKind, order mailbox.Order) (problem string) {
	s.Helper()
	request, err := mailbox.Open(s.lake, "shop").Place(kind, "", order)
	require.NoError(s, err)
	s.until("the order was answered", func() (refused bool) {
		refused, problem, err = FetchAnswer(s.lake, "shop", request.ID)
		require.NoError(s, err)
		register, _ := s.log(0).Register() // It may just have expired.
		return refused || register.Served[request.ID] != 0
	})
	return problem
}

func (s *tasks) awaitSpread(count int) {
	s.Helper()
	s.until(fmt.Sprintf("%d tasks share the partitions", count), func() bool {
		record := s.log(0).Head().Split
		return record.Running() == count && len(record.Peers) >= count-1 &&
			!slices.ContainsFunc(record.Peers[:count-1], func(p lineage.Peer) bool { return p.Holds != splitPartitions/count || len(p.Offered) > 0 })
	})
}

func (s *tasks) rescale(to splitVersion) {
	s.Helper()
	require.Empty(s, s.ask(cdc.Apply, to.order()))
	s.awaitSpread(to.Tasks)
}

// rows returns some columns of a table as "1|a", with nothing for a null.
func (s *tasks) rows(table cdc.TableName, columns ...string) (lines []string) {
	scanned, err := s.lake.Scan(s.Context(), table, lake.ScanOptions{Columns: columns})
	if err != nil {
		return nil
	}
	for batch, err := range scanned.Batches {
		if err != nil {
			return nil
		}
		for row := range int(batch.NumRows()) {
			cells := make([]string, len(columns))
			for i, column := range batch.Columns() {
				if column.IsValid(row) {
					cells[i] = column.ValueStr(row)
				}
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
	}
	return lines
}

// awaitRows fails at once on a record that is there twice.
func (s *tasks) awaitRows() {
	s.Helper()
	s.until("every record is a row", func() bool {
		ids := slices.Sorted(slices.Values(s.rows(splitEvents, "id")))
		require.Len(s, slices.Compact(slices.Clone(ids)), len(ids), "%v", ids)
		return slices.Equal(ids, slices.Sorted(slices.Values(s.ids)))
	})
}

// heldBy returns the partitions that task 0 has given a task.
func (s *tasks) heldBy(number int) (held []int) {
	progress, err := s.lake.Get(s.log(0).Head().SourceProgress)
	require.NoError(s, err)
	all, err := split.Partitions(cdc.Bookmark{Progress: progress})
	require.NoError(s, err)
	for _, p := range split.HeldBy(number, all) {
		held = append(held, p.Number)
	}
	return held
}

func (s *tasks) decisions(number int, kind cdc.DecisionKind) (causes []string) {
	for checkpoint, err := range s.log(number).From(s.Context(), 1) {
		require.NoError(s, err)
		for _, decision := range checkpoint.Decisions {
			if decision.Kind == kind {
				causes = append(causes, decision.Cause)
			}
		}
	}
	return causes
}
