package cdc

import "encoding/json"

const notesVersion = 1

// Notes is what a replay has to know of a dead letter beside its record. It holds no row value.
type Notes struct {
	// Columns has the id of each column in the record of a step's letter.
	Columns map[string]int `json:"columns,omitempty"`
	// Hashed names the fields of a record that hold hashes.
	Hashed []string `json:"hashed,omitempty"`
	// Marks are digests that stand for rows. A row with an outcome has those of a delete which no table's
	// journal has, and a letter that is shown to [Letters.Admit] those of the deletes that would remove its row.
	Marks []string `json:"marks,omitempty"`
	// Source names the one that made the letter, in a pipeline with named sources.
	Source string `json:"source,omitempty"`
}

// EncodedNotes is [Notes] as JSON, or empty.
type EncodedNotes string

type storedNotes struct {
	Version int `json:"version"`
	Notes
}

// Encode is empty if there is nothing to note.
func (n Notes) Encode() EncodedNotes {
	if len(n.Columns)+len(n.Hashed)+len(n.Marks)+len(n.Source) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(storedNotes{notesVersion, n}) // Strings and numbers always encode.
	return EncodedNotes(encoded)
}

// Read returns no notes for those of an unknown format.
func (e EncodedNotes) Read() Notes {
	var stored storedNotes
	if e == "" || json.Unmarshal([]byte(e), &stored) != nil || stored.Version != notesVersion {
		return Notes{}
	}
	return stored.Notes
}
