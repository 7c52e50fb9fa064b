package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const sentFormat = 1

// sentPipeline is stored for each pipeline that is in no file, so that a cluster which has lost its disks finds it again.
type sentPipeline struct {
	Format int `json:"format"`
	cluster.Definition
}

// homeFolder is the cluster's in the warehouse. A node that is alone goes by its file, since others may share the lake.
func (c *Config) homeFolder() string {
	if c.clustered() {
		return path.Join(lineage.Namespace, "clusters", c.Cluster.Name)
	}
	return path.Join(lineage.Namespace, "nodes", c.fileID())
}

func (c *Config) sentPath(name string) string {
	return path.Join(c.homeFolder(), "pipelines", name+".json")
}

func (c *Config) sentPipelines(warehouse *lake.Lake) (all []cluster.Definition, err error) {
	paths, err := warehouse.List(path.Join(c.homeFolder(), "pipelines"))
	for _, file := range paths {
		name, _ := strings.CutSuffix(path.Base(file), ".json")
		if !pipelineName.MatchString(name) {
			continue
		}
		content, err := warehouse.Read(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		var stored sentPipeline
		if json.Unmarshal(content, &stored) != nil || stored.Format != sentFormat || stored.Name != name || stored.SentBy == "" {
			return nil, &cdc.Problem{Cause: fmt.Sprintf("%s in the warehouse is damaged, or from a newer Weir", file), Remedy: "upgrade Weir, or delete the file and apply the pipeline again", Permanent: true}
		}
		all = append(all, stored.Definition)
	}
	return all, err
}

// declare has a worker begin a pipeline that was sent to the API, or take up one that was removed.
func (n *node) declare(ctx context.Context, name string, spec json.RawMessage, by string) error {
	definition := cluster.Definition{Name: name, Version: versionOf(spec), Spec: string(spec), SentBy: cmp.Or(by, "the API")}
	content, err := json.Marshal(sentPipeline{sentFormat, definition})
	if err != nil {
		return err
	}
	if err := n.lake.Post(n.config.sentPath(name), content); err != nil {
		return err
	}
	return n.submit(ctx, cluster.Event{By: by, Declared: &definition})
}

// withdraw has the cluster forget a pipeline whose log has its removal, or that has never run.
func (n *node) withdraw(ctx context.Context, name, by string) error {
	if err := n.lake.Remove(lake.File{Path: n.config.sentPath(name)}); err != nil {
		return err
	}
	return n.submit(ctx, cluster.Event{By: by, Removed: &cluster.Removed{Pipeline: name}})
}

// offerFile leaves an order for each pipeline that this node's file has changed, for whichever node owns it.
func (n *node) offerFile(ctx context.Context) error {
	if !n.config.clustered() {
		return nil
	}
	for _, pipeline := range n.config.Pipelines {
		err := n.despiteOutages(ctx, func() error { return n.offerPipeline(ctx, pipeline) })
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			n.options.Logger.ErrorContext(ctx, "the file's version is not applied, and the running one goes on", "pipeline", pipeline.Name, "problem", err)
		}
	}
	return nil
}

func (n *node) offerPipeline(ctx context.Context, pipeline Pipeline) error {
	log, err := lineage.Open(ctx, n.lake, pipeline.Name)
	if err != nil {
		return err
	}
	register, err := log.Register()
	order := mailbox.Order{Version: versionOf(pipeline.spec), Spec: string(pipeline.spec), File: n.config.fileID(), IfChanged: true}
	if err != nil || register.Files[order.File] == order.Version {
		return err
	}
	if head := log.Head(); head.Number > 0 && head.Version != order.Version && register.FileChanged(order.File, order.Version) {
		if err := n.config.checkAtStart(ctx, n.lake, pipeline, head); err != nil {
			return err
		}
	}
	if _, err = mailbox.Open(n.lake, pipeline.Name).Place(cdc.Apply, "node "+n.config.Cluster.Node+" started with a changed file", order); err != nil {
		return err
	}
	if head := log.Head(); head.Pause == nil || !head.Pause.Removed {
		return nil
	}
	// Its worker may have looked for orders, and ended, before this one was there.
	return n.submit(ctx, cluster.Event{Declared: &cluster.Definition{Name: pipeline.Name, Version: order.Version, Spec: order.Spec, Private: pipeline.private()}})
}

// private reports whether a pipeline needs something that its spec lacks: a secret that is written out, or this machine's files.
func (p Pipeline) private() bool {
	for stored, written := range p.secrets.addresses {
		if stored != written {
			return true
		}
	}
	files := p.Source.Stream.Files
	return slices.ContainsFunc(secretKeys(), func(key string) bool { return holdsSecret(p.secrets.values[key]) }) ||
		len(p.Source.MySQL.BinlogFiles) > 0 || files != nil && !files.Remote()
}
