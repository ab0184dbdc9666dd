package actors

import (
	"errors"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/tracing"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
)

// The router reaches the group actor on another node over the peer transport,
// with the same three questions that it asks the local one. The first two also
// take the calls that they are asked for, whose spans a peer continues.

func (l *lane) isLocal(node string) bool { return node == l.runtime.engine.Node() }

func (l *lane) propose(node string, batch groups.Batch, done func(groups.Outcome), calls ...*call) {
	if l.isLocal(node) {
		l.runtime.root.Send(l.groupActor, &propose{batch: batch, done: done})
		return
	}
	l.callPeer(node, transport.Write, batch.Encode(), calls, done)
}

func (l *lane) query(node string, consistency groups.Consistency, op string, data []byte, done func(groups.Outcome), calls ...*call) {
	if l.isLocal(node) {
		l.runtime.root.Send(l.groupActor, &query{consistency: consistency, queries: []groups.Query{{Op: op, Data: data}}, done: done})
		return
	}
	var w wire.Writer
	w.Text(string(consistency))
	w.Text(op)
	w.Bytes(data)
	l.callPeer(node, transport.Read, w, calls, done)
}

func (l *lane) callPeer(node string, kind transport.Kind, body wire.Writer, calls []*call, done func(groups.Outcome)) {
	if l.runtime.tracer != nil {
		tracing.WriteParents(&body, parentsOf(calls))
	}
	err := l.runtime.engine.Transport().Call(node, transport.Message{Kind: kind, Group: l.group, Body: body}, func(reply []byte, err error) {
		var outcome groups.Outcome
		if err == nil {
			outcome, err = groups.DecodeOutcome(reply)
		}
		if err != nil {
			outcome = groups.Doubt(err)
		}
		done(outcome)
	})
	if err != nil {
		done(groups.Refusal(err))
	}
}

// askLeading may never call done: the question is asked again soon.
func (l *lane) askLeading(node string, done func(term uint64)) {
	if l.isLocal(node) {
		l.runtime.root.Send(l.groupActor, &askLeading{done: done})
		return
	}
	_ = l.runtime.engine.Transport().Call(node, transport.Message{Kind: transport.Locate, Group: l.group}, func(reply []byte, _ error) {
		done(wire.Read(reply).Uint())
	})
}

func (rt *Runtime) servePeers() {
	peers := rt.engine.Transport()
	peers.Handle(transport.Write, func(request transport.Request) {
		r := wire.Read(request.Body)
		batch := groups.ReadBatch(r)
		parents := tracing.ReadParents(r, len(batch.Commands))
		if l, done, ok := rt.accept(request, r.End()); ok {
			done = rt.spanUntil(done, parents, func(i int) tracing.Call { return l.nameWrite(batch.Commands[i].Op) })
			l.propose(rt.engine.Node(), batch, done)
		}
	})
	peers.Handle(transport.Read, func(request transport.Request) {
		r := wire.Read(request.Body)
		consistency, op, data := groups.Consistency(r.Text()), r.Text(), r.Bytes()
		parents := tracing.ReadParents(r, 1)
		if l, done, ok := rt.accept(request, r.End()); ok {
			done = rt.spanUntil(done, parents, func(int) tracing.Call { return l.nameRead(op, consistency) })
			l.query(rt.engine.Node(), consistency, op, data, done)
		}
	})
	peers.Handle(transport.Watch, rt.servePoll)
	peers.Handle(transport.Locate, func(request transport.Request) {
		l, err := rt.lane(request.Group)
		if err != nil {
			request.Fail(err)
			return
		}
		l.askLeading(rt.engine.Node(), func(term uint64) {
			var w wire.Writer
			w.Uint(term)
			request.Reply(w)
		})
	})
}

// accept finds a request's lane and the way to answer it, or refuses it.
func (rt *Runtime) accept(request transport.Request, malformed error) (l *lane, done func(groups.Outcome), ok bool) {
	done = func(outcome groups.Outcome) { request.Reply(outcome.Encode()) }
	l, err := rt.lane(request.Group)
	if err = errors.Join(err, malformed); err != nil {
		done(groups.Refusal(err))
	}
	return l, done, err == nil
}
