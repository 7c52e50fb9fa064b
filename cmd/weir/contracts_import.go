package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

const maxContractBytes = 16 << 20

const importHelp = `Turn a contract in the Open Data Contract Standard 3.0 or 3.1 into a table rule.

It prints an entry for a pipeline's "tables". Add it to the file, and run "weir pipeline apply".
Each promise of the contract that Weir cannot check is listed on standard error, with its line.
No configuration is needed, and nothing is changed. FILE may be - for standard input.`

const importExamples = `  weir contracts import orders.odcs.yaml --table shop.orders
  weir contracts import orders.odcs.yaml --table shop.orders --action quarantine --strict`

// importedContract is a table rule, with what was left out of it.
type importedContract struct {
	Match    string               `json:"match"     yaml:"match"`
	Contract contracts.Config     `json:"contract"  yaml:"contract"`
	Omitted  []contracts.Omission `json:"omissions" yaml:"-"`
}

func (a *app) contractsImportCommand() *cobra.Command {
	var name, action string
	var strict bool
	command := &cobra.Command{
		Use:     "import FILE",
		Short:   "Turn an ODCS contract into a table rule",
		Long:    importHelp,
		Example: importExamples,
		Args:    oneArgument("contract file"),
		RunE: func(_ *cobra.Command, args []string) error {
			table, err := cdc.ParseTableName(name)
			if err != nil {
				return usageError{fmt.Errorf("--table takes the lake's name of the table: %w", err)}
			}
			if probe := (contracts.Config{Rules: []contracts.Rule{{Required: "any", Action: contracts.Action(action)}}}); probe.Validate() != nil {
				return usageError{fmt.Errorf("--action takes warn, quarantine or hold, and not %q", action)}
			}
			document, err := a.readContractFile(args[0])
			if err != nil {
				return err
			}
			imported := importedContract{Match: table.String()}
			if imported.Contract, imported.Omitted, err = contracts.ImportODCS(document, table); err != nil {
				return err
			}
			for i, rule := range imported.Contract.Rules {
				if rule.Action == "" && (rule.Freshness == nil || action != string(contracts.Quarantine)) {
					imported.Contract.Rules[i].Action = contracts.Action(action)
				}
			}
			return a.printImported(args[0], imported, strict)
		},
	}
	flags := command.Flags()
	flags.StringVar(&name, "table", "", "the `table` of the lake that the contract is for")
	flags.StringVar(&action, "action", "", "give this `action` to the rules that have none; the default is warn")
	flags.BoolVar(&strict, "strict", false, "fail if a promise about the rows is left out")
	return command
}

func (a *app) readContractFile(path string) ([]byte, error) {
	from := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, &cdc.Problem{Cause: err.Error(), Remedy: "give the path of a contract in YAML or JSON", Permanent: true, Err: err}
		}
		defer file.Close()
		from = file
	}
	document, err := io.ReadAll(io.LimitReader(from, maxContractBytes+1))
	if len(document) > maxContractBytes {
		err = fmt.Errorf("%s is larger than %d MiB", path, maxContractBytes>>20)
	}
	if err != nil {
		return nil, &cdc.Problem{Cause: err.Error(), Remedy: "give one contract in YAML or JSON", Permanent: true, Err: err}
	}
	return document, nil
}

func (a *app) printImported(path string, imported importedContract, strict bool) error {
	var broken int64
	for _, omission := range imported.Omitted {
		if omission.Promise {
			broken++
			fmt.Fprintln(a.stderr, printable(fmt.Sprintf("%s:%d: %s is not checked: %s", path, omission.Line, omission.Path, omission.Reason)))
		}
	}
	if strict && broken > 0 {
		return &cdc.Problem{Cause: "Weir cannot check " + counted(broken, "promise") + " of the contract", Remedy: "take them out, or import it without --strict", Permanent: true}
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode([]importedContract{imported}); err != nil {
		return err
	}
	imported.Omitted = append([]contracts.Omission{}, imported.Omitted...)
	// The pipeline's file would take this for a variable.
	return a.print(imported, strings.ReplaceAll(text.String(), "${", "$${"))
}
