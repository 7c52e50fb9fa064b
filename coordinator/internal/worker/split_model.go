package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// modelName changes with all that a guest copies. Only a change of its start is worth the end of a session.
func modelName(head *lineage.Checkpoint) string {
	return fmt.Sprintf("%s%.12s %.12s", modelStart(head), head.SourceState.SHA256, head.StepsState.SHA256)
}

func modelStart(head *lineage.Checkpoint) string {
	return fmt.Sprintf("%s %.12s ", head.Version, head.Schemas.SHA256)
}

// newModel returns the lead's head if that is a model, and not the one that has been copied.
func (c *committer) newModel() *lineage.Checkpoint {
	if lead := c.crew.logs[0]; lead != nil && lead.Head().Split.Model && modelName(lead.Head()) != c.crew.Copied {
		return lead.Head()
	}
	return nil
}

// model is what a guest copies of one of the lead's checkpoints.
type model struct {
	version      lineage.Version
	schemas      map[cdc.TableName]*cdc.Schema
	state, steps []byte
}

func (c *committer) readModel(head *lineage.Checkpoint) (m model, _ error) {
	lead := c.crew.logs[0]
	register, err := lead.Register()
	var errs [3]error
	m.version, _ = register.At(head.Number)
	m.schemas, errs[0] = lineage.NewJournal(lead).Schemas(head)
	m.state, errs[1] = c.load(head.SourceState)
	m.steps, errs[2] = c.load(head.StepsState)
	return m, errors.Join(err, errors.Join(errs[:]...))
}

// copyModel takes on the lead's version and tables.
func (c *committer) copyModel(ctx context.Context, head *lineage.Checkpoint, m model) error {
	logic, err := c.logicOf(ctx, m.version)
	if err != nil {
		return err
	}
	if c.stopUpkeep != nil {
		c.stopUpkeep()
		defer func() { c.stopUpkeep = c.upkeep.start(ctx) }()
	}
	c.switchTo(logic)
	letters := c.tables.schemas[c.tables.uncollected]
	c.version, c.tables.schemas, c.tables.schemasChanged = m.version, map[cdc.TableName]*cdc.Schema{}, true
	maps.Copy(c.tables.schemas, m.schemas)
	if delete(c.tables.schemas, lineage.DeadLetterTable(c.worker.pipeline)); letters != nil {
		c.tables.schemas[c.tables.uncollected] = letters
	}
	c.decide(cdc.Decision{Kind: cdc.ModelCopied, Cause: fmt.Sprintf("it works by version %s and the schemas of checkpoint %d of task 0", m.version.ID, head.Number)})
	return nil
}
