package rules_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

func TestValidate(t *testing.T) {
	require.NoError(t, rules.Config{}.Validate())
	one := func(rule rules.Rule) rules.Config {
		rule.Match = "shop.t"
		return rules.Config{Tables: []rules.Rule{{Match: "*.*"}, rule}}
	}
	for cause, config := range map[string]rules.Config{
		"shorter than 16 bytes":                        {MaskKey: "hunter2"},
		`rule 1 of tables: match is ""`:                {Tables: []rules.Rule{{}}},
		`match is "mysql.user"`:                        {Tables: []rules.Rule{{Match: "mysql.user"}}},
		"rule 2 of tables: a hash mask needs mask_key": one(rules.Rule{Mask: map[string]string{"a": "hash"}}),
		"the mask of a is unknown":                     one(rules.Rule{Mask: map[string]string{"a": "md5"}}),
		`mode "log"`:                                   one(rules.Rule{Mode: "log"}),
		`on_schema_change "ask"`:                       one(rules.Rule{OnSchemaChange: "ask"}),
		`into is "crm"`:                                one(rules.Rule{Into: "crm"}),
		`into is "*.t"`:                                one(rules.Rule{Into: "*.t"}),
		`into is "crm.t_*"`:                            one(rules.Rule{Into: "crm.t_*"}),
		"reserved namespace weir":                      one(rules.Rule{Into: "weir.t"}),
		"columns is empty":                             one(rules.Rule{Columns: []string{}}),
		`"_weir_key_a" is not`:                         one(rules.Rule{ExcludeColumns: []string{"_weir_key_a"}}),
		"a.t and b.t would both become c.t":            {Tables: []rules.Rule{{Match: "a.t", Into: "c.*"}, {Match: "b.t", Into: "c.*"}}},
	} {
		var problem *cdc.Problem
		require.ErrorAs(t, config.Validate(), &problem, cause)
		assert.Contains(t, problem.Cause, cause)
		assert.NotEmpty(t, problem.Remedy)
		assert.NotContains(t, problem.Error(), "hunter2")
		_, err := rules.Wrap(nil, config)
		assert.Equal(t, problem, err)
	}
}

func TestARuleForStepsMayHaveTheLakesName(t *testing.T) {
	config := rules.Config{Tables: []rules.Rule{{Match: "shop.t", Into: "crm.t"}, {Match: "crm.t"}}}
	require.NoError(t, config.Validate())
	assert.Equal(t, cdc.Passed, config.CheckNames([]cdc.TableName{name("shop.t")})[0].Verdict)
	schemas := map[cdc.TableName]*cdc.Schema{name("shop.t"): newRig(t).define("shop.t", "id int key", nil)}
	assert.Equal(t, cdc.Passed, config.Check(t.Context(), schemas)[0].Verdict)

	config.Tables[1].ExcludeColumns = []string{"a"}
	require.ErrorContains(t, config.Validate(), "would both become crm.t", "only a source's table has columns to conceal")
}

func TestUntouchedTablePassesAsItIs(t *testing.T) {
	r := newRig(t, concealUsers(), rules.Rule{Match: "*.*", ExcludeColumns: []string{"password"}})
	schema := r.define("shop.t", "id int key, v string", nil)
	wider := r.define("shop.t", "id long key, n int, v>w string", schema)
	decisions := []cdc.Decision{
		{Kind: cdc.TableStale, From: name("shop.u")}, {Kind: cdc.ReadBlocked, Remedy: "approve", Review: "r"}, {Kind: cdc.ReviewApproved, Review: "r"},
		{Kind: cdc.ReadBegan, Schema: schema}, {Kind: cdc.ReadEnded}, {Kind: cdc.RowsReread}, {Kind: cdc.TableAltered, Schema: wider},
		{Kind: cdc.TableTruncated}, {Kind: cdc.TableDropped}, {Kind: cdc.TableCreated, Schema: wider}, {Kind: cdc.TableUnfollowed},
		{Kind: cdc.TableCreated, Schema: wider},
	}
	for i := range decisions {
		decisions[i].Table, decisions[i].Cause, decisions[i].Position = name("shop.t"), fmt.Sprint("cause ", i), fmt.Sprint("position ", i)
	}
	decisions = append(decisions, cdc.Decision{Kind: cdc.SourceRepositioned, Cause: "failover"})
	for _, decision := range decisions {
		r.sink.Decide(decision)
		r.cut()
		r.restart()
	}
	assert.Equal(t, decisions, r.lake.log)

	r.tables["shop.t"] = table{schema: wider}
	batch := r.insert("shop.t", 1)
	assert.Same(t, batch, r.lake.appended[0])
}

