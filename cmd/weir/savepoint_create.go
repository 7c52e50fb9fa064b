package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) savepointCreateCommand() *cobra.Command {
	command := &cobra.Command{Use: "create NAME", Short: "Keep the next checkpoint", Example: "  weir savepoint create before-migration"}
	return a.onSavepoint(command, func(ctx context.Context, config *coordinator.Config, pipeline, name string) error {
		saved, err := coordinator.CreateSavepoint(ctx, config, pipeline, name)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(saved)
		}
		_, err = fmt.Fprintf(a.stdout, "Savepoint %s keeps pipeline %s at checkpoint %d. Its tables have the tag %s.\n", saved.Name, saved.Pipeline, saved.Checkpoint, saved.Tag)
		return err
	})
}
