package inspect

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

var (
	orders = cdc.TableName{Namespace: "shop", Name: "orders"}
	people = cdc.TableName{Namespace: "shop", Name: "people"}
)

func schemaOf(name string, kind cdc.Kind) *cdc.Schema {
	return &cdc.Schema{AppendOnly: true, Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: name, Type: cdc.Type{Kind: kind}}}}
}

// rig has two tables of one column, with rules for orders.
type rig struct {
	*Inspector
	t       *testing.T
	program *Program
	options Options
	rows    map[cdc.TableName][]*cdc.Batch
	now     time.Time
}

func newRig(t *testing.T, stream bool, rules string) *rig {
	r := &rig{t: t, rows: map[cdc.TableName][]*cdc.Batch{}, now: time.Now(), program: &Program{Stream: stream}}
	r.options = Options{
		Schemas: map[cdc.TableName]*cdc.Schema{orders: schemaOf("n", cdc.Long), people: schemaOf("n", cdc.Long)},
		Tables:  map[cdc.TableName]lineage.TableState{}, Calm: time.Minute, Scratch: t.TempDir(),
		Rows: func(_ context.Context, query Query, visit func(*cdc.Batch) error) (err error) {
			for i := 0; i < len(r.rows[query.Table]) && err == nil; i++ {
				err = visit(r.rows[query.Table][i])
			}
			return err
		},
	}
	r.restart(rules)
	return r
}

func (r *rig) restart(rules string) {
	var contract Contract
	require.NoError(r.t, yaml.Unmarshal([]byte("rules: ["+rules+"]"), &contract.Config))
	r.program.Of = func(table cdc.TableName) Contract { return map[cdc.TableName]Contract{orders: contract}[table] }
	var err error
	if r.Inspector != nil {
		r.options.State, err = r.State()
		require.NoError(r.t, err)
	}
	r.Inspector, err = r.program.Inspect(r.options)
	require.NoError(r.t, err)
	r.t.Cleanup(r.Close)
}

func (r *rig) batch(table cdc.TableName, values string) *cdc.Batch {
	schema := r.options.Schemas[table]
	column, _, err := array.FromJSON(arrowmemory.NewGoAllocator(), schema.Columns[0].Type.Arrow(), strings.NewReader("["+values+"]"))
	require.NoError(r.t, err)
	origin := cdc.Origin{Rows: column.Len(), UnixMicros: time.Now().UnixMicro()}
	return &cdc.Batch{Table: table, Schema: schema, After: cdc.Images{Columns: []arrow.Array{column}, Origins: []cdc.Origin{origin}}}
}

func (r *rig) stage(table cdc.TableName, values string, read bool) {
	rows := r.batch(table, values)
	require.NoError(r.t, r.Watch(r.t.Context(), rows, read))
	r.rows[table] = append(r.rows[table], rows)
}

func (r *rig) alter(schema *cdc.Schema) {
	r.options.Schemas[orders] = schema
	r.Decide(cdc.Decision{Kind: cdc.TableAltered, Table: orders, Schema: schema})
}

// cut requires its decisions to contain some texts, one each.
func (r *rig) cut(after time.Duration, want ...string) {
	r.t.Helper()
	r.now = r.now.Add(after)
	require.NoError(r.t, r.Audit(r.t.Context()))
	decisions, _, err := r.Settle(r.now, true)
	require.NoError(r.t, err)
	require.Len(r.t, decisions, len(want), "%v", decisions)
	for i, d := range decisions {
		require.Contains(r.t, fmt.Sprintf("%s holds=%t %s", d.Kind, d.Review != "", d.Cause), want[i])
	}
}

