package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

// withNodeFlags is for the commands that can go through a node's API. There is no flag for a token, which `ps` would show.
func (a *app) withNodeFlags(commands ...*cobra.Command) []*cobra.Command {
	for _, command := range commands {
		flags := command.Flags()
		flags.StringVar(&a.node.URL, "node", "", "go through the node at this `URL`, with the token in WEIR_TOKEN (default $WEIR_NODE)")
		flags.StringVar(&a.node.CA, "ca", "", "the `file` of the authority that signed the node's certificate (default $WEIR_CA)")
		flags.StringVar(&a.node.TokenFile, "token-file", "", "a `file` that holds the token for --node")
	}
	return commands
}

// namedNode is nil if the command line and the environment name none.
func (a *app) namedNode() (*coordinator.Remote, error) {
	options := a.node
	if options.URL = cmp.Or(options.URL, os.Getenv("WEIR_NODE")); options.URL == "" {
		if options.CA != "" || options.TokenFile != "" {
			return nil, usageError{errors.New("--ca and --token-file need --node")}
		}
		return nil, nil
	}
	options.CA, options.Token = cmp.Or(options.CA, os.Getenv("WEIR_CA")), os.Getenv("WEIR_TOKEN")
	return coordinator.NewRemote(options)
}

// anyNode is the named node, or else the file's own.
func (a *app) anyNode(ctx context.Context) (*coordinator.Remote, error) {
	if remote, err := a.namedNode(); remote != nil || err != nil {
		return remote, err
	}
	config, err := a.loadConfigForReading()
	if err != nil {
		return nil, err
	}
	remote, _, err := coordinator.OwnNode(ctx, config)
	return remote, err
}
