package flow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
)

const formatVersion = 1

// A bookmark's State is this as JSON. Its Progress is one line with just the version, and then the reader's cursor.
type state struct {
	Version   int           `json:"flow_version"`
	Tables    []storedTable `json:"tables,omitempty"`
	Incidents []*incident   `json:"incidents,omitempty"`
	Tableless bool          `json:"tableless,omitempty"`
}

type storedTable struct {
	Name cdc.TableName `json:"name"`
	// Stream is one that goes into it, by which its rule is found.
	Stream string `json:"stream"`
	// RecordKey says that its key's columns come from the records' keys.
	RecordKey bool            `json:"record_key,omitempty"`
	Shape     json.RawMessage `json:"shape"`
	// Withheld has the fields in doubt, as its incident names them.
	Withheld []string `json:"withheld,omitempty"`
}

func encodeProgress(cursor []byte) []byte {
	if len(cursor) == 0 {
		return nil
	}
	return append(fmt.Appendf(nil, "{\"flow_version\":%d}\n", formatVersion), cursor...)
}

// encodeState returns the same slice for as long as nothing changes.
func (r *run) encodeState() []byte {
	for _, t := range r.ordered {
		if t.Table != nil && !bytes.Equal(t.Shape, t.Encode()) {
			t.Shape, r.state = t.Encode(), nil
		}
	}
	if r.state == nil {
		s := state{Version: formatVersion, Incidents: r.incidents, Tableless: r.tableless}
		for _, t := range r.ordered {
			s.Tables = append(s.Tables, t.storedTable)
		}
		r.state, _ = json.Marshal(s) // Strings and numbers always encode.
	}
	return r.state
}

func (s *state) read(encoded []byte) error {
	if len(encoded) == 0 {
		return nil
	}
	if err := json.Unmarshal(encoded, s); s.Version > formatVersion {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("the pipeline's streams are stored in format %d, and this Weir reads format %d", s.Version, formatVersion),
			Remedy: "run the newer Weir that wrote them", Permanent: true,
		}
	} else if err != nil || s.Version < 1 {
		return unreadable(err)
	}
	return nil
}

func unreadable(err error) error {
	return &cdc.Problem{
		Cause:  "the stored state of the pipeline is not that of a source of records",
		Remedy: "give a pipeline with another kind of source another name, or restore the warehouse from a backup", Permanent: true, Err: err,
	}
}

// resume takes up a bookmark under rules that may have changed since, and returns the reader's cursor.
func (s *source) resume(from cdc.Bookmark, sink cdc.Sink) (_ *run, cursor []byte, _ error) {
	var stored state
	header, cursor, _ := bytes.Cut(from.Progress, []byte("\n"))
	if err := errors.Join(stored.read(from.State), new(state).read(header)); err != nil {
		problem, _ := errors.AsType[*cdc.Problem](err)
		return nil, nil, problem
	}
	r := &run{source: s, sink: sink, screen: unscreened{}, latest: from.Position.Time, tableless: stored.Tableless}
	if screen, ok := sink.(cdc.Screen); ok {
		r.screen = screen
	}
	r.tables, r.routes, r.counts = map[cdc.TableName]*table{}, map[routeKey]*route{}, map[*rule]int{}
	for _, kept := range stored.Tables {
		t := &table{storedTable: kept}
		r.tables[t.Name], r.ordered = t, append(r.ordered, t)
		if rule := ruleOf(s.rules, t.Stream); rule.into.fits(t.Name) {
			if err := r.bind(t, rule); err != nil {
				return nil, nil, err
			}
		}
	}
	for _, open := range stored.Incidents {
		if open == nil {
			return nil, nil, unreadable(nil)
		}
		open.lastBad = time.Now()
		r.incidents = append(r.incidents, open)
	}
	r.endMendedIncidents()
	return r, cursor, nil
}

// unscreened stands in for a sink without rules.
type unscreened struct{}

func (unscreened) Screens() bool                          { return false }
func (unscreened) Cover(cdc.TableName, string) cdc.Cover  { return cdc.Shown }
func (unscreened) Misses(cdc.TableName, []string) bool    { return false }
func (unscreened) Digest(string) string                   { return "" }
func (unscreened) Into(table cdc.TableName) cdc.TableName { return table }