func TestABreachEndsOnlyAfterSoundRowsAndACalm(t *testing.T) {
	const rule = "{range: {column: n, min: 1}}"
	r := newRig(t, false, rule)
	r.stage(orders, "0, 1, 0", false)
	r.cut(0, "contract_breached holds=false rule 1: n is not at least 1 in 2 rows")
	r.stage(orders, "1", false)
	r.cut(time.Second)
	r.restart(rule)
	r.cut(time.Hour)
	r.stage(orders, "1", false)
	r.cut(0, "contract_met holds=false rows keep to rule 1 again, after 2 rows")

	r.stage(orders, "0", false)
	r.cut(0, "contract_breached")
	r.restart("")
	r.cut(0, "the rule was changed or removed")
	state, err := r.State()
	require.NoError(t, err)
	require.Nil(t, state)
}

func TestSilenceIsNoticedOnceAcrossRestarts(t *testing.T) {
	const rule = "{freshness: {within: 8h}, action: hold}"
	r := newRig(t, false, rule)
	r.stage(orders, "1", false)
	r.cut(0)
	r.restart(rule)
	r.cut(8*time.Hour - time.Minute)
	r.cut(2*time.Hour, "contract_breached holds=true rule 1: the newest row is more than 8h0m0s old")
	r.restart(rule)
	r.cut(time.Hour)
}

func TestAReferenceWaitsForItsTableToBeRead(t *testing.T) {
	const rule = "{reference: {columns: [n], table: shop.people, to: [n]}, action: hold}"
	r := newRig(t, false, rule)
	r.Decide(cdc.Decision{Kind: cdc.ReadBegan, Table: people})
	r.stage(orders, "1, 2, 3", false)
	r.cut(0, "table_stale")
	stale := lineage.TableState{Stale: lineage.Reason{Cause: "it is stale"}}
	r.options.Tables[orders], r.options.Tables[people] = stale, stale
	r.restart(rule)
	r.stage(people, "1, 2", true)
	r.cut(0)
	r.Decide(cdc.Decision{Kind: cdc.ReadEnded, Table: people})
	r.cut(0)
	r.cut(0, "contract_breached holds=true rule 1: n refers to no row of shop.people in 1 row", "read_ended")
	r.stage(orders, "2", false)
	r.cut(0)
}

func TestATableThatWaitsForAnAuditIsReleasedWithItsRule(t *testing.T) {
	r := newRig(t, false, "{unique: [n], action: hold}")
	r.Decide(cdc.Decision{Kind: cdc.ReadBegan, Table: orders})
	r.stage(orders, "1, 1", true)
	require.False(t, r.Decide(cdc.Decision{Kind: cdc.ReadEnded, Table: orders}))
	r.cut(0)
	r.restart("")
	r.cut(0, "read_ended")
}

func TestARuleThatNoLongerFitsIsNeverSilent(t *testing.T) {
	const rule = "{range: {column: n, min: 1}, action: quarantine}"
	t.Run("table", func(t *testing.T) {
		r := newRig(t, false, rule)
		r.cut(0)
		r.alter(schemaOf("renamed", cdc.Long))
		r.restart(rule)
		r.cut(0)
		r.alter(schemaOf("renamed", cdc.String))
		r.cut(0, "holds=false rule 1 is not checked", "holds=true rule 1 is not checked")
		r.cut(0)
		r.Decide(cdc.Decision{Kind: cdc.TableTruncated, Table: orders})
		r.cut(0, "holds=false rule 1 is not checked", "holds=true rule 1 is not checked")
		r.alter(schemaOf("renamed", cdc.Int))
		r.restart("{range: {column: renamed, min: 1}}")
		r.cut(0, "contract_met")
	})
	t.Run("stream", func(t *testing.T) {
		r := newRig(t, true, rule+", {required: other, action: hold}, {range: {column: other, min: 1}, action: hold}")
		r.alter(schemaOf("n", cdc.String))
		rejections, err := r.Screen(t.Context(), r.batch(orders, `"5"`), false)
		require.NoError(t, err)
		require.Len(t, rejections, 1)
		r.stage(orders, `"5"`, false)
		r.cut(0, `holds=true rule 2: there is no column "other" in 1 row`, "holds=false rule 3 is not checked")
	})
}
