package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/weir/weir/coordinator"
)

const runHelp = `Run a node until it is signalled.

SIGTERM or Ctrl-C commits what has been read and exits. A second signal exits at once, and loses
nothing: the next run carries on from the last checkpoint.`

type runFlags struct {
	untilCaughtUp bool
	takeOver      bool
	logFormat     string
}

func (a *app) runCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the pipelines of the configuration file",
		Long:  runHelp,
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if flags.logFormat != "text" && flags.logFormat != "json" {
				return usageError{errors.New("--log-format must be text or json")}
			}
			config, err := a.loadConfig()
			if err != nil {
				return err
			}
			return a.runNode(command.Context(), config, flags)
		},
	}
	command.Flags().BoolVar(&flags.untilCaughtUp, "until-caught-up", false, "exit once all that the sources held at the start is published")
	command.Flags().BoolVar(&flags.takeOver, "take-over", false, "take the pipelines from their owner at once, without waiting for takeover_after")
	command.Flags().StringVar(&flags.logFormat, "log-format", "text", "`format` of the log on standard error: text or json")
	return command
}

func (a *app) runNode(ctx context.Context, config *coordinator.Config, flags runFlags) error {
	screen := &screen{out: a.stderr}
	logger := slog.New(newReadableHandler(screen))
	if flags.logFormat == "json" {
		logger = slog.New(slog.NewJSONHandler(screen, nil))
	}
	slog.SetDefault(logger) // What libraries log must not break the format or the progress line.
	ctx, release := untilSignalled(ctx, logger, screen)
	defer release()

	meters, metrics, err := prometheusMetrics()
	if err != nil {
		return err
	}
	options := coordinator.RunOptions{UntilCaughtUp: flags.untilCaughtUp, TakeOver: flags.takeOver, Logger: logger, MeterProvider: meters, Metrics: metrics}
	if flags.logFormat == "text" && canRedraw(a.stderr) {
		stopProgress := func() {}
		defer func() { stopProgress() }()
		options.OnReady = func(status func() coordinator.Status) { stopProgress = showProgress(screen, status) }
	}
	return coordinator.Run(ctx, config, options)
}

func prometheusMetrics() (*metric.MeterProvider, http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, nil, err
	}
	return metric.NewMeterProvider(metric.WithReader(exporter)), promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
