package sources

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// script is a source that does what a function says, and remembers its requests.
type script struct {
	run      func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error
	requests chan cdc.Request
}

func (s script) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	return s.run(ctx, from, sink)
}
func (s script) Request(request cdc.Request) { s.requests <- request }

// owning has one table, and cuts whenever it is asked to or has served a request.
func owning(table string, served *[]string) script {
	s := script{requests: make(chan cdc.Request, 16)}
	s.run = func(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) error {
		sink.Decide(cdc.Decision{Kind: cdc.TableCreated, Table: named(table), Schema: &cdc.Schema{}})
		for cut := (cdc.Cut{}); ; {
			if err := sink.Cut(ctx, cut); err != nil {
				return err
			}
			select {
			case request := <-s.requests:
				cut, *served = cdc.Cut{Served: []string{request.ID}}, append(*served, request.ID)
			case <-sink.Due():
				cut = cdc.Cut{}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return s
}

func named(table string) cdc.TableName { return cdc.TableName{Namespace: "db", Name: table} }

// recorder is a sink and a gate. It counts the batches of each table.
type recorder struct {
	due     chan struct{}
	mu      sync.Mutex
	awaits  bool
	batches map[string]int
	cuts    []cdc.Cut
	atCut   func(cdc.Cut) error
}

func newRecorder() *recorder {
	return &recorder{due: make(chan struct{}, 1), batches: map[string]int{}}
}

func (r *recorder) Decide(cdc.Decision)                                  {}
func (r *recorder) Report(cdc.TableName, cdc.ReadProgress)               {}
func (r *recorder) Stage(context.Context, *cdc.Batch) (cdc.Chunk, error) { return nil, nil }
func (r *recorder) Due() <-chan struct{}                                 { return r.due }

func (r *recorder) locked(use func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use()
}

func (r *recorder) Awaits() (awaits bool) {
	r.locked(func() { awaits = r.awaits })
	return awaits
}

func (r *recorder) Append(_ context.Context, changes *cdc.Batch) error {
	r.locked(func() { r.batches[changes.Table.Name]++ })
	return nil
}

func (r *recorder) Cut(_ context.Context, cut cdc.Cut) error {
	if r.locked(func() { r.cuts = append(r.cuts, cut) }); r.atCut != nil {
		return r.atCut(cut)
	}
	return nil
}

func (r *recorder) askForCut() {
	r.due <- struct{}{}
	synctest.Wait()
}

func start(t *testing.T, source cdc.Source, sink cdc.Sink) {
	go func() { assert.ErrorIs(t, source.Run(t.Context(), cdc.Bookmark{}, sink), context.Canceled) }()
	synctest.Wait()
}

// transacting delivers transactions of three batches, and cuts between them when asked or at whim. Its progress counts the batches.
func transacting(name string, draw *rand.Rand) script {
	return script{run: func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) (err error) {
		count, _ := strconv.Atoi(string(from.Progress))
		for err == nil {
			if count%3 == 0 && (len(sink.Due()) > 0 || draw.IntN(9) == 0) {
				select {
				case <-sink.Due():
				default:
				}
				if err := sink.Cut(ctx, cdc.Cut{Bookmark: cdc.Bookmark{State: []byte("\n" + name), Progress: []byte(strconv.Itoa(count))}}); err != nil {
					return err
				}
			}
			time.Sleep(time.Duration(draw.IntN(700)) * time.Millisecond)
			count, err = count+1, errors.Join(sink.Append(ctx, &cdc.Batch{Table: named(name)}), ctx.Err())
		}
		return err
	}}
}

func TestACutClosesWholeTransactionsOfEverySource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all, sink, enough := map[string]Named{}, newRecorder(), errors.New("enough")
		for i, name := range []string{"a", "b", "c"} {
			all[name] = Named{Source: transacting(name, rand.New(rand.NewPCG(1, uint64(i))))}
		}
		sink.atCut = func(cut cdc.Cut) error {
			standings, err := unpack(cut.Bookmark)
			assert.Len(t, standings, 3)
			for name, s := range standings {
				assert.Equal(t, fmt.Sprintf("\n%s %d", name, sink.batches[name]), fmt.Sprintf("%s %s", s.bookmark.State, s.bookmark.Progress))
			}
			if len(sink.cuts)%50 == 0 {
				return enough
			}
			return err
		}
		for from, runs := (cdc.Bookmark{}), 0; runs < 3; runs++ {
			require.Same(t, enough, New(all).Run(t.Context(), from, sink))
			from = sink.cuts[len(sink.cuts)-1].Bookmark
		}
	})
}

