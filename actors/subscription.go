package actors

import (
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/wake"
)

// maxBacklog is how many events a subscriber may fall behind. Past that it
// loses them, and gets the events that describe the present.
const maxBacklog = 8192

// lastEventPatience is how long a closed node waits for a subscriber to take an event.
const lastEventPatience = time.Second

// Subscribe returns the events that describe the present, and then each new one.
// The channel is closed when ctx ends or the node closes.
func (rt *Runtime) Subscribe(ctx context.Context) <-chan events.RaftEvent {
	out := make(chan events.RaftEvent, 256)
	sub := newSubscription(ctx)
	rt.root.Send(rt.stream, &addSubscription{subscription: sub})
	go func() {
		defer close(out)
		sub.pump(rt.closed, func(e events.RaftEvent) {
			select {
			case out <- e:
			case <-ctx.Done():
			case <-rt.closed:
				select {
				case out <- e:
				case <-time.After(lastEventPatience):
					sub.cancel()
				}
			}
		})
	}()
	return out
}

// subscription stands between the event stream, which never waits, and one
// subscriber, which may.
type subscription struct {
	ctx    context.Context
	cancel context.CancelFunc
	pid    *actor.PID // nil for a subscriber in plain Go
	ready  chan struct{}

	mu      sync.Mutex
	backlog []events.RaftEvent
	room    int // for new events, until the backlog is next taken
}

func newSubscription(ctx context.Context) *subscription {
	sub := &subscription{ready: make(chan struct{}, 1)}
	sub.ctx, sub.cancel = context.WithCancel(ctx)
	return sub
}

func (s *subscription) push(e events.RaftEvent, current func() []events.RaftEvent) {
	s.mu.Lock()
	s.backlog = append(s.backlog, e)
	s.room--
	full := s.room < 0
	s.mu.Unlock()
	if full {
		s.reset(current())
	}
	wake.Signal(s.ready)
}

func (s *subscription) reset(backlog []events.RaftEvent) {
	s.mu.Lock()
	s.backlog, s.room = backlog, maxBacklog
	s.mu.Unlock()
	wake.Signal(s.ready)
}

func (s *subscription) pump(closed <-chan struct{}, deliver func(events.RaftEvent)) {
	defer s.cancel()
	for last := false; !last; {
		select {
		case <-s.ctx.Done():
			return
		case <-closed:
			last = true
		case <-s.ready:
		}
		s.mu.Lock()
		backlog := s.backlog
		s.backlog, s.room = nil, maxBacklog
		s.mu.Unlock()
		for _, e := range backlog {
			if s.ctx.Err() == nil {
				deliver(e)
			}
		}
	}
}
