package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// CheckPeers asks the peers who they are, and changes nothing. One that does not answer may not have been started yet.
func CheckPeers(ctx context.Context, options Options) cdc.Finding {
	m := &Member{options: options}
	m.network = newNetwork(m)
	defer m.network.transport.CloseIdleConnections()
	peers, trouble := m.askPeers(ctx)
	finding := func(verdict cdc.Verdict, detail, remedy string) cdc.Finding {
		return cdc.Finding{Check: "peers", Verdict: verdict, Detail: detail, Remedy: remedy}
	}
	var names []string
	for _, peer := range slices.DeleteFunc(peers, func(h hello) bool { return h.Address == options.Advertise }) {
		// Only a node that has opened the lake can tell whether it is the same.
		if fault := unlike(hello{identity: identity{Named: options.Cluster, Lake: peer.Lake}, Voters: options.Voters}, peer); fault != nil {
			return finding(cdc.Failed, fault.Cause, fault.Remedy)
		}
		if peer.Name == options.Name {
			return finding(cdc.Failed, fmt.Sprintf("the node at %s is also named %s", peer.Address, peer.Name), "give each node its own cluster.node")
		}
		names = append(names, peer.Name)
	}
	switch founded := slices.ContainsFunc(peers, func(h hello) bool { return h.Cluster != "" }); {
	case trouble != "":
		return finding(cdc.Warned, "not all answer: "+trouble, "if they run, check cluster.peers, the firewall, and that all have certificates of one CA")
	case !founded && len(names)+1 < options.Voters:
		return finding(cdc.Warned, fmt.Sprintf("a cluster is founded by %d voters, and this node knows of %d", options.Voters, len(names)+1),
			"list them all in cluster.peers, or use `weir cluster join --via` if there is a cluster")
	case len(names) == 0:
		return finding(cdc.Passed, "none is needed", "")
	}
	return finding(cdc.Passed, "reached "+strings.Join(names, ", "), "")
}
