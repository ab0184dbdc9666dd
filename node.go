// Package troupe embeds a node of a Troupe cluster: actors whose state is
// replicated by multi-group Raft, with no database beside them.
//
// Describe the state and its operations with package processors, [Open] a node,
// and call [Write] and [Read] on any node. An acknowledged write is on the disks
// of a majority, reads are linearizable, and a call takes effect at most once.
// Every call fails with a *processors.Error, whose code says whether it did.
package troupe

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/stats"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

// Node is one member of a cluster. It is safe for concurrent use.
type Node struct {
	engine      *groups.Engine
	runtime     *actors.Runtime
	listener    net.Listener
	credentials *security.Credentials
	projections stats.Projections
	loose       bool
	close       func() error
}

// Open starts a node with a group for each definition. It does not wait for
// peers or elections: calls do, within their deadlines, and so does
// [Node.WaitReady]. ctx does not limit the node's life; [Node.Close] ends it.
func Open(ctx context.Context, config Config, definitions ...processors.Definition) (_ *Node, err error) {
	n := &Node{listener: config.Listener, loose: config.LooseReadiness}
	defer func() {
		if err != nil && n.listener != nil {
			_ = n.listener.Close()
		}
	}()
	if n.credentials, err = config.credentials(); err != nil {
		return nil, err
	}
	config = config.withDefaults()
	if err := check(ctx, config, definitions); err != nil {
		return nil, err
	}
	if n.listener, err = config.listen(); err != nil {
		return nil, fmt.Errorf("listen for peers: %w", err)
	}
	address, err := config.advertised(n.listener)
	if err != nil {
		return nil, err
	}
	n.engine, err = groups.Open(ctx, groups.Config{
		Node: config.ID, Cluster: config.Cluster, Dir: config.Dir, Listener: n.listener, Peers: config.Peers,
		ElectionTimeout: config.ElectionTimeout, SnapshotInterval: config.SnapshotInterval, SnapshotLogBytes: config.SnapshotLogBytes,
		Address: address, Join: config.Join, Learner: config.Learner, Replication: config.Replication, AuditInterval: config.AuditInterval,
		Trust: n.trust(), Host: config.Host, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	n.runtime, err = actors.Start(n.engine, actors.Config{
		System: config.System, CallTimeout: config.CallTimeout, StallTimeout: config.StallTimeout, Tracer: config.Tracer,
	})
	if err != nil {
		return nil, err
	}
	n.close = sync.OnceValue(n.runtime.Close)
	for _, definition := range definitions {
		if err := n.Register(definition); err != nil {
			_ = n.Close()
			return nil, err
		}
	}
	return n, nil
}

// trust keeps a nil pointer from becoming an interface that is not nil.
func (n *Node) trust() transport.Trust {
	if n.credentials == nil {
		return nil
	}
	return n.credentials
}

// check refuses what it can before the data directory is touched.
func check(ctx context.Context, config Config, definitions []processors.Definition) error {
	if err := config.check(); err != nil {
		return err
	}
	names := map[string]bool{}
	for _, definition := range definitions {
		spec, err := actors.Describe(definition)
		if err != nil {
			return err
		}
		if names[spec.Name] {
			return processors.Invalid.Errorf("%s is given twice", spec.Name)
		}
		names[spec.Name] = true
	}
	return context.Cause(ctx)
}

// Register adds a definition to a running node. Its groups serve once a majority
// of their members have it. A name that is already registered is an error.
func (n *Node) Register(definition processors.Definition) error {
	return n.runtime.Register(definition)
}

// Close answers the calls in flight, stops the node's actors and releases its
// directory and port. A user's actor system goes on running.
func (n *Node) Close() error { return n.close() }

// Done is closed once the node is.
func (n *Node) Done() <-chan struct{} { return n.runtime.Done() }

// Resign hands each group that this node leads to another node, and keeps it
// from leading again. Call it just before Close, to spare callers an election.
func (n *Node) Resign(ctx context.Context) error { return n.engine.Resign(ctx) }

// Admin maintains the cluster that this node is in.
func (n *Node) Admin() groups.Admin { return n.engine.Admin() }

// ID is the node's id.
func (n *Node) ID() string { return n.engine.Node() }

// Logger is the node's logger.
func (n *Node) Logger() *slog.Logger { return n.engine.Logger() }

// Cluster is the cluster's name.
func (n *Node) Cluster() string { return n.engine.Cluster() }

// Credentials are those of [Config.Certs], or nil. Calls in this process need no
// token: these are for the listeners that serve the node to others.
func (n *Node) Credentials() *security.Credentials { return n.credentials }

// Addr is where the node listens for peers, or nil if it does not.
func (n *Node) Addr() net.Addr {
	if n.listener == nil {
		return nil
	}
	return n.listener.Addr()
}

// System is the actor system of Router and EventStream.
func (n *Node) System() *actor.ActorSystem { return n.runtime.System() }

// Router is the actor that takes *actors.Write and *actors.Read.
func (n *Node) Router() *actor.PID { return n.runtime.Router() }

// EventStream is the actor that takes *actors.Subscribe and *actors.Unsubscribe.
func (n *Node) EventStream() *actor.PID { return n.runtime.EventStream() }

// Subscribe returns this node's RaftEvents: first those that describe the
// present, then each new one, until ctx ends or the node closes. A subscriber
// that falls far behind slows nothing; it skips to the present.
func (n *Node) Subscribe(ctx context.Context) <-chan events.RaftEvent {
	return n.runtime.Subscribe(ctx)
}

// Watch yields what a group's commands record, in order and with nothing left out,
// until ctx ends. Without w.After, the first page is empty and has the present
// position. It rides out elections and lost quorums. An error is the last thing
// that it yields: see [processors.ErrCompacted].
func (n *Node) Watch(ctx context.Context, group string, w processors.Watch) iter.Seq2[processors.Changes, error] {
	return n.runtime.Watch(ctx, group, w)
}

// Poll returns the next page of a Watch, or says why this node cannot.
func (n *Node) Poll(ctx context.Context, group string, w processors.Watch) (processors.Changes, error) {
	return n.runtime.Poll(ctx, group, w)
}

// Groups returns this node's view of each of its groups, by name.
func (n *Node) Groups() []events.Group { return n.runtime.Groups() }

// IsLeader reports whether this node believes that it leads a group. That may
// be out of date by the time it returns, so it is no lock.
func (n *Node) IsLeader(group string) bool { return n.runtime.Group(group).Leader == n.ID() }

// Snapshot saves a snapshot of this node's replica of a group, compacts its log,
// and returns the snapshot's index.
func (n *Node) Snapshot(ctx context.Context, group string) (index uint64, err error) {
	return n.runtime.Snapshot(ctx, group)
}

// Ready returns nil if every group has a leader, or else says which has none.
// With [Config.LooseReadiness], an open node is ready.
func (n *Node) Ready() error {
	if err := n.runtime.Err(); err != nil {
		return err
	}
	for _, group := range n.Groups() {
		switch {
		case n.loose || group.Leader != "":
		case group.Error != "":
			return processors.Unavailable.Errorf("group %s has no leader: %s", group.Group, group.Error)
		default:
			return processors.Unavailable.Errorf("group %s has no leader", group.Group)
		}
	}
	return nil
}

// WaitReady waits until Ready returns nil. If ctx ends first, it returns Ready's error.
func (n *Node) WaitReady(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for changes := n.Subscribe(ctx); ; {
		if n.Ready() == nil {
			return nil
		}
		select {
		case _, open := <-changes:
			if !open {
				return n.Ready()
			}
		case <-time.After(50 * time.Millisecond): // A group with no replica here has no events.
		}
	}
}
