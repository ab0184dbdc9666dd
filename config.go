package troupe

import (
	"cmp"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

// Defaults for a Config.
const (
	DefaultElectionTimeout  = time.Second
	DefaultCallTimeout      = 10 * time.Second
	DefaultStallTimeout     = 10 * time.Second
	DefaultSnapshotInterval = 30 * time.Minute
	DefaultSnapshotLogBytes = 64 << 20
	DefaultAuditInterval    = 10 * time.Minute
	DefaultReplication      = groups.DefaultReplication
)

// Config configures a Node. Dir alone gives a cluster of one that opens no port.
type Config struct {
	// Dir is the data directory. It is created if need be, and locked.
	Dir string
	// ID names the node. If empty, it is the one that Dir belongs to, or "n1".
	ID string
	// Cluster names the cluster. If empty, it is the one that Dir belongs to, or "default".
	Cluster string
	// Peers maps the id of every node, this one too, to its HOST:PORT. The
	// cluster is founded when all of them are first running. After that, these
	// are only addresses to try: the cluster itself knows its nodes.
	Peers map[string]string
	// Join, in place of Peers, is the HOST:PORT of any member of a running
	// cluster. A new node is added through it; an old one asks it where the others are.
	Join string
	// Learner makes a node that joins a read replica of every group, with no vote.
	Learner bool
	// Replication is how many voters each group has, nodes permitting. It is
	// fixed when the cluster is founded.
	Replication int
	// Advertise is the HOST:PORT at which peers reach this node, if that is neither
	// its address in Peers nor the one that it listens on.
	Advertise string
	// Listen is the HOST:PORT to take peers' connections on, if not this node's
	// address in Peers.
	Listen string
	// Listener, if set, is used in place of Listen. The node closes it, even if
	// Open fails.
	Listener net.Listener
	// Certs is this node's directory from `troupe certs` or a [security.Authority]. It
	// puts peers under mutual TLS, and gives ID and Cluster their defaults.
	Certs string
	// Insecure allows listening beyond loopback without Certs. Anyone who can
	// connect can then read and change any state.
	Insecure bool

	// ElectionTimeout is how long a leader may be silent before it is replaced,
	// which takes up to three times as long; one whose process has ended is
	// replaced at once. Keep it well above the slowest fsync and round trip.
	ElectionTimeout time.Duration
	// CallTimeout limits a call that brings no deadline of its own.
	CallTimeout time.Duration
	// StallTimeout is how long a processor may take over one command, query or
	// capture before its replica is halted and restarted.
	StallTimeout time.Duration
	// SnapshotInterval is the time between snapshots of a group that has changed.
	SnapshotInterval time.Duration
	// SnapshotLogBytes is how much a group logs before it takes a snapshot, or
	// twice the size of its last snapshot if that is more.
	SnapshotLogBytes int64
	// AuditInterval is the time between comparisons of the replicas of a group that has changed.
	AuditInterval time.Duration
	// LooseReadiness makes the node ready once it is open, with or without leaders.
	LooseReadiness bool

	// System is where the node's actors live. If nil, the node makes its own.
	System *actor.ActorSystem
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
	// Tracer, if set, is given a span for each call that enters this node or is forwarded to it.
	Tracer trace.TracerProvider
	// Host replaces the disk, the clock or the network, for package testenv.
	Host host.Host
}

// credentials are nil without Certs.
func (c *Config) credentials() (*security.Credentials, error) {
	if c.Certs == "" {
		return nil, nil
	}
	credentials, err := security.Load(c.Certs, c.Logger)
	if err != nil {
		return nil, processors.Invalid.Errorf("%v", err)
	}
	c.ID, c.Cluster = cmp.Or(c.ID, credentials.Node()), cmp.Or(c.Cluster, credentials.Cluster())
	if c.ID != credentials.Node() || c.Cluster != credentials.Cluster() {
		return nil, processors.Invalid.Errorf("the certificate in %s is for node %s of cluster %q, not for %s of %q",
			c.Certs, credentials.Node(), credentials.Cluster(), c.ID, c.Cluster)
	}
	return credentials, nil
}

func (c Config) withDefaults() Config {
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, DefaultElectionTimeout)
	c.CallTimeout = cmp.Or(c.CallTimeout, DefaultCallTimeout)
	c.StallTimeout = cmp.Or(c.StallTimeout, DefaultStallTimeout)
	c.SnapshotInterval = cmp.Or(c.SnapshotInterval, DefaultSnapshotInterval)
	c.SnapshotLogBytes = cmp.Or(c.SnapshotLogBytes, DefaultSnapshotLogBytes)
	c.AuditInterval = cmp.Or(c.AuditInterval, DefaultAuditInterval)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Listen = cmp.Or(c.Listen, c.Peers[c.ID])
	c.Peers = maps.Clone(c.Peers)
	c.Host = c.Host.OrReal()
	return c
}

