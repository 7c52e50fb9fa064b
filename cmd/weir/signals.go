package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cdc"
)

// untilSignalled returns a context that ends at SIGTERM or SIGINT. A second signal ends the
// process at once, which is as safe as any crash.
func untilSignalled(ctx context.Context, logger *slog.Logger, stderr io.Writer) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if _, open := <-signals; !open {
			return
		}
		cancel()
		logger.Info("committing and stopping; signal again to exit at once")
		if _, open := <-signals; open {
			fmt.Fprintln(stderr, "weir: stopped without waiting for a commit; the next run carries on from the last checkpoint")
			os.Exit(exitFailure)
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		cancel()
	}
}

// interruptible has a command's context end at SIGTERM or SIGINT, so that it can clear up. A second
// signal ends the process at once.
func interruptible(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		err := run(ctx, args)
		if _, explained := errors.AsType[*cdc.Problem](err); !explained && errors.Is(err, context.Canceled) {
			return &cdc.Problem{Cause: "stopped waiting, and what had been committed stands", Remedy: "`weir status` and `weir pipeline history` show it", Err: err}
		}
		return err
	}
}
