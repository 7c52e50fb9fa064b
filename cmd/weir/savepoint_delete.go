package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) savepointDeleteCommand() *cobra.Command {
	command := &cobra.Command{Use: "delete NAME", Short: "Let what a savepoint keeps expire"}
	return a.onSavepoint(command, func(ctx context.Context, config *coordinator.Config, pipeline, name string) error {
		if err := coordinator.DeleteSavepoint(ctx, config, pipeline, name); err != nil {
			return err
		}
		if a.json {
			return a.printJSON(map[string]string{"deleted": name})
		}
		_, err := fmt.Fprintf(a.stdout, "Savepoint %s is deleted. What only it kept now expires as usual.\n", printable(name))
		return err
	})
}
