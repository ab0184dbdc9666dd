package discovery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// maxInterests is the most services that one node's subscriptions have between them.
const maxInterests = 1 << 20

// ErrUnsubscribed says that a subscription has been closed.
var ErrUnsubscribed = errors.New("the subscription is closed")

type set[K comparable] = map[K]struct{}

// audience knows who is to be told of each service. Its lock guards their sets too.
type audience struct {
	mu        sync.Mutex
	byService map[naming.Service]set[*Subscription]
	interests int
}

func newAudience() *audience { return &audience{byService: map[naming.Service]set[*Subscription]{}} }

func (a *audience) tell(service naming.Service) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for s := range a.byService[service] {
		s.mark(service)
	}
}

func (a *audience) tellAll() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for service, subscriptions := range a.byService {
		for s := range subscriptions {
			s.mark(service)
		}
	}
}

// Subscription says which of some services have changed. Changes that have not been
// taken merge, so a slow subscriber holds up no one. It is safe for concurrent use.
type Subscription struct {
	audience          *audience
	services, changed set[naming.Service]
	doubted           set[naming.Service] // are to be marked after a pause
	ready             chan struct{}
	life              context.Context
	end               context.CancelCauseFunc
}

// Subscribe returns a subscription to no services yet. Close it when done.
func (d *Discovery) Subscribe() *Subscription {
	s := &Subscription{
		audience: d.audience, services: set[naming.Service]{}, changed: set[naming.Service]{}, doubted: set[naming.Service]{},
		ready: make(chan struct{}, 1),
	}
	s.life, s.end = context.WithCancelCause(d.life)
	return s
}

// Add subscribes to a service, and needs no quorum. Look the service up afterwards:
// Next then reports every change that the view lacks.
func (s *Subscription) Add(service naming.Service) error {
	if err := service.Validate(); err != nil {
		return processors.Invalid.Errorf("%v", err)
	}
	a, service := s.audience, service.WithDefaults()
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, has := s.services[service]; has || s.life.Err() != nil {
		return context.Cause(s.life)
	}
	if a.interests == maxInterests {
		return processors.Overloaded.Errorf("this node already has %d subscriptions to services", maxInterests)
	}
	if a.byService[service] == nil {
		a.byService[service] = set[*Subscription]{}
	}
	a.byService[service][s], s.services[service] = struct{}{}, struct{}{}
	a.interests++
	return nil
}

// Doubt has Next report a service again in a second. Call it after a lookup that
// failed or was Stale: that may lack a change which Next has reported already.
func (s *Subscription) Doubt(service naming.Service) {
	a, service := s.audience, service.WithDefaults()
	a.mu.Lock()
	defer a.mu.Unlock()
	_, subscribed := s.services[service]
	if _, pending := s.doubted[service]; pending || !subscribed {
		return
	}
	s.doubted[service] = struct{}{}
	time.AfterFunc(relookPause, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(s.doubted, service)
		if _, subscribed := s.services[service]; subscribed {
			s.mark(service)
		}
	})
}

// Remove reverses Add.
func (s *Subscription) Remove(service naming.Service) {
	s.audience.mu.Lock()
	defer s.audience.mu.Unlock()
	s.drop(service.WithDefaults())
}

// Close removes every service, and ends Next with ErrUnsubscribed.
func (s *Subscription) Close() {
	s.end(ErrUnsubscribed)
	s.audience.mu.Lock()
	defer s.audience.mu.Unlock()
	for service := range s.services {
		s.drop(service)
	}
}

// Next waits until some of the services may have changed since it last returned, and
// returns them, with defaults filled in. It fails when ctx or the subscription ends.
func (s *Subscription) Next(ctx context.Context) ([]naming.Service, error) {
	for {
		select {
		case <-s.ready:
			if changed := s.take(); len(changed) > 0 {
				return changed, nil
			}
		case <-s.life.Done():
			return nil, context.Cause(s.life)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Subscription) take() []naming.Service {
	s.audience.mu.Lock()
	defer s.audience.mu.Unlock()
	defer clear(s.changed)
	return slices.SortedFunc(maps.Keys(s.changed), compareServices)
}

func (s *Subscription) mark(service naming.Service) {
	s.changed[service] = struct{}{}
	wake.Signal(s.ready)
}

func (s *Subscription) drop(service naming.Service) {
	if _, has := s.services[service]; !has {
		return
	}
	a := s.audience
	a.interests--
	delete(s.services, service)
	delete(s.changed, service)
	if delete(a.byService[service], s); len(a.byService[service]) == 0 {
		delete(a.byService, service)
	}
}
