package actors

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
)

// A watch is a series of polls, each from where the last ended. So a node keeps
// nothing for a watcher, and a slow one holds up no one.

const (
	// maxWatches is the most polls that wait on one node for one group.
	maxWatches = 1 << 16
	// pollWait is the longest that one waits. It never waits over half of the time that it has.
	pollWait = 3 * time.Second
)

var watchOps = map[string]processors.Operation{processors.WatchOp: {}}

// startPoll leaves a watch with no position to be answered as any read is.
func (c *call) startPoll(ctx context.Context) (polling bool, err error) {
	w, err := processors.UnmarshalPayload[processors.Watch](c.command.Data)
	if err != nil || w.After == nil {
		return false, err
	}
	if err := c.lane.enterWatch(); err != nil {
		return false, err
	}
	go func() {
		defer c.lane.watches.Add(-1)
		ctx, cancel := context.WithDeadline(ctx, c.deadline)
		defer cancel()
		c.answer(pageResult(c.lane.poll(ctx, groups.Poll{Prefix: w.Prefix, After: *w.After, Wait: min(pollWait, time.Until(c.deadline)/2)})), time.Now())
	}()
	return true, nil
}

func (l *lane) enterWatch() error {
	if l.watches.Add(1) > maxWatches {
		l.watches.Add(-1)
		return processors.Overloaded.Errorf("%d watches are already waiting for %s", maxWatches, l.group)
	}
	return nil
}

// EncodePage turns the outcome of a Poll into that of processors.WatchOp.
func EncodePage(page processors.Changes, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	switch data, err := processors.Marshal(page); {
	case err != nil:
		return nil, processors.Rejected.Errorf("the processor has recorded a change that is not JSON: %v", err)
	case len(data) > processors.MaxAnswer:
		return nil, processors.TooLarge.Errorf("the changes of entry %d have %d bytes; the limit is %d", page.Next.Index, len(data), processors.MaxAnswer)
	default:
		return data, nil
	}
}

func pageResult(page processors.Changes, err error) groups.Result {
	data, err := EncodePage(page, err)
	if err != nil {
		return groups.Result{Err: processors.AsError(err, processors.Unavailable)}
	}
	return groups.Result{Data: data}
}

// poll asks the leader if the local replica cannot answer.
func (l *lane) poll(ctx context.Context, p groups.Poll) (processors.Changes, error) {
	rt, began := l.runtime, time.Now()
	page, err := rt.engine.Changes(ctx, l.group, p)
	if !errors.Is(err, processors.Unavailable) {
		return page, err
	}
	leader := rt.Group(l.group).Leader
	if leader == "" || l.isLocal(leader) {
		return page, err
	}
	p.Wait -= time.Since(began)
	ctx, cancel := context.WithTimeout(ctx, 2*pollWait)
	defer cancel()
	reply, err := rt.engine.Transport().Ask(ctx, leader, transport.Message{Kind: transport.Watch, Group: l.group, Body: p.Encode()})
	var outcome groups.Outcome
	if err == nil {
		outcome, err = groups.DecodeOutcome(reply)
	}
	switch {
	case err != nil:
		return page, processors.Unavailable.Errorf("watch %s on %s: %v", l.group, leader, err)
	case len(outcome.Results) == 0:
		return page, processors.Unavailable.Errorf("%s", outcome.Reason)
	case outcome.Results[0].Err != nil:
		return page, outcome.Results[0].Err
	}
	return processors.Unmarshal[processors.Changes](outcome.Results[0].Data)
}

func (rt *Runtime) servePoll(request transport.Request) {
	p, err := groups.DecodePoll(request.Body)
	l, done, ok := rt.accept(request, err)
	if !ok {
		return
	}
	if err := l.enterWatch(); err != nil {
		done(groups.Refusal(err))
		return
	}
	go func() {
		defer l.watches.Add(-1)
		done(groups.Outcome{Verdict: groups.Served, Results: []groups.Result{pageResult(rt.engine.Changes(context.Background(), l.group, p))}})
	}()
}

// Watch is troupe.Node.Watch.
func (rt *Runtime) Watch(ctx context.Context, group string, w processors.Watch) iter.Seq2[processors.Changes, error] {
	return func(yield func(processors.Changes, error) bool) {
		for w := w; ; {
			switch page, err := rt.Poll(ctx, group, w); {
			case ctx.Err() != nil:
				return
			case errors.Is(err, processors.Unavailable) && rt.Err() == nil:
				_ = wake.After(ctx, searchInterval)
			case !yield(page, err) || err != nil:
				return
			default:
				w.After = &page.Next
			}
		}
	}
}

// Poll is the query processors.WatchOp, without the JSON.
func (rt *Runtime) Poll(ctx context.Context, group string, w processors.Watch) (page processors.Changes, err error) {
	if err := w.Validate(); err != nil {
		return page, processors.Invalid.Errorf("%v", err)
	}
	if w.After == nil {
		answer, err := rt.Read(ctx, &Read{Group: group, Op: processors.WatchOp})
		if err != nil {
			return page, err
		}
		return processors.Unmarshal[processors.Changes](answer)
	}
	l, err := rt.lane(group)
	if err == nil {
		err = l.enterWatch()
	}
	if err != nil {
		return page, err
	}
	defer l.watches.Add(-1)
	return l.poll(ctx, groups.Poll{Prefix: w.Prefix, After: *w.After, Wait: pollWait})
}
