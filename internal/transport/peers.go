package transport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wake"
)

// maxAddresses is how many of a peer's addresses are remembered.
const maxAddresses = 4

// SetPeers keeps a link to each of these nodes and to no other, and hangs up on
// those that Config.Admit no longer accepts. Call it only after Join.
func (t *Transport) SetPeers(peers []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for peer, l := range t.links {
		if !slices.Contains(peers, peer) {
			l.end(errors.New("it has left the cluster"))
			delete(t.links, peer)
		}
	}
	for _, peer := range peers {
		if t.links[peer] != nil || peer == t.config.Node || t.ctx.Err() != nil {
			continue
		}
		l := &link{
			transport: t, peer: peer, redial: make(chan struct{}, 1),
			down: errors.New("not connected yet"), pending: map[uint64]pendingCall{},
		}
		l.ctx, l.end = context.WithCancelCause(t.ctx)
		t.links[peer] = l
		t.running.Go(l.maintain)
	}
	for c, theirs := range t.inbound {
		if err := t.config.Admit(theirs.from, theirs.incarnation); err != nil {
			c.close(err)
		}
	}
}

// Suggest adds an address at which a peer may be. A link that is down tries all
// of its peer's in turn; the handshake tells a wrong one.
func (t *Transport) Suggest(peer, address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.addresses[peer], address) {
		t.prefer(peer, address)
	}
}

// prefer makes address the next to be tried. It needs mu.
func (t *Transport) prefer(peer, address string) {
	if address != "" {
		others := slices.DeleteFunc(t.addresses[peer], func(a string) bool { return a == address })
		t.addresses[peer] = append([]string{address}, others[:min(len(others), maxAddresses-1)]...)
	}
	if l := t.links[peer]; l != nil {
		wake.Signal(l.redial)
	}
}

// demote makes an address that has failed the last to be tried.
func (t *Transport) demote(peer, address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.addresses[peer]; len(known) > 1 && known[0] == address {
		t.addresses[peer] = append(known[1:], address)
	}
}

// Address is where a peer is most likely to be, or empty.
func (t *Transport) Address(peer string) string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if known := t.addresses[peer]; len(known) > 0 {
		return known[0]
	}
	return ""
}

// Peers returns the ids of the other nodes, sorted.
func (t *Transport) Peers() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Sorted(maps.Keys(t.links))
}

// Connected reports whether calls to a peer can be sent now. The router asks, so it
// reads no clock of the host's, at which a test may hold the node up.
func (t *Transport) Connected(peer string) bool {
	l, err := t.link(peer)
	return err == nil && l.reading.Load() != nil
}

// RoundTrip is the least time that a call has lately taken to the furthest peer.
func (t *Transport) RoundTrip() (furthest time.Duration) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, l := range t.links {
		furthest = max(furthest, time.Duration(l.roundTrip.Load()))
	}
	return furthest
}

// Gone reports whether a peer has no connection either way, and the last attempt at one failed.
func (t *Transport) Gone(peer string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, theirs := range t.inbound {
		if theirs.from == peer {
			return false
		}
	}
	return t.links[peer] != nil && t.links[peer].gone.Load()
}

func (t *Transport) reportIfGone(peer string) {
	if t.config.Gone != nil && t.Gone(peer) {
		t.config.Gone(peer)
	}
}

// Caller is the address of the last member of a cluster that dialled this node
// by its id before Join, or empty. Such a cluster counts this node as its own.
func (t *Transport) Caller() string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.caller
}

func (t *Transport) link(peer string) (*link, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if l, ok := t.links[peer]; ok {
		return l, nil
	}
	return nil, fmt.Errorf("node %s is not known here", peer)
}
