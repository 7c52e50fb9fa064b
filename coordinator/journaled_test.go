package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

var (
	shopOrders    = cdc.TableName{Namespace: "shop", Name: "orders"}
	scratchOrders = cdc.TableName{Namespace: "scratch", Name: "orders"}
)

// journaled is a pipeline whose source is the test, with the table shop.orders (id long, amount string).
type journaled struct {
	t      *testing.T
	folder string
	config *Config
	schema *cdc.Schema
	lake   *lake.Lake
	// next is what the source delivers in its next run, and runs counts those.
	next func(ctx context.Context, sink cdc.Sink, cut *cdc.Cut) error
	runs int64
	// asked has the ids of the requests that its next cut serves.
	asked []string
}

func newJournaled(t *testing.T, steps string) *journaled {
	j := &journaled{t: t, folder: t.TempDir(), schema: &cdc.Schema{Key: []int{cdc.FirstColumnID}, Columns: []cdc.Column{
		{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.Long}}, {ID: cdc.FirstColumnID + 1, Name: "amount", Type: cdc.Type{Kind: cdc.String}},
	}}}
	j.setSteps(steps)
	var err error
	j.lake, err = lake.Open(t.Context(), j.config.Lake)
	require.NoError(t, err)
	t.Cleanup(func() { _ = j.lake.Close() })
	return j
}

func (j *journaled) setSteps(steps string) {
	if steps != "" {
		steps = "tables: [{match: shop.orders, steps: [" + steps + "]}]"
	}
	j.setKeys(steps)
}

// setKeys rewrites the file. The commands get it as a reader does, without the password.
func (j *journaled) setKeys(keys string) {
	var err error
	j.config, err = LoadConfigForReading(writeConfig(j.t, j.folder, `listen: 127.0.0.1:0
lake: {warehouse: lake}
pipelines:
  - name: shop
    commit_interval: 60s
    source: {mysql: "mysql://weir:${WEIR_TEST_UNSET}@127.0.0.1:1", tables: [shop.*], chunk_rows: 1_000}
    `+keys+"\n"))
	require.NoError(j.t, err)
}

func (j *journaled) withSources() *Config {
	config, err := loader{lookup: func(string) (string, bool) { return "hunter2", true }, withSources: true}.load(j.config.loader.path)
	require.NoError(j.t, err)
	return config
}

func (j *journaled) apply(options ApplyOptions) Switch {
	done, err := Apply(j.t.Context(), j.withSources(), options)
	require.NoError(j.t, err)
	return done
}

func (j *journaled) Request(request cdc.Request) { j.asked = append(j.asked, request.ID) }

func (j *journaled) Run(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) error {
	j.runs++
	cut := cdc.Cut{CaughtUp: true, Bookmark: cdc.Bookmark{Position: cdc.Position{File: "binlog.1", Offset: j.runs}}}
	if err := j.next(ctx, sink, &cut); err != nil {
		return err
	}
	cut.Served, j.asked = j.asked, nil
	if err := sink.Cut(ctx, cut); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

// batch reads changes such as "+1=5", "-1=5" and, for an update, "1=5>6".
func (j *journaled) batch(changes string) *cdc.Batch {
	batch := &cdc.Batch{Table: shopOrders, Schema: j.schema}
	var before, after [][2]string
	for _, change := range strings.Fields(changes) {
		id, amount, _ := strings.Cut(strings.TrimLeft(change, "+-"), "=")
		old, updated, isUpdate := strings.Cut(amount, ">")
		if change[0] != '+' {
			before, batch.Retractions = append(before, [2]string{id, old}), append(batch.Retractions, cdc.Retraction{At: int32(len(after)), Update: isUpdate})
		}
		if isUpdate {
			amount = updated
		}
		if change[0] != '-' {
			after = append(after, [2]string{id, amount})
		}
	}
	batch.Before, batch.After = j.images(before), j.images(after)
	return batch
}

func (j *journaled) images(rows [][2]string) cdc.Images {
	if len(rows) == 0 {
		return cdc.Images{}
	}
	ids, amounts, marks := array.NewInt64Builder(memory.DefaultAllocator), array.NewStringBuilder(memory.DefaultAllocator), array.NewBooleanBuilder(memory.DefaultAllocator)
	for _, row := range rows {
		id, _ := strconv.ParseInt(row[0], 10, 64)
		ids.Append(id)
		amounts.Append(row[1])
		marks.Append(false)
	}
	return cdc.Images{
		Columns: []arrow.Array{ids.NewArray(), amounts.NewArray(), marks.NewArray()}[:len(j.schema.Columns)],
		Origins: []cdc.Origin{{Rows: len(rows), Position: fmt.Sprint("binlog.1:", j.runs), UnixMicros: j.runs * 1e6}},
	}
}

// commit runs a node on the file for one checkpoint of changes. The first creates the table.
func (j *journaled) commit(changes string) {
	require.NoError(j.t, j.run(j.lake, j.appending(changes)))
}

func (j *journaled) appending(changes string) func(context.Context, cdc.Sink, *cdc.Cut) error {
	return func(ctx context.Context, sink cdc.Sink, _ *cdc.Cut) error {
		if j.runs == 1 {
			sink.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: shopOrders, Schema: j.schema})
		}
		return sink.Append(ctx, j.batch(changes))
	}
}

