package flow

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/record"
	"github.com/weir/weir/cdc/transform"
)

var errStop = errors.New("the run is over")

// tape is a reader of the records that a test has produced. Its cursor is their count.
type tape struct {
	records []record.Record
	at      int
	// size gives that of each batch, and hurry whether its mark is in one.
	size      func() int
	hurry     func() bool
	committed int
}

func (t *tape) Open(_ context.Context, cursor []byte) (record.Session, error) {
	t.at, _ = strconv.Atoi(string(cursor))
	return t, nil
}

func (t *tape) Next(ctx context.Context, wake <-chan struct{}) ([]record.Record, error) {
	if t.at == len(t.records) {
		select {
		case <-wake:
		case <-ctx.Done():
		}
		return nil, ctx.Err()
	}
	batch := t.records[t.at:min(t.at+t.size(), len(t.records))]
	t.at += len(batch)
	return batch, nil
}

func (t *tape) Mark() record.Mark {
	at := strconv.Itoa(t.at)
	return record.Mark{Cursor: []byte(at), Position: at, CaughtUp: t.at == len(t.records), Hurry: t.hurry(), Receipt: t.at}
}

func (t *tape) Committed(mark record.Mark) { t.committed = mark.Receipt.(int) }
func (t *tape) Close() error               { return nil }

// rig runs a flow as a pipeline does, through the rules and the steps.
type rig struct {
	*lake
	tape       *tape
	streams    []Stream
	rules      rules.Config
	steps      []steps.Step
	decoder    doc.Decoder
	flushBytes int
}

func newRig(t testing.TB, streams ...Stream) *rig {
	return &rig{
		lake: newLake(t), streams: streams, decoder: jsondoc.NewDecoder(), flushBytes: 1 << 20,
		tape: &tape{size: func() int { return 50 }, hurry: func() bool { return false }},
	}
}

// produce takes values, or key=>value, where no value is a tombstone.
func (r *rig) produce(stream string, lines ...string) {
	for _, line := range lines {
		rec := record.Record{Stream: stream, Offset: int64(len(r.tape.records)), Value: []byte(line), Time: time.UnixMilli(1_700_000_000_000)}
		if key, value, keyed := strings.Cut(line, "=>"); keyed {
			if rec.Key, rec.Value = []byte(key), []byte(value); value == "" {
				rec.Value = nil
			}
		}
		r.tape.records = append(r.tape.records, rec)
	}
}

// try runs until all is read and the requests are served.
func (r *rig) try(requests ...cdc.Request) error {
	moves := func(cdc.TableName) []steps.Move { return steps.Moves(r.steps) }
	inner, err := New(Config{Pipeline: "p", Streams: r.streams, Moves: moves}, r.tape, r.decoder, nil)
	require.NoError(r.t, err)
	inner.(*source).flushBytes = r.flushBytes
	wrapped, err := rules.Wrap(inner, r.rules)
	require.NoError(r.t, err)
	wrapped = transform.Wrap(wrapped, transform.Program{Stream: true, Steps: func(cdc.TableName) []steps.Step { return r.steps }})
	for _, request := range requests {
		wrapped.Request(request)
	}
	r.begin(len(requests))
	return wrapped.Run(r.t.Context(), r.bookmark, r.lake)
}

func (r *rig) run(stream string, lines ...string) {
	r.t.Helper()
	r.produce(stream, lines...)
	require.Equal(r.t, errStop, r.try())
}

func (r *rig) replay(letters cdc.Letters) (fates []cdc.Fate) {
	r.t.Helper()
	require.Equal(r.t, errStop, r.try(cdc.Request{ID: "replay", Kind: cdc.Replay, Letters: &letters}))
	for _, outcome := range r.replayed {
		fates = append(fates, outcome.Fate)
	}
	return fates
}

func repeat(count int, line string) (lines []string) {
	for i := range count {
		lines = append(lines, strings.ReplaceAll(line, "#", strconv.Itoa(i)))
	}
	return lines
}

type decoderFunc func(context.Context, *record.Record) ([]doc.Change, error)

func (f decoderFunc) Decode(ctx context.Context, r *record.Record) ([]doc.Change, error) {
	return f(ctx, r)
}

func (r *rig) sourceState() (state []byte) {
	_, err := rules.Edit(r.bookmark, func(inner cdc.Bookmark) (cdc.Bookmark, error) {
		state = inner.State
		return inner, nil
	})
	require.NoError(r.t, err)
	return state
}
