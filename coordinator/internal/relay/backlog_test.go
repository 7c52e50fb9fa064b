package relay

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

var (
	items = cdc.TableName{Namespace: "shop", Name: "items"}
	keyed = &cdc.Schema{Columns: []cdc.Column{{ID: 1, Name: "id"}}, Key: []int{1}}
)

// play gives a backlog the checkpoints of a history from one on. Each letter is one: c has a change, r a
// reset, n neither, and u gives the table up. A capital says that the table is withheld.
func play(b *backlog, history string, first int) {
	for i := first - 1; i < len(history); i++ {
		at, schema := &lineage.Checkpoint{Number: uint64(i + 1)}, keyed
		if history[i] < 'a' {
			at.Tables = map[cdc.TableName]lineage.TableState{items: {Barrier: 1}}
		}
		switch letter := history[i] | ' '; letter {
		case 'c', 'r':
			at.Changes = map[cdc.TableName]lineage.Change{items: {Reset: letter == 'r'}}
		case 'u':
			schema = nil
		}
		b.follow(at, keyed, schema)
	}
}

func deliveries(b backlog) (all [][]uint64) {
	for due := b.due(); len(due) > 0; due = b.due() {
		var checkpoints []uint64
		for _, e := range due {
			checkpoints = append(checkpoints, e.checkpoint)
		}
		all = append(all, checkpoints)
		b.passed(due[len(due)-1].checkpoint)
	}
	return all
}

func TestOnlyWhatTheTableShowsIsDue(t *testing.T) {
	for history, want := range map[string][][]uint64{
		"cnrc":   {{1}, {3}, {4}},
		"cCNC":   {{1}},
		"cCNCnc": {{1}, {2, 4}, {6}},
		"cRCRCc": {{1}, {4, 5, 6}},
		"cCCr":   {{1}, {4}},
		"cCCur":  {{1}, {5}},
	} {
		b := &backlog{table: items}
		play(b, history, 1)
		assert.Equal(t, want, deliveries(*b), history)
	}
}

func TestABacklogIsFoundAgainFromItsPlace(t *testing.T) {
	draw := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		letters := make([]byte, 12)
		for i := range letters {
			letters[i] = "ccrnuCCRN"[draw.IntN(9)]
		}
		history, crash := string(letters), draw.IntN(len(letters))
		whole, cut := &backlog{table: items}, &backlog{table: items}
		play(whole, history, 1)
		play(cut, history[:crash], 1)
		sent := deliveries(*cut)
		sent = sent[:draw.IntN(len(sent)+1)]
		for _, delivery := range sent {
			cut.passed(delivery[len(delivery)-1])
		}
		resumed := &backlog{table: items, place: place{From: uint64(crash + 1)}}
		if !cut.empty() {
			resumed.place = cut.place
		}
		play(resumed, history, int(resumed.From))
		require.Equal(t, deliveries(*whole), append(append([][]uint64(nil), sent...), deliveries(*resumed)...), "%s with a crash after %d", history, crash)
	}
}
