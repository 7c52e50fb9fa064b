package relay

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/lineage"
)

const cursorFormat = 1

// cursor says exactly what has been sent. It holds no row value.
type cursor struct {
	Format int `json:"format"`
	// Log and Since tell the output from an earlier one of its name.
	Log   string `json:"log"`
	Since uint64 `json:"since"`
	// Through is the checkpoint up to which all is sent but for the tables in Behind, and Hash is that checkpoint's.
	Through uint64                  `json:"through"`
	Hash    string                  `json:"hash"`
	Behind  map[cdc.TableName]place `json:"behind,omitempty"`
	Routes  output.Routes           `json:"routes"`
}

// place is how far one table has come.
type place struct {
	// From is the first checkpoint whose change is not wholly sent.
	From uint64 `json:"from"`
	// Whole says why the table's rows are to be sent as they are in the lake, in place of all before From.
	Whole string `json:"whole,omitempty"`
	// Snapshot has those rows, once it is chosen. It has the changes up to the checkpoint Covers.
	Snapshot int64  `json:"snapshot,string,omitempty"`
	Covers   uint64 `json:"covers,omitempty"`
	// Part counts the parts of the next delivery that are sent, and Row the changes of the one after those.
	Part int   `json:"part,omitempty"`
	Row  int64 `json:"row,omitempty"`
	// Marks has the end of each of the topic's partitions before a delivery that replaces the table's rows.
	Marks []int64 `json:"marks,omitempty"`
}

func lost(cause string) error {
	return &cdc.Problem{
		Cause: cause + ", so what has been sent is not known", Permanent: true,
		Remedy: "check that the brokers are the same as before; or give the output a new `name`, which sends its tables again as a whole",
	}
}

// loadCursor returns that of an output which has sent nothing, unless the log says otherwise.
func (s *session) loadCursor(ctx context.Context, logged lineage.Output, stored []byte) (cursor, error) {
	var at cursor
	if stored != nil && (json.Unmarshal(stored, &at) != nil || at.Format != cursorFormat) {
		return at, &cdc.Problem{Cause: "the last record of the topic " + s.broker.cursors + " is no cursor that this release of Weir reads", Remedy: "upgrade Weir, or give the output a new `name`", Permanent: true}
	}
	switch ours := at.Log == s.log.ID() && at.Since == logged.Since; {
	case !ours && logged.Sent == 0:
		return cursor{Format: cursorFormat, Log: s.log.ID(), Since: logged.Since, Through: logged.Since - 1}, nil
	case stored == nil:
		return at, lost("its cursor is gone from the topic " + s.broker.cursors)
	case !ours:
		return at, lost("another lake's pipeline of this name has written to the topic " + s.broker.cursors)
	case at.Through < logged.Sent || at.needs() < logged.Needs:
		return at, lost(fmt.Sprintf("its cursor in the topic %s has gone back", s.broker.cursors))
	case at.Through <= s.log.Head().Number:
		if checkpoint, err := s.log.At(ctx, at.Through); err != nil || checkpoint.Hash == at.Hash {
			return at, err
		}
	}
	return at, lost(fmt.Sprintf("it has sent a checkpoint %d that the log does not have, as after the lake was restored from a backup", at.Through))
}

// needs includes the checkpoint before each that is due, whose schemas tell whether a key has changed.
func (c cursor) needs() uint64 {
	first := c.Through
	for _, behind := range c.Behind {
		first = min(first, behind.From-1)
	}
	return max(first, 1)
}

func (c cursor) snapshots() (ids []int64) {
	for _, behind := range c.Behind {
		if behind.Snapshot != 0 {
			ids = append(ids, behind.Snapshot)
		}
	}
	return ids
}
