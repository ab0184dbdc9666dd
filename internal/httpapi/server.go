// Package httpapi translates between HTTP and a node's router. It holds both
// ends: the [Server], and the [Client] that the command line uses.
package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/troupe/troupe"
)

// Limits on a client. None covers the call itself, which has its own deadline.
const (
	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	replyTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10

	// lastWords is how long a stopping server waits for a client to take its answer.
	lastWords = 500 * time.Millisecond
)

// Server serves one node's HTTP API.
type Server struct {
	http   *http.Server
	failed chan error
}

// Start serves node on listener, which it takes over.
func Start(node *troupe.Node, listener net.Listener, logger *slog.Logger) *Server {
	return Guarded(listener, logger, func(stopping context.Context) http.Handler {
		return api{node: node, stopping: stopping, logger: logger}.routes()
	})
}

// Guarded serves any routes with this API's limits on a client, and with its
// guard against web pages. stopping ends when Shutdown begins.
func Guarded(listener net.Listener, logger *slog.Logger, routes func(stopping context.Context) http.Handler) *Server {
	stopping, stop := context.WithCancel(context.Background())
	s := &Server{
		failed: make(chan error, 1),
		http: &http.Server{
			Handler:           guard(listener.Addr(), routes(stopping)),
			ReadHeaderTimeout: headerTimeout,
			ReadTimeout:       requestTimeout,
			IdleTimeout:       idleTimeout,
			MaxHeaderBytes:    maxHeaderBytes,
			ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		},
	}
	s.http.RegisterOnShutdown(stop)
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	}()
	return s
}

// Failed delivers the error of a listener that breaks.
func (s *Server) Failed() <-chan error { return s.failed }

// Shutdown stops listening, ends the event streams and the waits for changes, and
// waits for the calls in flight until ctx ends.
func (s *Server) Shutdown(ctx context.Context) error { return s.http.Shutdown(ctx) }

// Close drops the connections that remain. Close the node first: it answers the
// calls that outlasted Shutdown, and those answers are still sent.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	if s.http.Shutdown(ctx) == nil {
		return nil
	}
	return s.http.Close()
}
