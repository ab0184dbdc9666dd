package bridge

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/internal/wake"
)

// link keeps a connection to NATS for as long as it runs.
type link struct {
	options nats.Options
	log     *quietLog
	conn    atomic.Pointer[nats.Conn] // nil before the first

	tried     chan struct{} // closed when the first attempt has ended
	markTried func()
}

func newLink(options nats.Options, log *quietLog) *link {
	l := &link{options: options, log: log, tried: make(chan struct{})}
	l.markTried = sync.OnceFunc(func() { close(l.tried) })
	return l
}

// run calls join on each new connection, and resume whenever publishing becomes
// possible. nats.go mends a connection that breaks, but it blocks on the first
// one and gives up after some errors of the server's: hence the loop.
func (l *link) run(ctx context.Context, join func(*nats.Conn) error, resume func()) {
	for ctx.Err() == nil {
		if err := l.hold(ctx, join, resume); err != nil {
			l.unreachable(err)
		}
		l.markTried()
		_ = wake.After(ctx, l.options.ReconnectWait)
	}
}

// hold makes one connection, and keeps it until ctx ends or nats.go gives it up.
func (l *link) hold(ctx context.Context, join func(*nats.Conn) error, resume func()) error {
	closed := make(chan struct{})
	connected := func(conn *nats.Conn) {
		l.log.Info("connected to NATS", "address", conn.ConnectedAddr())
		resume()
	}
	options := l.options
	options.ReconnectedCB = connected
	options.ClosedCB = func(*nats.Conn) { close(closed) }
	options.DisconnectedErrCB = func(_ *nats.Conn, err error) {
		if err != nil {
			l.log.warn("lost the connection to NATS", "error", err)
		}
	}
	options.ReconnectErrCB = func(_ *nats.Conn, err error) { l.unreachable(err) }
	options.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) { l.log.warn("NATS reports an error", "error", err) }
	conn, err := options.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	l.conn.Store(conn)
	if err := join(conn); err != nil {
		return err
	}
	connected(conn)
	_ = l.flush() // The subscriptions are now in force, unless NATS is in trouble.
	l.markTried()
	select {
	case <-ctx.Done():
		return nil
	case <-closed:
		return conn.LastError()
	}
}

func (l *link) unreachable(err error) {
	l.log.warn("cannot reach NATS, and will keep trying", "error", err)
}

// publish fails during an outage: nothing is kept for later.
func (l *link) publish(msg *nats.Msg) error {
	conn := l.conn.Load()
	if conn == nil {
		return nats.ErrDisconnected
	}
	return conn.PublishMsg(msg)
}

// flush waits until the server has all that was sent. An outage is no error.
func (l *link) flush() error {
	if conn := l.conn.Load(); conn != nil && conn.IsConnected() {
		if err := conn.FlushTimeout(flushTimeout); errors.Is(err, nats.ErrTimeout) {
			return err
		}
	}
	return nil
}

// unsubscribe ends subscriptions, and waits until their handlers have been
// given the messages that were under way. Its calls fail only on a connection
// that is closed, which has no such messages.
func (l *link) unsubscribe(subscriptions []*nats.Subscription) {
	conn := l.conn.Load()
	if conn == nil {
		return
	}
	for _, subscription := range subscriptions {
		if conn.IsConnected() {
			_ = subscription.Drain()
		} else {
			_ = subscription.Unsubscribe()
		}
	}
	_ = l.flush()
	handled := make(chan struct{})
	if conn.Barrier(func() { close(handled) }) == nil {
		<-handled
	}
}
