// Package stream is the source for records: those of Kafka's topics, of files, of an API that is polled, or pushed to Weir.
//
// A reader gives records of bytes, a decoder makes changes of them, and those are routed to tables whose
// schemas follow the records. A record that cannot be a row is a dead letter, and stops nothing.
package stream

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/csv"
	"github.com/weir/weir/cdc/stream/internal/envelope"
	"github.com/weir/weir/cdc/stream/internal/flow"
	"github.com/weir/weir/cdc/stream/internal/kafka"
	"github.com/weir/weir/cdc/stream/internal/registry"
)

// The parts of a [Config].
type (
	// Kafka says which topics to read, and how to reach them.
	Kafka = kafka.Config
	// KafkaTLS names the files of a connection over TLS.
	KafkaTLS = kafka.TLS
	// KafkaSASL is a login to Kafka.
	KafkaSASL = kafka.SASL
	// Registry says where the schemas of records are.
	Registry = registry.Config
	// CSV says what cannot be seen from delimited text.
	CSV = csv.Config
	// EnvelopeOptions says what an envelope's messages do not.
	EnvelopeOptions = envelope.Config
	// Stream says what becomes of the records of the topics, files or endpoints that it matches.
	Stream = flow.Stream
)

// Config is a pipeline's `source`, where that is a stream. It has exactly one way in.
type Config struct {
	Kafka *Kafka `yaml:"kafka"`
	Files *Files `yaml:"files"`
	Poll  *Poll  `yaml:"poll"`
	Push  *Push  `yaml:"push"`

	// Format is json, which is the default, avro, protobuf, json-schema, csv or text.
	Format string `yaml:"format"`
	// Envelope is debezium, canal or maxwell, if records are the changes of a database.
	Envelope        string          `yaml:"envelope"`
	EnvelopeOptions EnvelopeOptions `yaml:"envelope_options"`
	// Registry is for avro, protobuf and json-schema.
	Registry *Registry `yaml:"registry"`
	CSV      *CSV      `yaml:"csv"`

	// Streams are tried in order. A stream that none matches goes to a table of its name.
	Streams []Stream `yaml:"streams"`

	buckets Buckets
	inlet   *Inlet
	into    func(cdc.TableName) cdc.TableName
	moves   func(cdc.TableName) []steps.Move
}

func invalid(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}

// Validate reads no file and makes no connection.
func (c Config) Validate() error {
	var ways []interface{ Validate() error }
	if c.Kafka != nil {
		ways = append(ways, c.Kafka)
	}
	if c.Files != nil {
		ways = append(ways, c.Files)
	}
	if c.Poll != nil {
		ways = append(ways, c.Poll)
	}
	if c.Push != nil {
		ways = append(ways, c.Push)
	}
	if len(ways) != 1 {
		return invalid("a stream has exactly one of kafka, files, poll and push", "give each a pipeline of its own")
	}
	if err := ways[0].Validate(); err != nil {
		return err
	}
	if err := c.validateFraming(); err != nil {
		return err
	}
	if err := c.validateFormat(); err != nil {
		return err
	}
	return c.flow("pipeline").Validate()
}

// Paths points at the local paths that are set, so that relative ones can be given their start.
func (c *Config) Paths() (paths []*string) {
	add := func(all ...*string) {
		for _, path := range all {
			if *path != "" {
				paths = append(paths, path)
			}
		}
	}
	if c.Kafka != nil && c.Kafka.TLS != nil {
		add(&c.Kafka.TLS.CA, &c.Kafka.TLS.Cert, &c.Kafka.TLS.Key)
	}
	if c.Kafka != nil && c.Kafka.SASL != nil {
		add(&c.Kafka.SASL.PasswordFile)
	}
	if c.Files != nil && !c.Files.Remote() {
		add(&c.Files.Path)
	}
	if c.Registry != nil {
		add(&c.Registry.CA)
	}
	return paths
}

func (c Config) flow(pipeline string) flow.Config {
	return flow.Config{Pipeline: pipeline, Streams: c.streams(pipeline), Into: c.into, Moves: c.moves}
}
