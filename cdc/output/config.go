// Package output turns a table's changes into Kafka's messages, as plain JSON or as Debezium's envelopes. It does no I/O.
package output

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
	"github.com/weir/weir/cdc/stream"
)

const (
	formatJSON     = "json"
	formatDebezium = "debezium"
	// maxTopicBytes is Kafka's limit.
	maxTopicBytes = 249
)

// Config is one of a pipeline's `outputs`.
type Config struct {
	// Name tells it from the pipeline's others. The default is kafka. Under a new name it starts afresh.
	Name  string `yaml:"name"`
	Kafka Kafka  `yaml:"kafka"`
	// Tables and ExcludeTables are patterns of the lake's names. The default is every table.
	Tables        []string `yaml:"tables"`
	ExcludeTables []string `yaml:"exclude_tables"`
	// Topic may hold {$database} and {$table}. The default is both, after Debezium's prefix in that format.
	Topic string `yaml:"topic"`
	// Partitions is for the topics that Weir creates. The default is the broker's.
	Partitions int `yaml:"partitions"`
	// ExistingRows is send, which is the default, or skip. It is about the tables that the pipeline has before the output does.
	ExistingRows string `yaml:"existing_rows"`
	// Format is json, which is the default, or debezium.
	Format   string   `yaml:"format"`
	Debezium Debezium `yaml:"debezium"`
}

// Kafka says how to reach a cluster, as for a source.
type Kafka struct {
	Brokers []string          `yaml:"brokers"`
	TLS     *stream.KafkaTLS  `yaml:"tls"`
	SASL    *stream.KafkaSASL `yaml:"sasl"`
}

// Debezium has those of Debezium's settings that change its messages. The defaults are its own.
type Debezium struct {
	// TopicPrefix is topic.prefix. The default is the pipeline's name.
	TopicPrefix string `yaml:"topic_prefix"`
	// Schemas is the converters' schemas.enable, and Tombstones is tombstones.on.delete.
	Schemas    *bool `yaml:"schemas"`
	Tombstones *bool `yaml:"tombstones"`
	// Decimals is decimal.handling.mode: precise, string or double.
	Decimals string `yaml:"decimals"`
	// BigintUnsigned is bigint.unsigned.handling.mode: long, which wraps around at 2^63, or precise.
	BigintUnsigned string `yaml:"bigint_unsigned"`
}

// Client returns the settings of a client, which names no topic to read.
func (k Kafka) Client() stream.Kafka {
	return stream.Kafka{Brokers: k.Brokers, TLS: k.TLS, SASL: k.SASL}
}

// WithDefaults fills in what depends on the pipeline. All else here takes such a config.
func (c Config) WithDefaults(pipeline string) Config {
	c.Name, c.Format = cmp.Or(c.Name, "kafka"), cmp.Or(c.Format, formatJSON)
	topic := "{$database}.{$table}"
	if c.Format == formatDebezium {
		c.Debezium.TopicPrefix = cmp.Or(c.Debezium.TopicPrefix, pipeline)
		topic = c.Debezium.TopicPrefix + "." + topic
	}
	if c.Topic = cmp.Or(c.Topic, topic); len(c.Tables) == 0 {
		c.Tables = []string{"*.*"}
	}
	return c
}

// SendsExistingRows reports whether a table that is new to the output begins with its rows.
func (c Config) SendsExistingRows() bool { return c.ExistingRows != "skip" }

// UsesDeclared reports whether messages depend on how the source declares the columns.
func (c Config) UsesDeclared() bool { return c.Format == formatDebezium }

var (
	outputName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
	notInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]`)
)

func invalid(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}

// Validate returns the key that is at fault with the fault. It reads no file and makes no connection.
func (c Config) Validate() (key string, _ error) {
	client := c.Kafka.Client()
	client.Topics = []string{"any"}
	if err := client.Validate(); err != nil {
		return "kafka", err
	}
	if _, err := pattern.Compile(c.Tables); err != nil {
		return "tables", err
	}
	if _, err := pattern.Compile(c.ExcludeTables); err != nil {
		return "exclude_tables", err
	}
	switch d, sample := c.Debezium, fill(c.Topic, "d", "t"); {
	case !outputName.MatchString(c.Name):
		return "name", invalid("this cannot be an output's name", "use up to 63 lower-case letters, digits, - and _")
	case c.Format != formatJSON && c.Format != formatDebezium:
		return "format", invalid(fmt.Sprintf("an output cannot have the format %q", c.Format), "write json or debezium")
	case c.Format != formatDebezium && d != Debezium{}:
		return "debezium", invalid("these settings are for Debezium's envelopes", "add `format: debezium`, or remove them")
	case notInTopic.MatchString(d.TopicPrefix):
		return "debezium", invalid("topic_prefix cannot begin a topic's name", "use letters, digits, . _ and -")
	case !slices.Contains([]string{"", "precise", "string", "double"}, d.Decimals):
		return "debezium", invalid(fmt.Sprintf("decimals is %q", d.Decimals), "write precise, string or double")
	case !slices.Contains([]string{"", "long", "precise"}, d.BigintUnsigned):
		return "debezium", invalid(fmt.Sprintf("bigint_unsigned is %q", d.BigintUnsigned), "write long or precise")
	case notInTopic.MatchString(sample) || len(sample) > maxTopicBytes || strings.Trim(sample, ".") == "":
		return "topic", invalid(fmt.Sprintf("%q cannot name a topic", c.Topic), "use letters, digits, . _ and -, with {$database} and {$table}")
	case !slices.Contains([]string{"", "send", "skip"}, c.ExistingRows):
		return "existing_rows", invalid(fmt.Sprintf("existing_rows is %q", c.ExistingRows), "write send or skip")
	case c.Partitions < 0 || c.Partitions > 10_000:
		return "partitions", invalid(fmt.Sprintf("a topic cannot have %d partitions", c.Partitions), "write a number from 1 to 10000")
	}
	return "", nil
}

func fill(template, database, table string) string {
	return strings.NewReplacer("{$database}", database, "{$table}", table).Replace(template)
}

// Routes says which tables go to which topics.
type Routes struct {
	Tables  []string `json:"tables"`
	Exclude []string `json:"exclude,omitempty"`
	Topic   string   `json:"topic"`
}

// Routes returns those of a config.
func (c Config) Routes() Routes { return Routes{c.Tables, c.ExcludeTables, c.Topic} }

// Topics returns a function that gives a table's topic, or "" if it has none. Weir's own tables have none.
func (r Routes) Topics() (func(cdc.TableName) string, error) {
	include, err := pattern.Compile(r.Tables)
	if err != nil {
		return nil, err
	}
	exclude, err := pattern.Compile(r.Exclude)
	return func(table cdc.TableName) string {
		if !include.Match(table) || exclude.Match(table) {
			return ""
		}
		topic := notInTopic.ReplaceAllString(fill(r.Topic, table.Namespace, table.Name), "_")
		return topic[:min(len(topic), maxTopicBytes)]
	}, err
}
