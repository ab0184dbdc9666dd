package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/internal/wire"
)

// hold keeps new entries out of the log, and waits for those in flight to be
// applied. Proposals queue up until release is called.
func (l *leadership) hold(ctx context.Context) (release func(), err error) {
	select {
	case l.holder <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	release = sync.OnceFunc(func() {
		<-l.holder
		l.mu.Lock()
		defer l.mu.Unlock()
		l.flush()
		wake.Signal(l.rewake)
	})
	for {
		l.mu.Lock()
		drained := len(l.inFlight) == 0 && isClosed(l.opened)
		l.mu.Unlock()
		if err := context.Cause(l.ctx); err != nil {
			release()
			return nil, err
		}
		if drained {
			return release, nil
		}
		if err := wake.After(ctx, time.Millisecond); err != nil {
			release()
			return nil, err
		}
	}
}

// mayLog needs mu.
func (l *leadership) mayLog() bool {
	return len(l.holder) == 0 && isClosed(l.opened) && l.ctx.Err() == nil
}

// transfer hands the office to a node, or to any that is ready if that is empty.
// Raft's own transfer drops proposals, and one that is cut short can block all
// later ones. A lease needs no care here: voters keep their promises regardless.
func (l *leadership) transfer(ctx context.Context, to string) error {
	r := l.replica
	target, err := l.successor(ctx, to)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.engine.config.ElectionTimeout+leaseSpan)
	defer cancel()
	release, err := l.hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	for _, last := r.log.Bounds(); ; {
		reply, err := r.ask(ctx, target)
		if err == nil && reply.last >= last && reply.synced {
			break
		}
		if stopped := wake.After(ctx, time.Millisecond); stopped != nil {
			return fmt.Errorf("%s has not caught up: %w", nodeOf(target), errors.Join(err, stopped))
		}
	}
	if _, err := r.engine.transport.Ask(ctx, nodeOf(target), r.message(transport.Campaign, target, func(w *wire.Writer) { w.Uint(l.term) })); err != nil && l.ctx.Err() == nil {
		return err
	}
	select {
	case <-l.ctx.Done():
	case <-ctx.Done():
	}
	if l.ctx.Err() == nil {
		return fmt.Errorf("%s did not take over in time", nodeOf(target))
	}
	return nil
}

func (l *leadership) successor(ctx context.Context, to string) (raft.ServerID, error) {
	r := l.replica
	g, standings := r.engine.directory().Groups[r.group], l.poll(ctx)
	var ready []raft.ServerID
	for _, s := range g.Seats {
		if id := s.Member.serverID(); s.Role == voter && s.Member != r.self && standings[id].ready && (to == "" || to == s.Member.Node) {
			ready = append(ready, id)
		}
	}
	if len(ready) == 0 && to != "" {
		return "", fmt.Errorf("%s is not a voter of %s that is running and has caught up", to, r.group)
	}
	if len(ready) == 0 {
		return "", fmt.Errorf("no other voter of %s is running and has caught up", r.group)
	}
	if i := slices.IndexFunc(ready, func(id raft.ServerID) bool { return nodeOf(id) == g.Leader }); i >= 0 {
		return ready[i], nil
	}
	return ready[r.config.Shard%len(ready)], nil
}

func (r *Replica) serveCampaign(call peerCall) error {
	term := call.body.Uint()
	err := call.body.End()
	if err == nil {
		err = r.stand(term)
	}
	if err == nil {
		call.Reply(nil)
	}
	return err
}

// stand starts an election at once. It checks the term, which Raft's TimeoutNow
// does not: a late one would depose a later leader. It runs on the inbox's goroutine.
func (r *Replica) stand(term uint64) error {
	if err := r.mayNotStand(); err != nil {
		return err
	}
	if term != r.raft.CurrentTerm() || r.raft.State() != raft.Follower || !slices.Contains(r.voters(), r.self.serverID()) {
		return fmt.Errorf("it is not a voting follower in term %d", term)
	}
	_, err := deliver[raft.TimeoutNowResponse](r, &raft.TimeoutNowRequest{RPCHeader: headerOf(r.self.serverID())})
	return err
}

// mayNotStand says why this node should not be elected, if so.
func (r *Replica) mayNotStand() error {
	if r.engine.resigned.Load() {
		return errors.New("it is about to stop")
	}
	return r.unfitToLead()
}

// Resign hands each group that this node leads to another voter, and keeps the
// node from being elected again. It is for a node that is about to close.
func (e *Engine) Resign(ctx context.Context) error {
	e.resigned.Store(true)
	replicas := e.allReplicas()
	errs := make([]error, len(replicas))
	var handing sync.WaitGroup
	for i, r := range replicas {
		if l, err := r.office(); err == nil && len(r.voters()) > 1 {
			handing.Go(func() {
				if errs[i] = l.transfer(ctx, ""); errs[i] == nil {
					r.awaitSuccessor(ctx)
				}
			})
		}
	}
	handing.Wait()
	return errors.Join(errs...)
}

// awaitSuccessor stays for the election, which may need this node's vote.
func (r *Replica) awaitSuccessor(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.engine.config.ElectionTimeout+leaseSpan)
	defer cancel()
	for r.notices.following.Load() == nil && wake.After(ctx, time.Millisecond) == nil { //nolint:revive // The condition does the waiting.
	}
}
