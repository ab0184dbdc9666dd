package actors

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// outbox sends replies to users' actors, in order for each. Sending to a full
// bounded mailbox waits, and that must hold up no one but its owner.
type outbox struct {
	root *actor.RootContext

	mu      sync.Mutex
	waiting map[recipient][]*Reply // has a key for as long as a goroutine serves it
}

type recipient struct{ address, id string }

func (o *outbox) send(to *actor.PID, reply *Reply) {
	key := recipient{to.Address, to.Id}
	o.mu.Lock()
	defer o.mu.Unlock()
	replies, served := o.waiting[key]
	o.waiting[key] = append(replies, reply)
	if !served {
		go o.serve(key, to)
	}
}

func (o *outbox) serve(key recipient, to *actor.PID) {
	for replies := o.take(key); len(replies) > 0; replies = o.take(key) {
		for _, reply := range replies {
			o.root.Send(to, reply)
		}
	}
}

func (o *outbox) take(key recipient) []*Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	replies := o.waiting[key]
	if o.waiting[key] = nil; len(replies) == 0 {
		delete(o.waiting, key)
	}
	return replies
}
