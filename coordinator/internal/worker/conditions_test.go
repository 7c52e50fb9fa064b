package worker

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// outage fails the commits to one table while it is on.
type outage struct {
	table cdc.TableName
	on    atomic.Bool
}

func (o *outage) intercept(operation, target string, do func() error) error {
	if o.on.Load() && operation == "catalog-commit" && strings.Contains(target, o.table.String()) {
		return errInjected
	}
	return do()
}

// runBehind tells a story while a table cannot be published.
func (r *rig) runBehind(table cdc.TableName, s story) {
	down := &outage{table: table}
	down.on.Store(true)
	require.ErrorContains(r, r.worker(Config{Lake: r.openLake(down.intercept), Source: newTeller(s), UntilCaughtUp: true}).Run(r.Context()), table.String()+" is ")
}

func review(kind cdc.DecisionKind, table cdc.TableName, id string) event {
	return event{Decision: cdc.Decision{Kind: kind, Table: table, Review: id, Cause: "because of " + id}}
}

func TestAPausedTableCatchesUpFromTheJournalWhileOthersRun(t *testing.T) {
	t.Parallel()
	r, down := newRig(t), &outage{table: orders}
	source := newTeller(story{{decided(cdc.TableCreated, orders, keyed), changed(orders, "+1,a", "+2,b"), decided(cdc.TableCreated, clicks, keyless)}})
	run := r.start(r.worker(Config{Lake: r.openLake(down.intercept), Source: source, CommitInterval: 5 * time.Millisecond}))
	r.untilShown(orders, 1)
	down.on.Store(true)
	source.add(
		[]event{changed(orders, "1,a>1,b"), changed(clicks, "+a,a")},
		[]event{decided(cdc.TableAltered, orders, wider), changed(orders, "-2,b", "+3,c,new")},
		[]event{changed(orders, "1,b>1,c,again"), changed(clicks, "+b,b")})
	r.untilShown(clicks, 4)
	r.until("the pause is in the log", func() bool { return r.observe(orders).Condition == conditionPaused })
	require.Contains(t, statusOf(run.Status(), orders).Cause, "injected fault")
	require.Equal(t, []string{"1,a", "2,b"}, r.scan(orders, 0))

	down.on.Store(false)
	r.until("the table is live", func() bool { return r.observe(orders).Condition == conditionLive })
	r.stop(run)
	r.requireEqualTo(source.told(), orders, clicks)
	require.Contains(t, r.decisionsAbout(orders), cdc.TableResumed)
	require.Empty(t, source.requested(), "the journal was enough")
}

func TestATableThatCannotGoOnIsReadAgain(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*rig){
		"dropped from the lake": func(r *rig) { r.dropFromLake(orders) },
		"journal lost": func(r *rig) {
			require.NoError(r, os.RemoveAll(filepath.Join(r.warehouse, "weir/pipelines/shop/journal")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, s := newRig(t), countingStory(orders, 3)
			require.NoError(t, r.catchUp(newTeller(s[:1])))
			r.runBehind(orders, s[:2])
			harm(r)
			source := newTeller(s)
			require.NoError(t, r.catchUp(source))
			r.requireEqualTo(source.told(), orders)
			require.Contains(t, r.decisionsAbout(orders), cdc.RereadRequested)
		})
	}
}

func TestAnAppendOnlyTableIsReadAgainWithoutLosingItsRows(t *testing.T) {
	t.Parallel()
	s := story{
		{decided(cdc.TableCreated, clicks, &cdc.Schema{Columns: keyless.Columns, AppendOnly: true}), changed(clicks, "+a,1")},
		{changed(clicks, "+b,2")},
	}
	behind := func() *rig {
		r := newRig(t)
		require.NoError(t, r.catchUp(newTeller(s[:1])))
		r.runBehind(clicks, s)
		return r
	}
	r := behind()
	require.NoError(t, os.RemoveAll(filepath.Join(r.warehouse, "weir/pipelines/shop/journal")))
	require.NoError(t, r.catchUp(newTeller(s)))
	require.Equal(t, []string{"a,1", "a,1", "b,2"}, r.scan(clicks, 0))

	r, source := behind(), newTeller(s)
	r.overwrite(clicks, s[0][0].Schema)
	require.ErrorContains(t, r.catchUp(source), "shop.clicks is paused: another writer changed")
	require.Empty(t, source.requested(), "no re-read would help")
	r.dropFromLake(clicks)
	require.NoError(t, r.catchUp(source))
	require.Equal(t, []string{"a,1", "b,2"}, r.scan(clicks, 0))
}

