package lineage

import (
	"context"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// OpenCluster reads the head of weir.cluster_<name>, which may not exist yet. Its checkpoints
// have only the decisions of that cluster: its leaders, its nodes, and who runs what.
func OpenCluster(ctx context.Context, in *lake.Lake, name string) (*Log, error) {
	return open(ctx, in, cdc.TableName{Namespace: Namespace, Name: "cluster_" + name})
}
