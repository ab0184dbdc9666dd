package transport

import (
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

	mu      sync.Mutex
	conn    *conn // nil while down
	down    error // why conn is nil
	lastID  uint64
	pending map[uint64]func([]byte, error)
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
			if !wasGone && t.config.Gone != nil {
				t.config.Gone(l.peer)
			}
		} else {
			t.config.Logger.Debug("connected to peer", "peer", l.peer)
			pause, warned = minRedial, time.Time{}
			c := newConn(l.ctx, socket, t.config.Host.Clock)
			l.mu.Lock()
			l.conn = c
			l.mu.Unlock()
			err = c.run(l.receive)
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
	l.conn, l.down, l.pending = nil, cause, map[uint64]func([]byte, error){}
	l.mu.Unlock()
	l.reading.Store(nil)
	for _, done := range orphans {
		done(nil, fmt.Errorf("lost the connection to %s: %w", l.peer, cause))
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
	l.pending[l.lastID] = done
	return l.lastID, nil
}

// take removes a pending call, and returns its callback if it was still there.
func (l *link) take(id uint64) func([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	done := l.pending[id]
	delete(l.pending, id)
	return done
}

func (l *link) receive(f frame) error {
	switch f.typ {
	case frameBeat:
		r := wire.Read(f.body)
		l.reading.Store(&clockReading{wall: time.Unix(0, r.Int()), at: l.transport.config.Host.Clock.Monotonic()})
		return r.End()
	case frameReply:
		if done := l.take(f.id); done != nil {
			done(f.body, nil)
		}
		return nil
	case frameFailure:
		if done := l.take(f.id); done != nil {
			done(nil, errors.New(l.peer+": "+string(f.body)))
		}
		return nil
	default:
		return fmt.Errorf("unexpected frame of type %d", f.typ)
	}
}
