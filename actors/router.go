package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/events"
)

// tickInterval is how often the router looks at a busy line unprompted, for
// deadlines and retries. No call waits for a tick unless something has failed.
const tickInterval = 10 * time.Millisecond

// routerMessage is a message from one of our own to the router.
type routerMessage interface{ forRouter() }

type toRouter struct{ private }

func (toRouter) forRouter() {}

type (
	// attend says that calls have arrived on an idle line, or many on a busy one.
	attend struct {
		toRouter
		line line
	}
	leaderNews struct {
		toRouter
		lane  *lane
		event events.RaftEvent
	}
	leaderFound struct {
		toRouter
		lane *lane
		route
	}
	tick struct{ toRouter }
)

// routerActor takes each group's calls to where they can be served. It alone
// touches the lanes and lines, but for their intake.
type routerActor struct {
	runtime *Runtime
	busy    map[line]struct{}
	ticker  *time.Timer // nil unless a tick is due
}

func routerProps(rt *Runtime) *actor.Props {
	r := &routerActor{runtime: rt, busy: map[line]struct{}{}} // shared, so that calls outlive a restart
	return actor.PropsFromProducer(func() actor.Actor { return r },
		actor.WithMailbox(func() actor.Mailbox { return admittingMailbox{actor.Unbounded()(), rt} }))
}

// Receive implements actor.Actor.
func (r *routerActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *attend:
		r.advance(time.Now(), m.line)
	case *batchAnswered:
		m.line.ended(m)
		r.advance(time.Now(), m.line)
	case *readLocally:
		m.line.endedLocally(m.batch, m.outcome)
		r.advance(time.Now(), m.line)
	case *readAtLeader:
		m.line.endedAtLeader(m)
		r.advance(time.Now(), m.line)
	case *leaderNews:
		m.lane.hear(m.event)
		r.advance(time.Now(), m.lane.lines...)
	case *leaderFound:
		m.lane.follow(m.route)
		r.advance(time.Now(), m.lane.lines...)
	case *tick:
		r.tick(time.Now())
	case *actor.Stopping:
		r.close()
	}
}

func (r *routerActor) advance(now time.Time, lines ...line) {
	for _, l := range lines {
		for q := l.intake(); ; {
			q.collect()
			l.advance(now)
			if !l.idle() || len(q.collected) > 0 {
				r.busy[l] = struct{}{}
				break
			}
			if q.leave() {
				delete(r.busy, l)
				break
			}
		}
	}
	if rt := r.runtime; len(r.busy) > 0 && r.ticker == nil {
		r.ticker = time.AfterFunc(tickInterval, func() { rt.root.Send(rt.router, &tick{}) })
	}
}

func (r *routerActor) tick(now time.Time) {
	r.ticker = nil
	for l := range r.busy {
		l.intake().sweep(now)
		r.advance(now, l)
	}
}

// close answers every call, and has new ones refused.
func (r *routerActor) close() {
	if r.ticker != nil {
		r.ticker.Stop()
	}
	for _, l := range r.runtime.closeLanes() {
		for _, line := range l.lines {
			line.intake().close()
		}
	}
}
