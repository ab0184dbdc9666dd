package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

const (
	minRedial = 10 * time.Millisecond
	maxRedial = 500 * time.Millisecond
	// quietOutage is how long a peer may be away, as in a restart, with no warning.
	quietOutage = 2 * time.Second
)

// link is this node's way to one peer. It keeps a connection open, and pairs
// replies with calls.
type link struct {
	transport *Transport
	peer      string
	ctx       context.Context
	end       context.CancelCauseFunc
	redial    chan struct{} // cuts a pause short: there is news of the peer
	reading   atomic.Pointer[clockReading]
	gone      atomic.Bool // the last dial failed

	roundTrip atomic.Int64
	// quickest has the shortest round trips of the last span of time, and of this one so far.
	quickest [2]time.Duration
	spanEnds time.Time

	mu      sync.Mutex
	conn    *conn // nil while down
	down    error // why conn is nil
	lastID  uint64
	pending map[uint64]pendingCall
}

type pendingCall struct {
	done func([]byte, error)
	sent time.Time
}

// clockReading is the peer's wall time at a moment of our monotonic clock.
type clockReading struct {
	wall time.Time
	at   time.Duration
}

func (l *link) maintain() {
	t := l.transport
	warned, downSince := time.Time{}, time.Now()
	for pause := minRedial; ; pause = min(2*pause, maxRedial) {
		address := t.Address(l.peer)
		socket, _, err := t.dial(l.ctx, address, hello{clusterID: t.clusterID(), to: l.peer})
		wasGone := l.gone.Swap(err != nil)
		if err != nil {
			t.demote(l.peer, address)
			if !wasGone {
				t.reportIfGone(l.peer)
			}
		} else {
			t.config.Logger.Debug("connected to peer", "peer", l.peer)
			pause, warned = minRedial, time.Time{}
			trusted, stop := t.whileTrusted(l.ctx, socket)
			c := newConn(trusted, socket, t.config.Host.Clock)
			l.mu.Lock()
			l.conn = c
			l.mu.Unlock()
			err = c.run(l.receive)
			stop()
			downSince = time.Now()
		}
		l.disconnect(err)
		if l.ctx.Err() == nil && time.Since(downSince) > quietOutage && time.Since(warned) > time.Minute {
			warned = time.Now()
			t.config.Logger.Warn("no connection to peer", "peer", l.peer, "error", err)
		}
		select {
		case <-l.ctx.Done():
			return
		case <-l.redial:
		case <-time.After(pause):
		}
	}
}

func (l *link) disconnect(cause error) {
	l.mu.Lock()
	orphans := l.pending
	l.conn, l.down, l.pending = nil, cause, map[uint64]pendingCall{}
	l.mu.Unlock()
	l.reading.Store(nil)
	for _, orphan := range orphans {
		orphan.done(nil, fmt.Errorf("lost the connection to %s: %w", l.peer, cause))
	}
}

func (l *link) call(m Message, done func([]byte, error)) (id uint64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	if err = l.down; l.conn != nil {
		err = l.conn.send(frame{typ: frameRequest, id: l.lastID, kind: m.Kind, group: m.Group, body: m.Body, tail: m.Tail})
	}
	if err != nil {
		return 0, fmt.Errorf("cannot reach %s: %w", l.peer, err)
	}
	l.pending[l.lastID] = pendingCall{done, time.Now()}
	return l.lastID, nil
}

// take removes a pending call. Its done is nil if it was no longer there.
func (l *link) take(id uint64) pendingCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	call := l.pending[id]
	delete(l.pending, id)
	return call
}

// roundTripSpan is long enough for some call to have met no queue.
const roundTripSpan = 2 * time.Second

// clock notes the round trip of a call. Only the reader calls it.
func (l *link) clock(sent time.Time) {
	now := time.Now()
	took := now.Sub(sent)
	if now.After(l.spanEnds) {
		l.quickest, l.spanEnds = [2]time.Duration{cmp.Or(l.quickest[1], took), took}, now.Add(roundTripSpan)
	}
	l.quickest[1] = min(l.quickest[1], took)
	l.roundTrip.Store(int64(min(l.quickest[0], l.quickest[1])))
}

func (l *link) receive(f frame) error {
	switch f.typ {
	case frameBeat:
		r := wire.Read(f.body)
		l.reading.Store(&clockReading{wall: time.Unix(0, r.Int()), at: l.transport.config.Host.Clock.Monotonic()})
		return r.End()
	case frameReply:
		if call := l.take(f.id); call.done != nil {
			l.clock(call.sent)
			call.done(f.body, nil)
		}
		return nil
	case frameFailure:
		if call := l.take(f.id); call.done != nil {
			call.done(nil, errors.New(l.peer+": "+string(f.body)))
		}
		return nil
	default:
		return fmt.Errorf("unexpected frame of type %d", f.typ)
	}
}
