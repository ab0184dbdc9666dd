package actors

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// searchInterval spaces the questions about who leads, and with them all retries.
const searchInterval = 20 * time.Millisecond

// route is a leader and its term.
type route struct {
	node string
	term uint64
}

// lane is the router's knowledge of one group.
type lane struct {
	runtime    *Runtime
	spec       processors.Spec
	group      string
	groupActor *actor.PID
	desk       atomic.Pointer[desk] // nil unless the group has entities, and is led here
	desks      *atomic.Int64        // how many shards of the same type are led here

	writes  *writeLine
	reads   map[groups.Consistency]*readLine
	lines   []line
	watches atomic.Int64 // polls that wait

	writeMeter, readMeter meter

	latest     route // the newest leader that has been heard of
	trusted    bool  // latest has not been lost since, nor failed us
	nextSearch time.Time
	setback    atomic.Pointer[string] // why the last attempt failed; callers read it
}

func newLane(rt *Runtime, spec processors.Spec, group string) *lane {
	l := &lane{runtime: rt, spec: spec, group: group, writes: &writeLine{}, reads: map[groups.Consistency]*readLine{}}
	l.lines = []line{l.writes}
	for _, c := range []groups.Consistency{groups.Linearizable, groups.Lease, groups.Stale} {
		l.reads[c] = &readLine{consistency: c, forwarded: map[*call]struct{}{}}
		l.lines = append(l.lines, l.reads[c])
	}
	for _, line := range l.lines {
		line.intake().lane, line.intake().line = l, line
	}
	return l
}

func (l *lane) tell(m routerMessage) { l.runtime.root.Send(l.runtime.router, m) }

// hear learns from the local replica.
func (l *lane) hear(e events.RaftEvent) {
	switch {
	case e.Leader != "":
		l.follow(route{e.Leader, e.Term})
	case e.Term == l.latest.term && (e.Kind == events.LeaderStop || e.Kind == events.FollowStart):
		l.trusted = false
	}
}

func (l *lane) follow(leader route) {
	if leader.term < l.latest.term {
		return
	}
	if leader.term > l.latest.term {
		l.setback.Store(nil)
		for _, line := range l.lines {
			line.redirect()
		}
	}
	l.latest, l.trusted = leader, true
}

// distrust notes that an attempt has failed, so that the next one waits for a
// leader to speak up.
func (l *lane) distrust(leader route, reason string) {
	if leader == l.latest {
		l.trusted = false
		l.setback.Store(&reason)
	}
}

// leader returns where to send a call. If it does not know, it asks every node:
// the local replica may be halted, or be the last to hear.
func (l *lane) leader(now time.Time) (route, bool) {
	if !l.trusted && !now.Before(l.nextSearch) {
		l.nextSearch = now.Add(searchInterval)
		for _, node := range append(l.runtime.engine.Transport().Peers(), l.runtime.engine.Node()) {
			l.askLeading(node, func(term uint64) {
				if term != 0 {
					l.tell(&leaderFound{lane: l, route: route{node, term}})
				}
			})
		}
	}
	return l.latest, l.trusted
}

// obstacle is the best guess at why calls are not being answered.
func (l *lane) obstacle() string {
	view := &l.runtime.view
	group := l.runtime.Group(l.group)
	switch setback := l.setback.Load(); {
	case group.Leader == "" && group.Term == 0:
		return cmp.Or(view.Group(groups.CatalogueGroup).Error, group.Error, "no leader has been elected yet")
	case group.Leader == "":
		return cmp.Or(group.Error, "there is no leader, or no quorum")
	case setback != nil:
		return *setback
	default:
		return "the leader, " + group.Leader + ", has not answered"
	}
}
