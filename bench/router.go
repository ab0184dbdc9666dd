package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
)

const (
	byClientActors  = "troupe, client actors"
	byRequestFuture = "troupe, RequestFuture"
)

// routerEntrants send the leader's router one message for each write.
func routerEntrants(l load) (entrants []entrant) {
	on := func(name, setting string, drive func(*workload, *troupe.Node) driver) {
		entrants = append(entrants, entrant{system: troupeSystem, name: name, setting: setting, run: func(dir string) (sample, error) {
			t, err := foundTroupe(dir, tableSchema.definition, troupe.Config{})
			if err != nil {
				return sample{}, err
			}
			w, leader := l.prepare(), t.nodes[leaderOf(0)]
			return w.verified(drive(w, leader), tableSchema.typed(leader))
		}})
	}
	for _, window := range []int{1, 64} {
		on(byClientActors, fmt.Sprint(window, " in flight each"), func(w *workload, node *troupe.Node) driver { return w.clientActors(node, window) })
	}
	on(byRequestFuture, "", func(w *workload, node *troupe.Node) driver {
		return w.closedLoop(tableSchema.byFuture(node, tableName).write)
	})
	return entrants
}

// clientActors shares the clients among long-lived actors, window to each.
func (w *workload) clientActors(node *troupe.Node, window int) driver {
	return func(m *meter) error {
		finished := make(chan error, w.clients)
		for items := range slices.Chunk(w.items, window) {
			c := &clientActor{w, m, node.Router(), items, make([]time.Duration, len(items)), finished}
			node.System().Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return c }))
		}
		for range w.clients {
			if err := <-finished; err != nil {
				return err
			}
		}
		return nil
	}
}

// clientActor keeps a write in flight for each of its items. A message's ID is the item's index.
type clientActor struct {
	workload *workload
	meter    *meter
	router   *actor.PID
	items    []*item
	began    []time.Duration
	finished chan<- error // once for each item
}

func (c *clientActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		for id := range c.items {
			c.send(ctx, uint64(id), c.meter.now())
		}
	case *actors.Reply:
		err := tableSchema.acknowledged(message.Data, message.Err)
		if now := c.meter.record(c.began[message.ID]); err == nil && now < c.meter.until {
			c.send(ctx, message.ID, now)
		} else {
			c.finished <- err
		}
	}
}

func (c *clientActor) send(ctx actor.Context, id uint64, now time.Duration) {
	c.began[id] = now
	data, err := tableSchema.encodePut(c.workload.draw(c.items[id]))
	if err != nil {
		c.finished <- err
		return
	}
	ctx.Request(c.router, &actors.Write{Group: tableName, Op: tableSchema.put.Name(), Data: data, ID: id})
}
