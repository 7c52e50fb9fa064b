package lake_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
)

const (
	deriveDeduplicate = "- deduplicate: {by: [id], ttl: 24h}\n"
	deriveLookup      = "- lookup: {table: f.policies, as: p, on: {profile: profile}, where: zone == p_zone}\n"
	deriveAggregates  = "aggregates: {n: count(), top: max(speed), mean: avg(speed)}}\n"
	deriveSession     = "- window: {by: [car, p_id], session: {gap: 5m, while: speed > p_top}, " + deriveAggregates
)

// BenchmarkDerive has 2,000 cars report each second, in cuts of 65,536 events. An event matches two of 80 policies.
func BenchmarkDerive(b *testing.B) {
	for _, c := range []struct{ name, late, steps string }{
		{"deduplicate", "", deriveDeduplicate},
		{"lookup", "", deriveLookup},
		{"broadcast", "", "- lookup: {table: f.policies, as: p, where: profile == p_profile && zone == p_zone}\n"},
		{"tumble", "", "- window: {by: [car], tumble: 1m, " + deriveAggregates},
		{"all", "", deriveDeduplicate + deriveLookup + deriveSession},
		{"all_with_updates", "update", deriveDeduplicate + deriveLookup + deriveSession},
	} {
		b.Run(c.name, func(b *testing.B) {
			d := stateful.Derive{Into: "f.out", From: "f.events", Time: stateful.Time{Column: "at", Delay: 30 * time.Second, Late: c.late}}
			require.NoError(b, yaml.Unmarshal([]byte(c.steps), &d.Steps))
			benchmarkDerive(b, d)
		})
	}
}

type derivedRows int

func (*derivedRows) Decide(cdc.Decision) {}

func (n *derivedRows) Append(_ context.Context, rows *cdc.Batch) error {
	*n += derivedRows(rows.After.Len())
	return nil
}

// fleetBatch takes values of the types string, int64 and arrow.Timestamp.
func fleetBatch(table string, names []string, rows int, row func(i int) (position string, values []any)) *cdc.Batch {
	batch := &cdc.Batch{Table: cdc.TableName{Namespace: "f", Name: table}, Schema: &cdc.Schema{Key: []int{cdc.FirstColumnID}}}
	builders := make([]array.Builder, len(names))
	for i := range rows {
		position, values := row(i)
		for j, value := range values {
			if i == 0 {
				kind := map[string]cdc.Kind{"string": cdc.String, "int64": cdc.Long, "arrow.Timestamp": cdc.TimestampTZ}[fmt.Sprintf("%T", value)]
				batch.Schema.Columns = append(batch.Schema.Columns, cdc.Column{ID: cdc.FirstColumnID + j, Name: names[j], Type: cdc.Type{Kind: kind}})
				builders[j] = array.NewBuilder(memory.NewGoAllocator(), cdc.Type{Kind: kind}.Arrow())
			}
			switch value := value.(type) {
			case string:
				builders[j].(*array.StringBuilder).Append(value)
			case int64:
				builders[j].(*array.Int64Builder).Append(value)
			case arrow.Timestamp:
				builders[j].(*array.TimestampBuilder).Append(value)
			}
		}
		batch.After.Origins = append(batch.After.Origins, cdc.Origin{Rows: 1, Position: position})
	}
	for _, builder := range builders {
		batch.After.Columns = append(batch.After.Columns, builder.NewArray())
	}
	return batch
}

func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for this process.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func benchmarkDerive(b *testing.B, d stateful.Derive) {
	const cars, batchRows, cutBatches, batches = 2000, 8192, 8, 128
	random := rand.New(rand.NewPCG(1, 2))
	policies := fleetBatch("policies", []string{"id", "profile", "zone", "top"}, 80, func(i int) (string, []any) {
		return "3e11fa47-71ca-11e1-9e33-c80aa9429562:7", []any{int64(i), fmt.Sprint("profile", i%4), fmt.Sprint("zone", i/4%10), int64(80 + i/40*10)}
	})
	var events []*cdc.Batch
	for first := 0; len(events) < batches; first += batchRows {
		events = append(events, fleetBatch("events", []string{"id", "car", "at", "speed", "profile", "zone"}, batchRows, func(i int) (string, []any) {
			car, tick := (first+i)%cars, (first+i)/cars
			return fmt.Sprint("telemetry/0@", first+i), []any{
				fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), fmt.Sprint("car", car), arrow.Timestamp(tick*1e6 + random.IntN(1e6)),
				int64((tick + car) % 100), fmt.Sprint("profile", car%4), fmt.Sprint("zone", (car+tick/200)%10),
			}
		}))
	}
	var spent time.Duration
	for b.Loop() {
		state, made := newStateRig(b), new(derivedRows)
		engine, err := stateful.New([]stateful.Derive{d}, state.State, made, time.Now)
		require.NoError(b, err)
		cut := func() {
			_, err := engine.Cut(b.Context(), cdc.Cut{CaughtUp: true})
			require.NoError(b, err)
			image, err := state.Seal(b.Context())
			require.NoError(b, err)
			state.Logged(image)
		}
		engine.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: policies.Table, Schema: policies.Schema})
		require.NoError(b, engine.Append(b.Context(), policies))
		cut()
		start := processTime()
		for i, batch := range events {
			if require.NoError(b, engine.Append(b.Context(), batch)); i%cutBatches == cutBatches-1 {
				cut()
			}
		}
		spent += processTime() - start
		require.Greater(b, int(*made), cars)
	}
	b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N*batches*batchRows), "cpu-ns/event")
}
