// Package transport carries the calls of all groups between nodes, over one
// connection from each node to each peer. Only nodes of the same cluster, by
// name and by id, get past the handshake; with a [Trust], they must prove who they
// are. A call is delivered at most once.
package transport

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/host"
)

// Kind chooses the Handler of a call.
type Kind byte

// The kinds of call. Their numbers are part of the wire format.
const (
	Append Kind = iota + 1
	Vote
	PreVote
	Snapshot
	Probe
	ReadIndex
	Write
	Read
	Locate
	announcement
	Campaign
	Procedure
	Watch
	Commit
)

// Message is the content of a call.
type Message struct {
	Kind  Kind
	Group string
	Body  []byte
	// Tail arrives as the end of Body. It saves the sender a copy of large parts.
	Tail [][]byte
}

// Config configures a Transport.
type Config struct {
	Node, Incarnation, Cluster string
	// Address is where peers can reach Listener.
	Address string
	// Listener is closed with the Transport. It is nil on a node that has no port.
	Listener net.Listener
	// Trust, if set, puts every connection under mutual TLS.
	Trust Trust
	// Greeting answers another node's Greet, within a second.
	Greeting func(ctx context.Context, from string, request []byte) []byte
	// Claimed, if set, is told of a peer that dials this node as a member of
	// another cluster of the same name.
	Claimed func(peer string)
	// Gone, if set, is told when a peer becomes [Transport.Gone]. It must not block.
	Gone func(peer string)
	// Admit says why a node with the right cluster id may not connect, if so.
	Admit  func(node, incarnation string) error
	Host   host.Host
	Logger *slog.Logger
}

// Transport is one node's end of all peer traffic.
type Transport struct {
	config    Config
	ctx       context.Context
	cancel    context.CancelCauseFunc
	running   sync.WaitGroup
	joined    atomic.Pointer[string]
	handlers  [256]atomic.Pointer[Handler]
	announced sync.Map // of strings

	mu        sync.RWMutex
	links     map[string]*link
	addresses map[string][]string // by peer, the likeliest first
	inbound   map[*conn]hello
	caller    string
}

// New makes a Transport. From Listen it exchanges greetings, and from Join calls.
func New(config Config) *Transport {
	t := &Transport{config: config, links: map[string]*link{}, addresses: map[string][]string{}, inbound: map[*conn]hello{}}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	t.Handle(announcement, t.serveAnnouncement)
	return t
}

// Listen starts to answer other nodes.
func (t *Transport) Listen() {
	if t.config.Listener != nil {
		t.running.Go(t.accept)
	}
}

// Join sets the cluster id that peers must share.
func (t *Transport) Join(clusterID string) { t.joined.Store(&clusterID) }

func (t *Transport) clusterID() string {
	if id := t.joined.Load(); id != nil {
		return *id
	}
	return ""
}

// Handle sets the Handler for one Kind.
func (t *Transport) Handle(kind Kind, handler Handler) { t.handlers[kind].Store(&handler) }

// Greet returns the greeting of the node at address, whichever cluster id it
// has, if any. Unless peer is empty, that must be its id.
func (t *Transport) Greet(ctx context.Context, peer, address string, request []byte) ([]byte, error) {
	socket, theirs, err := t.dial(ctx, address, hello{to: peer, greeting: request})
	if err != nil {
		return nil, err
	}
	_ = socket.Close()
	return theirs.greeting, nil
}

// Call sends m without waiting. If it returns an error, the peer never gets m.
// Otherwise done runs once, on the shared reader, and must not block; an error
// given to done leaves open whether the peer acted on m.
func (t *Transport) Call(peer string, m Message, done func(reply []byte, err error)) error {
	l, err := t.link(peer)
	if err == nil {
		_, err = l.call(m, done)
	}
	return err
}

// Ask sends m and waits for the reply.
func (t *Transport) Ask(ctx context.Context, peer string, m Message) ([]byte, error) {
	l, err := t.link(peer)
	if err != nil {
		return nil, err
	}
	var reply []byte
	answered := make(chan error, 1)
	id, err := l.call(m, func(body []byte, err error) {
		reply = body
		answered <- err
	})
	if err != nil {
		return nil, err
	}
	select {
	case err := <-answered:
		return reply, err
	case <-ctx.Done():
		l.take(id)
		return nil, context.Cause(ctx)
	}
}

// ClockOffset is how far a connected peer's wall clock is ahead of ours, give
// or take the link's delay.
func (t *Transport) ClockOffset(peer string) (offset time.Duration, known bool) {
	l, err := t.link(peer)
	if err != nil {
		return 0, false
	}
	reading := l.reading.Load()
	if reading == nil {
		return 0, false
	}
	clock := t.config.Host.Clock
	return reading.wall.Add(clock.Monotonic() - reading.at).Sub(clock.Wall()), true
}

// Close fails the calls in flight and waits for every connection to end.
func (t *Transport) Close() {
	t.mu.Lock()
	t.cancel(errors.New("the node is closing"))
	t.mu.Unlock()
	if t.config.Listener != nil {
		_ = t.config.Listener.Close()
	}
	t.running.Wait()
}
