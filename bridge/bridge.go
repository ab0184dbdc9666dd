// Package bridge connects a node to NATS: its RaftEvents go out, and requests
// for writes, reads and metadata come in. Raft never waits for NATS.
//
// Clients need only a NATS library. Those in Go may use [WriteSubject],
// [ReadSubject], [EventSubject] and [Result]. Package embedded runs a server
// for a cluster that has none.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
)

const (
	// startGrace is how long Start gives its first attempt to connect.
	startGrace = 500 * time.Millisecond
	// drainTimeout is how long Close lets the requests in flight run.
	drainTimeout = 5 * time.Second
	// eventGrace is how long Close waits for the end of the node's events, which
	// comes at once if the node has closed.
	eventGrace   = 250 * time.Millisecond
	flushTimeout = 2 * time.Second
)

// Bridge is one node's connection to NATS. It is safe for concurrent use.
type Bridge struct {
	link      *link
	responder *responder

	taking, publishing, connecting task

	close func() error
}

// Start connects node to NATS, and reconnects until Close. It does not wait for
// a server that is down or slow; on one that answers at once, requests are
// being taken when it returns. Only a faulty Config is an error.
func Start(node *troupe.Node, config Config) (*Bridge, error) {
	options, err := config.natsOptions("troupe " + node.Cluster() + " " + node.ID())
	if err != nil {
		return nil, err
	}
	log := &quietLog{Logger: cmp.Or(config.Logger, slog.Default()).With("node", node.ID()), warned: map[string]time.Time{}}
	link := newLink(options, log)
	responder, publisher := newResponder(node, link, log, config.ReplyPrefix), newPublisher(node, link)

	b := &Bridge{link: link, responder: responder}
	b.close = sync.OnceValue(b.shutDown)
	b.taking = spawn(func(ctx context.Context) {
		<-ctx.Done()
		responder.leave()
	})
	b.publishing = spawn(func(ctx context.Context) {
		publisher.run(ctx)
		b.taking.stop() // A node that has closed leaves the requests to its peers.
	})
	b.connecting = spawn(func(ctx context.Context) {
		join := func(conn *nats.Conn) error { return errors.Join(responder.join(conn), publisher.join(conn)) }
		link.run(ctx, join, publisher.replay)
	})
	await(link.tried, startGrace)
	return b, nil
}

// Drain stops taking requests, and waits until those in flight are answered or
// ctx ends. Events go on: to have a node's last ones published, call Drain,
// close the node, and then call Close.
func (b *Bridge) Drain(ctx context.Context) error {
	b.taking.stop()
	select {
	case <-b.taking.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("answer the NATS requests in flight: %w", context.Cause(ctx))
	}
}

// Close stops taking requests, gives those in flight five seconds before it
// fails them, sends the last events and disconnects. It may be called again,
// and before or after the node's Close. NATS being down is no error.
func (b *Bridge) Close() error { return b.close() }

func (b *Bridge) shutDown() error {
	b.taking.stop()
	await(b.taking.done, drainTimeout)
	b.responder.abandon(errors.New("the NATS bridge is closing"))
	await(b.taking.done, flushTimeout)

	await(b.publishing.done, eventGrace)
	b.publishing.stop()
	await(b.publishing.done, flushTimeout)
	err := b.link.flush()

	b.connecting.stop()
	<-b.connecting.done
	<-b.taking.done
	<-b.publishing.done
	if err != nil {
		return fmt.Errorf("send the last replies and events to NATS: %w", err)
	}
	return nil
}

// task is a goroutine that can be told to stop.
type task struct {
	stop context.CancelFunc
	done <-chan struct{}
}

func spawn(work func(context.Context)) task {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		work(ctx)
	}()
	return task{cancel, ended}
}

func await(done <-chan struct{}, patience time.Duration) {
	select {
	case <-done:
	case <-time.After(patience):
	}
}
