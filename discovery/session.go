package discovery

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/naming"
)

// The reasons for which a session ends, besides ErrClosed.
var (
	// ErrSessionLost says that the session's lease has ended, and its instances are
	// gone. Open another, and register them again.
	ErrSessionLost = errors.New("the session's lease was lost")
	// ErrSessionClosed says that its owner has closed or abandoned the session.
	ErrSessionClosed = errors.New("the session is closed")
)

// Session holds ephemeral instances, under a lease that its node renews. It is safe
// for concurrent use.
type Session struct {
	keeper  *keeper
	lease   string
	started atomic.Bool
	life    context.Context
	end     context.CancelCauseFunc
}

// OpenSession returns a session, which costs the cluster nothing until it registers.
// End it with Close or Abandon.
func (d *Discovery) OpenSession() *Session {
	s := &Session{keeper: d.keeper, lease: rand.Text()}
	s.life, s.end = context.WithCancelCause(d.life)
	return s
}

// Lease is the id of the session's lease.
func (s *Session) Lease() string { return s.lease }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.life.Done() }

// Err is nil until Done is closed, and then ErrSessionLost, ErrSessionClosed or ErrClosed.
func (s *Session) Err() error { return context.Cause(s.life) }

// Register adds instances of a service, each in place of any that the session has at its address.
func (s *Session) Register(ctx context.Context, service naming.Service, instances ...naming.Instance) error {
	return s.register(ctx, naming.RegisterRequest{Lease: s.lease, Service: service, Instances: instances})
}

// Replace makes these the session's only instances of a service, in one step.
func (s *Session) Replace(ctx context.Context, service naming.Service, instances ...naming.Instance) error {
	return s.register(ctx, naming.RegisterRequest{Lease: s.lease, Service: service, Instances: instances, Replace: true})
}

func (s *Session) register(ctx context.Context, r naming.RegisterRequest) error {
	err := s.start(ctx, r.Service)
	if err == nil {
		_, err = troupe.Write(ctx, s.keeper.node, naming.Register, r)
	}
	if errors.Is(err, naming.ErrLeaseGone) {
		s.end(ErrSessionLost)
		return s.Err()
	}
	return err
}

// start gives the lease a command of its own. Were that to carry instances and arrive
// late, it would make the youngest lease, and hide what a successor has registered.
func (s *Session) start(ctx context.Context, service naming.Service) error {
	if s.started.Load() || s.Err() != nil {
		return s.Err()
	}
	if _, err := troupe.Write(ctx, s.keeper.node, naming.Register, naming.RegisterRequest{Lease: s.lease, TTL: s.keeper.ttl, Service: service}); err != nil {
		return err
	}
	if !s.started.Swap(true) {
		s.keeper.keep(s)
	}
	return s.Err()
}

// Deregister removes the session's instances at these addresses, if it has any.
func (s *Session) Deregister(ctx context.Context, service naming.Service, addresses ...naming.Address) error {
	if err := s.Err(); err != nil {
		return err
	}
	_, err := troupe.Write(ctx, s.keeper.node, naming.Deregister, naming.DeregisterRequest{Lease: s.lease, Service: service, Addresses: addresses})
	return err
}

// Close ends the session and removes its instances. If it fails, they expire.
func (s *Session) Close(ctx context.Context) error {
	if s.Abandon(); !s.started.Load() {
		return nil
	}
	_, err := troupe.Write(ctx, s.keeper.node, naming.Revoke, naming.RevokeRequest{Lease: s.lease})
	return err
}

// Abandon ends the session and leaves its instances to expire, which gives their
// owner time to register them through another node.
func (s *Session) Abandon() { s.end(ErrSessionClosed) }
