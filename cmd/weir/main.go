// Weir keeps Apache Iceberg tables equal to MySQL databases.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// The exit codes besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
	exitVerdict = 3
)

// urlPassword finds a password in an argument that an error quotes.
var urlPassword = regexp.MustCompile(`(://[^:/@\s]*:).*@`)

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	tuneCollector()
	stopProfile, err := startCPUProfile()
	if err != nil {
		fmt.Fprintf(a.stderr, "weir: %s\n", printable(err.Error()))
		os.Exit(exitFailure)
	}
	code := a.execute(context.Background(), os.Args[1:])
	stopProfile()
	os.Exit(code)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:              "weir",
		Short:            "Weir keeps Apache Iceberg tables equal to MySQL databases",
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: a.reachBeyondFile,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "weir.yaml", "configuration `file`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print results as JSON")
	root.AddCommand(
		a.checkCommand(),
		a.clusterCommand(),
		a.contractsCommand(),
		a.demoCommand(),
		a.dlqCommand(),
		a.incidentCommand(),
		a.initCommand(),
		a.pipelineCommand(),
		a.reviewCommand(),
		a.runCommand(),
		a.savepointCommand(),
		a.schemaCommand(),
		a.tableCommand(),
		a.versionCommand(),
	)
	root.AddCommand(a.withNodeFlags(a.statusCommand())...)
	return root
}

// execute runs one command line and returns the exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	markFailures(root)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	var failed failure
	if !errors.As(err, &failed) || errors.As(err, new(usageError)) {
		fmt.Fprintf(a.stderr, "weir: %s; see `%s --help`\n", printable(urlPassword.ReplaceAllString(err.Error(), "$1…@")), command.CommandPath())
		return exitUsage
	}
	for _, cause := range causesOf(failed.error) {
		fmt.Fprintf(a.stderr, "weir: %s\n", printable(cause.Error()))
	}
	if errors.As(err, new(verdictError)) {
		return exitVerdict
	}
	return exitFailure
}

// causesOf takes apart errors that were joined, but not one message that wraps several.
func causesOf(err error) (causes []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || !strings.Contains(err.Error(), "\n") {
		return []error{err}
	}
	for _, cause := range joined.Unwrap() {
		causes = append(causes, causesOf(cause)...)
	}
	return causes
}

// usageError is how a command says that its command line is wrong.
type usageError struct{ error }

// verdictError is how a command says that it did its work, and that the answer is no.
type verdictError struct{ error }

// failure is an error from a command's own work. All of cobra's errors are about usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// markFailures wraps the errors of a command and of those below it. A command that only groups
// others gets to refuse an unknown subcommand, where cobra would print help and succeed.
func markFailures(command *cobra.Command) {
	for _, child := range command.Commands() {
		markFailures(child)
	}
	if !command.Runnable() {
		command.Args = refuseUnknownSubcommand
		command.RunE = func(group *cobra.Command, _ []string) error { return group.Help() }
	}
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			if err := run(command, args); err != nil {
				return failure{err}
			}
			return nil
		}
	}
}

func refuseUnknownSubcommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	group.SuggestionsMinimumDistance = 2
	if near := group.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q (the nearest is %q)", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// noArguments is cobra.NoArgs, which calls an argument an unknown command.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q", args[0])
	}
	return nil
}

// oneArgument is cobra.ExactArgs(1), which does not say what is missing.
func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("the %s is missing", what)
		}
		return noArguments(command, args[1:])
	}
}

func pipelineFlag(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "pipeline", "", "look only at the pipeline with this `name`")
}
