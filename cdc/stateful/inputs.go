package stateful

import (
	"encoding/json"
	"strconv"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/codec"
	"github.com/weir/weir/cdc/stateful/internal/window"
)

// InputsColumn is the column of a derived table that holds each row's [Inputs], as JSON.
const InputsColumn = cdc.ReservedPrefix + "inputs"

// Inputs is what a derived row was made of.
type Inputs struct {
	Version int `json:"v"`
	// Events has the positions of events of Table, in order of time, and MoreEvents counts the later ones.
	Table      cdc.TableName `json:"table"`
	Events     []string      `json:"events"`
	MoreEvents int64         `json:"more_events,omitempty"`
	// EndedBy is the position of the event that ended a session's match.
	EndedBy string `json:"ended_by,omitempty"`
	// Rows are those that the events were joined to, and MoreRows counts the joins to others.
	Rows     []InputRow `json:"rows,omitempty"`
	MoreRows int64      `json:"more_rows,omitempty"`
}

// InputRow is one version of a row of a lookup table.
type InputRow struct {
	Table cdc.TableName `json:"table"`
	// Position is that of the change or the read that made the version.
	Position string `json:"position"`
	// Key is an object with the columns of the row's key.
	Key json.RawMessage `json:"key"`
}

// The rest writes [Inputs] by hand, since there is one for every row.

func (r *run) beginInputs(to []byte) []byte {
	return append(codec.AppendQuoted(append(to, `{"v":1,"table":`...), r.from.String()), `,"events":[`...)
}

func appendRows(to []byte, rows []string) []byte {
	if len(rows) == 0 {
		return to
	}
	to = append(to, `,"rows":[`...)
	for _, row := range rows {
		to = append(append(to, row...), ',')
	}
	to[len(to)-1] = ']'
	return to
}

func appendMore(to []byte, key string, more int64) []byte {
	if more == 0 {
		return to
	}
	return strconv.AppendInt(append(to, key...), more, 10)
}

func (r *run) appendWindowInputs(to []byte, result *window.Result) []byte {
	to = r.beginInputs(to)
	for positions := (codec.Reader{Rest: result.Positions}); len(positions.Rest) > 0; {
		to = append(codec.AppendQuoted(to, positions.Bytes()), ',')
	}
	to[len(to)-1] = ']'
	if to = appendMore(to, `,"more_events":`, result.MoreEvents); result.ClosedBy == window.ByMatch {
		to = codec.AppendQuoted(append(to, `,"ended_by":`...), result.EndedBy)
	}
	return append(appendMore(appendRows(to, result.Rows), `,"more_rows":`, result.MoreRows), '}')
}

func (f *frame) appendJoined(to []string, row int) []string {
	for _, names := range f.joined {
		if names[row] != "" {
			to = append(to, names[row])
		}
	}
	return to
}
