package flow

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

// replayOpen replays the letters newest first, and lets in those that no noted delete has followed.
func (r *rig) replayOpen() []cdc.Fate {
	all := slices.Clone(r.letters)
	open := slices.DeleteFunc(slices.Clone(all), func(l cdc.DeadLetter) bool { return l.Outcome != "" })
	slices.Reverse(open)
	offset := func(l cdc.DeadLetter) int {
		_, text, _ := strings.Cut(l.Position, "@")
		n, err := strconv.Atoi(text)
		require.NoError(r.t, err)
		return n
	}
	return r.replay(cdc.Letters{All: open, Admit: func(_ context.Context, letter cdc.DeadLetter, _ *cdc.Batch) (bool, error) {
		return !slices.ContainsFunc(all, func(note cdc.DeadLetter) bool {
			return note.Outcome != "" && offset(note) > offset(letter) &&
				slices.ContainsFunc(note.Notes.Read().Marks, func(mark string) bool { return slices.Contains(letter.Notes.Read().Marks, mark) })
		}), nil
	}})
}

func TestAReplayDoesNotUndoADeleteThatNoTableTook(t *testing.T) {
	for name, c := range map[string]struct{ into, tombstone string }{
		"one table":                      {"p.b", `1=>`},
		"a tombstone for all tables":     {"p.{type}", `1=>`},
		"a tombstone that names its own": {"p.{type}", `{"id":1,"type":"b"}=>`},
	} {
		for _, masked := range []bool{false, true} {
			r := newRig(t, Stream{Into: c.into, Key: []string{"id"}, Required: []string{"typo"}})
			if masked {
				r.rule(rules.Rule{Match: "p.*", Mask: map[string]string{"id": "hash"}})
			}
			r.run("s", `9=>`, `{"id":1,"type":"b"}`, `{"id":2,"type":"b"}`)
			if c.into != "p.b" {
				r.run("s", `{"id":1,"type":"a","typo":1}`, `{"id":2,"type":"c"}=>`)
			}
			r.run("s", c.tombstone)
			r.streams[0].Required = nil
			assert.Equal(t, []cdc.Fate{cdc.Recovered, cdc.Superseded}, r.replayOpen(), name)
			assert.Len(t, r.rows("p.b"), 1, name)
		}
	}
}

func TestDeletesAreNotedOnlyOnceALetterHasNoTable(t *testing.T) {
	r := newRig(t, Stream{Into: "p.{type}", Key: []string{"id"}})
	r.run("s", `1=>`, `{"id":1,"type":"a"}`, `1=>`)
	assert.Empty(t, r.letters)
	r.run("s", `{"id":1}`, `1=>`)
	r.streams[0].Into = "p.other"
	assert.Equal(t, []cdc.Fate{cdc.Superseded}, r.replayOpen())
}

func TestAnEnvelopesDeletesAndTruncationsAreNotUndone(t *testing.T) {
	for _, last := range []string{`{"delete":{"id":1}}`, `{"truncate":{}}`} {
		r := newRig(t, Stream{Required: []string{"typo"}})
		r.decoder = envelopeDecoder("id")
		r.produce("one", `{"put":{"id":1}}`)
		r.run("two", last)
		r.streams = nil
		assert.Equal(t, []cdc.Fate{cdc.Superseded}, r.replayOpen(), last)
	}

	r := newRig(t, Stream{Required: []string{"typo"}})
	r.decoder = envelopeDecoder()
	r.run("s", `{"put":{"id":1}}`, `{"delete":{"id":1}}`)
	require.Len(t, r.letters, 2)
	assert.Empty(t, r.letters[1].Outcome, "without a key it is a letter")
}

func TestAFirstRecordWithoutAValueWaitsAsALetter(t *testing.T) {
	r := newRig(t)
	r.run("s", `{"a":null}`, `{"a":1}`)
	assert.Zero(t, r.filtered)
	assert.Empty(t, r.decided(cdc.Drifted))
	assert.Equal(t, []cdc.Fate{cdc.Recovered}, r.replay(cdc.Letters{All: r.letters}))
	assert.Equal(t, []string{`{"a":1}`, `{"a":null}`}, r.rows("p.s"))
}
