package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) contractsHistoryCommand() *cobra.Command {
	var pipeline string
	command := &cobra.Command{
		Use:     "history TABLE",
		Short:   "List the versions of a table's baseline, oldest first",
		Example: "  weir contracts history shop.orders",
		Args:    oneArgument("table"),
		RunE: func(command *cobra.Command, args []string) error {
			shown, err := a.readContracts(command, pipeline, args)
			if err != nil {
				return err
			}
			versions := []coordinator.BaselineVersion{}
			if b := shown[0].Baseline; b != nil {
				versions = b.Versions
			}
			if a.json {
				return a.printJSON(versions)
			}
			rows := [][]string{{"VERSION", "TIME", "ROWS", "CAUSE"}}
			for _, v := range versions {
				rows = append(rows, []string{fmt.Sprint(v.Number), inUTC(v.Time), fmt.Sprint(v.Rows), v.Cause})
			}
			text := alignColumns(rows)
			if len(versions) == 0 {
				text = fmt.Sprintf("The baseline has no version yet: it is %s.\n", baselineState(shown[0]))
			}
			_, err = io.WriteString(a.stdout, text)
			return err
		},
	}
	pipelineFlag(command, &pipeline)
	return command
}
