package flow

import (
	"bytes"

	"github.com/weir/weir/cdc"
)

// Cursor returns the reader's part of a bookmark, which is nil before the first cut.
func Cursor(of cdc.Bookmark) ([]byte, error) {
	header, cursor, _ := bytes.Cut(of.Progress, []byte("\n"))
	return cursor, new(state).read(header)
}

// WithCursor returns a bookmark from which the reader goes on at another mark.
func WithCursor(from cdc.Bookmark, cursor []byte, position string) cdc.Bookmark {
	from.Progress, from.Position.Text = encodeProgress(cursor), position
	return from
}
