package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/cluster"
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
	return c.aloneFolder()
}

func (c *Config) aloneFolder() string { return path.Join(lineage.Namespace, "nodes", c.fileID()) }

func sentPath(home, name string) string { return path.Join(home, "pipelines", name+".json") }

// bringAlong gives the cluster the pipelines that were sent to this file's node while that was alone.
func (c *Config) bringAlong(warehouse *lake.Lake) error {
	sent, err := sentPipelines(warehouse, c.aloneFolder())
	for _, definition := range sent {
		if err := c.storeSent(warehouse, definition); err != nil {
			return err
		}
		if err := warehouse.Remove(lake.File{Path: sentPath(c.aloneFolder(), definition.Name)}); err != nil {
			return err
		}
	}
	return err
}

func (c *Config) storeSent(warehouse *lake.Lake, definition cluster.Definition) error {
	content, err := json.Marshal(sentPipeline{sentFormat, definition})
	if err != nil {
		return err
	}
	return warehouse.Post(sentPath(c.homeFolder(), definition.Name), content)
}

func (c *Config) forgetSent(warehouse *lake.Lake, name string) error {
	return warehouse.Remove(lake.File{Path: sentPath(c.homeFolder(), name)})
}

func sentPipelines(warehouse *lake.Lake, home string) (all []cluster.Definition, err error) {
	paths, err := warehouse.List(path.Join(home, "pipelines"))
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
func (n *node) declare(ctx context.Context, name string, spec json.RawMessage, by, message string) error {
	definition := cluster.Definition{Name: name, Version: versionOf(spec), Spec: string(spec), SentBy: cmp.Or(by, "the API"), Message: message}
	if err := n.config.storeSent(n.lake, definition); err != nil {
		return err
	}
	return n.submit(ctx, cluster.Event{By: by, Declared: &definition})
}

// withdraw has the cluster forget a pipeline whose log has its removal, or that has never run.
func (n *node) withdraw(ctx context.Context, name, by string) error {
	if err := n.config.forgetSent(n.lake, name); err != nil {
		return err
	}
	if err := n.submit(ctx, cluster.Event{By: by, Removed: &cluster.Removed{Pipeline: name}}); err != nil {
		return err
	}
	// An apply may have come in between, and it is the log that counts.
	log, err := lineage.Open(ctx, n.lake, name)
	if err != nil || !isAlive(log.Head()) {
		return err
	}
	spec, err := n.lake.Get(log.Head().Spec)
	if err != nil {
		return err
	}
	return n.declare(ctx, name, spec, by, "")
}

func isAlive(head *lineage.Checkpoint) bool { return head.Number > 0 && !isRemoved(head) }
