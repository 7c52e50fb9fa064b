package lineage

import (
	"encoding/json"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/lake"
)

// Derivation is what a checkpoint has of the stateful steps. The zero value is that of a pipeline without any.
type Derivation struct {
	State lake.StateImage `json:"state,omitzero"`
	// Derives holds, as JSON, the derives that last wrote the state. A later version's take it over at their first cut.
	Derives lake.File `json:"derives,omitzero"`
	// Since is the first checkpoint whose events the derived tables were made of, and Mixed says that other derives made some of their rows.
	Since uint64 `json:"since,omitempty"`
	Mixed bool   `json:"mixed,omitempty"`
	// Outdated lists the lookup tables whose copy in the state is to be taken from the lake again.
	Outdated []cdc.TableName `json:"outdated,omitempty"`
	// Record is that of the checkpoint's cut. Without a cut it has the progress alone, and Cut is false.
	Record stateful.Record `json:"record,omitzero"`
	Cut    bool            `json:"cut,omitempty"`
}

// Unchanged returns the derivation of a next checkpoint that has no cut.
func (d Derivation) Unchanged() Derivation {
	tables := map[cdc.TableName]stateful.Progress{}
	for table, progress := range d.Record.Tables {
		progress.Counts = stateful.Counts{}
		tables[table] = progress
	}
	if d.Record, d.Cut = (stateful.Record{}), false; len(tables) > 0 {
		d.Record.Tables = tables
	}
	return d
}

// Files returns those that it names. A file is named by consecutive checkpoints only.
func (d Derivation) Files() (files []lake.File) {
	for _, run := range d.State.Runs {
		files = append(files, run.File)
	}
	if d.Derives != (lake.File{}) {
		files = append(files, d.Derives)
	}
	return files
}

// ReadDerives returns the derives that last wrote the state.
func (d Derivation) ReadDerives(from *lake.Lake) (derives []stateful.Derive, err error) {
	if d.Derives == (lake.File{}) {
		return nil, nil
	}
	content, err := from.Get(d.Derives)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, &derives); err != nil {
		return nil, fmt.Errorf("reading the derives of the state: %w", err)
	}
	return derives, nil
}
