package coordinator

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/lineage"
)

// versionToBegin returns the file's for a node that is alone, whose worker then takes that file up. Any other
// builds the log's version before it takes over, so that one which cannot run it fences nobody.
func (n *node) versionToBegin(ctx context.Context, t *task, first cluster.Definition) (version Pipeline, file string, err error) {
	own, inFile := n.config.own(t.name)
	if inFile && !n.config.clustered() {
		return own, n.config.fileID(), nil
	}
	spec, sent, fileLeads := json.RawMessage(first.Spec), first.SentBy != "", false
	read := func() error {
		log, err := lineage.Open(ctx, n.lake, t.name)
		if err != nil || log.Head().Number == 0 {
			return err
		}
		register, err := log.Register()
		if err == nil {
			running, _ := register.At(log.Head().Number)
			sent, fileLeads = running.Sent, inFile && register.FileLeads(n.config.fileID(), versionOf(own.spec))
			spec, err = n.lake.Get(log.Head().Spec)
		}
		return err
	}
	if err := n.despiteOutages(ctx, func() error {
		err := read()
		if err != nil {
			t.outage.Store(new(err.Error()))
		}
		return err
	}); err != nil {
		return version, "", err
	}
	if len(spec) == 0 && inFile {
		return own, "", nil // The log was dropped.
	} else if len(spec) == 0 {
		return version, "", &cdc.Problem{Cause: "its log is gone, and this node's file does not have it", Remedy: "apply it again", Permanent: true}
	}
	if version, err = n.config.versionOf(t.name, spec, sent); err != nil && fileLeads && t.assigned.Number == 0 {
		// A variable may have been renamed on every node, and then no worker would be left to apply the file.
		return own, n.config.fileID(), nil
	}
	return version, "", err
}
