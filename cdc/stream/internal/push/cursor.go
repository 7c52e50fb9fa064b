package push

import (
	"encoding/binary"
	"encoding/json"
	"time"

	"github.com/weir/weir/cdc/stream/internal/record"
)

const cursorFormat = "push/1"

type digest [12]byte

// receipt is what is remembered of a request. Key is zero if it had none.
type receipt struct {
	Key, Body digest
	// TakenAt is in Unix seconds.
	TakenAt     int64
	Checkpoint  uint64
	FirstOffset int64
	Records     uint32
}

type storedCursor struct {
	Format  string `json:"format"`
	Records int64  `json:"records"`
	Keys    []byte `json:"keys,omitempty"`
}

func (s *session) decode(cursor []byte) error {
	s.byKey = map[digest]*request{}
	if cursor == nil {
		return nil
	}
	var stored storedCursor
	if json.Unmarshal(cursor, &stored) != nil || stored.Format != cursorFormat {
		return record.ForeignCursor("push")
	}
	committed := make(chan struct{})
	close(committed)
	s.records = stored.Records
	for rest := stored.Keys; len(rest) > 0; {
		earlier := &request{committed: committed}
		n, err := binary.Decode(rest, binary.LittleEndian, &earlier.receipt)
		if err != nil {
			return record.ForeignCursor("push")
		}
		s.keyed, s.byKey[earlier.Key], rest = append(s.keyed, earlier), earlier, rest[n:]
	}
	return nil
}

// encode cannot fail: it has only numbers and bytes to write.
func (s *session) encode() []byte {
	receipts := make([]receipt, len(s.keyed))
	for i, r := range s.keyed {
		receipts[i] = r.receipt
	}
	keys, _ := binary.Append(nil, binary.LittleEndian, receipts)
	cursor, _ := json.Marshal(storedCursor{cursorFormat, s.records, keys})
	return cursor
}

// expire forgets the oldest keys, though never one whose request has yet to be answered.
func (s *session) expire(now time.Time) {
	for len(s.keyed) > 0 && s.keyed[0].isCommitted() && (len(s.keyed) > s.config.KeepKeys || now.Sub(time.Unix(s.keyed[0].TakenAt+1, 0)) > s.config.KeepKeysFor) {
		delete(s.byKey, s.keyed[0].Key)
		s.keyed = s.keyed[1:]
	}
}
