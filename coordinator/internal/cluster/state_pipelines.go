package cluster

import (
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
)

// maxTasks bounds those of one pipeline, whatever its owner reports.
const maxTasks = 1024

// takeUpFile goes only by what has changed in a node's file, so that an old one does not bring a removed pipeline back.
func (t *transition) takeUpFile(before map[string]string, started Started) {
	for _, definition := range started.File {
		if before[definition.Name] != definition.Version {
			t.declare(definition)
		}
		if pipeline, known := t.Pipelines[definition.Name]; known {
			pipeline.Private = definition.Private
			t.Pipelines[definition.Name] = pipeline
		}
	}
	for _, definition := range started.Sent {
		if _, known := t.Pipelines[definition.Name]; !known {
			t.declare(definition)
		}
	}
	for _, name := range sortedKeys(before) {
		inFile := func(id string) bool { return t.Nodes[id].File[name] != "" }
		switch pipeline, known := t.Pipelines[name]; {
		case !known || slices.ContainsFunc(sortedKeys(t.Nodes), inFile):
		case pipeline.SentBy == "":
			t.removePipeline(name, "no node's file has it any more")
		default:
			pipeline.Private = false // Or no node could ever be given it.
			t.Pipelines[name] = pipeline
		}
	}
}

func (t *transition) declare(definition Definition) {
	pipeline, known := t.Pipelines[definition.Name]
	switch {
	case !known:
		t.Pipelines[definition.Name], t.Tasks[definition.Name] = Pipeline{Definition: definition}, Task{Pipeline: definition.Name}
		t.decide(pipelineDeclared, definition.Name, "", "it is made known with version "+definition.Version)
	case pipeline.Spec != "":
		t.Pipelines[definition.Name] = Pipeline{Definition: definition} // It may never have run, for a fault that this mends.
	}
	// An owner that is about to report a removal from before this must not be believed.
	if task := t.Tasks[definition.Name]; known && t.event.Declared != nil && task.Node != "" {
		t.assign(task, task.Node, "it was made known again")
	}
}

func (t *transition) remove(removed Removed) {
	if task, known := t.Tasks[removed.Pipeline]; known && (removed.Assignment == 0 || removed.Assignment == task.Assignment) {
		t.removePipeline(removed.Pipeline, "its log has its removal")
	}
}

func (t *transition) removePipeline(name, cause string) {
	t.rescale(name, 0)
	delete(t.Pipelines, name)
	t.decide(pipelineRemoved, name, "", cause)
}

// TasksOf returns how many tasks a pipeline has.
func (s State) TasksOf(pipeline string) (count int) {
	for ; ; count++ {
		if _, there := s.Tasks[Task{Pipeline: pipeline, Number: count}.Key()]; !there {
			return count
		}
	}
}

func (t *transition) rescale(pipeline string, count int) {
	had := t.TasksOf(pipeline)
	for number := min(had, count); number < max(had, count); number++ {
		if task := (Task{Pipeline: pipeline, Number: number}); number < count {
			t.Tasks[task.Key()] = task
		} else {
			delete(t.Tasks, task.Key())
		}
	}
}

// Shows reports whether an observation would change nothing.
func (s State) Shows(observed Observed) bool {
	task, known := s.Tasks[observed.Task]
	if !known || task.Assignment != observed.Assignment {
		return true
	}
	pipeline := s.Pipelines[task.Pipeline]
	return task.Epoch == observed.Epoch && (task.Number > 0 || pipeline.Spec == "" && pipeline.Version == observed.Version && pipeline.Paused == observed.Paused &&
		(observed.Tasks <= 0 || min(observed.Tasks, maxTasks) == s.TasksOf(task.Pipeline)))
}

func (t *transition) observe(observed Observed) {
	if t.Shows(observed) {
		return
	}
	task := t.Tasks[observed.Task]
	if task.Epoch != observed.Epoch {
		task.Epoch = observed.Epoch
		t.Tasks[observed.Task] = task
		t.decide(cdc.TookOver, observed.Task, task.Node, fmt.Sprintf("assignment %d began epoch %d", task.Assignment, task.Epoch))
	}
	if task.Number > 0 {
		return
	}
	pipeline := t.Pipelines[task.Pipeline]
	if pipeline.Version != observed.Version {
		task.FailedOn = nil
		t.Tasks[observed.Task] = task
		t.decide(cdc.VersionApplied, observed.Task, task.Node, "it runs version "+observed.Version)
	}
	if observed.Paused && !pipeline.Paused {
		t.decide(cdc.PipelinePaused, observed.Task, task.Node, "its log has a pause")
	} else if pipeline.Paused && !observed.Paused {
		t.decide(cdc.PipelineResumed, observed.Task, task.Node, "its pause has ended")
	}
	pipeline.Version, pipeline.Paused, pipeline.Spec, pipeline.Message = observed.Version, observed.Paused, "", ""
	t.Pipelines[task.Pipeline] = pipeline
	if count := min(observed.Tasks, maxTasks); count > 0 && count != t.TasksOf(task.Pipeline) {
		t.rescale(task.Pipeline, count)
		t.decide(pipelineRescaled, observed.Task, "", fmt.Sprintf("its number of tasks is %d", count))
	}
}

func (t *transition) noteWarm(warmed Warmed) {
	if task := t.Tasks[warmed.Task]; task.Standby != "" && task.Standby == warmed.Node {
		task.Warm = true
		t.Tasks[warmed.Task] = task
	}
}

func (t *transition) release(released Released) {
	task := t.Tasks[released.Task]
	switch {
	case task.Node == "" || task.Assignment != released.Assignment:
	case task.Releasing():
		t.assign(task, task.Standby, task.Moving)
	case released.Failed:
		owner := task.Node
		if task.FailedOn = append(slices.Clone(task.FailedOn), owner); len(t.candidates(task, owner)) == 0 {
			task.FailedOn = nil // Each has had its turn.
		}
		t.assign(task, t.successor(task, t.loads()), "it failed on "+t.Nodes[owner].Name)
	default:
		t.assign(task, task.Node, "its worker has ended")
	}
}
