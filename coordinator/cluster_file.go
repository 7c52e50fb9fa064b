package coordinator

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// offerFile brings the cluster and the logs into line with the file of a node that has just joined.
func (n *node) offerFile(ctx context.Context) error {
	for _, pipeline := range n.config.Pipelines {
		err := n.despiteOutages(ctx, func() error {
			if err := n.revive(ctx, pipeline); err != nil || !n.config.clustered() {
				return err // The worker of a node that is alone takes the file up itself.
			}
			return n.offerPipeline(ctx, pipeline)
		})
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			n.options.Logger.ErrorContext(ctx, "the file's version is not applied, and the running one goes on", "pipeline", pipeline.Name, "problem", err)
		}
	}
	return nil
}

// revive makes a pipeline known again that was removed, and then applied while no node was there to be told.
func (n *node) revive(ctx context.Context, pipeline Pipeline) error {
	if _, known := n.view().Pipelines[pipeline.Name]; known {
		return nil
	}
	log, err := lineage.Open(ctx, n.lake, pipeline.Name)
	if err != nil || !isAlive(log.Head()) {
		return err
	}
	return n.submit(ctx, cluster.Event{Declared: new(pipeline.definition())})
}

// offerPipeline leaves an order for whichever node owns a pipeline, if the log does not know this file's version of it.
func (n *node) offerPipeline(ctx context.Context, pipeline Pipeline) error {
	log, err := lineage.Open(ctx, n.lake, pipeline.Name)
	if err != nil {
		return err
	}
	register, err := log.Register()
	if err != nil {
		return err
	}
	head, order := log.Head(), mailbox.Order{Version: versionOf(pipeline.spec), Spec: string(pipeline.spec), File: n.config.fileID(), IfChanged: true}
	if differs := head.Number > 0 && head.Version != order.Version; differs && register.FileLeads(order.File, order.Version) {
		if err := n.config.checkAtStart(ctx, n.lake, pipeline, head); err != nil {
			return err
		}
	} else if differs && !isRemoved(head) {
		n.options.Logger.WarnContext(ctx, "a later version than the file's goes on; `weir pipeline diff` shows how they differ", "pipeline", pipeline.Name, "file", order.Version, "version", head.Version)
	}
	if register.Files[order.File].ID == order.Version {
		return nil
	}
	if _, err = mailbox.Open(n.lake, pipeline.Name).Place(cdc.Apply, "node "+n.config.Cluster.Node+" started with a changed file", order); err != nil || !isRemoved(head) {
		return err
	}
	// Its worker may have looked for orders, and ended, before this one was there.
	return n.submit(ctx, cluster.Event{Declared: new(pipeline.definition())})
}

func (p Pipeline) definition() cluster.Definition {
	return cluster.Definition{Name: p.Name, Version: versionOf(p.spec), Spec: string(p.spec), Private: p.private()}
}

// private reports whether a pipeline needs something that its spec lacks: a secret that is written out, or this machine's files.
func (p Pipeline) private() bool {
	for stored, written := range p.secrets.addresses {
		if stored != written {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(p.secrets.values)), holdsSecret) || slices.ContainsFunc(p.parts(), func(part Pipeline) bool {
		files := part.Source.Stream.Files
		return len(part.Source.MySQL.BinlogFiles) > 0 || files != nil && !files.Remote()
	})
}
