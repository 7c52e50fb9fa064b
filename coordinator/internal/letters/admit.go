package letters

import (
	"cmp"
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
)

// Why a letter is left open.
const (
	outOfReach = "the journal no longer goes back to it, and the table does not show whether its key was deleted since"
	unordered  = "its order with another change of its key cannot be told"
	keyless    = "its table has deletes and no key, so it cannot be told whether the row was deleted since"
	outwaited  = "a later letter of its key is still open"
)

// verdict is what may be done with one change of a letter. The zero value lets it in.
type verdict struct {
	superseded bool
	// by is the letter of the same round that supersedes it, if that is let in.
	by string
	// left says why it has to stay open.
	left string
}

func (v verdict) admits() bool { return v == verdict{} }

// after judges a letter by a change of its key.
func after(letter, change point) verdict {
	switch letter.compare(change) {
	case -1:
		return verdict{superseded: true}
	case 0:
		return verdict{left: unordered}
	}
	return verdict{}
}

// identities returns the keys in spaceWaiting that a letter is found under, the surest first.
func identities(letter cdc.DeadLetter) (all []packed) {
	if letter.RowKey != "" {
		all = append(all, rowIdentity(letter.Table, rowKeyText(letter.RowKey)))
	}
	if len(letter.Key) > 0 {
		all = append(all, key(spaceWaiting, letter.Stream).blobs(letter.Key))
	}
	return all
}

func rowIdentity(table cdc.TableName, text string) packed {
	return key(spaceWaiting, "", table.Namespace, table.Name, text)
}

// noteWaiting remembers an open letter that the journal knows nothing of.
func (r *Replay) noteWaiting(row Row) {
	all := identities(row.DeadLetter)
	if len(all) == 0 {
		return
	}
	if other := r.book.get(all[0]); other == nil || row.point().compare(other.takePoint()) > 0 {
		r.book.set(all[0], packed{}.point(row.point()).texts(row.ID))
	}
}

func (r *Replay) noteReplayed(row Row) {
	at := key(spaceReplayed, row.Position).numbers(row.UnixMicros)
	if first := r.book.get(at); first == nil || uint64(first.number()) > row.Checkpoint {
		r.book.set(at, packed{}.numbers(int64(row.Checkpoint)))
	}
}

func (r *Replay) historyOf(table cdc.TableName, schema *cdc.Schema) *history {
	names, places := keyNames(schema)
	name := table.String() + "\x00" + strings.Join(names, "\x00")
	if r.histories[name] == nil {
		r.histories[name] = &history{Book: r.book, table: table, names: names, places: places, first: r.oldest, next: r.oldest, reach: r.oldest}
	}
	return r.histories[name]
}

// noteDelete remembers a row with an outcome, if it stands for a delete that no table's journal has.
func (b *Book) noteDelete(row Row) {
	for _, mark := range row.Notes.Read().Marks {
		if other := b.get(key(spaceDeletes, mark)); other == nil || row.point().compare(other.takePoint()) > 0 {
			b.set(key(spaceDeletes, mark), packed{}.point(row.point()))
		}
	}
}

// judgeElsewhere goes by what its table's journal cannot show: the deletes that no table took, and the table that it was first meant for.
func (r *Round) judgeElsewhere(ctx context.Context, entry Entry, marks []string, row *cdc.Batch, text string) (v verdict, err error) {
	book := r.replay.book
	at := book.firstTime(entry.point())
	for _, mark := range marks {
		if noted := book.get(key(spaceDeletes, mark)); noted != nil && !v.superseded {
			if deleted := book.firstTime(noted.takePoint()); !deleted.isRecordOf(at) {
				v = cmp.Or(after(at, deleted), v)
			}
		}
	}
	if v.admits() && entry.Table != row.Table && entry.Table != (cdc.TableName{}) {
		_, v, err = r.replay.historyOf(entry.Table, row.Schema).judge(ctx, *r.view, entry, text)
	}
	return v, cmp.Or(err, book.err)
}

// judge decides whether a letter may change the row of a key.
func (r *Round) judge(ctx context.Context, entry Entry, marks []string, row *cdc.Batch) (verdict, error) {
	if len(row.Schema.Key) == 0 {
		return verdict{}, nil
	}
	h := r.replay.historyOf(row.Table, row.Schema)
	var columns []arrow.Array
	for _, column := range keyIn(row.Schema, h.names).Columns {
		columns = append(columns, row.After.Columns[row.Schema.Index(column.ID)])
	}
	text := keyText(columns, 0)
	r.judged[entry.ID] = true
	at, v, err := h.judge(ctx, *r.view, entry, text)
	if err == nil && v.admits() {
		v, err = r.judgeElsewhere(ctx, entry, marks, row, text)
	}
	if err != nil || !v.admits() {
		return v, err
	}
	name := string(h.key(spaceEvents, text))
	if other, found := r.admitted[name]; found && other.id != entry.ID {
		if v = after(at, other.at); !v.admits() {
			v.by = other.id
			return v, nil
		}
	}
	for _, identity := range append(identities(entry.DeadLetter), rowIdentity(row.Table, text)) {
		// One that was judged has shown its row's key, which a record's key only hints at.
		if waiting := h.get(identity); waiting != nil && at.compare(h.firstTime(waiting.takePoint())) < 0 && !r.judged[waiting.text()] {
			return verdict{left: outwaited}, nil
		}
	}
	r.admitted[name] = admission{entry.ID, at}
	return verdict{}, h.err
}

// judge goes by the journal and the table. It also returns where the letter's record first came in.
func (h *history) judge(ctx context.Context, view View, entry Entry, text string) (at point, v verdict, err error) {
	at = h.firstTime(entry.point())
	if err := h.reachBack(ctx, view, at.checkpoint); err != nil {
		return at, v, err
	}
	step := cdc.IsStep(entry.Stage)
	change, found := h.last(spaceEvents, text)
	if step && !found {
		// A letter that a reprocessing has made is younger than its event.
		if err := h.reachBack(ctx, view, view.Log.Head().Kept.Journal); err != nil {
			return at, v, err
		}
		change, found = h.last(spaceEvents, text)
	}
	if !found && (step || at.checkpoint < h.reach) {
		if err := h.readRows(ctx, view); err != nil {
			return at, v, err
		}
		if change, found = h.last(spaceRows, text); !found {
			v.left = outOfReach
		} else if at.compareOffsets(change) > 0 && at.compare(change) < 0 {
			return at, verdict{left: unordered}, h.err // A row that was reprocessed is younger than its record.
		}
	}
	switch {
	case !found:
	case change.isRecordOf(at):
		at = change // It is the event that a step failed on, or the removal of the row that the record made out of date.
	case step:
		v.superseded = true // Its event was its key's last at the time.
	default:
		v = after(at, change)
	}
	if !v.superseded && h.emptied.checkpoint != 0 {
		if gone := after(at, h.emptied); !gone.admits() {
			v = gone
		}
	}
	return at, v, h.err
}
