package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
)

// identity is who a data directory makes a node.
type identity struct {
	Node string `json:"node"`
	// Named is the cluster's name, and empty for a node that is alone.
	Named string `json:"named,omitempty"`
	// Cluster is the id of the one cluster that the node may ever be in. It is empty until it has found that.
	Cluster  string   `json:"cluster,omitempty"`
	Lake     string   `json:"lake,omitempty"`
	Succeeds []string `json:"succeeds,omitempty"`
}

func (m *Member) who() identity {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.identity
}

func (m *Member) changeIdentity(change func(*identity)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := m.identity
	if change(&next); next.Cluster == m.identity.Cluster && next.Lake == m.identity.Lake {
		return nil
	}
	if err := storeIdentity(m.store, next); err != nil {
		return storageProblem(m.folder, err)
	}
	m.identity = next
	return nil
}

// enter binds the node to a cluster, and reports false if it is bound to another.
func (m *Member) enter(cluster string) (entered bool, err error) {
	err = m.changeIdentity(func(id *identity) {
		if id.Cluster == "" {
			id.Cluster = cluster
		}
		entered = id.Cluster == cluster
	})
	return entered && err == nil, err
}

// Recover makes a node that is stopped the one voter of a new cluster, which succeeds its own and those that lost
// names. Nothing of the old state is kept, since files and the lake have all that matters. It refuses while a peer has a leader.
func Recover(ctx context.Context, options Options, lost []string) error {
	lock, err := lockDataDir(options.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	m := &Member{options: options, folder: filepath.Join(options.DataDir, "raft")}
	if _ = withoutPanic(m.openStore); m.store != nil { // A damaged one is as good as none.
		_ = m.store.Close()
	}
	m.network = newNetwork(m)
	defer m.network.transport.CloseIdleConnections()
	peers, _ := m.askPeers(ctx)
	lost = slices.Concat(lost, m.identity.Succeeds, []string{m.identity.Cluster})
	for _, peer := range peers {
		if peer.Named != options.Cluster {
			continue
		}
		if lost = append(lost, peer.Cluster); peer.Led {
			return &cdc.Problem{
				Cause:  fmt.Sprintf("node %s has a leader, so the cluster needs no recovery", peer.Name),
				Remedy: "start this node, with an empty data_dir if that is damaged; if the other voters were lost just now, try again in a few seconds", Permanent: true,
			}
		}
	}
	slices.Sort(lost)
	lost = slices.DeleteFunc(slices.Compact(lost), func(id string) bool { return id == "" })
	if err = discard(m.folder); err == nil {
		err = create(m.folder, identity{Node: uuid.NewString(), Named: options.Cluster, Cluster: uuid.NewString(), Succeeds: lost}, options.Advertise)
	}
	if err != nil {
		return storageProblem(m.folder, err)
	}
	return nil
}
