package coordinator

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/weir/weir/coordinator/internal/api"
)

func (n *node) serveAPI(ctx context.Context) error {
	if provider := n.options.MeterProvider; provider != nil {
		registration, err := api.RegisterMetrics(provider.Meter("github.com/weir/weir/coordinator"), n.status)
		if err != nil {
			return err
		}
		n.closers = append(n.closers, registration.Unregister)
	}
	listener, err := api.Listen(ctx, n.config.Listen)
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.about.Address = listener.Addr().String()
	n.mu.Unlock()

	server := api.NewServer(n.status, n.options.Metrics, http.HandlerFunc(n.serveCatalog), http.HandlerFunc(n.servePush), n.options.Logger)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			n.options.Logger.Error("the API has stopped; the pipelines go on", "problem", err)
		}
	})
	n.closers = append(n.closers, func() error {
		defer serving.Wait()
		return server.Close()
	})
	return nil
}
