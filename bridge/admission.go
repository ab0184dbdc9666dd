package bridge

import (
	"slices"
	"sync"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
)

// MaxPendingRequests is the most NATS requests that a node holds for one group:
// for its writes, again for its reads, and again for its watches. They may fill [actors.MaxPendingBytes].
const MaxPendingRequests = 4096

// admission counts a request from its arrival until its reply is sent. The
// router's own limits end at the result, and NATS may be slow to take that.
type admission struct {
	node     *troupe.Node
	admitted sync.WaitGroup

	mu     sync.Mutex
	rooms  map[roomName]*room
	closed bool
}

type roomName struct {
	verb  verb
	group string
	watch bool // Watches wait for seconds, and must not crowd out reads.
}

// room is the load of one kind of request to one group, so that a halted group
// crowds out no other.
type room struct{ requests, bytes int }

// admit returns the room to give to release.
func (a *admission) admit(r *request, size int) (*room, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	room := a.roomFor(roomName{r.verb, r.group, r.op == processors.WatchOp})
	switch {
	case a.closed:
		return nil, processors.Unavailable.Errorf("%s takes no more requests", a.node.ID())
	case room.requests >= MaxPendingRequests || room.bytes+size > actors.MaxPendingBytes:
		return nil, processors.Overloaded.Errorf("%d requests (%d bytes) like this one are already waiting on %s", room.requests, room.bytes, a.node.ID())
	}
	room.requests, room.bytes = room.requests+1, room.bytes+size
	a.admitted.Add(1)
	return room, nil
}

func (a *admission) release(room *room, size int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	room.requests, room.bytes = room.requests-1, room.bytes-size
	a.admitted.Done()
}

func (a *admission) roomFor(name roomName) *room {
	if known := a.rooms[name]; known != nil {
		return known
	}
	if !slices.ContainsFunc(a.node.Groups(), func(g events.Group) bool { return g.Group == name.group }) {
		name.group = "" // Names of no group are countless, so they share a room.
	}
	if a.rooms[name] == nil {
		a.rooms[name] = &room{}
	}
	return a.rooms[name]
}

// close refuses further requests, and waits until the others are released.
func (a *admission) close() {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	a.admitted.Wait()
}
