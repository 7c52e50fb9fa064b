package stream

import (
	"cmp"

	"github.com/weir/weir/cdc"
)

// Tables returns the names of the tables that a pipeline may fill, in which * and ? stand for what only its records say.
// known are streams that it is known to read, such as those of [Topics].
func Tables(pipeline string, config Config, known ...string) ([]cdc.TableName, error) {
	streams := []string{"*"}
	if config.Kafka != nil {
		streams = config.Kafka.Topics
	} else if config.Poll != nil {
		streams = []string{cmp.Or(config.Poll.Stream, "items")}
	}
	return config.flow(pipeline).Tables(append(known[:len(known):len(known)], streams...), config.Envelope != "")
}
