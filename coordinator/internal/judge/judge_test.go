package judge

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

var (
	trips  = cdc.TableName{Namespace: "fleet", Name: "trips"}
	speeds = &cdc.Schema{AppendOnly: true, Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "speed", Type: cdc.Type{Kind: cdc.Double}}}}
)

// court is a judge whose clock the test moves.
type court struct {
	*testing.T
	*Judge
	lake       *lake.Lake
	settings   Settings
	random     *rand.Rand
	files      atomic.Int64
	checkpoint uint64
	now        time.Time
}

func newCourt(t *testing.T) *court {
	t.Helper()
	warehouse, err := lake.Open(t.Context(), lake.Config{Warehouse: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, warehouse.Close()) })
	c := &court{T: t, lake: warehouse, random: rand.New(rand.NewPCG(1, 2)), now: time.Now().Truncate(tickLength)}
	c.settings = Settings{On: true, Enforce: true, WarmupRows: 2500, WindowRows: 250, ForgetAfter: 1000 * time.Hour}
	c.open(lake.File{})
	return c
}

func (c *court) open(list lake.File) {
	var err error
	c.Judge, err = New(c.lake, list, nil, func() string { return fmt.Sprint("weir/baselines/", c.files.Add(1)) })
	require.NoError(c, err)
	go c.Judge.Run(c.Context())
}

func (c *court) restart() {
	require.NoError(c, c.Rest(c.Context()))
	content, committed, err := c.List()
	require.NoError(c, err)
	list, err := c.lake.Put(fmt.Sprint("weir/list", c.files.Add(1)), content)
	require.NoError(c, err)
	committed()
	c.open(list)
}

func (c *court) batch(table cdc.TableName, rows int, factor float64) *cdc.Batch {
	values := array.NewFloat64Builder(memory.DefaultAllocator)
	for range rows {
		values.Append(factor * 60 * math.Exp(0.2*c.random.NormFloat64()))
	}
	return &cdc.Batch{Table: table, Schema: speeds, After: cdc.Images{Columns: []arrow.Array{values.NewArray()}, Origins: []cdc.Origin{{Rows: rows}}}}
}

func (c *court) give(kind Kind, rows *cdc.Batch) {
	c.checkpoint++
	c.Submit(c.checkpoint, []Part{{Table: rows.Table, Settings: c.settings, Samples: []*Sample{c.Sample(rows, kind, c.settings)}}})
	require.NoError(c, c.Drain(c.Context()))
}

func (c *court) pass(duration time.Duration) {
	for end := c.now.Add(duration); c.now.Before(end); {
		c.now = c.now.Add(5 * time.Minute)
		c.Tend(c.now, func(cdc.TableName) Settings { return c.settings })
	}
	require.NoError(c, c.Drain(c.Context()))
}

// said returns the causes of what has been decided or held since the last call.
func (c *court) said(kind cdc.DecisionKind) (causes []string) {
	for _, v := range c.Verdicts() {
		for _, d := range v.Decisions {
			if d.Kind == kind {
				causes = append(causes, d.Cause)
			}
		}
		for _, f := range v.Hold {
			causes = append(causes, "held: "+f.Summary)
		}
	}
	return causes
}

func TestASilentStreamIsFoundAndNeverLearned(t *testing.T) {
	c := newCourt(t)
	for i := range 4 * 48 {
		c.give(Events, c.batch(trips, 300, 1))
		if c.pass(tickLength); i == 100 {
			c.restart()
		}
	}
	require.Empty(t, c.said(cdc.ContractBreached))
	c.pass(2 * time.Hour)
	said := c.said(cdc.ContractBreached)
	require.Len(t, said, 1)
	assert.Contains(t, said[0], "no rows have come since")
	c.pass(3 * 24 * time.Hour)
	require.Empty(t, c.said(cdc.ContractMet))
	for range calmAfter {
		c.give(Events, c.batch(trips, 300, 1))
		c.pass(tickLength)
	}
	assert.Len(t, c.said(cdc.ContractMet), 1)
}

func TestTheTimeThatWeirWasAwayIsNoSilence(t *testing.T) {
	c := newCourt(t)
	for range 4 * 48 {
		c.give(Events, c.batch(trips, 300, 1))
		c.pass(tickLength)
	}
	c.now = c.now.Add(10 * time.Hour)
	c.pass(tickLength)
	assert.Empty(t, c.said(cdc.ContractBreached))
}

