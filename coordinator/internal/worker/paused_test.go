package worker

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
)

// runOnly is a source that takes no requests.
type runOnly func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error

func (f runOnly) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	return f(ctx, from, sink)
}

func (runOnly) Request(cdc.Request) {}

func TestASourcesPauseLastsUntilASeek(t *testing.T) {
	r, runs := newRig(t), 0
	run := func() error {
		return r.worker(Config{
			UntilCaughtUp: true,
			Source: runOnly(func(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
				if runs++; from.Progress == nil {
					return &cdc.Problem{Cause: "there is a gap", Remedy: "seek", Permanent: true, Pauses: true}
				}
				return sink.Cut(ctx, cdc.Cut{Bookmark: from, CaughtUp: true})
			}),
			Seek: func(from cdc.Bookmark, order json.RawMessage) (cdc.Bookmark, string, error) {
				if from.Progress = order; string(order) == "0" {
					return from, "", errors.New("not there")
				}
				return from, "it skips some", nil
			},
		}).Run(r.Context())
	}
	place := func(kind cdc.RequestKind, seek string) {
		_, err := mailbox.Open(r.lake, "shop").Place(kind, "", mailbox.Order{Seek: json.RawMessage(seek)})
		require.NoError(t, err)
	}
	require.EqualError(t, run(), "it is paused: there is a gap; seek")
	place(cdc.Seek, "0")
	require.EqualError(t, run(), "it is paused: there is a gap; seek")
	require.Equal(t, 1, runs, "the source of a paused pipeline is not run")
	status, err := Observe(r.Context(), r.lake, "shop")
	require.NoError(t, err)
	require.Equal(t, Paused, status.State)

	place(cdc.Seek, "1")
	require.NoError(t, run())

	place(cdc.Pause, "")
	require.ErrorContains(t, run(), "paused it")
	place(cdc.Seek, "2")
	require.ErrorContains(t, run(), "paused it", "a seek does not end a person's pause")
	place(cdc.Resume, "")
	require.NoError(t, run())
}

func TestASourceHearsOfEachCutOnceItIsInTheLog(t *testing.T) {
	r := newRig(t)
	var heard []int
	// Cuts 1, 3 and 4 move nothing, and so are not kept.
	positions := []string{"a", "a", "b", "b", "b", "c"}
	require.NoError(t, r.catchUp(runOnly(func(ctx context.Context, _ cdc.Bookmark, sink cdc.Sink) (err error) {
		for i := 0; err == nil; i++ {
			err = sink.Cut(ctx, cdc.Cut{Bookmark: cdc.Bookmark{Position: cdc.Position{Text: positions[i]}}, CaughtUp: i == len(positions)-1, Committed: func() {
				status, err := Observe(ctx, r.lake, "shop")
				assert.NoError(t, err)
				assert.GreaterOrEqual(t, status.Position, positions[i])
				heard = append(heard, i)
			}})
		}
		assert.Equal(t, []int{0, 1, 2, 3, 4, 5}, heard, "all before the source ends")
		return err
	})))
	require.Len(t, r.checkpoints(), 1+3)
}
