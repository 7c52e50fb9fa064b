package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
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
