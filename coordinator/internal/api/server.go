package api

import (
	"context"
	"log/slog"
	"net/http"
	"path"
	"strings"
)

// Options says whom a server lets in.
type Options struct {
	// Without Tokens, it lets in every process of this machine.
	Tokens Tokens
	// PushToken returns a pipeline's own token, or "".
	PushToken func(pipeline string) string
	Logger    *slog.Logger
}

// NewServer serves routes, each to those whom its access lets in.
func NewServer(routes []Route, options Options) *http.Server {
	// Pushes have limits of their own, and a probe must be answered however busy the node is.
	allowances := map[Access]*allowance{
		Read:  newAllowance("reads", readsPerSecond, readsAtOnce),
		Admin: newAllowance("changes", changesPerSecond, changesAtOnce),
	}
	guard := func(access Access, next http.Handler) http.Handler {
		return options.guard(access, allowances[access], next)
	}
	missing := guard(Read, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		WriteError(w, Refuse(http.StatusNotFound, "there is no such route", "see /v1/openapi.json"))
	}))
	mux, methods := http.NewServeMux(), map[string][]string{}
	mux.Handle("/", missing)
	for _, route := range routes {
		mux.Handle(route.Pattern, guard(route.Access, route.Handler.serve))
		if method, at := route.Split(); strings.HasSuffix(at, "/") {
			mux.Handle(strings.TrimSuffix(at, "/"), missing)
		} else {
			methods[at] = append(methods[at], method)
		}
	}
	for at, allowed := range methods {
		mux.Handle(at, guard(Read, wrongMethod(strings.Join(allowed, ", "))))
	}
	handler := func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect such a path, for anyone.
		if at := r.URL.EscapedPath(); !strings.HasPrefix(at, "/") || at != path.Clean(at) && at != path.Clean(at)+"/" || at == "//" {
			missing.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	}
	return &http.Server{
		Handler:           http.HandlerFunc(handler),
		ReadHeaderTimeout: headerPatience, ReadTimeout: requestPatience, WriteTimeout: answerPatience, IdleTimeout: idlePatience,
		MaxHeaderBytes: maxHeaderBytes, DisableGeneralOptionsHandler: true,
		// Anyone can fail a handshake, so that must not fill the log.
		ErrorLog: slog.NewLogLogger(quietHandshakes{options.Logger.Handler()}, slog.LevelWarn),
	}
}

func (o Options) guard(access Access, limits *allowance, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		role, err := o.admit(r, access)
		if err == nil {
			err = o.refuseWebPages(r)
		}
		release := func() {}
		if err == nil && limits != nil {
			release, err = limits.take()
		}
		if err != nil {
			WriteError(w, err)
			return
		}
		defer release()
		next.ServeHTTP(w, withAsker(r, role))
	})
}

func wrongMethod(allowed string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", allowed)
		WriteError(w, Refuse(http.StatusMethodNotAllowed, "the route has no such method", "use "+allowed))
	})
}

type quietHandshakes struct{ slog.Handler }

func (q quietHandshakes) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "http: TLS handshake error") {
		return nil
	}
	return q.Handler.Handle(ctx, record)
}
