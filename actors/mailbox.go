package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/processors"
)

// admittingMailbox admits users' messages as they are sent. The router's own
// queue is unbounded, so it is given only what has been counted.
type admittingMailbox struct {
	actor.Mailbox
	runtime *Runtime
}

// PostUserMessage implements actor.Mailbox.
func (m admittingMailbox) PostUserMessage(envelope any) {
	rt := m.runtime
	_, message, sender := actor.UnwrapEnvelope(envelope)
	switch message.(type) {
	case routerMessage, *actor.PoisonPill:
		m.Mailbox.PostUserMessage(envelope)
		return
	}
	if sender != nil && !rt.replies.awaitRoom(sender) {
		return
	}
	c := &call{sender: sender}
	if err := rt.admitMessage(message, c); err != nil && sender != nil {
		rt.replies.send(sender, &Reply{ID: c.reply.ID, Err: err})
	} else if err != nil {
		rt.engine.Logger().Warn("refused a message that has no sender to tell", "error", err)
	}
}

func (rt *Runtime) admitMessage(message any, c *call) error {
	if w, ok := message.(*Write); ok && w != nil {
		c.reply.ID = w.ID
		return rt.admitWrite(context.Background(), w, borrowed(w.Data), c)
	}
	if r, ok := message.(*Read); ok && r != nil {
		c.reply.ID = r.ID
		return rt.admitRead(context.Background(), r, borrowed(r.Data), c)
	}
	return processors.Invalid.Errorf("the router takes a non-nil *actors.Write or *actors.Read, not %T", message)
}
