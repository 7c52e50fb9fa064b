package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
)

// State and Progress each begin with a header, which is one line of JSON. The
// rest is the inner source's. Progress is empty if it has nothing to say.
const formatVersion = 1

type header struct {
	Version  int             `json:"rules_version"`
	Tables   json.RawMessage `json:"tables"`
	Sequence int64           `json:"sequence"`
}

// envelope remembers the last State, which is large and seldom changes.
type envelope struct {
	tables, inner, state []byte
}

func (e *envelope) wrap(inner cdc.Bookmark, tables []byte, sequence int64) cdc.Bookmark {
	if !bytes.Equal(tables, e.tables) || !bytes.Equal(inner.State, e.inner) {
		e.state = slices.Concat(fmt.Appendf(nil, `{"rules_version":%d,"tables":`, formatVersion), tables, []byte("}\n"), inner.State)
	}
	e.tables, e.inner = tables, inner.State
	outer := cdc.Bookmark{Position: inner.Position, State: e.state}
	if sequence != 0 || len(inner.Progress) > 0 {
		outer.Progress = append(fmt.Appendf(nil, "{\"rules_version\":%d,\"sequence\":%d}\n", formatVersion, sequence), inner.Progress...)
	}
	return outer
}

func unwrap(outer cdc.Bookmark) (inner cdc.Bookmark, tables []byte, sequence int64, err error) {
	inner.Position = outer.Position
	var state, progress header
	if inner.State, err = state.read(outer.State); err == nil {
		inner.Progress, err = progress.read(outer.Progress)
	}
	return inner, state.Tables, progress.Sequence, err
}

func (h *header) read(data []byte) (rest []byte, err error) {
	if len(data) == 0 {
		return nil, nil
	}
	line, rest, found := bytes.Cut(data, []byte("\n"))
	if !found {
		return nil, unreadable(errors.New("it has no header"))
	}
	if err := json.Unmarshal(line, h); err != nil || h.Version < 1 {
		return nil, unreadable(err)
	}
	if h.Version > formatVersion {
		return nil, &cdc.Problem{
			Cause:     fmt.Sprintf("the pipeline's table rules are stored in format %d, and this Weir reads format %d", h.Version, formatVersion),
			Remedy:    "run the newer Weir that wrote them",
			Permanent: true,
		}
	}
	if len(rest) == 0 {
		return nil, nil
	}
	return rest, nil
}

func unreadable(err error) error {
	return &cdc.Problem{
		Cause:     "the stored state of the pipeline's table rules cannot be read",
		Remedy:    "restore the warehouse from a backup, or start afresh under another pipeline name",
		Permanent: true,
		Err:       err,
	}
}
