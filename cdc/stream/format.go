package stream

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc/stream/internal/avro"
	"github.com/weir/weir/cdc/stream/internal/csv"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/envelope"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/jsonschema"
	"github.com/weir/weir/cdc/stream/internal/protobuf"
	"github.com/weir/weir/cdc/stream/internal/registry"
	"github.com/weir/weir/cdc/stream/internal/text"
)

func (c Config) format() string { return cmp.Or(c.Format, "json") }
func (c Config) csv() CSV       { return *cmp.Or(c.CSV, &CSV{}) }

func (c Config) validateFormat() error {
	format := c.format()
	registered := slices.Contains([]string{"avro", "protobuf", "json-schema"}, format)
	switch {
	case !registered && !slices.Contains([]string{"json", "csv", "text"}, format):
		return invalid(fmt.Sprintf("the format %q is unknown", format), "write json, avro, protobuf, json-schema, csv or text")
	case registered && c.Registry == nil:
		return invalid("the format "+format+" needs a schema registry", "add `registry: {url: https://registry:8081}`")
	case !registered && c.Registry != nil:
		return invalid("the format "+format+" uses no schema registry", "set format to avro, protobuf or json-schema, or remove registry")
	case format != "csv" && c.CSV != nil:
		return invalid("there are settings for csv, and the format is "+format, "add `format: csv`, or remove them")
	case c.Envelope != "" && (format == "csv" || format == "text"):
		return invalid("the format "+format+" cannot hold an envelope", "remove one of the two")
	case c.Envelope == "" && c.EnvelopeOptions != EnvelopeOptions{}:
		return invalid("there are envelope_options, but no envelope", "add one, or remove them")
	}
	if c.Envelope != "" {
		if _, err := envelope.NewDecoder(c.Envelope, c.EnvelopeOptions, nil); err != nil {
			return err
		}
	}
	if registered {
		return c.Registry.Validate()
	}
	return new(c.csv()).Validate()
}

func (c Config) decoder() (decoder doc.Decoder, err error) {
	inAvro, inProtobuf, inJSON := avro.Format(c.Envelope != ""), protobuf.Format(), jsonschema.Format()
	switch c.format() {
	case "avro":
		decoder, err = registry.NewDecoder(*c.Registry, inAvro, inProtobuf, inJSON)
	case "protobuf":
		decoder, err = registry.NewDecoder(*c.Registry, inProtobuf, inAvro, inJSON)
	case "json-schema":
		decoder, err = registry.NewDecoder(*c.Registry, inJSON, inAvro, inProtobuf)
	case "csv":
		decoder = csv.NewDecoder(c.csv())
	case "text":
		decoder = text.NewDecoder()
	default:
		decoder = jsondoc.NewDecoder()
	}
	if err != nil || c.Envelope == "" {
		return decoder, err
	}
	return envelope.NewDecoder(c.Envelope, c.EnvelopeOptions, decoder)
}
