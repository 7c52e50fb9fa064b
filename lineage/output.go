package lineage

import (
	"cmp"
	"maps"
	"slices"
)

// OutputStopped is the incident of an output that cannot send all that is due. Its subject is the output's name.
const OutputStopped IncidentKind = "output_stopped"

// Output is what a checkpoint knows of one of the pipeline's outputs. Its exact place is kept at its
// destination, together with what it has sent, and may be further on.
type Output struct {
	// Since is the first checkpoint that has it.
	Since uint64 `json:"since"`
	// Sent is a checkpoint that it has come to, or 0. Single tables may wait further back.
	Sent uint64 `json:"sent,omitempty"`
	// Needs is the first checkpoint whose files it may yet read, and Snapshots are those of tables that it is reading.
	Needs     uint64  `json:"needs"`
	Snapshots []int64 `json:"snapshots,omitempty"`
	// Stopped says why it cannot send all that is due.
	Stopped Reason `json:"stopped,omitzero"`
}

// Needed returns the first checkpoint whose files a table or an output may yet read, or else this one.
func (c *Checkpoint) Needed() uint64 {
	first := cmp.Or(c.Unpublished, c.Number)
	for _, state := range c.Tables {
		if gate := state.Upstream.Gate; gate > 1 {
			first = min(first, gate-1) // A fix goes on from that one's state.
		}
	}
	for _, output := range c.Outputs {
		first = min(first, output.Needs)
	}
	return first
}

func (f *follower) followOutputs() {
	outputs := f.at.Outputs
	f.resolve(OutputStopped, "the output is no longer stopped", func(i Incident) bool { return outputs[i.Subject].Stopped.Cause == "" })
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if stopped := outputs[name].Stopped; stopped.Cause != "" {
			f.raise(Incident{Kind: OutputStopped, Subject: name, Severity: Critical, Reason: stopped})
		}
	}
}
