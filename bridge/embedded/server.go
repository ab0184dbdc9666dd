// Package embedded runs a NATS server inside a node's process. The servers of a
// cluster's nodes find one another, so a client of any hears them all. If
// the node has certificates, routes need mutual TLS, and clients need TLS, a token,
// and the inbox prefix "_INBOX_" followed by the name of the token's holder.
package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
)

// Limits on a client.
const (
	maxConnections   = 20_000
	maxSubscriptions = 10_000
	// maxControlLine has room for a token.
	maxControlLine = 8 << 10
	// openingTimeout is for the TLS handshake, and again for the token.
	openingTimeout = 5 * time.Second
	// A client that leaves two pings unanswered is dropped.
	pingInterval = 30 * time.Second
)

// Config configures a Server.
type Config struct {
	// Listen is the HOST:PORT for clients. Port 0 takes any free one.
	Listen string
	// RouteListen is the HOST:PORT for the peers' servers. If empty, it is any
	// free port on the host of the node's Addr. A node with no Addr opens none.
	RouteListen string
	// Insecure allows listening beyond loopback though the node has no certificates.
	// Anyone who can connect can then read and change any state.
	Insecure bool
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
}

// Server is a running NATS server.
type Server struct {
	nats   *server.Server
	url    string
	logger *slog.Logger
	mesh   *mesh // nil if the node can have no peers
	close  func()

	doorman    *doorman
	stop       context.CancelFunc
	patrolling sync.WaitGroup
}

// Start starts a server beside node, and returns once clients can connect. Give
// [Server.Bridge] to [bridge.Start] to connect the node itself.
func Start(node *troupe.Node, config Config) (*Server, error) {
	options, err := config.serverOptions(node)
	if err != nil {
		return nil, err
	}
	s := &Server{logger: cmp.Or(config.Logger, slog.Default())}
	s.close = sync.OnceFunc(s.shutDown)
	logger := s.logger.With("node", node.ID())
	s.doorman = newDoorman(node.Cluster(), node.Credentials(), logger)
	options.CustomClientAuthentication = s.doorman
	// The server writes to the options that it is given, and the mesh needs them as they were.
	if s.nats, err = server.NewServer(options.Clone()); err != nil {
		return nil, fmt.Errorf("configure the NATS server: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.patrolling.Go(func() { s.doorman.patrol(ctx, s.nats) })
	err = s.listen(logger)
	if err == nil && node.Addr() != nil {
		s.mesh, err = startMesh(node, s, options, logger)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("start the NATS server: %w", err)
	}
	s.url = clientURL(options.Host, s.nats.Addr().(*net.TCPAddr).Port)
	return s, nil
}

func (c Config) serverOptions(node *troupe.Node) (*server.Options, error) {
	options := &server.Options{
		ServerName: node.ID(), MaxPayload: processors.MaxAnswer,
		MaxConn: maxConnections, MaxSubs: maxSubscriptions, MaxControlLine: maxControlLine, PingInterval: pingInterval,
		TLSConfig: node.Credentials().ServerTLS(), TLSTimeout: openingTimeout.Seconds(), AuthTimeout: openingTimeout.Seconds(),
		NoSigs: true, NoSystemAccount: true,
	}
	c.Insecure = c.Insecure || node.Credentials() != nil
	var err error
	if options.Host, options.Port, err = c.resolve(c.Listen); err != nil {
		return nil, fmt.Errorf("listen for NATS clients: %w", err)
	}
	if node.Addr() == nil { // A node with a port may be alone now and joined later.
		return options, nil
	}
	options.Cluster = server.ClusterOpts{
		Name: node.Cluster(), Username: "troupe", Password: rand.Text(),
		TLSConfig: node.Credentials().PeerTLS(), TLSTimeout: openingTimeout.Seconds(),
		NoAdvertise:  node.Credentials() != nil, // A client would check another node's certificate against this one's name.
		PoolSize:     -1,                        // With one account, a pool's other connections would idle.
		PingInterval: 2 * time.Second,           // Requests are routed to a silent peer until it is missed.
	}
	peerHost, _, _ := net.SplitHostPort(node.Addr().String())
	if options.Cluster.Host, options.Cluster.Port, err = c.resolve(cmp.Or(c.RouteListen, net.JoinHostPort(peerHost, "0"))); err != nil {
		return nil, fmt.Errorf("listen for NATS routes: %w", err)
	}
	return options, nil
}

// resolve spells an address as the server's options do.
func (c Config) resolve(address string) (ip string, port int, err error) {
	resolved, err := host.ListenAddress(address, c.Insecure)
	if err != nil {
		return "", 0, err
	}
	ip, _, _ = net.SplitHostPort(resolved.String())
	return cmp.Or(ip, server.DEFAULT_HOST), cmp.Or(resolved.Port, server.RANDOM_PORT), nil
}

// listen starts the server, which reports a failure to its logger alone.
func (s *Server) listen(logger *slog.Logger) error {
	log := &serverLog{logger: logger, fatal: make(chan error, 1)}
	s.nats.SetLogger(log, false, false)
	s.nats.Start()
	for timeout := time.After(10 * time.Second); !s.nats.ReadyForConnections(50 * time.Millisecond); {
		select {
		case err := <-log.fatal:
			return err
		case <-timeout:
			return errors.New("it did not begin to listen")
		default:
		}
	}
	return nil
}

func clientURL(ip string, port int) string {
	if net.ParseIP(ip).IsUnspecified() {
		ip = "127.0.0.1"
	}
	return "nats://" + net.JoinHostPort(ip, strconv.Itoa(port))
}

// URL is where clients on this host connect.
func (s *Server) URL() string { return s.url }

// Bridge configures a bridge that connects in process, with no socket.
func (s *Server) Bridge() bridge.Config {
	config := bridge.Config{URL: s.url, Options: []nats.Option{s.inProcess}, Logger: s.logger}
	if s.doorman.credentials != nil {
		config.ReplyPrefix = inboxPrefix
	}
	return config
}

// inProcess is the nats.Option of the node's own connections.
func (s *Server) inProcess(options *nats.Options) error {
	options.InProcessServer, options.Token = s.nats, s.doorman.ownToken
	return nil
}

// Close disconnects the clients and releases the ports. Close the bridge first,
// so that its last events reach them. It may be called again.
func (s *Server) Close() { s.close() }

func (s *Server) shutDown() {
	s.stop()
	s.patrolling.Wait()
	if s.mesh != nil {
		s.mesh.close()
	}
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}
