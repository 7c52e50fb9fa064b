package cdc

import (
	"fmt"
	"time"
)

// Position is a transaction boundary in a source. The zero value is "not started".
type Position struct {
	// ByGTID says that GTIDs, which may be empty, is the point to resume from.
	ByGTID bool   `json:"by_gtid,omitempty"`
	GTIDs  string `json:"gtids,omitempty"`
	// File and Offset have a meaning only on the server whose identity is Server.
	Server string `json:"server,omitempty"`
	File   string `json:"file,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// FileCreated, in Unix seconds, tells File from a later one of its name. It may be 0.
	FileCreated int64 `json:"file_created,omitempty"`
	// Parts has the position of each server or source, by name, where there are several. The
	// other fields then sum them up.
	Parts map[string]Position `json:"parts,omitempty"`
	// Text is what a source of records, or several sources, say of the position. It is for people, and not to resume from.
	Text string `json:"text,omitempty"`
	// Time is when the source committed the last transaction before this point or, if
	// none has been read, a time before which all its transactions lie. It may be zero.
	Time time.Time `json:"time,omitzero"`
}

func (p Position) String() string {
	switch {
	case p.Text != "":
		return p.Text
	case p.ByGTID && p.GTIDs != "":
		return p.GTIDs
	case p.File != "":
		return fmt.Sprintf("%s:%d", p.File, p.Offset)
	}
	return ""
}
