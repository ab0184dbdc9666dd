package actors

import (
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// outboxPatience is how long a recipient may take over a full backlog before it
// counts as deaf.
const outboxPatience = time.Second

// outbox sends replies to users' actors, in order for each. Sending to a full
// bounded mailbox waits, and that must hold up no one but its owner.
type outbox struct {
	root   *actor.RootContext
	logger *slog.Logger

	mu      sync.Mutex
	waiting map[recipient]*backlog // has a key for as long as a goroutine serves it
}

type recipient struct{ address, id string }

// backlog is the replies that have come since the last were taken to be sent.
type backlog struct {
	replies []*Reply
	bytes   int
	since   time.Time
	deaf    bool
}

// awaitRoom reports whether an actor may be owed another reply. A refusal is a
// reply too, so the messages of one that takes none can only be dropped.
func (o *outbox) awaitRoom(to *actor.PID) bool {
	for ; ; time.Sleep(time.Millisecond) {
		if full, deaf := o.inspect(to); !full || deaf {
			return !full
		}
	}
}

func (o *outbox) inspect(to *actor.PID) (full, deaf bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.waiting[recipient{to.Address, to.Id}]
	if b == nil || len(b.replies) < MaxPendingCalls && b.bytes < MaxPendingBytes {
		return false, false
	}
	if !b.deaf && time.Since(b.since) > outboxPatience {
		b.deaf = true
		o.logger.Warn("dropping an actor's messages until it takes its replies", "actor", to.Id, "replies", len(b.replies))
	}
	return true, b.deaf
}

func (o *outbox) send(to *actor.PID, reply *Reply) {
	key := recipient{to.Address, to.Id}
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.waiting[key]
	if b == nil {
		b = &backlog{since: time.Now()}
		o.waiting[key] = b
		go o.serve(key, to)
	}
	b.replies, b.bytes = append(b.replies, reply), b.bytes+len(reply.Data)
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
	b := o.waiting[key]
	replies := b.replies
	if *b = (backlog{since: time.Now()}); len(replies) == 0 {
		delete(o.waiting, key)
	}
	return replies
}
