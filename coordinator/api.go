package coordinator

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/coordinator/internal/api"
)

// lastAnswers is how long a node that stops waits for the requests that it has cancelled.
const lastAnswers = time.Second

// service is a node as its API shows it.
type service struct {
	*node
	// stopping ends when the node is told to stop.
	stopping context.Context
}

func (n *node) serveAPI(ctx context.Context) error {
	if provider := n.options.MeterProvider; provider != nil {
		registration, err := api.RegisterMetrics(provider.Meter("github.com/weir/weir/coordinator"), n.ownStatus)
		if err != nil {
			return err
		}
		n.closers = append(n.closers, registration.Unregister)
	}
	tokens, err := n.config.API.tokens()
	if err != nil {
		return err
	}
	certificate, err := n.config.keyPair().load()
	if err != nil {
		return err
	}
	listener, err := api.Listen(ctx, n.config.Listen, tokens, certificate)
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.about.Address = listener.Addr().String()
	n.mu.Unlock()

	pushers := &pushTokens{node: n, known: map[string]versionedToken{}}
	server := api.NewServer(service{n, ctx}.routes(), api.Options{Tokens: tokens, PushToken: pushers.of, Logger: n.options.Logger})
	requests, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	server.BaseContext = func(net.Listener) context.Context { return requests }
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			n.options.Logger.Error("the API has stopped; the pipelines go on", "problem", err)
		}
	})
	n.closers = append(n.closers, func() error {
		defer serving.Wait()
		cancelRequests()
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastAnswers)
		defer cancel()
		_ = server.Shutdown(patience) // Close ends the rest.
		return server.Close()
	})
	return nil
}

// started is a handler that needs the node's lake and its place in the cluster, and ends when the node stops.
func started[In, Out any](s service, serve func(*http.Request, In) (Out, error)) api.Handler {
	return api.JSON(func(r *http.Request, in In) (out Out, err error) {
		if s.catalog.Load() == nil || s.stopping.Err() != nil {
			return out, api.Refuse(http.StatusServiceUnavailable, "the node is starting or stopping", "try again, or ask another node")
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		return serve(r.WithContext(ctx), in)
	})
}
