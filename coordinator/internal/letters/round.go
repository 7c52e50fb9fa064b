package letters

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
)

// Round is the letters that one cut settles.
type Round struct {
	// Request is for the source. Without one, any cut will do.
	Request *cdc.Request

	replay *Replay
	// stream says that the source takes the letters back.
	stream  bool
	entries []Entry
	// left has, by id, why a letter has to stay open, and by has the letter that superseded one.
	left, by map[string]string

	// The rest is for a stream. view is taken when the source first asks.
	view     *View
	places   map[string]int
	admitted map[string]admission
	judged   map[string]bool
	// unfailed has the letters of each position that no step has failed on, and remade the reasons of those that one has.
	unfailed map[string][]string
	remade   map[string]string
}

type admission struct {
	id string
	at point
}

// prepare reads what it can of the journal now, which spares the source the wait.
func (r *Round) prepare(ctx context.Context, view View) error {
	r.left, r.by, r.places, r.admitted = map[string]string{}, map[string]string{}, map[string]int{}, map[string]admission{}
	r.unfailed, r.remade, r.judged = map[string][]string{}, map[string]string{}, map[string]bool{}
	letters, prepared := &cdc.Letters{Admit: r.admit}, map[cdc.TableName]bool{}
	for place, entry := range r.entries {
		schema := view.Tables[entry.Table].Schema
		if schema != nil && len(schema.Key) == 0 && !schema.AppendOnly {
			r.left[entry.ID] = keyless
			continue
		}
		letters.All, r.places[entry.ID] = append(letters.All, entry.DeadLetter), place
		r.unfailed[entry.Position] = append(r.unfailed[entry.Position], entry.ID)
		if prepared[entry.Table] || schema == nil || len(schema.Key) == 0 {
			continue
		}
		h := r.replay.historyOf(entry.Table, schema)
		err := h.catchUp(ctx, view)
		if prepared[entry.Table] = true; err == nil && r.replay.oldest < h.reach {
			err = h.readRows(ctx, view)
		}
		if err != nil {
			return err
		}
	}
	r.Request = &cdc.Request{Kind: cdc.Replay, Letters: letters}
	return nil
}

// admit leaves a letter open where it cannot find out, since an error would stop the source.
func (r *Round) admit(ctx context.Context, letter cdc.DeadLetter, row *cdc.Batch) (bool, error) {
	r.replay.mu.Lock()
	defer r.replay.mu.Unlock()
	var v verdict
	err := r.replay.book.err
	if err == nil && r.view == nil {
		view, err := r.replay.Look(ctx)
		if err != nil {
			return false, err
		}
		r.view = &view
	}
	if err == nil {
		v, err = r.judge(ctx, r.entries[r.places[letter.ID]], letter.Notes.Read().Marks, row)
	}
	if err != nil {
		v = verdict{left: "the changes of its key cannot be looked up: " + err.Error()}
	}
	if v.left != "" {
		r.left[letter.ID] = v.left
	} else if v.superseded && v.by != "" {
		r.by[letter.ID] = v.by
	}
	return v.admits(), ctx.Err()
}

// Relabel gives a letter that a step makes of a replayed one that one's id, so that it stays one letter.
// It also tells later rounds of the deletes that no table took.
func (r *Round) Relabel(batch *cdc.Batch) *cdc.Batch {
	if !r.stream {
		return batch
	}
	letters, changed := cdc.ReadDeadLetters(batch), false
	for i, letter := range letters {
		ids := r.unfailed[letter.Position]
		if len(ids) > 0 && letter.Outcome != "" {
			r.replay.mu.Lock()
			r.replay.book.noteDelete(Row{DeadLetter: letter, Checkpoint: r.entries[r.places[ids[0]]].Checkpoint})
			r.replay.mu.Unlock()
			continue
		}
		if len(ids) == 0 || !cdc.IsStep(letter.Stage) {
			continue
		}
		same := max(slices.IndexFunc(ids, func(id string) bool { return r.entries[r.places[id]].Record == letter.Record }), 0)
		letters[i].ID, r.remade[ids[same]], changed = ids[same], letter.Reason, true
		r.unfailed[letter.Position] = slices.Delete(ids, same, same+1)
	}
	if !changed {
		return batch
	}
	return cdc.DeadLetters(letters)
}

// Ending is what the checkpoint of a round has to hold.
type Ending struct {
	// Outcomes are rows for the table of dead letters.
	Outcomes []cdc.DeadLetter
	Settled  Counts
	// Records counts those that came in again, and Remade the letters that steps made of them.
	Records, Remade int64
	// Repeats has, by table, the last checkpoint of the events that are in the journal a second time.
	Repeats map[cdc.TableName]uint64
}

// End takes what the cut that served the round says of its letters.
func (r *Round) End(replayed []cdc.Replayed) Ending {
	r.replay.mu.Lock()
	defer r.replay.mu.Unlock()
	results := map[string]cdc.Replayed{}
	for _, result := range replayed {
		results[result.ID] = result
	}
	end := Ending{Settled: Counts{}, Repeats: map[cdc.TableName]uint64{}, Remade: int64(len(r.remade))}
	for _, entry := range r.entries {
		result := results[entry.ID]
		if result.Fate == cdc.Recovered {
			if end.Records++; cdc.IsStep(entry.Stage) {
				end.Repeats[entry.Table] = max(end.Repeats[entry.Table], entry.Checkpoint)
			}
			r.replay.noteReplayed(entry.Row)
		}
		fate, reason := r.fateOf(entry, results)
		r.replay.count(fate, reason)
		if _, remade := r.remade[entry.ID]; remade || fate != cdc.FailedAgain && fate != cdc.Left {
			end.Outcomes = append(end.Outcomes, end.Settled.Settle(entry, fate, r.replay.By+" replayed it"))
			r.replay.forgetWaiting(entry)
		}
	}
	return end
}

func (r *Round) fateOf(entry Entry, results map[string]cdc.Replayed) (_ cdc.Fate, reason string) {
	result := results[entry.ID]
	switch reason, remade := r.remade[entry.ID]; {
	case remade:
		return cdc.FailedAgain, reason
	case result.Fate == cdc.FailedAgain:
		return cdc.FailedAgain, result.Reason
	case r.left[entry.ID] != "":
		return cdc.Left, r.left[entry.ID]
	case !r.stream:
		return cdc.Repaired, ""
	case result.Fate == cdc.Superseded && r.by[entry.ID] != "" && results[r.by[entry.ID]].Fate != cdc.Recovered:
		return cdc.Left, outwaited
	case result.Fate == "":
		return cdc.Left, "the source did not take it"
	}
	return result.Fate, ""
}

func (r *Replay) forgetWaiting(entry Entry) {
	for _, identity := range identities(entry.DeadLetter) {
		if waiting := r.book.get(identity); waiting != nil && waiting.takePoint() == entry.point() {
			r.book.remove(identity)
		}
	}
}

// Len returns the number of its letters.
func (r *Round) Len() int { return len(r.entries) }
