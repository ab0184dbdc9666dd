package discovery_test

import (
	"testing"
	"time"

	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/processors/naming"
)

// brief leaves a slow machine room to renew in time.
var brief = discovery.Config{TTL: 5 * time.Second}

func TestASessionHoldsItsInstances(t *testing.T) {
	r := start(t, 1, patient)
	s := r.session("n1", 1, 2, 3)
	check(t, s.Deregister(r.ctx, pay, at(2)[0].Address))
	equal(t, ports(r.lookup("n1")), []int{1, 3})
	check(t, s.Replace(r.ctx, pay, at(3, 4)...))
	equal(t, ports(r.lookup("n1")), []int{3, 4})

	r.session("n1", 4)
	check(t, s.Close(r.ctx))
	equal(t, ports(r.lookup("n1")), []int{4})
	fails(t, s.Register(r.ctx, pay, at(5)...), discovery.ErrSessionClosed)
}

func TestASessionLearnsThatItsLeaseIsLost(t *testing.T) {
	r := start(t, 1, brief)
	quiet, busy := r.session("n1", 1), r.session("n1", 2)
	write(r, naming.Revoke, naming.RevokeRequest{Lease: quiet.Lease()})
	write(r, naming.Revoke, naming.RevokeRequest{Lease: busy.Lease()})
	fails(t, busy.Register(r.ctx, pay, at(3)...), discovery.ErrSessionLost)
	select {
	case <-quiet.Done():
	case <-r.ctx.Done():
	}
	fails(t, quiet.Err(), discovery.ErrSessionLost)
}

func TestOnlyAnAbandonedSessionExpires(t *testing.T) {
	r := start(t, 1, brief)
	kept := r.session("n1", 1)
	r.session("n1", 2).Abandon()
	r.await("n1", 1)
	check(t, kept.Err())

	r.on["n1"].Close()
	fails(t, kept.Err(), discovery.ErrClosed)
	r.await("n1")
}

// In these two, a session that is abandoned shows when a whole TTL has gone by.

func TestALostQuorumExpiresNoOne(t *testing.T) {
	r := start(t, 3, brief)
	kept, witness := r.session("n1", 1), r.session("n1", 2)
	r.awaitApplied("n1")
	r.Partition("n1")
	r.Partition("n2")
	witness.Abandon()
	for began := time.Now(); time.Since(began) < brief.TTL+time.Second; time.Sleep(100 * time.Millisecond) {
		equal(t, r.lookup("n1").Stale, true)
	}
	r.Heal()
	r.await("n2", 1)
	check(t, kept.Err())
}

func TestAChangeOfLeaderExpiresNoOne(t *testing.T) {
	r := start(t, 3, brief)
	home := r.Follower(naming.EphemeralGroup).ID()
	kept, witness := r.session(home, 1), r.session(home, 2)
	for range 2 {
		leader := r.Leader(naming.EphemeralGroup)
		if leader.ID() == home {
			check(t, leader.Resign(r.ctx))
			continue
		}
		r.PowerLoss(0, leader.ID())
		r.Leader(naming.EphemeralGroup)
		r.Start(leader.ID())
	}
	witness.Abandon()
	r.await(home, 1)
	check(t, kept.Err())
}