func TestBookmarkEnclosesTheSources(t *testing.T) {
	r := twoRows(t, rules.Rule{}, "id int key, v string")
	assert.Empty(t, r.lake.last.Bookmark.Progress)
	for _, inner := range []cdc.Bookmark{{State: []byte("a\nb\x00"), Progress: []byte("\n")}, {Position: cdc.Position{File: "f"}, State: []byte("c")}, {}} {
		r.open.Bookmark = inner
		r.cut()
		first := r.lake.last.Bookmark.State
		r.insert("shop.t", 3+len(inner.State), "c")
		r.open.Bookmark = inner
		r.cut()
		assert.Same(t, &first[0], &r.lake.last.Bookmark.State[0], "rows alone encode nothing")
		r.restart()
		assert.Equal(t, inner, r.from)
	}
}

func TestUnknownBookmarkIsRefused(t *testing.T) {
	source, err := rules.Wrap(script(nil), rules.Config{})
	require.NoError(t, err)
	for state, cause := range map[string]string{
		"{\"rules_version\":2}\n": "format 2", "{}\n": "cannot be read", `{"rules_version":1}`: "cannot be read",
		"{\"rules_version\":1,\"tables\":[{\"name\":\"a.b\",\"feeds\":[null]}]}\n": "cannot be read",
	} {
		var problem *cdc.Problem
		require.ErrorAs(t, source.Run(t.Context(), cdc.Bookmark{State: []byte(state)}, nil), &problem)
		assert.Contains(t, problem.Cause, cause)
	}
}

func TestDroppedTablesAreForgottenButNotTheirIds(t *testing.T) {
	r := newRig(t)
	sizes := map[int]int{}
	for i := range 600 {
		r.create(fmt.Sprint("tmp.t", i), "id int key, a string, b string, c string")
		r.drop(fmt.Sprint("tmp.t", i))
		r.cut()
		sizes[i] = len(r.lake.last.Bookmark.State)
	}
	assert.Less(t, (sizes[599]-sizes[499])/100, 80, "bytes for each forgotten table")
	r.restart()
	clear(r.nextID)
	r.create("tmp.t0", "other string key")
	r.cut()
	assert.Equal(t, cdc.FirstColumnID+4, r.lake.tables["tmp.t0"].schema.Columns[0].ID)
}

func TestChunksAndRequestsComeFromAnyGoroutine(t *testing.T) {
	r := twoShards(t, rules.Rule{Mask: map[string]string{"a": "hash"}})
	r.spoil("s1.t")
	r.read("s1.t")
	rows, chunks := r.batch("s1.t", r.tables["s1.t"].rows), make([]cdc.Chunk, 8)
	var readers sync.WaitGroup
	for i := range chunks {
		readers.Go(func() {
			var err error
			chunks[i], err = r.sink.Stage(t.Context(), rows)
			assert.NoError(t, err)
			r.sink.Report(rows.Table, cdc.ReadProgress{Rows: 1})
			r.wrapped.Request(cdc.Request{Kind: cdc.Approve, Review: "none"})
		})
	}
	r.alter("s2.t", "id long key, a int")
	readers.Wait()
	r.open.Chunks = chunks
	r.decide(cdc.ReadEnded, "s1.t", nil)
	r.cut()
	r.shows("all.t", "id long key, a string"+shardColumn, "1 "+hash(10)+" s1.t", "1 "+hash(20)+" s2.t")
}

// script is a source that is a function.
type script func(cdc.Sink) error

func (s script) Run(_ context.Context, _ cdc.Bookmark, sink cdc.Sink) error { return s(sink) }
func (script) Request(cdc.Request)                                          {}

// discard is a sink that keeps the last State.
type discard struct {
	cdc.Sink
	state []byte
}