func TestATableThatKeepsDeletedRowsKeepsThoseThatItHadNotBeenShown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	schema := &cdc.Schema{Key: keyed.Key, Columns: append(textColumns("id", "value"), cdc.Column{ID: cdc.DeletedColumn, Name: "_weir_deleted", Type: cdc.Type{Kind: cdc.Boolean}})}
	s := story{{decided(cdc.TableCreated, orders, schema), changed(orders, "+1,a")}, {changed(orders, "+2,b")}, {decided(cdc.TableTruncated, orders, nil)}}
	require.NoError(t, r.catchUp(newTeller(s[:1])))
	r.runBehind(orders, s)
	require.NoError(t, r.catchUp(newTeller(s)))
	require.Equal(t, []string{"1,true", "2,true"}, r.scan(orders, 0, "id", "_weir_deleted"))
}

func TestAHeldTableShowsWhatCameBeforeAndWaitsForItsReview(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := story{
		{decided(cdc.TableCreated, orders, keyed), changed(orders, "+1,a"), decided(cdc.TableCreated, clicks, keyless)},
		{review(cdc.TableHeld, orders, "r1"), decided(cdc.TableAltered, orders, wider), changed(orders, "+2,b,new")},
		{review(cdc.TableHeld, orders, "r2"), changed(orders, "-1,a"), changed(clicks, "+a,a")},
		{review(cdc.ReviewApproved, orders, "r1")},
		{review(cdc.ReviewApproved, orders, "r2")},
	}
	r.runBehind(orders, s[:2])
	err := r.catchUp(newTeller(s[:4]))
	require.EqualError(t, err, "shop.orders is held: because of r2; run `weir review approve r2` or `weir review reject r2`")
	require.Equal(t, []string{"1,a"}, r.scan(orders, 0))
	r.requireEqualTo(s, clicks)
	reviews := r.observe(orders).Reviews
	require.Len(t, reviews, 1)
	require.Equal(t, "r2 changes", reviews[0].ID+" "+reviews[0].Subject)
	require.False(t, reviews[0].OpenedAt.IsZero())

	require.NoError(t, r.catchUp(newTeller(s)))
	r.requireEqualTo(s, orders)
	require.Equal(t, TableStatus{Name: orders, Condition: conditionLive}, r.observe(orders))
}

// Each case follows a cut that creates orders with the row 1,a.
func TestDecisionsGiveTheRightCondition(t *testing.T) {
	t.Parallel()
	bare := func(kind cdc.DecisionKind) event { return decided(kind, orders, nil) }
	for name, c := range map[string]struct {
		cuts story
		// want is the condition and the open reviews, and shown the table's rows.
		want, shown string
	}{
		"patch under way":  {story{{bare(cdc.TableStale), changed(orders, "+2,b")}}, "stale", "1,a"},
		"patch ended":      {story{{bare(cdc.TableStale), changed(orders, "+2,b")}, {bare(cdc.RowsReread), bare(cdc.ReadEnded)}}, "live", "1,a 2,b"},
		"stale once more":  {story{{bare(cdc.TableStale), changed(orders, "+2,b")}, {bare(cdc.ReadEnded), bare(cdc.TableStale)}}, "stale", "1,a"},
		"read under way":   {story{{decided(cdc.ReadBegan, orders, keyed), chunked(orders, "2,b")}}, "stale", "1,a"},
		"read blocked":     {story{{bare(cdc.ReadBlocked)}}, "paused", "1,a"},
		"read in review":   {story{{review(cdc.ReadBlocked, orders, "r")}, {bare(cdc.TableStale)}}, "paused r", "1,a"},
		"read approved":    {story{{review(cdc.ReadBlocked, orders, "r")}, {review(cdc.ReviewApproved, orders, "r")}}, "stale", "1,a"},
		"read rejected":    {story{{review(cdc.ReadBlocked, orders, "r")}, {review(cdc.ReviewRejected, orders, "r")}}, "paused", "1,a"},
		"read not needed":  {story{{review(cdc.ReadBlocked, orders, "r")}, {bare(cdc.TableTruncated)}}, "live", ""},
		"both reviews":     {story{{review(cdc.TableHeld, orders, "h"), review(cdc.ReadBlocked, orders, "r")}}, "paused h r", "1,a"},
		"one of two":       {story{{review(cdc.TableHeld, orders, "h"), review(cdc.ReadBlocked, orders, "r")}, {review(cdc.ReviewApproved, orders, "r")}}, "held h", "1,a"},
		"drop held":        {story{{review(cdc.TableHeld, orders, "h"), bare(cdc.TableDropped)}}, "held h", "1,a"},
		"drop approved":    {story{{review(cdc.TableHeld, orders, "h"), bare(cdc.TableDropped)}, {review(cdc.ReviewApproved, orders, "h")}}, "", ""},
		"dropped and back": {story{{bare(cdc.TableDropped), decided(cdc.TableCreated, orders, wider), changed(orders, "+2,b,c")}}, "live", "2,b,c"},
		"unfollowed":       {story{{changed(orders, "+2,b"), bare(cdc.TableUnfollowed)}}, "", "1,a 2,b"},
		"altered late":     {story{{changed(orders, "+2,b"), decided(cdc.TableAltered, orders, wider), changed(orders, "2,b>2,b,c")}}, "live", "1,a 2,b,c"},
		"hold given up": {story{
			{review(cdc.TableHeld, orders, "h"), changed(orders, "+2,b")},
			{changed(orders, "+3,c"), review(cdc.ReviewRejected, orders, "h"), bare(cdc.TableUnfollowed)},
		}, "", "1,a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			err := r.catchUp(newTeller(append(story{{decided(cdc.TableCreated, orders, keyed), changed(orders, "+1,a")}}, c.cuts...)))
			status := r.observe(orders)
			got := status.Condition
			for _, open := range status.Reviews {
				got += " " + open.ID
			}
			require.Equal(t, c.want, got)
			require.Equal(t, c.shown, strings.Join(r.scan(orders, 0), " "))
			require.Equal(t, got == "" || got == conditionLive, err == nil, "%v", err)
		})
	}
}

func TestATableWithoutASchemaHarmsNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := story{
		{decided(cdc.TableStale, clicks, nil), decided(cdc.TableCreated, orders, keyed)},
		{review(cdc.ReadBlocked, clicks, "r"), changed(orders, "+1,a")},
		{decided(cdc.TableTruncated, clicks, nil), changed(orders, "+2,b")},
		{decided(cdc.TableDropped, clicks, nil)},
	}
	require.ErrorContains(t, r.catchUp(newTeller(s[:3])), "shop.clicks is paused: because of r")
	require.NoError(t, r.catchUp(newTeller(s)))
	r.requireEqualTo(s, orders)
}

func TestAShardsDecisionRemovesOnlyItsRows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	schema := &cdc.Schema{
		Columns: append([]cdc.Column{{ID: cdc.ShardColumn, Name: "_weir_shard", Type: cdc.Type{Kind: cdc.String}}}, keyed.Columns...),
		Key:     []int{cdc.ShardColumn, cdc.FirstColumnID},
	}
	of := func(shard string, e event) event {
		e.Shard = shard
		return e
	}
	source := newTeller(nil)
	for _, step := range []struct {
		cut       []event
		condition string
		want      []string
	}{
		{
			[]event{decided(cdc.TableCreated, orders, schema), of("e", changed(orders, "+e,1,a")), of("w", decided(cdc.TableCreated, orders, schema)), of("w", changed(orders, "+w,1,a"))},
			conditionLive, []string{"a,e,1", "a,w,1"},
		},
		{
			[]event{of("e", changed(orders, "+e,2,b")), of("w", decided(cdc.TableTruncated, orders, nil)), of("w", changed(orders, "+w,3,c"))},
			conditionLive, []string{"a,e,1", "b,e,2", "c,w,3"},
		},
		{
			[]event{decided(cdc.TableStale, orders, nil), of("e", decided(cdc.ReadBegan, orders, schema)), of("e", chunked(orders, "e,4,d")), of("w", decided(cdc.TableDropped, orders, nil))},
			conditionStale, []string{"a,e,1", "b,e,2", "c,w,3"},
		},
		{[]event{decided(cdc.ReadEnded, orders, nil)}, conditionLive, []string{"d,e,4"}},
	} {
		source.add(step.cut)
		require.Equal(t, step.condition == conditionLive, r.catchUp(source) == nil)
		require.Equal(t, step.condition, r.observe(orders).Condition)
		require.Equal(t, step.want, r.scan(orders, 0, "value", "_weir_shard", "id"))
	}
}
