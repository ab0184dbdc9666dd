package workloads

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/testenv"
)

// Locks guesses at leases: in a first epoch, they are among the first numbers.
var Locks = testenv.Workload{Definition: locks.Definition, Next: func(r *rand.Rand) testenv.Call {
	name, lease := fmt.Sprint("lock", r.IntN(3)), locks.LeaseID(1+r.IntN(1+r.IntN(64)))
	switch r.IntN(12) {
	case 0, 1:
		return testenv.Command(locks.Grant, locks.GrantRequest{TTL: locks.TTL(time.Second << r.IntN(12))})
	case 2:
		return testenv.Command(locks.Renew, locks.LeaseRequest{Lease: lease})
	case 3:
		return testenv.Command(locks.Revoke, locks.LeaseRequest{Lease: lease + 8})
	case 4:
		return testenv.Command(locks.Release, locks.ReleaseRequest{Name: name, Lease: lease})
	case 5:
		return testenv.Query(locks.List, locks.ListRequest{})
	case 6, 7:
		return testenv.Query(locks.Get, locks.GetRequest{Name: name})
	}
	return testenv.Command(locks.Acquire, locks.AcquireRequest{Name: name, Lease: lease, Value: fmt.Sprint(r.IntN(3)), Wait: r.IntN(4) > 0})
}}
