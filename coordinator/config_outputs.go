package coordinator

import (
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

const maxOutputs = 16

// settleOutputs leaves them out where the source is, since only a run needs them.
func (l loader) settleOutputs(pipeline *Pipeline, written strictyaml.Value) (err error) {
	outputs := written.Field("outputs")
	switch {
	case len(pipeline.Outputs) > 0 && pipeline.Tasks > 1:
		return written.Field("tasks").Refuse("an output needs all the changes in one task's log", "remove `tasks` or `outputs`")
	case len(pipeline.Outputs) > maxOutputs:
		return outputs.Refuse(fmt.Sprintf("a pipeline cannot have more than %d outputs", maxOutputs), "give one output several tables, with {$table} in its topic")
	case !l.withSources:
		pipeline.Outputs = nil
	}
	for i, config := range pipeline.Outputs {
		config = config.WithDefaults(pipeline.Name)
		if key, err := config.Validate(); err != nil {
			return refuse(outputs.Item(i).Field(key), err)
		}
		if slices.ContainsFunc(pipeline.Outputs[:i], func(other output.Config) bool { return other.Name == config.Name }) {
			return outputs.Item(i).Field("name").Refuse("another output is also named "+config.Name, "give each its own `name`")
		}
		for _, path := range (&stream.Config{Kafka: new(config.Kafka.Client())}).Paths() {
			if *path, err = absolutePath(l.folder, *path); err != nil {
				return refuse(outputs.Item(i).Field("kafka"), err)
			}
		}
		pipeline.Outputs[i] = config
	}
	return nil
}

// checkOutputSecrets keeps them out of the spec. An output has no place in a file by which another version could borrow one.
func checkOutputSecrets(pipeline strictyaml.Value) error {
	for i := range outputsIn(pipeline.Written) {
		if password := pipeline.Field("outputs").Item(i).Field("kafka").Field("sasl").Field("password"); holdsSecret(password.Written) {
			return password.Refuse("an output's password is written out", "write `password: ${KAFKA_PASSWORD}`, or name a password_file")
		}
	}
	return nil
}

func outputsIn(pipeline any) []any {
	holder, key := holderOf(pipeline, "outputs")
	outputs, _ := holder[key].([]any)
	return outputs
}

// outputUses ties each value of an output to the brokers that come to see it, and to the tables that they are sent.
func outputUses(pipeline any) (all []use) {
	for _, written := range outputsIn(pipeline) {
		sentTo := valuesAt(written, "kafka.brokers", "kafka.tls", "kafka.sasl.mechanism", "tables", "exclude_tables")
		eachText("outputs", written, func(path, text string) { all = append(all, use{path, text, sentTo}) })
	}
	return all
}

// checkOutputUse keeps a caller of the API from having a source's rows sent to brokers of its own.
func checkOutputUse(u use) error {
	if u.path != "outputs.kafka.brokers" || onlyReferences.MatchString(u.text) {
		return nil
	}
	return &cdc.Problem{
		Cause:  "an output's brokers are written out, and a pipeline that is sent to a node can send rows only where the node offers",
		Remedy: `write brokers: ["${KAFKA_BROKERS}"] and list that variable under offer.variables, or put the output in every node's file`, Permanent: true,
	}
}