func (c Config) check() error {
	const shortest = 10 * time.Millisecond
	invalid := processors.Invalid.Errorf
	switch {
	case c.Dir == "":
		return invalid("no data directory is given")
	case c.ElectionTimeout < shortest:
		return invalid("the election timeout is %v; it must be at least %v", c.ElectionTimeout, shortest)
	case c.StallTimeout < shortest:
		return invalid("the stall timeout is %v; it must be at least %v", c.StallTimeout, shortest)
	case c.SnapshotInterval < shortest:
		return invalid("the snapshot interval is %v; it must be at least %v", c.SnapshotInterval, shortest)
	case c.AuditInterval < shortest:
		return invalid("the audit interval is %v; it must be at least %v", c.AuditInterval, shortest)
	case c.Replication < 0:
		return invalid("the replication factor is %d; it must be positive", c.Replication)
	case c.Join != "" && len(c.Peers) > 0:
		return invalid("peers found a cluster and join enters a running one: give only one of them")
	case c.Join != "" && c.Listen == "" && c.Listener == nil:
		return invalid("a node that joins needs an address to listen on")
	case c.Learner && c.Join == "":
		return invalid("only a node that joins can be a learner")
	case c.Join != "" && !isAddress(c.Join):
		return invalid("the address to join is %q; it must be HOST:PORT", c.Join)
	case c.Advertise != "" && !isAddress(c.Advertise):
		return invalid("the address to advertise is %q; it must be HOST:PORT", c.Advertise)
	case c.CallTimeout < 0:
		return invalid("the call timeout is %v; it must be positive", c.CallTimeout)
	case c.SnapshotLogBytes < 0:
		return invalid("the log size for a snapshot is %d; it must be positive", c.SnapshotLogBytes)
	}
	for kind, name := range map[string]string{"node": c.ID, "cluster": c.Cluster} {
		if err := processors.CheckName(kind, name); err != nil && name != "" {
			return err
		}
	}
	return c.checkPeers()
}

func (c Config) checkPeers() error {
	ids := slices.Sorted(maps.Keys(c.Peers))
	if len(ids) > 0 && c.ID == "" {
		return processors.Invalid.Errorf("this node needs an id, which must be one of the peers %v", ids)
	}
	if len(ids) > 0 && !slices.Contains(ids, c.ID) {
		return processors.Invalid.Errorf("this node's id is %q; it must be one of the peers %v", c.ID, ids)
	}
	owners := map[string]string{}
	for _, id := range ids {
		if err := processors.CheckName("peer", id); err != nil {
			return err
		}
		address := c.Peers[id]
		if !isAddress(address) {
			return processors.Invalid.Errorf("the address of peer %s is %q; it must be HOST:PORT", id, address)
		}
		if other, taken := owners[address]; taken {
			return processors.Invalid.Errorf("peers %s and %s have the same address, %s", other, id, address)
		}
		owners[address] = id
	}
	return nil
}

// listen returns nil if the node needs no port.
func (c Config) listen() (net.Listener, error) {
	switch {
	case c.Listener != nil:
		_, err := host.ListenAddress(c.Listener.Addr().String(), c.Insecure || c.Certs != "")
		return c.Listener, err
	case c.Listen != "":
		return host.Listen(c.Listen, c.Insecure || c.Certs != "")
	}
	return nil, nil
}

func isAddress(address string) bool {
	_, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0
}

// advertised is where peers are to reach the node, or empty if it has no port.
func (c Config) advertised(listener net.Listener) (string, error) {
	if given := cmp.Or(c.Advertise, c.Peers[c.ID]); given != "" || listener == nil {
		return given, nil
	}
	bound, port, _ := net.SplitHostPort(listener.Addr().String())
	if net.ParseIP(bound).IsUnspecified() {
		return "", processors.Invalid.Errorf("the node listens on all addresses, so it needs one to advertise to its peers")
	}
	name, _, _ := net.SplitHostPort(c.Listen) // A name outlasts the address that it has now.
	return net.JoinHostPort(cmp.Or(name, bound), port), nil
}
