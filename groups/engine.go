package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/stats"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wal"
)

// Config configures an Engine. The root package's Config explains the fields,
// checks them and fills in their defaults.
type Config struct {
	// Node and Cluster may be empty, to take those of Dir.
	Node, Cluster string
	Dir           string
	Listener      net.Listener
	Trust         transport.Trust
	// Address is where peers reach Listener.
	Address          string
	Join             string
	Learner          bool
	Replication      int
	AuditInterval    time.Duration
	Peers            map[string]string
	ElectionTimeout  time.Duration
	SnapshotInterval time.Duration
	SnapshotLogBytes int64
	Host             host.Host
	Logger           *slog.Logger
}

// ErrClosed is why a replica stops when it is told to.
var ErrClosed = errors.New("the node is closed")

// Engine is what the replicas of one node share.
type Engine struct {
	config    Config
	opened    time.Time
	bolt      boltStore
	ballots   *ballotBox
	transport *transport.Transport
	self      member
	catalogue CatalogueClient
	usurping  atomic.Pointer[error] // see claimed
	resigned  atomic.Bool
	// formerCluster is set if this node's data was set aside. It returns to that
	// cluster, and founds no other.
	formerCluster *directory

	charter    atomic.Pointer[charter] // nil until the node is in a cluster
	known      atomic.Pointer[knowledge]
	adopting   chan struct{} // has a token while a directory is being stored
	refreshing chan struct{} // a lock that a context can give up on
	declaring  sync.Map      // a *sync.Mutex for each definition
	shares     sync.Map      // a *share for each backup, by its id
	elsewhere  atomic.Pointer[survey]

	catalogueChanged, unseated chan struct{}
	procedures                 chan struct{} // holds a token for each that runs

	ctx    context.Context
	cancel context.CancelCauseFunc
	fences sync.WaitGroup // replicas and chores that may still touch the stores

	mu       sync.RWMutex
	replicas map[string]*Replica // each group's latest, running or not

	walMu      sync.Mutex
	wal        *wal.WAL
	reopenErr  error
	nextReopen time.Time

	fsyncs stats.Histogram
}

// Open locks the data directory. It takes over the listener only if it succeeds.
// A node whose log is damaged starts afresh, if its peers can do without it.
func Open(ctx context.Context, config Config) (*Engine, error) {
	e := &Engine{
		config: config, opened: time.Now(), replicas: map[string]*Replica{}, adopting: make(chan struct{}, 1), refreshing: make(chan struct{}, 1),
		catalogueChanged: make(chan struct{}, 1), unseated: make(chan struct{}, 1), procedures: make(chan struct{}, maxProcedures),
	}
	e.known.Store(&knowledge{outdated: make(chan struct{})})
	id, d, err := e.openDir(ctx)
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", config.Dir, err)
	}
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	e.config.Logger = config.Logger.With("node", e.self.Node)
	e.transport = e.newTransport(config.Listener)
	e.servePeers()
	if id.Charter != nil {
		e.join(id.Charter, d)
	}
	return e, nil
}

func (e *Engine) newTransport(listener net.Listener) *transport.Transport {
	return transport.New(transport.Config{
		Node: e.self.Node, Incarnation: e.self.Incarnation, Cluster: e.config.Cluster, Address: e.config.Address, Listener: listener,
		Trust: e.config.Trust, Greeting: e.answerGreeting, Admit: e.admit, Claimed: e.claimed, Gone: e.peerGone, Host: e.config.Host, Logger: e.config.Logger,
	})
}

func (e *Engine) openDir(ctx context.Context) (id identity, d *directory, err error) {
	if e.bolt, err = openBolt(e.config.Host.FS, e.config.Dir); err != nil {
		return id, nil, err
	}
	defer func() {
		if err != nil {
			_ = e.bolt.Close()
		}
	}()
	id, err = claim(e.bolt, e.config)
	if err = cmp.Or(id.Unfinished.refusal(), err); err != nil {
		return id, nil, err
	}
	_ = e.config.Host.FS.RemoveAll(filepath.Join(e.config.Dir, outgoingDir)) // A crash may have cut a backup short.
	e.self, e.config.Node, e.config.Cluster = id.Member, id.Member.Node, id.Cluster
	if d, _, err = loadValue[*directory](e.bolt, directoryKey); err != nil {
		return id, nil, err
	}
	if id.Charter != nil && d == nil {
		return id, nil, fmt.Errorf("%s is damaged: it has no directory", boltFile)
	}
	if id.Charter != nil && len(d.Nodes) > 1 && e.config.Listener == nil {
		return id, nil, fmt.Errorf("its cluster has the nodes %v, so it needs --listen or --peers", d.nodeIDs())
	}
	if id.Charter == nil && id.Readmit {
		// A crash may have cut the last attempt short.
		if id, err = e.startAfresh(id); err != nil {
			return id, nil, err
		}
	}
	if err = e.openLogs(); isDamage(err) && id.Charter != nil && e.peersCarryOn(ctx, id.Charter, d) {
		e.config.Logger.Warn("setting a damaged node's data aside, to fetch it again", "node", e.self.Node, "damage", err)
		if id, err = e.startAfresh(id); err == nil {
			err = e.openLogs()
		}
	}
	if e.self = id.Member; id.Readmit {
		e.formerCluster = d
	}
	return id, d, err
}

// Node is this node's id.
func (e *Engine) Node() string { return e.self.Node }

// Cluster is the cluster's name.
func (e *Engine) Cluster() string { return e.config.Cluster }

// Logger is the configured logger, with the node's id added.
func (e *Engine) Logger() *slog.Logger { return e.config.Logger }

// Transport lets the engine's owner use the peer connections too.
func (e *Engine) Transport() *transport.Transport { return e.transport }

func (e *Engine) epoch() uint64 {
	if c := e.charter.Load(); c != nil {
		return c.Epoch
	}
	return 0
}

func (e *Engine) replica(group string) *Replica {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.replicas[group]
}

// Applied is the last index that this node's replica of a group has applied.
func (e *Engine) Applied(group string) uint64 {
	if r := e.replica(group); r != nil {
		return r.applied.Load()
	}
	return 0
}

func (e *Engine) allReplicas() []*Replica {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.replicas))
}
