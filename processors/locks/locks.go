// Package locks is leases, and locks that last as long as a lease does. A lock with
// a value is an election: its holder leads, and watchers of the group are told.
//
// Each holder gets a fencing token above all earlier ones, after a restore too. A
// holder may be paused past its lease without knowing, so whatever a lock guards
// should refuse a token below the highest that it has seen.
//
// Package singleton keeps a lease and a lock for a function.
package locks

import (
	"errors"

	"github.com/troupe/troupe/processors"
)

// Group is the name of the group. Watch it for a [Holder] under each lock's name.
const Group = "locks"

var definition = processors.Define(Group, func() *registry { return &registry{} })

// Definition defines the group.
var Definition processors.Definition = definition

var (
	// Grant starts a lease.
	Grant = processors.Command(definition, "grant", (*registry).grant)
	// Renew gives a lease its whole time to live again.
	Renew = processors.Command(definition, "renew", (*registry).renew)
	// Revoke ends a lease at once, and releases its locks. A missing lease is not an error.
	Revoke = processors.Command(definition, "revoke", (*registry).revoke)
	// Acquire takes a lock, or joins its queue, and returns who holds it. A repeat
	// keeps the token or the place in the queue, and replaces the value.
	Acquire = processors.Command(definition, "acquire", (*registry).acquire)
	// Release gives up a lock, or a place in its queue. Having neither is not an error.
	Release = processors.Command(definition, "release", (*registry).release)
	// Get reads who holds a lock.
	Get = processors.Query(definition, "get", (*registry).get)
	// List reads a page of the locks that are held, in byte order.
	List = processors.Query(definition, "list", (*registry).list)
)

// The reasons for which a command is rejected. A rejected command changes nothing.
var (
	// ErrNoLease says that a lease has expired or was revoked. It never comes back.
	ErrNoLease = errors.New("there is no such lease")
	// ErrHeld rejects an Acquire that would not wait.
	ErrHeld = errors.New("the lock is held")
	// ErrTooMany says that MaxLeases or MaxClaims is reached.
	ErrTooMany = errors.New("too many leases or locks")
)
