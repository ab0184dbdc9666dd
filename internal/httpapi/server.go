// Package httpapi translates between HTTP and a node's router. It holds both
// ends: the [Server], and the [Client] that the command line uses.
package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/security"
)

// Limits on a client. None covers the call itself, which has its own deadline.
const (
	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	replyTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	maxConnections = 20_000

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
	return Guarded(listener, node.Credentials(), logger, func(stopping context.Context) http.Handler {
		return api{node: node, stopping: stopping, logger: logger}.routes()
	})
}

// Guarded serves any routes with this API's limits on a client, its guard against
// web pages, and TLS if there are credentials. stopping ends when Shutdown begins.
func Guarded(listener net.Listener, credentials *security.Credentials, logger *slog.Logger, routes func(stopping context.Context) http.Handler) *Server {
	if credentials != nil { // It offers no HTTP/2, so the limit on connections is one on requests too.
		listener = tls.NewListener(listener, credentials.ServerTLS())
	}
	clients := &crowd{limit: maxConnections}
	stopping, stop := context.WithCancel(context.Background())
	s := &Server{
		failed: make(chan error, 1),
		http: &http.Server{
			Handler:           clients.refuseSurplus(guard(listener.Addr(), credentials != nil, routes(stopping))),
			ConnContext:       clients.enter,
			ConnState:         clients.track,
			ReadHeaderTimeout: headerTimeout,
			ReadTimeout:       requestTimeout,
			IdleTimeout:       idleTimeout,
			MaxHeaderBytes:    maxHeaderBytes,
			ErrorLog:          log.New(serverLog{logger}, "", 0),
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

// serverLog is quiet about handshakes, which every probe of the port fails.
type serverLog struct{ *slog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "http: TLS handshake error") {
		l.Debug(text)
	} else {
		l.Warn(text)
	}
	return len(line), nil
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
