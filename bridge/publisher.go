package bridge

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/wake"
)

// publisher sends a node's RaftEvents to NATS. What cannot be sent now is
// dropped, and a replay of the present makes up for it.
type publisher struct {
	node    *troupe.Node
	link    *link
	replays chan struct{}
}

func newPublisher(node *troupe.Node, link *link) *publisher {
	return &publisher{node: node, link: link, replays: make(chan struct{}, 1)}
}

// join takes requests for a replay on a new connection.
func (p *publisher) join(conn *nats.Conn) error {
	_, err := conn.Subscribe(ReplaySubject(p.node.Cluster(), p.node.ID()), func(msg *nats.Msg) {
		p.replay()
		if mayReplyTo(msg.Reply) {
			_ = msg.Respond([]byte("{}")) // One who hears nothing asks again.
		}
	})
	return err
}

// replay has the events that describe the present published again.
func (p *publisher) replay() { wake.Signal(p.replays) }

// run returns when ctx ends, or after the last event of a node that has closed.
func (p *publisher) run(ctx context.Context) {
	// A view of our own keeps a replay in order with the events around it.
	var view events.View
	for stream := p.node.Subscribe(ctx); ; {
		select {
		case e, open := <-stream:
			if !open {
				return
			}
			view.Fold(e)
			p.publish(e)
		case <-p.replays:
			for _, e := range view.Current() {
				p.publish(e)
			}
		}
	}
}

func (p *publisher) publish(e events.RaftEvent) {
	_ = p.link.publish(&nats.Msg{Subject: EventSubject(p.node.Cluster(), e.Group, e.Kind), Data: encode(e)})
}
