package flow

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// serve gives a request a cut of its own.
func (r *run) serve(ctx context.Context, request cdc.Request) error {
	if letters := request.Letters; letters != nil && letters.Withdrawn != nil && letters.Withdrawn() {
		return nil
	}
	if err := r.cut(ctx); err != nil {
		return err
	}
	var outcomes []cdc.Replayed
	switch {
	case request.Kind == cdc.Reread || request.Kind == cdc.Repair:
		r.decisions = append(r.decisions, cdc.Decision{
			Kind: cdc.ChangeIgnored, Table: request.Table, Cause: "a table that is made of records cannot be read again",
			Remedy: "make it again from the journal with weir table replay, or read its records again with weir pipeline seek",
		})
	case request.Kind == cdc.Replay && request.Letters != nil:
		taken, deleted := map[string]bool{}, map[string]bool{}
		for _, letter := range request.Letters.All {
			if taken[letter.ID] {
				continue
			}
			outcome, err := r.replay(ctx, &attempt{letter: letter, letters: request.Letters, deleted: deleted})
			if err != nil {
				return err
			}
			outcomes, taken[letter.ID] = append(outcomes, outcome), true
		}
	}
	// The point may be cut on the way to this flush, and must not say yet that the request is served.
	if err := r.flush(ctx); err != nil {
		return err
	}
	if r.point.Replayed = outcomes; request.ID != "" {
		r.point.Served = []string{request.ID}
	}
	return r.cutAtPoint(ctx)
}

// attempt is the replay of one letter.
type attempt struct {
	letter  cdc.DeadLetter
	letters *cdc.Letters
	// loose says that the row is the letter's JSON, which has lost the types of its values.
	loose      bool
	superseded bool
	// deleted has the marks of the deletes that the request's earlier letters, which are newer, have turned out to be.
	deleted map[string]bool
}

func (r *run) mayReplay(ctx context.Context, it *item) (admitted bool, err error) {
	a := it.again
	if a.letters.Admit == nil || len(it.whole.Nodes) == 0 {
		return true, nil
	}
	if it.Op == doc.Put {
		it.table.Prime(it.whole, it.Declared, a.loose)
	}
	key := it.table.KeyOf(it.whole, a.loose, it.origin)
	if key == nil {
		return true, nil
	}
	if letter, marks := a.letter, r.marksAgainst(it); !slices.ContainsFunc(marks, func(mark string) bool { return a.deleted[mark] }) {
		letter.Notes = cdc.Notes{Marks: marks}.Encode()
		admitted, err = a.letters.Admit(ctx, letter, key)
	}
	a.superseded = a.superseded || !admitted
	return admitted && err == nil, err
}

func (r *run) replay(ctx context.Context, a *attempt) (outcome cdc.Replayed, err error) {
	letter, applied := a.letter, false
	it := &item{stream: letter.Stream, origin: cdc.Origin{Rows: 1, Position: letter.Position, UnixMicros: letter.UnixMicros}, again: a}
	var failed *failure
	switch {
	case letter.Stream == "":
		failed = &failure{reason: "the letter is not a record's"}
	case letter.Stage == stageRead:
		failed = &failure{reason: "the record could not be read whole"}
	case letter.Key != nil || letter.Value != nil:
		return r.replayOriginal(ctx, it)
	case letter.Record == "":
		failed = &failure{reason: "the letter holds only the record's position, since the rules conceal columns"}
	default:
		if failed, err = r.revive(it); failed == nil && err == nil {
			applied, failed, err = r.apply(ctx, it)
		}
	}
	return r.outcome(it, applied, failed), err
}

// replayOriginal takes the letter's change, or all of a record that could not be decoded before. If only some
// of those fail, they become letters of their own, since the rest must not be taken twice.
func (r *run) replayOriginal(ctx context.Context, it *item) (cdc.Replayed, error) {
	letter := it.again.letter
	rec := &record.Record{
		Stream: letter.Stream, Partition: letter.Partition, Offset: letter.Offset,
		Key: letter.Key, Value: letter.Value, Header: letter.Header, Time: time.UnixMicro(letter.UnixMicros),
	}
	changes, failed, err := r.decode(ctx, rec)
	outcome, before := r.outcome(it, false, failed), len(r.letters)
	for part := 0; part < len(changes) && err == nil; part++ {
		if letter.Stage != stageDecode && part != int(letter.Part) {
			continue
		}
		var applied bool
		each := *it
		each.Change = &changes[part]
		if applied, failed, err = r.apply(ctx, &each); failed != nil {
			r.bury(rec, &each, part, it.origin, failed)
		}
		if outcome.Fate != cdc.Recovered {
			outcome = r.outcome(&each, applied, failed)
		}
	}
	if outcome.Fate != cdc.Recovered {
		r.letters = r.letters[:before]
	}
	for i := before; i < len(r.letters); i++ {
		r.letters[i].ID = digestOf([]any{letter.ID, r.letters[i].Part}) + digestOf([]any{r.letters[i].Part, letter.ID})
	}
	return outcome, err
}

func (r *run) outcome(it *item, applied bool, failed *failure) cdc.Replayed {
	outcome := cdc.Replayed{ID: it.again.letter.ID, Fate: cdc.Ignored, Table: it.again.letter.Table}
	if it.table != nil {
		outcome.Table = r.screen.Into(it.table.Name)
	}
	switch {
	case failed != nil:
		outcome.Fate, outcome.Reason = cdc.FailedAgain, failed.reason
	case applied:
		outcome.Fate = cdc.Recovered
	case it.again.superseded:
		outcome.Fate = cdc.Superseded
	}
	return outcome
}

// revive makes a change of a letter's JSON, whose concealed columns have been treated already.
func (r *run) revive(it *item) (*failure, error) {
	letter := it.again.letter
	var row doc.Doc
	if jsondoc.Parse(&row, []byte(letter.Record)) != nil || row.Nodes[0].Kind != doc.Object {
		return &failure{reason: "the letter's record is not a JSON object within the limits"}, nil
	}
	it.Change, it.again.loose = &doc.Change{Row: row}, true
	if _, err := r.find(it); err != nil {
		return nil, err
	}
	// The envelope that named its table is gone.
	leads := func(t *table) bool { return t != nil && t.Table != nil && r.screen.Into(t.Name) == letter.Table }
	for i := 0; !leads(it.table) && i < len(r.ordered); i++ {
		it.table = r.ordered[i]
	}
	if !leads(it.table) {
		it.table = nil
		return &failure{reason: "no stream goes into the letter's table any more"}, nil
	}
	hashed := letter.Notes.Read().Hashed
	for i := 1; i < len(row.Nodes); i += int(row.Nodes[i].Size) + 1 {
		if member := &row.Nodes[i]; it.table.Cover(member.Name) == cdc.Hashed && slices.Contains(hashed, member.Name) {
			member.Text = cdc.Digested + member.Text
		}
	}
	return nil, nil
}
