package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

const (
	maxNodes      = 1000
	maxDepartures = 1000
)

// Refusal returns why an event would change nothing, for those that somebody waits for.
func (s State) Refusal(event Event) error {
	refuse := func(remedy, cause string, arguments ...any) error {
		return &cdc.Problem{Cause: fmt.Sprintf(cause, arguments...), Remedy: remedy, Permanent: true}
	}
	if started := event.Started; started != nil {
		for _, id := range sortedKeys(s.Nodes) {
			if node := s.Nodes[id]; id != started.Node && node.Name == started.Name && node.Address != started.Address && !node.Down {
				return refuse("give each node its own cluster.node", "the node at %s is also named %s", node.Address, node.Name)
			}
		}
		if _, known := s.Nodes[started.Node]; !known && len(s.Nodes) >= maxNodes {
			return refuse("remove those that are down with `weir cluster leave`", "the cluster has %d nodes, which is the limit", maxNodes)
		}
	}
	if steered := event.Steered; steered != nil {
		node, known := s.Nodes[steered.Node]
		switch {
		case !known:
			return refuse("`weir cluster status` lists them", "there is no such node")
		case steered.Leave && node.Votes && !s.keepsQuorumWithout(steered.Node):
			return refuse("start the voters that are down, or have those leave first", "without %s, too few voters would be up", node.Name)
		}
		for _, task := range s.OwnedBy(steered.Node) {
			if (steered.Drain || steered.Leave) && len(s.heirs(task)) == 0 {
				return refuse("add a node that can run it, or end another's drain with `weir cluster join`", "no other node can take %s from %s", task.Key(), node.Name)
			}
		}
	}
	return nil
}

func (s State) keepsQuorumWithout(leaving string) bool {
	voters, up := 0, 0
	for id, node := range s.Nodes {
		if id != leaving && node.Votes && !node.Leaving {
			if voters++; !node.Down {
				up++
			}
		}
	}
	return 2*up > voters
}

func (t *transition) found(founded Founded) {
	if t.ID != "" {
		return
	}
	t.ID, t.Succeeds, t.Alone = founded.ID, founded.Succeeds, founded.Alone
	for id, address := range founded.Founders {
		t.Nodes[id] = Node{Name: address, Address: address, MayVote: true, Votes: true}
	}
	cause := fmt.Sprintf("cluster %s begins with %d voters", t.ID, len(founded.Founders))
	if len(t.Succeeds) > 0 {
		cause += ", in place of " + strings.Join(t.Succeeds, ", ")
	}
	t.decide(clusterFounded, "", "", cause)
}

func (t *transition) noteVoters(voters []string) {
	var names []string
	for id, node := range t.Nodes {
		if node.Votes = slices.Contains(voters, id); node.Votes {
			names = append(names, node.Name)
		}
		t.Nodes[id] = node
	}
	slices.Sort(names)
	t.decide(votersChanged, "", "", "the voters are "+strings.Join(names, ", "))
}

func (t *transition) start(started Started) {
	node := t.Nodes[started.Node]
	if _, gone := t.departure(started.Node); gone || node.Boot == started.Boot || t.Refusal(t.event) != nil {
		return
	}
	for _, id := range sortedKeys(t.Nodes) {
		if old := t.Nodes[id]; id != started.Node && (old.Address == started.Address || old.Name == started.Name) {
			node.File, node.Draining = old.File, old.Draining && !old.Leaving
			t.removeNode(Departure{Node: id, Replaced: true}, "a node with a new data_dir has taken its place")
		}
	}
	before := node.File
	node.Name, node.Address, node.Boot, node.MayVote = started.Name, started.Address, started.Boot, started.MayVote
	node.Down, node.Stopped, node.File = false, false, map[string]string{}
	for _, definition := range started.File {
		node.File[definition.Name] = definition.Version
	}
	t.Nodes[started.Node] = node
	t.decide(nodeStarted, "", started.Node, "it is at "+node.Address)
	t.takeUpFile(before, started)
	for _, key := range sortedKeys(t.Tasks) {
		task := t.Tasks[key]
		task.FailedOn = slices.DeleteFunc(slices.Clone(task.FailedOn), func(id string) bool { return id == started.Node })
		task.Warm = task.Warm && task.Standby != started.Node
		if t.Tasks[key] = task; task.Node == started.Node {
			t.assign(task, started.Node, "its node has started again")
		}
	}
}

func (t *transition) markDown(process Process, stopped bool) {
	node, known := t.Nodes[process.Node]
	if !known || node.Boot != process.Boot {
		return
	}
	if cause := "it has gone silent"; !node.Down {
		if stopped {
			cause = "it has stopped"
		}
		t.decide(nodeDown, "", process.Node, cause)
	}
	node.Down, node.Stopped = true, node.Stopped || stopped
	t.Nodes[process.Node] = node
}

func (t *transition) markUp(process Process) {
	if node := t.Nodes[process.Node]; node.Down && node.Boot == process.Boot && !node.Stopped {
		node.Down = false
		t.Nodes[process.Node] = node
		t.decide(nodeUp, "", process.Node, "it is heard again")
	}
}

func (t *transition) steer(steered Steered) {
	node := t.Nodes[steered.Node]
	draining := steered.Drain || steered.Leave
	if t.Refusal(t.event) != nil || node.Draining == draining && node.Leaving == steered.Leave {
		return
	}
	node.Draining, node.Leaving = draining, steered.Leave
	t.Nodes[steered.Node] = node
	switch {
	case steered.Leave:
		t.decide(nodeSteered, "", steered.Node, "it is to hand its tasks over and leave")
	case steered.Drain:
		t.decide(nodeSteered, "", steered.Node, "it is to hand its tasks over")
	default:
		t.decide(nodeSteered, "", steered.Node, "it takes tasks again")
		for _, task := range t.OwnedBy(steered.Node) {
			task.Moving = ""
			t.Tasks[task.Key()] = task
		}
	}
}

func (t *transition) removeNode(departure Departure, cause string) {
	t.decide(nodeRemoved, "", departure.Node, cause)
	delete(t.Nodes, departure.Node)
	t.Gone = append(t.Gone[max(len(t.Gone)+1-maxDepartures, 0):], departure)
}
