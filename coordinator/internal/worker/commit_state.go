package worker

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// stageState stores what has changed since the head, and refers to the rest.
func (c *committer) stageState(next *lineage.Checkpoint, bookmark cdc.Bookmark, incidents lineage.Incidents, baselines []byte) (err error) {
	head := c.log.Head()
	schemas, err1 := encodeIf(c.tables.schemasChanged, c.tables.schemas)
	inputs, err2 := encodeIf(c.tables.inputsChanged && len(c.tables.inputs) > 0, c.tables.inputs)
	register, err3 := encodeIf(c.registerChanged, c.register)
	troubled := !incidents.Equal(c.incidents)
	troubles, err4 := encodeIf(troubled, incidents)
	details, err5 := encodeIf(c.tables.detailsChanged && len(c.tables.details) > 0, c.tables.details)
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	for _, part := range []struct {
		name    string
		file    *lake.File
		before  lake.File
		changed bool
		content []byte
	}{
		{"register", &next.Register, head.Register, c.registerChanged, register},
		{"incidents", &next.Incidents, head.Incidents, troubled, troubles},
		{"reviews", &next.Reviews, head.Reviews, c.tables.detailsChanged, details},
		{"baselines", &next.Baselines, head.Baselines, baselines != nil, baselines},
		{"inputs", &next.InputSchemas, head.InputSchemas, c.tables.inputsChanged, inputs},
		{"steps", &next.StepsState, head.StepsState, !bytes.Equal(bookmark.Steps, c.bookmark.Steps), bookmark.Steps},
		{"schemas", &next.Schemas, head.Schemas, c.tables.schemasChanged, schemas},
		{"source", &next.SourceState, head.SourceState, !bytes.Equal(bookmark.State, c.bookmark.State), bookmark.State},
		{"progress", &next.SourceProgress, head.SourceProgress, !bytes.Equal(bookmark.Progress, c.bookmark.Progress), bookmark.Progress},
	} {
		if !part.changed {
			*part.file = part.before
		} else if *part.file == (lake.File{}) && len(part.content) > 0 {
			file, err := c.worker.Lake.Put(c.worker.stagedPath("state", c.owner.Epoch, next.Number)+"."+part.name+".json", part.content)
			if err != nil {
				return err
			}
			*part.file = file
		}
	}
	return nil
}

func encodeIf(changed bool, value any) ([]byte, error) {
	if !changed {
		return nil, nil
	}
	return json.Marshal(value)
}
