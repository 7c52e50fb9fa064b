package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream"
)

const kafkaTemplate = `      kafka:
        brokers: [%s]
        # names, or patterns in which * and ? are wildcards
        topics: [%s]
        start: earliest    # or latest, or a time
%s      format: json
      # Each topic is appended to a table of its name. To upsert by a key instead:
      # streams: [{match: orders, into: shop.orders, key: [id]}]
`

type kafkaFlags struct {
	brokers, topics []string
	tls             bool
	mechanism, user string
}

func (f kafkaFlags) given() bool {
	return len(f.brokers)+len(f.topics) > 0 || f.tls || f.mechanism+f.user != ""
}

type initKafkaResult struct {
	File     string   `json:"file"`
	Pipeline string   `json:"pipeline"`
	Topics   []string `json:"topics"`
}

func (a *app) initialiseKafka(ctx context.Context, flags initFlags, password string) error {
	given := flags.kafka
	switch {
	case flags.url != "" || len(flags.tables) > 0:
		return usageError{errors.New("a pipeline has one source: give --mysql and --tables, or --kafka and --topics")}
	case len(given.brokers) == 0 || len(given.topics) == 0:
		return usageError{errors.New("give both --kafka and --topics")}
	case (given.mechanism == "") != (given.user == ""):
		return usageError{errors.New("give both --sasl and --user, or neither")}
	case given.user != "" && password == "":
		return &cdc.Problem{Cause: "KAFKA_PASSWORD is not set", Remedy: "export the user's password in it"}
	}
	config, security := stream.Kafka{Brokers: given.brokers, Topics: given.topics}, ""
	if given.tls {
		config.TLS, security = &stream.KafkaTLS{}, "        tls: {}            # or {ca: ca.pem, cert: client.pem, key: client.key}\n"
	}
	if given.user != "" {
		config.SASL = &stream.KafkaSASL{Mechanism: given.mechanism, User: given.user, Password: password}
		security += fmt.Sprintf("        sasl: {mechanism: %s, user: %s, password: \"${KAFKA_PASSWORD}\"}\n", quoteAll(given.mechanism), quoteAll(given.user))
	}
	topics, err := stream.Topics(ctx, config)
	if err != nil {
		return err
	}
	if len(topics) == 0 {
		return &cdc.Problem{Cause: "no topic matches " + strings.Join(given.topics, ", "), Remedy: "check --topics, and that the user may describe them"}
	}
	if flags.name == "" {
		flags.name = "kafka"
	}
	text := fmt.Sprintf(configHead, flags.name) + fmt.Sprintf(kafkaTemplate, quoteAll(given.brokers...), quoteAll(given.topics...), security)
	if err := writeConfigFile(a.configPath, text, flags.force); err != nil {
		return err
	}
	if a.json {
		return a.printJSON(initKafkaResult{a.configPath, flags.name, topics})
	}
	_, err = fmt.Fprintf(a.stdout, "Wrote %s, to read %s as JSON.\n\nNext:\n%s", printable(a.configPath), english.Plural(len(topics), "topic", ""), alignColumns([][]string{
		{"  " + a.commandLine("check"), "# test the login and the topics"},
		{"  " + a.commandLine("run"), "# fill the tables"},
		{"  " + a.commandLine("table list"), "# see them"},
	}))
	return err
}

// quoteAll relies on Go's escapes in double quotes being YAML's too.
func quoteAll(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
	}
	return strings.Join(quoted, ", ")
}
