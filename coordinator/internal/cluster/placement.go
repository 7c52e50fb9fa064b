package cluster

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	// idleLoad is what a task costs without any row, in rows a second.
	idleLoad = 1000
	// maxMoves bounds the moves for balance that are under way.
	maxMoves = 4
)

func (t Task) weight() int64 { return idleLoad + t.Load }

// Loads returns the rows a second of each node's tasks.
func (s State) Loads() map[string]int64 {
	loads := map[string]int64{}
	for _, task := range s.Tasks {
		loads[task.Node] += task.Load
	}
	return loads
}

// loads returns each node's weight once the moves under way are done.
func (s State) loads() map[string]int64 {
	loads := map[string]int64{}
	for _, task := range s.Tasks {
		if task.Moving != "" {
			loads[task.Standby] += task.weight()
		} else {
			loads[task.Node] += task.weight()
		}
	}
	return loads
}

func (s State) canRun(id string, task Task) bool {
	node := s.Nodes[id]
	return node.Boot != "" && !node.Down && (!s.Pipelines[task.Pipeline].Private || node.File[task.Pipeline] != "")
}

func (s State) mayTake(id string, task Task) bool {
	return s.canRun(id, task) && !s.Nodes[id].Draining && !slices.Contains(task.FailedOn, id)
}

// candidates returns the nodes that may be given a task, but for one.
func (s State) candidates(task Task, except string) []string {
	return slices.DeleteFunc(sortedKeys(s.Nodes), func(id string) bool { return id == except || !s.mayTake(id, task) })
}

// heirs returns the nodes that may follow a task's owner. One on which it has failed is better than none.
func (s State) heirs(task Task) []string {
	if nodes := s.candidates(task, task.Node); len(nodes) > 0 {
		return nodes
	}
	task.FailedOn = nil
	return s.candidates(task, task.Node)
}

// successor chooses the next owner. A node that drains is better than none.
func (s State) successor(task Task, loads map[string]int64) string {
	nodes := s.heirs(task)
	if slices.Contains(nodes, task.Standby) {
		return task.Standby
	}
	if len(nodes) == 0 {
		nodes = slices.DeleteFunc(sortedKeys(s.Nodes), func(id string) bool { return !s.canRun(id, task) })
	}
	return s.lightest(nodes, func(id string) int64 { return loads[id] })
}

func (s State) lightest(nodes []string, load func(id string) int64) string {
	if len(nodes) == 0 {
		return ""
	}
	return slices.MinFunc(nodes, func(a, b string) int {
		return cmp.Or(cmp.Compare(load(a), load(b)), cmp.Compare(s.Nodes[a].Name, s.Nodes[b].Name))
	})
}

func (s State) heaviestFirst() []Task {
	var tasks []Task
	for _, key := range sortedKeys(s.Tasks) {
		tasks = append(tasks, s.Tasks[key])
	}
	slices.SortStableFunc(tasks, func(a, b Task) int { return cmp.Compare(b.Load, a.Load) })
	return tasks
}

func (t *transition) assign(task Task, node, cause string) {
	if task.Node, task.Epoch, task.Moving = node, 0, ""; task.Standby == node {
		task.Standby, task.Warm = "", false
	}
	if node != "" {
		t.LastAssignment++
		task.Assignment = t.LastAssignment
		t.decide(taskAssigned, task.Key(), node, fmt.Sprintf("assignment %d: %s", task.Assignment, cause))
	}
	t.Tasks[task.Key()] = task
}

// place gives every task an owner and a standby, and moves none but those of nodes that are down or drain.
func (t *transition) place() {
	for _, node := range t.Nodes {
		if node.Boot == "" && !node.Down {
			return // The first founder to report would get everything.
		}
	}
	loads := t.loads()
	for _, task := range t.heaviestFirst() {
		if t.canRun(task.Node, task) {
			continue
		}
		cause := "it had no owner"
		if task.Node != "" {
			cause = "its owner can no longer run it"
		}
		next := t.successor(task, loads)
		loads[next] += task.weight()
		t.assign(task, next, cause)
	}
	t.chooseStandbys()
	for _, task := range t.heaviestFirst() {
		if owner := t.Nodes[task.Node]; owner.Draining && task.Moving == "" && task.Standby != "" {
			t.beginMove(task, task.Standby, owner.Name+" is drained")
		}
	}
}

// chooseStandbys keeps those that there are, and spreads the rest so that no one node inherits all of another's tasks.
func (t *transition) chooseStandbys() {
	type pair struct{ owner, standby string }
	inherited := map[pair]int64{}
	var lacking []Task
	for _, task := range t.heaviestFirst() {
		if t.mayTake(task.Standby, task) || slices.Contains(t.heirs(task), task.Standby) {
			inherited[pair{task.Node, task.Standby}] += task.weight()
			continue
		}
		task.Standby, task.Warm, task.Moving = "", false, ""
		t.Tasks[task.Key()], lacking = task, append(lacking, task)
	}
	loads := t.loads()
	for _, task := range lacking {
		task.Standby = t.lightest(t.heirs(task), func(id string) int64 { return loads[id] + inherited[pair{task.Node, id}] })
		inherited[pair{task.Node, task.Standby}] += task.weight()
		t.Tasks[task.Key()] = task
	}
}

func (t *transition) beginMove(task Task, to, cause string) {
	// A standby that was warm says so again, since it may have fallen behind.
	task.Standby, task.Warm, task.Moving = to, false, cause
	t.Tasks[task.Key()] = task
	t.decide(moveBegan, task.Key(), to, cause)
}

// balance takes new loads, and begins the moves that even them out most.
func (t *transition) balance(measured map[string]int64) {
	moving := 0
	for key, task := range t.Tasks {
		if load, changed := measured[key]; changed {
			task.Load = load
			t.Tasks[key] = task
		}
		if task.Moving != "" {
			moving++
		}
	}
	for ; moving < maxMoves; moving++ {
		task, to := t.bestMove()
		if to == "" {
			return
		}
		t.beginMove(task, to, t.Nodes[task.Node].Name+" has more than its share of the load")
	}
}

// bestMove looks only at nodes a quarter above the mean, and at moves that leave a margin, so that loads which wobble move nothing.
func (s State) bestMove() (best Task, to string) {
	loads, total, nodes := s.loads(), int64(0), int64(0)
	for id, node := range s.Nodes {
		if !node.Down && !node.Draining {
			total, nodes = total+loads[id], nodes+1
		}
	}
	var bestGain int64
	for _, task := range s.heaviestFirst() {
		from, weight := loads[task.Node], task.weight()
		if task.Node == "" || task.Moving != "" || 4*from*nodes <= 5*total {
			continue
		}
		target := s.lightest(s.candidates(task, task.Node), func(id string) int64 { return loads[id] })
		if s.mayTake(task.Standby, task) && loads[task.Standby] == loads[target] {
			target = task.Standby
		}
		gap := from - loads[target]
		if gain := weight * (gap - weight); target != "" && 4*gap >= 5*weight && gain > bestGain {
			best, to, bestGain = task, target, gain
		}
	}
	return best, to
}
