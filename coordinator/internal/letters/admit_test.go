package letters

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

var (
	events = cdc.TableName{Namespace: "app", Name: "events"}
	keyed  = &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.String}}}, Key: []int{cdc.FirstColumnID}}
)

func imageOf(id, position string) cdc.Images {
	ids := array.NewStringBuilder(memory.NewGoAllocator())
	ids.Append(id)
	return cdc.Images{Columns: []arrow.Array{ids.NewArray()}, Origins: []cdc.Origin{{Rows: 1, Position: position}}}
}

// past is a log whose table of events is published, and whose dead letters wait to be.
type past struct {
	*testing.T
	Shelf
	index *lake.Index
}

// renamed is keyed as it is in a checkpoint with the word "rename".
var renamed = &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "old", Type: cdc.Type{Kind: cdc.String}}}, Key: keyed.Key}

func newPast(t *testing.T) past {
	warehouse, err := lake.Open(t.Context(), lake.Config{Warehouse: t.TempDir()})
	require.NoError(t, err)
	index, err := lake.OpenIndex(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(index.Close(), warehouse.Close())) })
	log, err := lineage.Open(t.Context(), warehouse, "app")
	require.NoError(t, err)
	return past{t, Shelf{warehouse, log, "app"}, index}
}

// commit takes records such as "+a p@1", "-a p@2" and, for a letter, "!a p@3", and the words "truncate" and "expire".
// "?a p@4" is a letter that has only its record's key, which all such share. "~a p@5" notes a delete that no table took.
func (p past) commit(records string) {
	head, keyed := p.Log.Head(), keyed
	if rest, found := strings.CutSuffix(records, ", rename"); found {
		records, keyed = rest, renamed
	}
	next := &lineage.Checkpoint{Number: head.Number + 1, Kept: head.Kept, Changes: map[cdc.TableName]lineage.Change{}}
	next.Tables = map[cdc.TableName]lineage.TableState{p.table(): {Cursor: 1}}
	var err error
	next.Schemas, err = p.Lake.Put(fmt.Sprint("schemas", next.Number), must(json.Marshal(map[cdc.TableName]*cdc.Schema{events: keyed})))
	require.NoError(p, err)
	for i, record := range strings.Split(records, ", ") {
		id, position, _ := strings.Cut(record[1:], " ")
		batch := &cdc.Batch{Table: events, Schema: keyed}
		switch record[0] {
		case '+':
			batch.After = imageOf(id, position)
		case '-':
			batch.Before, batch.Retractions = imageOf(id, position), []cdc.Retraction{{}}
		case '!', '?':
			letter := cdc.DeadLetter{ID: position, Table: events, Stage: "decode", Record: id, RowKey: `{"id":"` + id + `"}`, Position: position}
			if record[0] == '?' {
				letter.RowKey, letter.Stream, letter.Key = "", "p", []byte("shared")
			}
			batch = cdc.DeadLetters([]cdc.DeadLetter{letter})
			batch.Table = p.table()
		case '~':
			batch = cdc.DeadLetters([]cdc.DeadLetter{{ID: "delete", Outcome: cdc.Ignored, Notes: cdc.Notes{Marks: []string{id}}.Encode(), Position: position}})
			batch.Table = p.table()
		case 't':
			next.Decisions = []cdc.Decision{{Kind: cdc.TableTruncated, Table: events}}
			continue
		default:
			next.Kept.Journal = next.Number
			continue
		}
		segment, err := p.Lake.Stage(batch, lake.Staging{Path: fmt.Sprint("segment", next.Number, "-", i), Checkpoint: next.Number})
		require.NoError(p, err)
		next.Changes[batch.Table] = lineage.Change{Segments: append(next.Changes[batch.Table].Segments, segment)}
	}
	require.NoError(p, p.Log.Append(p.Context(), next))
	change := lake.Change{Checkpoint: next.Number, Schema: keyed, Reset: next.Number == 1, Segments: next.Changes[events].Segments}
	require.NoError(p, p.Lake.Publish(p.Context(), p.index, lake.Publication{Table: events, Pipeline: "app", Log: p.Log.ID(), Changes: []lake.Change{change}}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// replay has a source take the chosen letters, of which one may fail again, and returns their fates by id.
func (p past) replay(chosen Selection, failing string, into cdc.TableName) string {
	view := View{p.Log, map[cdc.TableName]transform.Table{events: {Name: events, Schema: keyed, Into: []cdc.TableName{events}, Made: keyed}}}
	r, folder := &Replay{Stream: true, Look: func(context.Context) (View, error) { return view, nil }}, p.TempDir()
	require.NoError(p, r.Begin(p.Context(), Open(p.Shelf, folder), chosen, lineage.Settlement{}))
	round, err := r.Next(p.Context())
	require.NoError(p, err)
	var replayed []cdc.Replayed
	for _, letter := range round.Request.Letters.All {
		row := &cdc.Batch{Table: into, Schema: keyed, After: imageOf(letter.Record, letter.Position)}
		letter.Notes = cdc.Notes{Marks: []string{letter.Record}}.Encode()
		admitted, err := round.Request.Letters.Admit(p.Context(), letter, row)
		require.NoError(p, err)
		fate := cdc.Superseded
		if letter.ID == failing {
			fate = cdc.FailedAgain
		} else if admitted {
			fate = cdc.Recovered
		}
		replayed = append(replayed, cdc.Replayed{ID: letter.ID, Fate: fate})
	}
	var fates []string
	for _, outcome := range round.End(replayed).Outcomes {
		fates = append(fates, outcome.ID+" "+string(outcome.Outcome))
	}
	for reason := range r.Settlement().Reasons {
		fates = append(fates, reason)
	}
	r.Close()
	require.Empty(p, must(os.ReadDir(folder)))
	return strings.Join(fates, ", ")
}

func TestALetterIsLetInOnlyAsItsKeysLastChange(t *testing.T) {
	for name, c := range map[string]struct{ checkpoints, only, failing, into, fates string }{
		"a delete that no table took":      {checkpoints: "!a p@1, !b p@2; ~a p@3", fates: "p@2 recovered, p@1 superseded"},
		"an earlier one":                   {checkpoints: "~a p@1, !a p@2", fates: "p@2 recovered"},
		"one on either side":               {checkpoints: "~a p@1, !a p@2, ~a p@3", fates: "p@2 superseded"},
		"a delete in its first table":      {checkpoints: "!a p@1, !b p@2; -a p@3", into: "other", fates: "p@2 recovered, p@1 superseded"},
		"an older row":                     {checkpoints: "+a p@9, !a p@10", fates: "p@10 recovered"},
		"a newer row":                      {checkpoints: "!a p@9, +a p@10", fates: "p@9 superseded"},
		"a later delete":                   {checkpoints: "+a p@1, !a p@2; -a p@3", fates: "p@2 superseded"},
		"its own removal":                  {checkpoints: "+a p@1, -a p@2, !a p@2", fates: "p@2 recovered"},
		"a later truncation":               {checkpoints: "!a p@1; truncate", fates: "p@1 superseded"},
		"a topic that was made again":      {checkpoints: "+a p@900; !a p@1", fates: "p@1 recovered"},
		"another partition":                {checkpoints: "+a q@1, !a p@2", fates: unordered},
		"two letters":                      {checkpoints: "!a p@1; !a q@1", fates: "q@1 recovered, p@1 superseded"},
		"a later letter that fails again":  {checkpoints: "!a p@1, !a p@2", failing: "p@2", fates: outwaited},
		"a later letter that is not asked": {checkpoints: "!a p@1, !a p@2", only: "p@1", fates: outwaited},
		"a key that had another name":      {checkpoints: "!a p@1, !b p@2, +a p@3, rename", fates: "p@2 recovered, p@1 superseded"},
		"records that share a key":         {checkpoints: "?a p@1, ?b p@2, ?a p@3", fates: "p@3 recovered, p@2 recovered, p@1 superseded"},
		"no journal, and an older row":     {checkpoints: "+a p@1, !a p@2; expire", fates: "p@2 recovered"},
		"no journal, and a newer row":      {checkpoints: "!a p@1; +a p@2; expire", fates: "p@1 superseded"},
		"no journal, and no row":           {checkpoints: "+a p@1, !a p@2; -a p@3; expire", fates: outOfReach},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPast(t)
			for records := range strings.SplitSeq(c.checkpoints, "; ") {
				p.commit(records)
			}
			require.Equal(t, c.fates, p.replay(Selection{IDs: strings.Fields(c.only)}, c.failing, cdc.TableName{Namespace: "app", Name: cmp.Or(c.into, events.Name)}))
		})
	}
}

func TestABookGivesEachLetterOnceAndAsItWas(t *testing.T) {
	book := Open(Shelf{}, t.TempDir())
	defer book.Close()
	rowOf := func(offset int) Row {
		return Row{Checkpoint: uint64(offset / 1000), DeadLetter: cdc.DeadLetter{
			ID: fmt.Sprint(offset), Table: events, Stage: "schema", Record: "\xff", Position: fmt.Sprint("p@", offset), Stream: "p", Offset: int64(offset), Key: []byte{},
		}}
	}
	const count = 2*batchLetters + 1
	for i := range count + 10 {
		require.NoError(t, book.Choose(rowOf(i%count)))
	}
	next, settled := count, Counts{}
	for entries := must(book.Take()); len(entries) > 0; entries = must(book.Take()) {
		require.LessOrEqual(t, len(entries), batchLetters)
		for _, entry := range entries {
			next--
			require.Equal(t, rowOf(next), entry.Row)
			settled.Settle(entry, cdc.Discarded, "")
		}
	}
	require.Zero(t, next)
	require.EqualValues(t, count+10, settled.Sorted()[0].Settled)
}
