package main

import "github.com/spf13/cobra"

const removeHelp = `End a pipeline. Its tables, its log and its history stay.

What has been read is committed and published first. A file that still has the pipeline does not
bring it back for as long as that is unchanged. "weir pipeline apply" does, from where it stopped.`

func (a *app) pipelineRemoveCommand() *cobra.Command {
	command := a.steeringCommand(&cobra.Command{Use: "remove NAME", Short: "End a pipeline, and keep its tables", Long: removeHelp}, a.loadConfigForReading, pipelineAccess.Remove)
	command.Args = oneArgument("pipeline's name")
	return command
}