func (*discard) Decide(cdc.Decision)                      {}
func (*discard) Append(context.Context, *cdc.Batch) error { return nil }
func (d *discard) Cut(_ context.Context, cut cdc.Cut) error {
	d.state = cut.Bookmark.State
	return nil
}

func FuzzBookmark(f *testing.F) {
	config := rules.Config{Tables: []rules.Rule{{Match: "s?.t", Into: "all.t", OnSchemaChange: "review"}}}
	schema := wideSchema(2)
	run := func(state []byte) ([]byte, error) {
		source, _ := rules.Wrap(script(func(sink cdc.Sink) error {
			for _, table := range []string{"s1.t", "shop.t"} {
				sink.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: name(table), Schema: schema})
				sink.Decide(cdc.Decision{Kind: cdc.TableAltered, Table: name(table), Schema: wideSchema(3)})
			}
			return sink.Cut(context.Background(), cdc.Cut{})
		}), config)
		sink := &discard{}
		err := source.Run(context.Background(), cdc.Bookmark{State: state}, sink)
		return sink.state, err
	}
	seed, err := run(nil)
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, state []byte) {
		if next, err := run(state); err == nil {
			_, err = run(next)
			require.NoError(t, err, "a state that was written cannot be read")
		}
	})
}

func wideSchema(columns int) *cdc.Schema {
	schema := &cdc.Schema{Key: []int{cdc.FirstColumnID}}
	for i := range columns {
		schema.Columns = append(schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: fmt.Sprint("column_", i), Type: cdc.Type{Kind: cdc.Long}})
	}
	return schema
}

func benchmark(b *testing.B, rule rules.Rule, run script) {
	rule.Match = "shop.*"
	source, err := rules.Wrap(run, rules.Config{MaskKey: maskKey, Tables: []rules.Rule{rule}})
	require.NoError(b, err)
	require.NoError(b, source.Run(b.Context(), cdc.Bookmark{}, &discard{}))
}

func createThousand(sink cdc.Sink) {
	for i := range 1000 {
		sink.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: name(fmt.Sprint("shop.t", i)), Schema: wideSchema(20)})
	}
}

func BenchmarkThousandTables(b *testing.B) {
	for label, rule := range map[string]rules.Rule{"plain": {}, "merged": {Into: "all.t"}} {
		b.Run(label+"/create", func(b *testing.B) {
			for b.Loop() {
				benchmark(b, rule, func(sink cdc.Sink) error { createThousand(sink); return sink.Cut(b.Context(), cdc.Cut{}) })
			}
		})
		for _, cut := range []string{"idle cut", "cut with a decision"} {
			b.Run(label+"/"+cut, func(b *testing.B) {
				benchmark(b, rule, func(sink cdc.Sink) (err error) {
					createThousand(sink)
					err = sink.Cut(b.Context(), cdc.Cut{})
					for b.Loop() {
						if strings.HasSuffix(cut, "decision") {
							sink.Decide(cdc.Decision{Kind: cdc.TableTruncated, Table: name("shop.t1")})
						}
						require.NoError(b, sink.Cut(b.Context(), cdc.Cut{}))
					}
					return err
				})
			})
		}
	}
}

func BenchmarkUpdates(b *testing.B) {
	schema, rows := wideSchema(20), make([]row, 10_000)
	for i := range rows {
		rows[i] = row{}
		for _, c := range schema.Columns {
			rows[i][c.ID] = int64(i)
		}
	}
	batch := &cdc.Batch{Table: name("shop.t"), Schema: schema, After: images(schema, rows), Before: images(schema, rows)}
	for i := range rows {
		batch.Retractions = append(batch.Retractions, cdc.Retraction{At: int32(i), Update: true})
	}
	for label, rule := range map[string]rules.Rule{
		"untouched": {}, "excluded": {ExcludeColumns: []string{"column_1"}}, "hashed": {Mask: map[string]string{"column_1": "hash"}},
		"merged": {Into: "all.t"}, "soft-delete": {Mode: "soft-delete"}, "history": {Mode: "history"},
	} {
		b.Run(label, func(b *testing.B) {
			benchmark(b, rule, func(sink cdc.Sink) (err error) {
				sink.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: batch.Table, Schema: schema})
				for b.Loop() {
					require.NoError(b, sink.Append(b.Context(), batch))
				}
				return nil
			})
		})
	}
}
