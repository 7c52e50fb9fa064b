package merge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

const format = 1

// standing is where a part is, and which tables it has told the sink of, sorted.
type standing struct {
	bookmark cdc.Bookmark
	tables   []cdc.TableName
}

// stored is the form of both a bookmark's state and its progress.
type stored struct {
	Format int                        `json:"merge_format"`
	Parts  map[string]json.RawMessage `json:"parts"`
	Tables map[string][]cdc.TableName `json:"tables,omitempty"`
}

func unpack(from cdc.Bookmark) (map[string]standing, error) {
	if len(from.Position.Parts) == 0 && len(from.State) > 0 {
		return nil, &cdc.Problem{
			Cause:  "the pipeline was started without `servers`, which would give its tables other names",
			Remedy: "keep its one source, or start a pipeline of another name", Permanent: true,
		}
	}
	state, progress := stored{Format: format}, stored{Format: format}
	for content, into := range map[*[]byte]*stored{&from.State: &state, &from.Progress: &progress} {
		if len(*content) == 0 {
			continue
		}
		if err := json.Unmarshal(*content, into); err != nil || into.Format != format {
			return nil, &cdc.Problem{
				Cause:  fmt.Sprintf("the state of the source's servers is not in format %d, which this release of Weir reads", format),
				Remedy: "upgrade Weir", Permanent: true, Err: err,
			}
		}
	}
	parts := map[string]standing{}
	for name, position := range from.Position.Parts {
		parts[name] = standing{cdc.Bookmark{Position: position, State: state.Parts[name], Progress: progress.Parts[name]}, state.Tables[name]}
	}
	return parts, nil
}

// Split returns the bookmark of each part.
func Split(from cdc.Bookmark) (map[string]cdc.Bookmark, error) {
	parts, err := unpack(from)
	bookmarks := map[string]cdc.Bookmark{}
	for name, part := range parts {
		bookmarks[name] = part.bookmark
	}
	return bookmarks, err
}

// packed remembers the last state, which is large and seldom changes.
type packed struct {
	state []byte
	inner [][]byte
}

func (last *packed) pack(parts []*part) (b cdc.Bookmark, err error) {
	state := stored{format, map[string]json.RawMessage{}, map[string][]cdc.TableName{}}
	progress := stored{Format: format, Parts: map[string]json.RawMessage{}}
	var inner [][]byte
	for _, p := range parts {
		state.Parts[p.Name], state.Tables[p.Name], inner = p.Last.Bookmark.State, p.tables, append(inner, p.Last.Bookmark.State)
		if len(p.Last.Bookmark.Progress) > 0 {
			progress.Parts[p.Name] = p.Last.Bookmark.Progress
		}
	}
	if last.state == nil || !slices.EqualFunc(inner, last.inner, bytes.Equal) {
		if last.state, err = json.Marshal(state); err != nil {
			return b, err
		}
	}
	last.inner, b.Position, b.State = inner, positionOf(parts), last.state
	if len(progress.Parts) > 0 {
		b.Progress, err = json.Marshal(progress)
	}
	return b, err
}

// positionOf has all parts' GTIDs and files, and the time of the one that is furthest behind.
func positionOf(parts []*part) cdc.Position {
	all := cdc.Position{ByGTID: true, Parts: map[string]cdc.Position{}}
	var sets, files []string
	for _, p := range parts {
		own := p.Last.Bookmark.Position
		all.Parts[p.Name], all.ByGTID = own, all.ByGTID && own.ByGTID
		files, all.Offset = append(files, p.Name+"/"+own.File), all.Offset+own.Offset
		if own.GTIDs != "" {
			sets = append(sets, own.GTIDs)
		}
		if all.Time.IsZero() || !own.Time.IsZero() && own.Time.Before(all.Time) {
			all.Time = own.Time
		}
	}
	all.GTIDs, all.File = strings.Join(sets, ","), strings.Join(files, "+")
	return all
}