func TestEventsWaitForTheTablesThatTheyAreJoinedTo(t *testing.T) {
	for release, caughtUp := range map[string]bool{"the table is whole": false, "its source has caught up without it": true} {
		synctest.Test(t, func(t *testing.T) {
			cuts, sink := make(chan cdc.Cut), newRecorder()
			sink.awaits = true
			tables := script{run: func(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) (err error) {
				for err == nil {
					select {
					case cut := <-cuts:
						err = sink.Cut(ctx, cut)
					case <-ctx.Done():
						err = ctx.Err()
					}
				}
				return err
			}}
			events := script{run: func(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) error {
				if err := sink.Cut(ctx, cdc.Cut{Backlogs: []cdc.Backlog{{Stream: "s"}}}); err != nil {
					return err
				}
				err := sink.Append(ctx, &cdc.Batch{Table: named("events")})
				<-ctx.Done()
				return errors.Join(err, ctx.Err())
			}}
			start(t, New(map[string]Named{"tables": {Source: tables}, "events": {Source: events, Stream: true, Waits: true}}), sink)
			for range 2 {
				cuts <- cdc.Cut{}
				sink.askForCut()
			}
			require.Len(t, sink.cuts, 2)
			require.Empty(t, sink.batches)
			require.Equal(t, []bool{false, true}, []bool{sink.cuts[0].Backlogs[0].Behind, sink.cuts[1].Backlogs[0].Behind}, "a source that was not heard is not idle")

			sink.locked(func() { sink.awaits = caughtUp })
			cuts <- cdc.Cut{CaughtUp: caughtUp}
			synctest.Wait()
			require.Equal(t, 1, sink.batches["events"], release)
		})
	}
}

func TestARequestGoesToWhomItConcerns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a, b, s, u []string
		source, sink := New(map[string]Named{
			"a": {Source: owning("a", &a)}, "b": {Source: owning("b", &b)}, "s": {Source: owning("s", &s), Stream: true}, "u": {Source: owning("u", &u), Stream: true},
		}), newRecorder()
		source.Request(cdc.Request{ID: "early", Kind: cdc.Reread, Table: named("new")})
		start(t, source, sink)
		ofU := []cdc.DeadLetter{{Notes: cdc.Notes{Source: "u"}.Encode()}}
		for _, request := range []cdc.Request{
			{ID: "reread", Kind: cdc.Reread, Table: named("b")}, {ID: "review", Kind: cdc.Approve, Table: named("a"), Review: "r"},
			{ID: "records", Kind: cdc.Replay, Letters: &cdc.Letters{All: ofU}}, {ID: "steps", Kind: cdc.Replay, Table: named("s"), Letters: &cdc.Letters{}},
			{ID: "history", Kind: cdc.Replay, Table: named("a"), Letters: &cdc.Letters{}},
		} {
			source.Request(request)
			synctest.Wait()
		}
		sink.askForCut()
		require.Equal(t, [][]string{{"early", "review"}, {"early", "reread", "review"}, {"steps"}, {"records"}}, [][]string{a, b, s, u})
		var served []string
		for _, cut := range sink.cuts {
			served = append(served, cut.Served...)
		}
		require.Equal(t, []string{"early", "reread", "review", "records", "steps", "history"}, served)
	})
}

func TestAFailureNamesItsSourceAndStillPauses(t *testing.T) {
	failing := script{run: func(context.Context, cdc.Bookmark, cdc.Sink) error {
		return &cdc.Problem{Cause: "a gap", Remedy: "seek", Pauses: true}
	}}
	err := New(map[string]Named{"a": {Source: owning("a", nil)}, "b": {Source: failing}}).Run(t.Context(), cdc.Bookmark{}, newRecorder())
	problem, _ := errors.AsType[*cdc.Problem](err)
	require.EqualError(t, err, "source b: a gap; seek")
	require.True(t, problem.Pauses)
}

func TestABookmarkKeepsATableToItsSource(t *testing.T) {
	sink, enough := newRecorder(), errors.New("enough")
	sink.atCut = func(cdc.Cut) error { return enough }
	run := func(from cdc.Bookmark, name string, stream bool) error {
		return New(map[string]Named{name: {Source: owning("t", nil), Stream: stream}}).Run(t.Context(), from, sink)
	}
	require.Same(t, enough, run(cdc.Bookmark{}, "old", true))
	from := sink.cuts[0].Bookmark
	require.ErrorContains(t, run(from, "new", true), "source new would start db.t afresh, which has the rows of the former source old")
	require.ErrorContains(t, run(from, "old", false), "source old was of another kind")
	require.ErrorContains(t, run(cdc.Bookmark{State: []byte(`{"flow_version":1}`)}, "old", true), "not that of named sources")
	require.ErrorContains(t, run(cdc.Bookmark{State: []byte(`{"sources_format":2}`)}, "old", true), "run the newer Weir")
	require.Len(t, sink.cuts, 1)
}

func FuzzBookmark(f *testing.F) {
	f.Add([]byte(`{"sources_format":1,"bytes":{"a":2},"sources":{"a":{"tables":{"d.t":"d.u"}}}}`+"\nxy"), []byte(`{"sources_format":1,"bytes":{"a":1}}`+"\nz"))
	f.Fuzz(func(t *testing.T, state, progress []byte) {
		standings, err := unpack(cdc.Bookmark{State: state, Progress: progress})
		if err != nil {
			return
		}
		packed, err := new(packed).pack(standings)
		require.NoError(t, err)
		again, err := unpack(packed)
		require.NoError(t, err)
		require.Equal(t, standings, again)
	})
}
