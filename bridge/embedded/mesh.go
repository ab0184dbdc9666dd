package embedded

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wake"
)

const (
	// routeKey is where a node announces its server's route URL, password included.
	routeKey     = "nats-route"
	pollInterval = 250 * time.Millisecond
	askTimeout   = time.Second
	// routePatience is how long a peer may answer without a route before that is logged.
	routePatience = 10 * time.Second
)

// mesh keeps a route from this node's server to each peer's.
type mesh struct {
	peers   *transport.Transport
	cluster string
	server  *server.Server
	doorman *doorman
	options *server.Options
	client  *nats.Conn
	logger  *slog.Logger
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	routes map[string]*url.URL // by peer
}

func startMesh(node *troupe.Node, s *Server, options *server.Options, logger *slog.Logger) (*mesh, error) {
	client, err := nats.Connect("", s.inProcess, nats.Name("troupe routes"), nats.MaxReconnects(-1))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &mesh{peers: node.Backstage().Transport, cluster: node.Cluster(), server: s.nats, doorman: s.doorman, options: options, client: client, logger: logger, stop: stop, routes: map[string]*url.URL{}}
	own := url.URL{Scheme: "nats-route", User: url.UserPassword(options.Cluster.Username, options.Cluster.Password), Host: s.nats.ClusterAddr().String()}
	m.peers.Announce(routeKey, own.String())
	m.running.Go(func() { m.followPeers(ctx) })
	return m, nil
}

func (m *mesh) close() {
	m.peers.Announce(routeKey, "")
	m.stop()
	m.running.Wait()
	m.client.Close()
}

// followPeers follows each peer for as long as it is in the cluster.
func (m *mesh) followPeers(ctx context.Context) {
	followed := map[string]func(){}
	for ; ctx.Err() == nil; pause(ctx) {
		peers := m.peers.Peers()
		for _, peer := range peers {
			if followed[peer] == nil {
				followed[peer] = m.startFollowing(ctx, peer)
			}
		}
		for peer, stop := range followed {
			if !slices.Contains(peers, peer) {
				stop()
				delete(followed, peer)
				m.setRoute(peer, nil)
			}
		}
	}
}

// startFollowing's stop waits, so that the route is not set again after it.
func (m *mesh) startFollowing(ctx context.Context, peer string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	m.running.Go(func() {
		defer close(done)
		m.follow(ctx, peer)
	})
	return func() { cancel(); <-done }
}

func pause(ctx context.Context) { _ = wake.After(ctx, pollInterval) }

// follow tracks one peer's server. It polls, since neither announcements nor
// routes give notice of a change.
func (m *mesh) follow(ctx context.Context, peer string) {
	var caughtUp uint64 // the last route over which the peer has replayed its events
	for warnAt := time.Now().Add(routePatience); ctx.Err() == nil; pause(ctx) {
		route, offered := m.learn(ctx, peer)
		id, up := m.routeID(peer)
		if up && id != caughtUp && m.askForReplay(ctx, peer) == nil {
			caughtUp = id
			m.logger.Info("joined a peer's NATS server", "peer", peer)
		}
		if up || !offered {
			warnAt = time.Now().Add(routePatience)
		} else if time.Now().After(warnAt) {
			warnAt = time.Now().Add(time.Minute)
			m.logger.Warn("cannot reach a peer's NATS server", "peer", peer, "address", route.Host)
		}
	}
}

// learn has the server dial the route that a peer offers now. A peer that does
// not answer keeps the route that it has.
func (m *mesh) learn(ctx context.Context, peer string) (route *url.URL, offered bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	announced, err := m.peers.Announced(ctx, peer, routeKey)
	if err != nil {
		return nil, false
	}
	route = dialable(announced, m.peers.Address(peer))
	m.setRoute(peer, route)
	return route, route != nil
}

// dialable parses an announced route, and returns nil if there is none. A server
// that listens on all its addresses is dialled where its node is.
func dialable(announced, nodeAddress string) *url.URL {
	route, err := url.Parse(announced)
	if err != nil || route.Host == "" {
		return nil
	}
	if net.ParseIP(route.Hostname()).IsUnspecified() {
		nodeHost, _, _ := net.SplitHostPort(nodeAddress)
		route.Host = net.JoinHostPort(nodeHost, route.Port())
	}
	return route
}

func (m *mesh) setRoute(peer string, route *url.URL) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch known := m.routes[peer]; {
	case route == nil && known == nil, route != nil && known != nil && route.String() == known.String():
		return
	case route == nil:
		delete(m.routes, peer)
	default:
		m.routes[peer] = route
	}
	options := m.options.Clone()
	options.Routes = slices.Collect(maps.Values(m.routes))
	if err := m.doorman.reload(m.server, options); err != nil {
		m.logger.Error("cannot change the NATS server's routes", "peer", peer, "error", redact(err.Error()))
	}
}

// routeID names the newest connection to a peer's server, whoever dialled it.
func (m *mesh) routeID(peer string) (id uint64, up bool) {
	report, err := m.server.Routez(nil)
	if err != nil {
		return 0, false
	}
	for _, route := range report.Routes {
		if route.RemoteName == peer {
			id, up = max(id, route.Rid), true
		}
	}
	return id, up
}

// askForReplay brings this server's subscribers up to date with a peer. The
// request crosses the route behind their subscriptions; a replay that the peer
// began unasked could come before them.
func (m *mesh) askForReplay(ctx context.Context, peer string) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_, err := m.client.RequestWithContext(ctx, bridge.ReplaySubject(m.cluster, peer), nil)
	return err
}