func TestAColdBaselineLeavesMemoryAndIsForgottenAtLast(t *testing.T) {
	c := newCourt(t)
	c.settings.ForgetAfter = 5 * time.Hour
	c.give(Read, c.batch(trips, 5000, 1))
	c.pass(time.Hour)
	require.Nil(t, c.tables[trips].record)
	require.Len(t, c.Impossible(c.batch(trips, 1, 600), c.settings), 1)
	c.give(Events, c.batch(trips, 250, 1))
	require.Equal(t, 1, c.tables[trips].latest().Number, "it came back")

	c.restart()
	c.pass(5 * time.Hour)
	assert.Contains(t, c.said(cdc.BaselineChanged)[0], "is forgotten")
	_, committed, err := c.List()
	require.NoError(t, err)
	committed()
	left, err := c.lake.List("weir/baselines")
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestOnlySoManyBaselinesAndVersionsAreKept(t *testing.T) {
	c := newCourt(t)
	c.settings.WarmupRows = 250
	for i := range maxLoaded + 10 {
		c.give(Events, c.batch(cdc.TableName{Namespace: "fleet", Name: fmt.Sprint(i)}, 250, 1))
	}
	loaded := 0
	for _, table := range c.tables {
		if table.record != nil {
			loaded++
		}
	}
	assert.Equal(t, maxLoaded, loaded)

	c.give(Events, c.batch(trips, 250, 1))
	for range maxVersions + 5 {
		require.NoError(t, c.Steer(t.Context(), Steering{Order: Order{Action: RollBack, Version: c.tables[trips].latest().Number}, Table: trips, Settings: c.settings, Did: func(what string) string { return what }}))
		require.NoError(t, c.Save(t.Context(), trips))
	}
	assert.Len(t, c.tables[trips].Versions, maxVersions)
}

func TestATableThatIsReadAgainIsHeldOnlyForAnotherUnit(t *testing.T) {
	c := newCourt(t)
	c.give(Read, c.batch(trips, 5000, 1))
	stuck := c.batch(trips, 1000, 0)
	c.give(Read, stuck)
	require.Empty(t, c.said(cdc.ContractBreached), "old rows may well be unlike new ones")
	c.give(Read, c.batch(trips, 1000, 1000))
	assert.Contains(t, c.said(cdc.ContractBreached)[0], "held: speed is about 1000 times")
}

func TestAReadThatReplacesHeldRowsIsHeldForTheSameFault(t *testing.T) {
	c := newCourt(t)
	c.give(Read, c.batch(trips, 5000, 1))
	read := func(factor float64, reading bool) []string {
		c.checkpoint++
		c.Submit(c.checkpoint, []Part{{Table: trips, Settings: c.settings, Afresh: true, Reading: reading, Samples: []*Sample{c.Sample(c.batch(trips, 1000, factor), Read, c.settings)}}})
		require.NoError(t, c.Drain(t.Context()))
		return c.said(cdc.ContractBreached)
	}
	c.give(Events, c.batch(trips, 1000, 0))
	held := c.said(cdc.ContractBreached)
	require.NotEmpty(t, held)
	c.restart()
	require.Empty(t, read(1, true))
	require.Equal(t, held, read(0, false))
	require.Empty(t, read(1, false))
	assert.Empty(t, read(0, false), "the fault is over once a read has passed")
}

func TestAReadIsHeldIfOnlySomeOfItsRowsStillHaveTheFault(t *testing.T) {
	for name, spoil := range map[string]func(*array.Float64Builder, float64){
		"nulls": func(b *array.Float64Builder, _ float64) { b.AppendNull() },
		"scale": func(b *array.Float64Builder, speed float64) { b.Append(100 * speed) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCourt(t)
			spoiled := func(oneIn int) *cdc.Batch {
				rows, values := c.batch(trips, 3000, 1), array.NewFloat64Builder(memory.DefaultAllocator)
				for i, speed := range rows.After.Columns[0].(*array.Float64).Values() {
					if i%oneIn == 0 {
						spoil(values, speed)
					} else {
						values.Append(speed)
					}
				}
				rows.After.Columns[0] = values.NewArray()
				return rows
			}
			c.give(Read, c.batch(trips, 5000, 1))
			c.give(Events, spoiled(1))
			require.NotEmpty(t, c.said(cdc.ContractBreached))
			c.Submit(9, []Part{{Table: trips, Settings: c.settings, Afresh: true, Samples: []*Sample{c.Sample(spoiled(3), Read, c.settings)}}})
			require.NoError(t, c.Drain(t.Context()))
			assert.NotEmpty(t, c.said(cdc.ContractBreached))
		})
	}
}

func TestATableThatIsHeldInItsWarmUpLearnsNothing(t *testing.T) {
	c := newCourt(t)
	c.Submit(1, []Part{{Table: trips, Settings: c.settings, Held: true, Samples: []*Sample{c.Sample(c.batch(trips, 1000, 100), Events, c.settings)}}})
	require.NoError(t, c.Drain(t.Context()))
	assert.Zero(t, c.tables[trips].Rows)
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	c := newCourt(t)
	list, err := c.lake.Put("weir/list", []byte(`{"format": 2}`))
	require.NoError(t, err)
	_, err = New(c.lake, list, nil, nil)
	assert.ErrorContains(t, err, "has format 2")
}

func TestTheRowsThatStandForDeletesAreNotJudged(t *testing.T) {
	c := newCourt(t)
	c.give(Read, c.batch(trips, 5000, 1))
	marked := &cdc.Schema{Columns: []cdc.Column{speeds.Columns[0], {ID: cdc.DeletedColumn, Name: "_weir_deleted", Type: cdc.Type{Kind: cdc.Boolean}}}}
	give := func(deleted bool) {
		values, marks := array.NewFloat64Builder(memory.DefaultAllocator), array.NewBooleanBuilder(memory.DefaultAllocator)
		values.Append(60)
		marks.Append(false)
		for range 1000 {
			values.AppendNull()
			marks.Append(deleted)
		}
		c.give(Events, &cdc.Batch{Table: trips, Schema: marked, After: cdc.Images{Columns: []arrow.Array{values.NewArray(), marks.NewArray()}}})
	}
	give(true)
	require.Empty(t, c.said(cdc.ContractBreached))
	give(false)
	assert.Contains(t, c.said(cdc.ContractBreached)[0], "held: speed is empty")
}
