package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
)

const initHelp = `Ask MySQL for its tables or Kafka for its topics, and write a configuration file that copies them.

For MySQL, on a terminal it asks for what the flags leave out. The password comes from the URL, from
$MYSQL_PASSWORD or from a prompt, and the file refers to it as ${MYSQL_PASSWORD}. Kafka's comes from
$KAFKA_PASSWORD.`

const initExamples = `  weir init
  weir init --mysql mysql://weir@db1:3306 --tables 'shop.*'
  weir init --kafka kafka1:9092 --topics 'events.*'`

type initFlags struct {
	url, name string
	tables    []string
	force     bool
	kafka     kafkaFlags
}

type initResult struct {
	File     string          `json:"file"`
	Pipeline string          `json:"pipeline"`
	Tables   []cdc.TableName `json:"tables"`
}

func (a *app) initCommand() *cobra.Command {
	var flags initFlags
	command := &cobra.Command{
		Use:     "init",
		Short:   "Write a configuration file for MySQL or Kafka",
		Long:    initHelp,
		Example: initExamples,
		// cobra.NoArgs would repeat the argument, which is likely a URL with a password.
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("init takes no arguments: give the URL with --mysql, and quote the patterns of --tables")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error { return a.initialise(command.Context(), flags) },
	}
	command.Flags().StringVar(&flags.url, "mysql", "", "the server's `URL`, as in mysql://user@host:3306")
	command.Flags().StringSliceVar(&flags.tables, "tables", nil, "database.table `patterns` to copy (default: every database that the user can see)")
	command.Flags().StringSliceVar(&flags.kafka.brokers, "kafka", nil, "Kafka's `brokers`, as host:port")
	command.Flags().StringSliceVar(&flags.kafka.topics, "topics", nil, "names or `patterns` of the topics to read")
	command.Flags().BoolVar(&flags.kafka.tls, "tls", false, "connect to Kafka over TLS")
	command.Flags().StringVar(&flags.kafka.mechanism, "sasl", "", "Kafka's SASL `mechanism`: plain, scram-sha-256 or scram-sha-512")
	command.Flags().StringVar(&flags.kafka.user, "user", "", "the `name` to log in to Kafka with")
	command.Flags().StringVar(&flags.name, "name", "", "the pipeline's `name` (default: the database's, or kafka)")
	command.Flags().BoolVar(&flags.force, "force", false, "replace the file if it exists")
	return command
}

func (a *app) initialise(ctx context.Context, flags initFlags) error {
	if flags.name != "" && flags.name != pipelineNameFor(flags.name) {
		return usageError{errors.New("--name takes up to 63 lower-case letters, digits, - and _, starting with a letter or digit")}
	}
	if _, err := os.Lstat(a.configPath); err == nil && !flags.force {
		return fileExists(a.configPath)
	}
	if flags.kafka.given() {
		return a.initialiseKafka(ctx, flags, os.Getenv("KAFKA_PASSWORD"))
	}
	login, err := a.askLogin(flags.url)
	if err != nil {
		return err
	}
	patterns := flags.tables
	if len(patterns) == 0 && login.database != "" {
		patterns = []string{allTablesOf(login.database)}
	}
	tables, err := mysql.Discover(ctx, mysql.Config{URL: login.url(), Tables: patterns})
	if err != nil {
		return err
	}
	if len(patterns) == 0 {
		for _, table := range tables {
			patterns = append(patterns, allTablesOf(table.Namespace))
		}
		patterns = slices.Compact(patterns)
	}

	if flags.name == "" {
		if flags.name = "main"; tables[0].Namespace == tables[len(tables)-1].Namespace {
			flags.name = pipelineNameFor(tables[0].Namespace)
		}
	}
	if err := writeConfigFile(a.configPath, configText(flags.name, login.writtenURL(), patterns), flags.force); err != nil {
		return err
	}
	if a.json {
		return a.printJSON(initResult{a.configPath, flags.name, tables})
	}
	return a.sayWhatIsNext(login, patterns, tables)
}

func allTablesOf(database string) string {
	return cdc.TableName{Namespace: database, Name: "*"}.String()
}

func (a *app) sayWhatIsNext(login login, patterns []string, tables []cdc.TableName) error {
	var steps [][]string
	if login.password != "" && os.Getenv(login.variable) != login.password {
		steps = append(steps, []string{"  export " + login.variable + "=...", "# the password, which is not in the file"})
	}
	steps = append(steps,
		[]string{"  " + a.commandLine("check"), "# test the grants and settings"},
		[]string{"  " + a.commandLine("run"), "# copy the tables and keep them equal"},
		[]string{"  " + a.commandLine("table scan "+shellWord(tables[0].String())), "# look at one"})
	_, err := fmt.Fprintf(a.stdout, "Wrote %s, to copy %s (%s).\n\nNext:\n%s",
		printable(a.configPath), english.Plural(len(tables), "table", ""), printable(strings.Join(patterns, ", ")), alignColumns(steps))
	return err
}
