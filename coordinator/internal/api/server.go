package api

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"
)

// catalogPath is where engines attach to the Iceberg REST catalog.
const catalogPath = "/iceberg"

// NewServer returns the API of a node. Without a handler for metrics, there is no such route.
func NewServer(status func() Status, metrics, catalog, push http.Handler, logger *slog.Logger) *http.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+statusPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(status()) // It fails only if the caller has left.
	})
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !status().Node.Ready {
			http.Error(w, "the node is starting or stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.Handle("POST /v1/pipelines/{pipeline}/streams/{stream}", push)
	routes.Handle(catalogPath+"/", http.StripPrefix(catalogPath, catalog))
	if metrics != nil {
		routes.Handle("GET /metrics", metrics)
	}
	return &http.Server{
		Handler:           refuseWebPages(routes),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

// refuseWebPages keeps out the pages in the operator's browser, which can reach loopback too. One
// that points its own name at this machine shows in Host, and one that calls across sites in Origin.
func refuseWebPages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		if _, ok := loopbackIP((&url.URL{Host: r.Host}).Hostname()); !ok {
			http.Error(w, "the Host header is not a loopback address; call 127.0.0.1 or localhost", http.StatusForbidden)
			return
		}
		if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
			http.Error(w, "pages of other sites may not call this API", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
