package sources

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// A bookmark's State and Progress are each a header, which is one line of JSON, and
// then the sources' own in the order of their names. Their positions are its Parts.
const format = 1

type header struct {
	Format  int                  `json:"sources_format"`
	Bytes   map[string]int       `json:"bytes"`
	Sources map[string]*standing `json:"sources,omitempty"`
}

// standing is where a source is, and what it fills.
type standing struct {
	Stream bool `json:"stream,omitempty"`
	// Tables has, by its own name for each, the name after the rules.
	Tables   map[cdc.TableName]cdc.TableName `json:"tables"`
	bookmark cdc.Bookmark
}

func (s *standing) has(table cdc.TableName) bool {
	_, has := s.Tables[table]
	return has
}

func (s *standing) fills(into cdc.TableName) bool {
	for _, filled := range s.Tables {
		if filled == into {
			return true
		}
	}
	return false
}

func (s *standing) sorted() []cdc.TableName {
	return slices.SortedFunc(maps.Keys(s.Tables), cdc.TableName.Compare)
}

func unpack(from cdc.Bookmark) (map[string]*standing, error) {
	var state, progress header
	states, ok := state.read(from.State)
	progresses, alsoOK := progress.read(from.Progress)
	standings := map[string]*standing{}
	for name, s := range state.Sources {
		if ok = ok && s != nil && s.Tables != nil; ok {
			s.bookmark, standings[name] = cdc.Bookmark{Position: from.Position.Parts[name], State: states[name], Progress: progresses[name]}, s
		}
	}
	switch newest := max(state.Format, progress.Format); {
	case newest > format:
		return nil, &cdc.Problem{Cause: fmt.Sprintf("the pipeline's sources are stored in format %d, and this Weir reads format %d", newest, format), Remedy: "run the newer Weir that wrote them", Permanent: true}
	case !ok || !alsoOK:
		return nil, &cdc.Problem{
			Cause:  "the stored state of the pipeline is not that of named sources",
			Remedy: "keep `source` if it was started with that, or restore the warehouse from a backup", Permanent: true,
		}
	}
	return standings, nil
}

func (h *header) read(encoded []byte) (own map[string][]byte, ok bool) {
	if len(encoded) == 0 {
		return nil, true
	}
	line, rest, _ := bytes.Cut(encoded, []byte("\n"))
	if json.Unmarshal(line, h) != nil || h.Format != format {
		return nil, false
	}
	own = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(h.Bytes)) {
		size := h.Bytes[name]
		if size <= 0 || size > len(rest) {
			return nil, false
		}
		own[name], rest = rest[:size:size], rest[size:]
	}
	return own, len(rest) == 0
}

func (h header) write(own map[string][]byte) ([]byte, error) {
	h.Format, h.Bytes = format, map[string]int{}
	for name, content := range own {
		h.Bytes[name] = len(content)
	}
	encoded, err := json.Marshal(h)
	encoded = append(encoded, '\n')
	for _, name := range slices.Sorted(maps.Keys(own)) {
		encoded = append(encoded, own[name]...)
	}
	return encoded, err
}

// packed remembers the last State, which is large and seldom changes.
type packed struct {
	state  []byte
	states map[string][]byte
}

func (last *packed) pack(standings map[string]*standing) (b cdc.Bookmark, err error) {
	states, progresses := map[string][]byte{}, map[string][]byte{}
	for name, s := range standings {
		if len(s.bookmark.State) > 0 {
			states[name] = s.bookmark.State
		}
		if len(s.bookmark.Progress) > 0 {
			progresses[name] = s.bookmark.Progress
		}
	}
	if last.state == nil || !maps.EqualFunc(states, last.states, bytes.Equal) {
		if last.state, err = (header{Sources: standings}).write(states); err != nil {
			return b, err
		}
	}
	last.states, b.Position, b.State = states, positionOf(standings), last.state
	if len(progresses) > 0 {
		b.Progress, err = header{}.write(progresses)
	}
	return b, err
}

// positionOf has the databases' GTIDs and files, and the time of the source that is furthest behind.
func positionOf(standings map[string]*standing) cdc.Position {
	all, byGTID := cdc.Position{Parts: map[string]cdc.Position{}}, true
	var sets, files, texts []string
	for _, name := range slices.Sorted(maps.Keys(standings)) {
		own := standings[name].bookmark.Position
		if all.Parts[name] = own; own.String() != "" {
			texts = append(texts, name+": "+own.String())
		}
		if !standings[name].Stream {
			files, all.Offset, byGTID = append(files, name+"/"+own.File), all.Offset+own.Offset, byGTID && own.ByGTID
		}
		if own.GTIDs != "" {
			sets = append(sets, own.GTIDs)
		}
		if all.Time.IsZero() || !own.Time.IsZero() && own.Time.Before(all.Time) {
			all.Time = own.Time
		}
	}
	all.ByGTID = byGTID && len(files) > 0
	all.GTIDs, all.File, all.Text = strings.Join(sets, ","), strings.Join(files, "+"), strings.Join(texts, "; ")
	return all
}

// Edit returns a bookmark with a change to that of one source.
func Edit(outer cdc.Bookmark, name string, change func(own cdc.Bookmark) (cdc.Bookmark, error)) (cdc.Bookmark, error) {
	standings, err := unpack(outer)
	if err != nil {
		return outer, err
	}
	s := standings[name]
	if s == nil {
		return outer, &cdc.Problem{Cause: fmt.Sprintf("source %s has not been read yet", name), Remedy: "run the pipeline first", Permanent: true}
	}
	if s.bookmark, err = change(s.bookmark); err != nil {
		return outer, err
	}
	return new(packed).pack(standings)
}

// Owner returns the name and the bookmark of the source that fills a table, which is named as after the rules. The name is empty if none does.
func Owner(outer cdc.Bookmark, table cdc.TableName) (name string, own cdc.Bookmark, err error) {
	standings, err := unpack(outer)
	for name, s := range standings {
		if s.fills(table) {
			return name, s.bookmark, nil
		}
	}
	return "", own, err
}
