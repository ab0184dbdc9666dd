// Package nacosapi serves the HTTP API and the gRPC protocol of Nacos 2, for
// config, naming and Raft maintenance. It only translates, and keeps Nacos'
// quirks to itself. What it cannot do as asked, it refuses.
package nacosapi

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/internal/httpapi"
)

var errStopping = errors.New("this node is stopping")

// Server serves one node's Nacos API.
type Server struct {
	api     *api
	http    *httpapi.Server
	grpc    *grpc.Server
	stop    context.CancelCauseFunc
	failed  chan error
	running sync.WaitGroup
}

// limits are those on a whole node, and on waiting. Tests lower them.
type limits struct {
	connections, longPolls int64
	listened               int
	// tokenWait ends a gRPC connection that has shown no token, and idle one that has no stream and makes no call.
	tokenWait, idle time.Duration
	// A client that is silent for ping, and for as long after it is sent one, is gone.
	ping time.Duration
}

var defaultLimits = limits{
	connections: 20_000, longPolls: 10_000, listened: 500_000,
	tokenWait: 30 * time.Second, idle: time.Minute, ping: 10 * time.Second,
}

// api is what the two protocols share.
type api struct {
	node      *troupe.Node
	discovery *discovery.Discovery
	listeners *listeners
	contact   *contact
	stopping  context.Context
	limits    limits

	connections, longPolls atomic.Int64
}

// Start serves on ports, which it takes over. The node must host config and naming.
// If it has credentials, both ports take only TLS and tokens.
func Start(node *troupe.Node, d *discovery.Discovery, ports Ports) *Server {
	return start(node, d, ports, defaultLimits)
}

func start(node *troupe.Node, d *discovery.Discovery, ports Ports, l limits) *Server {
	stopping, stop := context.WithCancelCause(context.Background())
	a := &api{node: node, discovery: d, listeners: newListeners(node, l.listened), contact: newContact(stopping, node), stopping: stopping, limits: l}
	s := &Server{
		http: httpapi.Guarded(ports.HTTP, node.Credentials(), node.Logger(), func(context.Context) http.Handler { return a.routes() }),
		api:  a, grpc: a.grpcServer(), stop: stop, failed: make(chan error, 2),
	}
	s.running.Go(func() { s.api.listeners.follow(stopping) })
	s.running.Go(s.api.contact.watch)
	s.running.Go(func() {
		if err := s.grpc.Serve(door{ports.GRPC, a}); err != nil && stopping.Err() == nil {
			s.failed <- err
		}
	})
	s.running.Go(func() {
		select {
		case err := <-s.http.Failed():
			s.failed <- err
		case <-stopping.Done():
		}
	})
	return s
}

// Failed delivers the error of a listener that breaks.
func (s *Server) Failed() <-chan error { return s.failed }

// Shutdown stops listening, sends clients to other nodes, and waits for the calls
// in flight until ctx ends. Ephemeral instances stay, for their owners to register again.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop(errStopping)
	drained := make(chan struct{})
	s.running.Go(func() {
		defer close(drained)
		s.grpc.GracefulStop()
	})
	err := s.http.Shutdown(ctx)
	select {
	case <-drained:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close drops the connections that remain.
func (s *Server) Close() error {
	s.stop(errStopping)
	err := s.http.Close()
	s.grpc.Stop()
	s.running.Wait()
	return err
}

// untilStopping limits a wait that is not worth delaying a shutdown for.
func (a *api) untilStopping(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	forget := context.AfterFunc(a.stopping, cancel)
	return ctx, func() { forget(); cancel() }
}
