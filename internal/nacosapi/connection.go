package nacosapi

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/processors"
)

// streamPatience is how long a request waits for its connection's stream, which
// a client opens without waiting for an answer.
const streamPatience = time.Second

var errEnded = &failure{http.StatusServiceUnavailable, codeServer, "the connection is not set up, or has ended"}

// connection is a gRPC client. All that it registers, listens to and subscribes
// to lasts as long as its one stream.
type connection struct {
	api    *api
	socket *socket
	id     string
	caller string
	clock  *refClock

	claimed atomic.Bool
	// ready is closed once the fields after it are set.
	ready         chan struct{}
	life          context.Context
	end           context.CancelCauseFunc
	listener      *listener
	session       *discovery.Session
	subscriptions *subscriptions

	sending sync.Mutex
	stream  grpc.ServerStream
	pushes  int
}

func (a *api) newConnection(s *socket) *connection {
	return &connection{api: a, socket: s, id: rand.Text(), caller: hostOf(s.RemoteAddr().String()), clock: newRefClock(time.Now), ready: make(chan struct{})}
}

// serve returns why the stream has ended.
func (c *connection) serve(stream grpc.ServerStream) error {
	if c.claimed.Swap(true) {
		return errors.New("a connection has one stream in its life")
	}
	life, end := context.WithCancelCause(c.api.contact.lasting())
	defer end(nil)
	c.life, c.end, c.stream = life, end, stream
	c.listener, c.session, c.subscriptions = c.api.listeners.open(), c.api.discovery.OpenSession(), newSubscriptions(c.api.discovery)
	close(c.ready)

	// Only the return of serve ends a blocked send or receive, so it cannot wait for these.
	go func() { end(c.drain()) }()
	go c.pushConfigChanges(life)
	go c.pushServiceChanges(life)
	go c.pushServicesAgain(life)
	select {
	case <-life.Done():
	case <-c.socket.welcome.Done():
		end(context.Cause(c.socket.welcome))
	case <-c.session.Done():
		end(c.session.Err()) // The client registers again when it has connected again.
	}
	c.release(context.Cause(life))
	return context.Cause(life)
}

// drain reads the client's setup and its acknowledgements, none of which matter here.
func (c *connection) drain() error {
	for {
		if err := c.stream.RecvMsg(&payload{}); err != nil {
			return err
		}
	}
}

// release removes the client's instances, unless it is this node that has left.
func (c *connection) release(cause error) {
	c.listener.close()
	c.subscriptions.changes.Close()
	if errors.Is(cause, errStopping) || errors.Is(cause, errCutOff) || c.session.Err() != nil {
		c.session.Abandon()
	} else if err := c.session.Close(c.api.stopping); err != nil {
		c.api.node.Logger().Warn("a Nacos client has gone, and its instances are left to expire", "client", c.caller, "error", err)
	}
}

func (c *connection) awaitStream(ctx context.Context) error {
	select {
	case <-c.ready:
		if c.life.Err() == nil {
			return nil
		}
	case <-time.After(streamPatience):
	case <-ctx.Done():
	}
	return errEnded
}

func push[T any](c *connection, kind string, fields T) {
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.pushes++; c.life.Err() == nil {
		_ = c.stream.SendMsg(&payload{kind: kind, body: marshal(request[T]{strconv.Itoa(c.pushes), fields})}) // A failure ends the stream.
	}
}

type serverCheckResponse struct {
	ConnectionID string `json:"connectionId"`
}

func (c *connection) checkServer(context.Context, nothing) (serverCheckResponse, error) {
	return serverCheckResponse{c.id}, nil
}

// checkHealth does not fail with errEnded, whose code the Go client takes here for health.
func (c *connection) checkHealth(ctx context.Context, _ nothing) (nothing, error) {
	if err := c.awaitStream(ctx); err != nil {
		return nothing{}, processors.Unavailable.Errorf("%v", err)
	}
	return nothing{}, nil
}
