package coordinator

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/split"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// checkTasks refuses to split what is not append-only Kafka, as far as the pipeline is loaded.
func (p Pipeline) checkTasks(written strictyaml.Value) error {
	switch {
	case written.Written != nil && p.Tasks < 1 || p.Tasks > split.MaxTasks:
		return written.Refuse(fmt.Sprintf("a pipeline cannot have %d tasks", p.Tasks), fmt.Sprintf("write a number from 1 to %d", split.MaxTasks))
	case p.Tasks <= 1:
		return nil
	case p.kind() == severalKind:
		return written.Refuse("named sources share one task", "remove `tasks`, or give the Kafka source a pipeline of its own")
	case p.kind() != kafkaKind:
		return written.Refuse("only Kafka has partitions for tasks to share, and this source is "+p.kind(), "remove `tasks`; several pipelines spread other work over a cluster")
	}
	for _, rule := range p.Tables {
		if rule.Mode != "" && rule.Mode != "mirror" {
			return written.Refuse(fmt.Sprintf("the tables %q have the mode %s, which takes one task", rule.Match, rule.Mode), "remove `tasks` or the mode")
		}
	}
	if p.Source.Stream.Kafka == nil {
		return nil
	}
	if err := p.Source.Stream.CheckSplit(); err != nil {
		return refuse(written, err)
	}
	return nil
}

func (p Pipeline) writtenRules() string {
	keys, _ := writtenIn(p.spec) // It was made of these.
	text, _ := json.Marshal(keys["tables"])
	return string(text)
}

// checkUnshared refuses a stretch of the journal that lacks the records which other tasks have read.
func (r *record) checkUnshared(ctx context.Context, from, to uint64) error {
	last, err := r.log.At(ctx, to)
	if err != nil || last.Split.SharedUntil < max(from, 1) {
		return err
	}
	return &cdc.Problem{
		Cause:  fmt.Sprintf("up to checkpoint %d several tasks shared the records, and only task 0's are in the journal", last.Split.SharedUntil),
		Remedy: "choose --from and --to within a time in which the pipeline had one task", Permanent: true,
	}
}
