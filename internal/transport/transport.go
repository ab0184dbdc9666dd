// Package transport carries the calls of all groups between nodes, over one
// connection from each node to each peer. Only nodes of the same cluster, by
// name and by id, get past the handshake. A call is delivered at most once.
package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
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
	Announcement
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
	Node, Cluster string
	// Listener is closed with the Transport. It is nil on a node without peers.
	Listener net.Listener
	// Peers maps the ids of the other nodes to their addresses.
	Peers map[string]string
	// Greeting returns what a peer's Greet gets.
	Greeting func() []byte
	Host     host.Host
	Logger   *slog.Logger
}

// Transport is one node's end of all peer traffic.
type Transport struct {
	config   Config
	ctx      context.Context
	cancel   context.CancelCauseFunc
	running  sync.WaitGroup
	links    map[string]*link
	joined   atomic.Pointer[string]
	handlers [256]atomic.Pointer[Handler]

	announced sync.Map // of strings
}

// New starts a Transport that exchanges only greetings until Join.
func New(config Config) *Transport {
	t := &Transport{config: config, links: map[string]*link{}}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	for peer, address := range config.Peers {
		t.links[peer] = &link{
			transport: t, peer: peer, address: address,
			redial:  make(chan struct{}, 1),
			down:    errors.New("not connected yet"),
			pending: map[uint64]func([]byte, error){},
		}
	}
	t.Handle(Announcement, t.serveAnnouncement)
	if config.Listener != nil {
		t.running.Go(t.accept)
	}
	return t
}

// Join connects to the peers that share clusterID. Call it once, before Close.
func (t *Transport) Join(clusterID string) {
	t.joined.Store(&clusterID)
	for _, l := range t.links {
		t.running.Go(func() { l.maintain(clusterID) })
	}
}

func (t *Transport) clusterID() string {
	if id := t.joined.Load(); id != nil {
		return *id
	}
	return ""
}

// Handle sets the Handler for one Kind.
func (t *Transport) Handle(kind Kind, handler Handler) { t.handlers[kind].Store(&handler) }

// Peers returns the ids of the other nodes, sorted.
func (t *Transport) Peers() []string { return slices.Sorted(maps.Keys(t.links)) }

// Address returns where a peer is dialled, or "" if there is no such peer.
func (t *Transport) Address(peer string) string { return t.config.Peers[peer] }

func (t *Transport) link(peer string) (*link, error) {
	if l, ok := t.links[peer]; ok {
		return l, nil
	}
	return nil, fmt.Errorf("no address is known for node %s", peer)
}

// Greet returns a peer's greeting, whichever cluster id it has, if any.
func (t *Transport) Greet(ctx context.Context, peer string) ([]byte, error) {
	l, err := t.link(peer)
	if err != nil {
		return nil, err
	}
	socket, theirs, err := t.dial(ctx, peer, l.address, "")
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
	l, ok := t.links[peer]
	if !ok {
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
	t.cancel(errors.New("the node is closing"))
	if t.config.Listener != nil {
		_ = t.config.Listener.Close()
	}
	t.running.Wait()
}