// read replaces the table's rows as a snapshot does, which leaves nothing in the journal.
func (j *journaled) read(rows string) {
	require.NoError(j.t, j.run(j.lake, func(ctx context.Context, sink cdc.Sink, cut *cdc.Cut) error {
		sink.Decide(cdc.Decision{Kind: cdc.TableStale, Table: shopOrders, Cause: "it is to be read"})
		sink.Decide(cdc.Decision{Kind: cdc.ReadBegan, Table: shopOrders, Schema: j.schema})
		chunk, err := sink.Stage(ctx, j.batch(rows))
		cut.Chunks = []cdc.Chunk{chunk}
		sink.Decide(cdc.Decision{Kind: cdc.ReadEnded, Table: shopOrders})
		return err
	}))
}

func (j *journaled) run(in *lake.Lake, deliver func(context.Context, cdc.Sink, *cdc.Cut) error) error {
	config := j.withSources()
	pipeline := config.Pipelines[0]
	build := func(spec json.RawMessage) (logic worker.Logic, err error) {
		version, err := config.rulesLoader().otherVersion(pipeline, spec)
		if err == nil {
			logic, err = version.logicWithoutSource()
		}
		if err != nil {
			return logic, err
		}
		ruled, err := rules.Wrap(j, version.keylessRules())
		logic.Source = transform.Wrap(ruled, logic.Steps)
		return logic, err
	}
	logic, err := build(pipeline.spec)
	require.NoError(j.t, err)
	index, err := lake.OpenIndex(j.t.TempDir())
	require.NoError(j.t, err)
	defer index.Close()
	j.next = deliver
	return worker.New(worker.Config{
		Pipeline: "shop", Version: versionOf(pipeline.spec), Spec: pipeline.spec, File: config.fileID(), Build: func(spec json.RawMessage, _ bool) (worker.Logic, error) { return build(spec) }, Cluster: fmt.Sprint("cluster ", j.runs), Node: "n",
		CommitInterval: logic.CommitInterval, TakeoverAfter: logic.TakeoverAfter, Maintenance: logic.Maintenance, Settings: logic.Settings, UntilCaughtUp: true,
		Lake: in, Index: index, Source: logic.Source, Steps: logic.Steps, Logger: slog.New(slog.DiscardHandler),
	}).Run(j.t.Context())
}

// rows returns a table's, sorted, with their values joined by "=".
func (j *journaled) rows(table cdc.TableName) string {
	rows, err := j.lake.Scan(j.t.Context(), table, lake.ScanOptions{})
	require.NoError(j.t, err)
	var all []string
	for batch, err := range rows.Batches {
		require.NoError(j.t, err)
		for row := range int(batch.NumRows()) {
			var cells []string
			for _, column := range batch.Columns() {
				cells = append(cells, column.ValueStr(row))
			}
			all = append(all, strings.Join(cells, "="))
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}
