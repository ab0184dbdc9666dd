package groups

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wake"
)

// reconcile moves the group towards its record in the directory, one server at a
// time. It keeps nothing of its own, so whoever leads next carries on.
func (l *leadership) reconcile() error {
	r := l.replica
	timeout := r.engine.config.ElectionTimeout
	// Leadership goes back to its usual node only once that has been well for a while.
	rest, wellSince := 10*timeout, time.Time{}
	for {
		known := r.engine.known.Load()
		g := known.Groups[r.group]
		var again <-chan time.Time
		switch {
		case g.Moved != 0:
			again = time.After(timeout / 5)
			if err := l.stepTowardsSeats(); err != nil && l.ctx.Err() == nil {
				r.logger.Debug("cannot change the members yet", "error", err)
			}
		case g.Leader != r.self.Node:
			again = time.After(2 * timeout)
			if usual, _ := g.seatOf(g.Leader); !l.poll(l.ctx)[usual.Member.serverID()].ready {
				wellSince = time.Time{}
			} else if wellSince.IsZero() {
				wellSince = time.Now()
			} else if time.Since(wellSince) > rest && l.transfer(l.ctx, g.Leader) != nil {
				rest, wellSince = 2*rest, time.Time{}
			}
		}
		select {
		case <-l.ctx.Done():
			return nil
		case <-known.outdated:
		case <-again:
		}
	}
}

// standing is what the leader knows of a server that has answered it.
type standing struct {
	answered bool
	// caughtUp has applied what was committed a moment ago; ready could also lead.
	caughtUp, ready bool
}

// catchUpSlack is how many entries a server may trail by and count as caught up:
// under load, or when idle, it is never quite level.
const catchUpSlack = 2 * maxAppendEntries

func (l *leadership) poll(ctx context.Context) map[raft.ServerID]standing {
	r := l.replica
	ctx, cancel := context.WithTimeout(ctx, r.engine.config.ElectionTimeout/2)
	defer cancel()
	commit := r.raft.CommitIndex()
	all := map[raft.ServerID]standing{r.self.serverID(): {true, true, true}}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, server := range r.servers() {
		if server.ID == r.self.serverID() {
			continue
		}
		asking.Go(func() {
			reply, err := r.ask(ctx, server.ID)
			caughtUp := err == nil && reply.term == l.term && reply.applied > 0 && reply.applied+catchUpSlack >= commit
			mu.Lock()
			defer mu.Unlock()
			all[server.ID] = standing{err == nil, caughtUp, caughtUp && reply.mayStand && server.Suffrage == raft.Voter}
		})
	}
	asking.Wait()
	return all
}

// stepTowardsSeats makes at most one change to Raft's configuration.
func (l *leadership) stepTowardsSeats() error {
	r, e := l.replica, l.replica.engine
	ctx, cancel := context.WithTimeout(l.ctx, 4*e.config.ElectionTimeout)
	defer cancel()
	// An old directory would undo what a new one has done.
	d, err := e.refresh(ctx, Linearizable)
	if err != nil {
		return err
	}
	g, servers := d.Groups[r.group], r.servers()
	if g.Moved == 0 || !slices.Equal(servers, r.committed.Load().Servers) {
		return nil
	}
	switch step := nextStep(g.Seats, servers, l.poll(ctx), r.self.serverID()); step.action {
	case waitForOthers:
		return nil
	case reportSettled:
		// Nodes delete data on this word, so it must not be a deposed leader's.
		if _, err := confirmLeader.run(ctx, e, r.group); err != nil || !l.inOffice() {
			return err
		}
		return settle.submit(ctx, e, settlement{Group: r.group, Moved: g.Moved})
	case handOver:
		return l.transfer(ctx, "")
	default:
		return l.reconfigure(ctx, step)
	}
}

type step struct {
	action action
	server raft.ServerID
}

type action int

const (
	waitForOthers action = iota
	addLearner
	promote
	demote
	remove
	handOver
	reportSettled
)

// nextStep adds before it takes away, gives a vote only to a server that has
// caught up, and never leaves the voters that answer short of a majority.
func nextStep(seats []seat, servers []raft.Server, standings map[raft.ServerID]standing, self raft.ServerID) step {
	wanted, suffrage := map[raft.ServerID]role{}, map[raft.ServerID]raft.ServerSuffrage{}
	voters, answering := 0, 0
	for _, server := range servers {
		if suffrage[server.ID] = server.Suffrage; server.Suffrage == raft.Voter {
			if voters++; standings[server.ID].answered {
				answering++
			}
		}
	}
	for _, s := range seats {
		wanted[s.Member.serverID()] = s.Role
	}
	// A server whose data is gone goes first. With its successor it would give one
	// node two votes, and that node's next failure would cost the quorum for good.
	for _, server := range servers {
		if wanted[server.ID] == "" && !standings[server.ID].answered {
			return step{remove, server.ID}
		}
	}
	awaited := false
	for _, s := range seats {
		id := s.Member.serverID()
		switch has, present := suffrage[id]; {
		case s.Role == leaving:
		case !present:
			return step{addLearner, id}
		case s.Role == voter && has != raft.Voter:
			if standings[id].caughtUp {
				return step{promote, id}
			}
			awaited = true
		}
	}
	next := step{action: reportSettled}
	if awaited {
		next.action = waitForOthers
	}
	for _, server := range servers {
		role, answered := wanted[server.ID], standings[server.ID].answered
		switch {
		case role == voter, role == learner && server.Suffrage != raft.Voter:
		case server.Suffrage != raft.Voter:
			return step{remove, server.ID}
		case awaited:
		case server.ID == self:
			if next.action == reportSettled {
				next.action = handOver
			}
		case answered && answering-1 < majority(voters-1):
			next.action = waitForOthers
		case role == learner:
			return step{demote, server.ID}
		default:
			return step{remove, server.ID}
		}
	}
	return next
}

// reconfigure returns once the change is committed. It does not wait on Raft's
// future, which may never resolve.
func (l *leadership) reconfigure(ctx context.Context, s step) error {
	r := l.replica
	l.suspendLease(true)
	before, patience := r.committed.Load(), r.engine.config.ElectionTimeout
	switch s.action {
	case addLearner:
		r.raft.AddNonvoter(s.server, raft.ServerAddress(s.server), before.index, patience)
	case promote:
		r.raft.AddVoter(s.server, raft.ServerAddress(s.server), before.index, patience)
	case demote:
		r.raft.DemoteVoter(s.server, before.index, patience)
	default:
		r.raft.RemoveServer(s.server, before.index, patience)
	}
	defer l.suspendLease(false)
	for r.committed.Load() == before {
		if err := wake.After(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
