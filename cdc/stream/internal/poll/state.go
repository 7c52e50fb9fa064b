package poll

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

const cursorFormat = "poll/1"

// sighting is an item at one value of the cursor's field.
type sighting struct {
	id    uint64
	level level
}

// state says which items have been taken: all below floor, and those in seen.
type state struct {
	// identity names the fields that the ids are made of.
	identity string
	taken    int64
	floor    level
	seen     []sighting
	ids      map[uint64]bool
	round    round
}

// round is one pass over the pages.
type round struct {
	step  string
	pages int
	high  level
	// inherited counts the first sightings, which are from before it and which it may yet come to.
	inherited int
	// forgetful says that it had too many items to list. It then cannot be made again, and so is in the cursor.
	forgetful bool

	// lowestNew is that of the items that it has taken, if tookAny.
	lowestNew level
	tookAny   bool
	listed    map[uint64]bool
	// lastPage is a fingerprint of its items, and samePages counts those before it with the same.
	lastPage  uint64
	samePages int
}

type storedState struct {
	Format   string       `json:"format"`
	Identity string       `json:"identity"`
	Taken    int64        `json:"taken"`
	Floor    string       `json:"floor,omitempty"`
	IDs      []byte       `json:"ids,omitempty"`
	Levels   []string     `json:"levels,omitempty"`
	Round    *storedRound `json:"round,omitempty"`
}

type storedRound struct {
	Step      string `json:"step"`
	High      string `json:"high"`
	Inherited int    `json:"inherited"`
}

func (r *Reader) decodeState(cursor []byte) (*state, error) {
	identity := fmt.Sprintf("id %q and cursor.field %q", r.config.ID, r.config.Cursor.Field)
	stored := storedState{Identity: identity, Floor: r.config.Cursor.Start}
	if cursor != nil {
		stored = storedState{}
		if json.Unmarshal(cursor, &stored) != nil || stored.Format != cursorFormat || len(stored.IDs) != 8*len(stored.Levels) ||
			stored.Round != nil && (stored.Round.Inherited < 0 || stored.Round.Inherited > len(stored.Levels)) {
			return nil, record.ForeignCursor("poll")
		}
	}
	if stored.Identity != identity {
		return nil, &cdc.Problem{Cause: "the pipeline's position was reached with " + stored.Identity, Remedy: "put those back, or give the pipeline a new name to start afresh", Permanent: true}
	}
	s := &state{identity: identity, taken: stored.Taken, floor: levelOf(stored.Floor), ids: map[uint64]bool{}}
	for i, text := range stored.Levels {
		s.add(sighting{binary.LittleEndian.Uint64(stored.IDs[8*i:]), levelOf(text)})
	}
	s.beginRound()
	if at := stored.Round; at != nil {
		s.round.step, s.round.high, s.round.inherited, s.round.forgetful = at.Step, levelOf(at.High), at.Inherited, true
	}
	return s, nil
}

func (s *state) encode() []byte {
	stored := storedState{Format: cursorFormat, Identity: s.identity, Taken: s.taken, Floor: s.floor.text}
	for _, one := range s.seen {
		stored.IDs, stored.Levels = binary.LittleEndian.AppendUint64(stored.IDs, one.id), append(stored.Levels, one.level.text)
	}
	if s.round.forgetful {
		stored.Round = &storedRound{s.round.step, s.round.high.text, s.round.inherited}
	}
	cursor, _ := json.Marshal(stored) // It has only strings and numbers.
	return cursor
}

func (s *state) beginRound() { s.round = round{inherited: len(s.seen), listed: map[uint64]bool{}} }

func (s *state) add(one sighting) { s.seen, s.ids[one.id] = append(s.seen, one), true }

// take notes an item, and reports whether it is new.
func (s *state) take(one sighting) bool {
	if !one.level.none() && one.level.compare(s.floor) < 0 {
		return false
	}
	if one.level.compare(s.round.high) > 0 {
		s.round.high = one.level
	}
	if s.round.listed[one.id] = true; s.ids[one.id] {
		return false
	}
	if !one.level.none() && (s.round.lowestNew.none() || one.level.compare(s.round.lowestNew) < 0) {
		s.round.lowestNew = one.level
	}
	s.add(one)
	s.taken, s.round.tookAny = s.taken+1, true
	return true
}

// below returns the highest value that has been seen under another, or else the floor.
func (s *state) below(top level) level {
	found := s.floor
	for _, one := range s.seen {
		if one.level.compare(found) > 0 && one.level.compare(top) < 0 {
			found = one.level
		}
	}
	return found
}

func (s *state) forget(chosen func(place int, one sighting) bool) {
	place := -1
	s.seen = slices.DeleteFunc(s.seen, func(one sighting) bool {
		place++
		if !chosen(place, one) {
			return false
		}
		delete(s.ids, one.id)
		delete(s.round.listed, one.id)
		return true
	})
}

// makeRoom forgets the items of a long round that are far behind it, and that the next will not ask for.
func (s *state) makeRoom(most int) {
	if len(s.seen) <= most || s.round.high.none() {
		return
	}
	var awaited, met []sighting
	for place, one := range s.seen {
		if place < s.round.inherited && !s.round.listed[one.id] {
			awaited = append(awaited, one)
		} else {
			met = append(met, one)
		}
	}
	if len(met) <= most {
		return
	}
	s.seen, s.round.inherited = slices.Concat(awaited, met), len(awaited)
	before, next := len(s.seen), s.below(s.round.high)
	s.forget(func(place int, one sighting) bool {
		return place >= s.round.inherited && place < before-most/2 && !one.level.none() && one.level.compare(next) < 0
	})
	s.round.forgetful = s.round.forgetful || len(s.seen) < before
}

// raise puts the floor just below a value up to which all items have been taken.
func (s *state) raise(complete level) {
	s.floor = s.below(complete)
	s.forget(func(_ int, one sighting) bool { return !one.level.none() && one.level.compare(s.floor) < 0 })
}

// forgetUnlisted bounds the items without a value, of which those go first that the API has long stopped listing.
func (s *state) forgetUnlisted(most int) {
	excess := len(s.seen) - most
	s.forget(func(_ int, one sighting) bool {
		if excess <= 0 || !one.level.none() || s.round.listed[one.id] {
			return false
		}
		excess--
		return true
	})
}
