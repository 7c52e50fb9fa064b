package files

import (
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/weir/weir/cdc/stream/internal/record"
)

const cursorFormat = "files/1"

// ledger says which files have been taken. It is what a cursor holds.
type ledger struct {
	progress
	// recent has the files that were taken last, in that order, and stamps the same by id.
	recent []entry
	stamps map[uint64]uint64
	// earlier has the others, for as long as they are in the folder. None was after Horizon.
	earlier sketch
	// absent are those of recent that the last listing lacked.
	absent map[uint64]bool
}

type entry struct{ ID, Stamp uint64 }

type progress struct {
	Files int64 `json:"files"`
	// Latest is the last in order of all that were taken, and NextHorizon of the first generation of recent.
	Latest      file `json:"latest,omitzero"`
	NextHorizon file `json:"next_horizon,omitzero"`
	Horizon     file `json:"horizon,omitzero"`
	// Open has been taken up to the record of the number Offset, if that is not 0.
	Open   file  `json:"open,omitzero"`
	Offset int64 `json:"offset,omitempty"`
}

type storedLedger struct {
	Format string `json:"format"`
	progress
	Recent  []byte `json:"recent,omitempty"`
	Earlier []byte `json:"earlier,omitempty"`
}

func decodeLedger(cursor []byte) (*ledger, error) {
	l := &ledger{stamps: map[uint64]uint64{}}
	if cursor == nil {
		return l, nil
	}
	var stored storedLedger
	if json.Unmarshal(cursor, &stored) != nil || stored.Format != cursorFormat {
		return nil, record.ForeignCursor("files")
	}
	l.progress, l.recent = stored.progress, make([]entry, len(stored.Recent)/binary.Size(entry{}))
	_, err := binary.Decode(stored.Recent, binary.LittleEndian, l.recent)
	if err == nil && stored.Earlier != nil {
		_, err = binary.Decode(stored.Earlier, binary.LittleEndian, &l.earlier)
	}
	if err != nil {
		return nil, record.ForeignCursor("files")
	}
	for _, e := range l.recent {
		l.stamps[e.ID] = e.Stamp
	}
	return l, nil
}

// encode cannot fail: it has only numbers and bytes to write.
func (l *ledger) encode() []byte {
	stored := storedLedger{Format: cursorFormat, progress: l.progress}
	stored.Recent, _ = binary.Append(nil, binary.LittleEndian, l.recent)
	if l.earlier != (sketch{}) {
		stored.Earlier, _ = binary.Append(nil, binary.LittleEndian, &l.earlier)
	}
	cursor, _ := json.Marshal(stored)
	return cursor
}

func (l *ledger) beforeHorizon(f file) bool {
	return l.Horizon.Path != nil && f.compare(l.Horizon) <= 0
}

// finish notes that a file has been taken, or that its change has been reported.
func (l *ledger) finish(c candidate, generation int) {
	id := c.id()
	l.Open, l.Offset = file{}, 0
	if _, listed := l.stamps[id]; listed {
		// It keeps its place, and so the first generation stays what NextHorizon was noted for.
		l.recent[slices.IndexFunc(l.recent, func(e entry) bool { return e.ID == id })].Stamp, l.stamps[id] = c.stamp(), c.stamp()
		if l.NextHorizon.Path != nil && c.compare(l.NextHorizon) > 0 {
			l.NextHorizon = c.file
		}
		l.advance(c.file)
		return
	}
	if c.changed {
		l.earlier.add(id, -1)
	} else {
		l.Files++
	}
	l.recent, l.stamps[id] = append(l.recent, entry{id, c.stamp()}), c.stamp()
	l.advance(c.file)
	if len(l.recent) >= 2*generation {
		for _, e := range l.recent[:generation] {
			if delete(l.stamps, e.ID); !l.absent[e.ID] {
				l.earlier.add(e.ID, 1)
			}
		}
		l.recent, l.Horizon = slices.Delete(l.recent, 0, generation), l.NextHorizon
	}
	if len(l.recent) == generation {
		l.NextHorizon = l.Latest
	}
}

func (l *ledger) advance(f file) {
	if l.Latest.Path == nil || f.compare(l.Latest) > 0 {
		l.Latest = f
	}
}
