package worker

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

var sales = &cdc.Schema{Key: []int{cdc.FirstColumnID}, Columns: []cdc.Column{
	{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.Long}},
	{ID: cdc.FirstColumnID + 1, Name: "amount", Type: cdc.Type{Kind: cdc.Double}},
	{ID: cdc.FirstColumnID + 2, Name: "weight", Type: cdc.Type{Kind: cdc.Double}},
}}

// till is a source of sales. Its first cut is a read of the table, and each later one has inserts.
type till struct {
	*rig
	learning Learning
	random   *rand.Rand

	mu   sync.Mutex
	cuts []*cdc.Batch
	rows int
	news chan struct{}
	// endings has the decisions that end some cuts, by their places.
	endings map[int]cdc.Decision
}

// A sale's weight is about 1.
type sale func(amount, weight float64) (float64, float64)

func inCents(amount, weight float64) (float64, float64)  { return 100 * amount, weight }
func refunded(amount, weight float64) (float64, float64) { return -amount, weight }
func weightless(amount, _ float64) (float64, float64)    { return amount, 0 }

// spell is some sales in a row, which are as usual without a change.
type spell struct {
	rows   int
	change sale
}

func newTill(t *testing.T, enforce bool) *till {
	t.Helper()
	learning := Learning{On: true, Enforce: enforce, WarmupRows: 2500, WindowRows: 250, Deadline: time.Hour, ForgetAfter: time.Hour}
	s := &till{rig: newRig(t), learning: learning, random: rand.New(rand.NewPCG(1, 2)), news: make(chan struct{}, 1)}
	s.sell(spell{rows: 4000})
	return s
}

// sell adds a cut, and returns how many rows there are then.
func (s *till) sell(runs ...spell) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids, amounts, weights := array.NewInt64Builder(memory.DefaultAllocator), array.NewFloat64Builder(memory.DefaultAllocator), array.NewFloat64Builder(memory.DefaultAllocator)
	for _, r := range runs {
		for range r.rows {
			amount, weight := math.Round(5000*math.Exp(0.6*s.random.NormFloat64()))/100, math.Exp(0.3*s.random.NormFloat64())
			if s.rows++; r.change != nil {
				amount, weight = r.change(amount, weight)
			}
			ids.Append(int64(s.rows))
			amounts.Append(amount)
			weights.Append(weight)
		}
	}
	origins := []cdc.Origin{{Rows: ids.Len(), Position: strconv.Itoa(len(s.cuts) + 1), UnixMicros: time.Now().UnixMicro()}}
	s.cuts = append(s.cuts, &cdc.Batch{Table: orders, Schema: sales, After: cdc.Images{Columns: []arrow.Array{ids.NewArray(), amounts.NewArray(), weights.NewArray()}, Origins: origins}})
	select {
	case s.news <- struct{}{}:
	default:
	}
	return s.rows
}

func (s *till) Request(cdc.Request) {}

func (s *till) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) (err error) {
	at, _ := strconv.Atoi(from.Position.GTIDs)
	for err == nil {
		s.mu.Lock()
		cuts := s.cuts
		s.mu.Unlock()
		var cut cdc.Cut
		switch {
		case at == 0:
			sink.Decide(cdc.Decision{Kind: cdc.ReadBegan, Table: orders, Schema: sales})
			cut.Chunks = make([]cdc.Chunk, 1)
			cut.Chunks[0], err = sink.Stage(ctx, cuts[0])
			sink.Decide(cdc.Decision{Kind: cdc.ReadEnded, Table: orders})
		case at < len(cuts):
			err = sink.Append(ctx, cuts[at])
			if ending, decides := s.endings[at]; decides {
				sink.Decide(ending)
			}
		}
		at = min(at+1, len(cuts))
		if cut.Bookmark.Position, cut.CaughtUp = positionAt(at), at == len(cuts); err == nil {
			err = sink.Cut(ctx, cut)
		}
		if cut.CaughtUp && err == nil {
			select {
			case <-s.news:
			case <-sink.Due():
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return err
}

func (s *till) node(config Config) *Worker {
	learning := s.learning
	config.Source, config.Settings = s, func(cdc.TableName) TableSettings { return TableSettings{Learning: learning} }
	config.CommitInterval = 20 * time.Millisecond
	w := s.worker(config)
	w.pace.mailbox = config.CommitInterval
	return w
}

func (s *till) catchUp() error { return s.node(Config{UntilCaughtUp: true}).Run(s.Context()) }

func (s *till) shown() int {
	if _, err := s.lake.Snapshot(s.Context(), orders); err != nil {
		return 0
	}
	return len(s.scan(orders, 0, "id"))
}

func (s *till) untilShows(rows int) {
	s.Helper()
	s.until("main has the rows", func() bool { return s.shown() >= rows })
}

func (s *till) log() *lineage.Log {
	log, err := lineage.Open(s.Context(), s.lake, s.worker(Config{}).Pipeline)
	require.NoError(s, err)
	return log
}

func (s *till) untilCommitted() {
	s.Helper()
	s.until("the log has the cuts", func() bool { return s.log().Head().Position.GTIDs == strconv.Itoa(len(s.cuts)) })
}

func (s *till) untilHeld() lineage.Review {
	s.Helper()
	s.until("the table is held", func() bool { return s.log().Head().Tables[orders].Breach.ID != "" })
	return s.log().Head().Tables[orders].Breach
}

func (s *till) order(kind cdc.RequestKind, order mailbox.Order) {
	order.Table = orders
	_, err := mailbox.Open(s.lake, s.worker(Config{}).Pipeline).Place(kind, "", order)
	require.NoError(s, err)
}

func (s *till) steer(action judge.Action, version int) {
	s.order(cdc.Steer, mailbox.Order{Baseline: &judge.Order{Action: action, Version: version}})
}

func (s *till) baseline() *judge.Baseline {
	baselines, err := judge.Baselines(s.lake, s.log().Head().Baselines, map[cdc.TableName]*cdc.Schema{orders: sales})
	require.NoError(s, err)
	return baselines[orders]
}

func (s *till) openIncidents() []lineage.Incident {
	incidents, err := s.log().Incidents()
	require.NoError(s, err)
	return incidents.Open
}

func (s *till) decided(kind cdc.DecisionKind) bool {
	return slices.Contains(s.decisionsAbout(orders), kind)
}
