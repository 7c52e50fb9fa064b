package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

const scanHelp = `Print the rows of a table, in no particular order. No node needs to be running.

A filter is like SQL's WHERE: = != < <= > >=, IN and IS NULL, joined with AND, OR, NOT and
parentheses. Text and times go in 'quotes', bytes are written 0xCAFE, and an odd column name
goes in backticks. Text is compared exactly, whatever its collation in MySQL.

Decimals keep every digit, and are strings in JSON. Times with a zone are in UTC. Bytes are hex,
or base64 in JSON. In CSV a null is an empty cell and empty text is "", and text that a
spreadsheet would run as a formula gets a leading ' unless --exact is given.

Structs and maps are objects in JSON, and lists are arrays. The other formats show that JSON as
text. A filter can test such a column only with IS NULL.`

const scanExamples = `  weir table scan shop.orders --limit 10
  weir table scan shop.orders --columns id,total --filter "status IN ('paid', 'shipped') AND total > 20"
  weir table scan shop.orders --as-of 15m --format csv > orders.csv
  weir table scan shop.orders --branch weir-held`

type scanFlags struct {
	options      lake.ScanOptions
	asOf, format string
	exact        bool
}

func (a *app) tableScanCommand() *cobra.Command {
	var given scanFlags
	command := &cobra.Command{
		Use:     "scan TABLE",
		Short:   "Print a table's rows",
		Long:    scanHelp,
		Example: scanExamples,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name, err := cdc.ParseTableName(args[0])
			if err = cmp.Or(err, given.resolve(command.Flags().Changed, a.json)); err != nil {
				return usageError{err}
			}
			return a.scan(command.Context(), name, given)
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&given.options.Columns, "columns", nil, "show only these `names`, in this order; put \"quotes\" around one with a comma")
	flags.BoolVar(&given.options.WeirColumns, "weir-columns", false, "also show the _weir_ columns, which say where each row came from")
	flags.StringVar(&given.options.Filter, "filter", "", "show only the rows that pass this `condition`")
	flags.Int64Var(&given.options.Limit, "limit", 0, "stop after this many `rows`")
	flags.StringVar(&given.asOf, "as-of", "", "read the table as it was at a `time` (UTC unless it has a zone), or a duration ago such as 15m")
	flags.Int64Var(&given.options.Snapshot, "snapshot", 0, "read the Iceberg snapshot with this `id`")
	flags.StringVar(&given.options.Branch, "branch", "", "read the Iceberg branch with this `name`; "+lake.HeldBranch+" has the changes that a contract holds")
	flags.StringVar(&given.format, "format", "table", "`name` of the output format: table, csv or json")
	flags.BoolVar(&given.exact, "exact", false, "in CSV, leave text as it is even where a spreadsheet would run it")
	return command
}

// resolve checks the flags against each other and completes the options.
func (f *scanFlags) resolve(changed func(flag string) bool, json bool) (err error) {
	switch {
	case f.format != "table" && f.format != "csv" && f.format != "json":
		return fmt.Errorf("there is no format %q: choose table, csv or json", f.format)
	case json && changed("format") && f.format != "json":
		return fmt.Errorf("--json contradicts --format %s", f.format)
	case changed("limit") && f.options.Limit < 1:
		return errors.New("--limit must be at least 1")
	case changed("snapshot") && f.options.Snapshot == 0:
		return errors.New("--snapshot needs the id of a snapshot")
	case changed("snapshot") && changed("as-of"):
		return errors.New("give either --as-of or --snapshot")
	case changed("branch") && (changed("snapshot") || changed("as-of")):
		return errors.New("--branch reads a branch as it is now, so leave out --as-of and --snapshot")
	case changed("branch") && f.options.Branch == "":
		return errors.New("--branch needs the name of a branch, such as " + lake.HeldBranch)
	}
	if json {
		f.format = "json"
	}
	if changed("as-of") {
		f.options.AsOf, err = parseAsOf(f.asOf, time.Now())
	}
	return err
}

func parseAsOf(text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		for _, zone := range []string{"", "Z07:00"} {
			if moment, err := time.Parse(layout+zone, strings.Replace(text, "T", " ", 1)); err == nil && !moment.IsZero() {
				return moment, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("--as-of cannot read %q: write a time like '2024-12-31 23:59:59' or 2024-12-31T23:59:59+01:00, or a duration like 15m", text)
}

func (a *app) scan(ctx context.Context, name cdc.TableName, given scanFlags) error {
	config, err := a.loadConfigForReading()
	if err != nil {
		return err
	}
	opened, err := lake.OpenExisting(ctx, config.Lake)
	if err != nil {
		return err
	}
	defer opened.Close()
	rows, err := opened.Scan(ctx, name, given.options)
	if err != nil {
		return err
	}

	out := bufio.NewWriter(a.stdout)
	switch given.format {
	case "csv":
		err = writeCSVRows(out, rows, csvStyle{exact: given.exact, terminal: onTerminal(a.stdout)})
	case "json":
		err = writeJSONRows(out, rows)
	default:
		err = writeGridRows(out, rows)
	}
	return cmp.Or(err, out.Flush())
}
