package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/bridge/embedded"
	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/internal/nacosapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/processors/naming"
)

// How long a stopping node tries to hand over its groups, and then lets the
// calls in flight run.
const (
	resignTimeout = 5 * time.Second
	drainTimeout  = 5 * time.Second
)

// service is a node with its ways in. A part is nil until it has started.
type service struct {
	logger *slog.Logger
	tracer trace.TracerProvider
	node   *troupe.Node
	nats   *embedded.Server
	bridge *bridge.Bridge
	http   *httpapi.Server

	discovery *discovery.Discovery
	nacos     *nacosapi.Server
}

// start takes the ports first, so that a bad one leaves the data directory alone.
func (s *service) start(ctx context.Context, c *serveCommand, p Program) (err error) {
	link, err := c.Outside.bridge(c.NATS, s.logger)
	if err != nil {
		return fmt.Errorf("--nats: %w", err)
	}
	httpPort, err := host.Listen(string(c.HTTP), c.anywhere())
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	defer func() {
		if err != nil {
			_ = httpPort.Close()
		}
	}()
	var nacosPorts nacosapi.Ports
	if c.Nacos != "" {
		if nacosPorts, err = nacosapi.Listen(string(c.Nacos), c.anywhere()); err != nil {
			return fmt.Errorf("--nacos: %w", err)
		}
		defer func() {
			if err != nil {
				_ = nacosPorts.Close()
			}
		}()
	}
	natsPorts, err := holdNATSPorts(c)
	defer natsPorts.release()
	if err != nil {
		return err
	}

	definitions := hosted(c, p)
	settings := c.nodeConfig(s.logger)
	settings.Tracer = s.tracer
	if s.node, err = troupe.Open(ctx, settings, definitions...); err != nil {
		return err
	}
	if len(lacking(definitions, naming.Definitions)) == 0 {
		if s.discovery, err = discovery.Start(s.node, discovery.Config{}); err != nil {
			return err
		}
	}
	addresses := []slog.Attr{slog.String("node", s.node.ID()), slog.String("data", c.Data), slog.String("http", httpPort.Addr().String())}
	if peerPort := s.node.Addr(); peerPort != nil {
		addresses = append(addresses, slog.String("peers", peerPort.String()))
	}

	if c.NATS == "" {
		natsPorts.release()
		s.nats, err = embedded.Start(s.node, embedded.Config{
			Listen: string(c.NATSListen), RouteListen: string(c.NATSRouteListen), Insecure: c.Insecure, Logger: s.logger,
		})
		if err != nil {
			return err
		}
		link = s.nats.Bridge()
		addresses = append(addresses, slog.String("nats", natsAddress(c.NATSListen, s.nats)))
	}
	if s.bridge, err = bridge.Start(s.node, link); err != nil {
		return err
	}
	s.http = httpapi.Start(s.node, httpPort, s.logger)
	if c.Nacos != "" {
		s.nacos = nacosapi.Start(s.node, s.discovery, nacosPorts)
		addresses = append(addresses, slog.String("nacos", nacosPorts.HTTP.Addr().String()))
	}
	s.logger.LogAttrs(ctx, slog.LevelInfo, "listening", addresses...)
	return nil
}

// hosted is the program's definitions, and those that its ways in need.
func hosted(c *serveCommand, p Program) []processors.Definition {
	needed := []processors.Definition{kv.Definition}
	if c.Nacos != "" {
		needed = append(append(needed, config.Definition), naming.Definitions...)
	}
	return slices.Concat(p.Definitions, lacking(p.Definitions, needed))
}

func lacking(have, want []processors.Definition) []processors.Definition {
	return slices.DeleteFunc(slices.Clone(want), func(d processors.Definition) bool { return slices.Contains(have, d) })
}

func (s *service) nacosFailed() <-chan error {
	if s.nacos == nil {
		return nil
	}
	return s.nacos.Failed()
}

// natsAddress keeps the host as it was given: the server's URL names loopback
// even if it listens on every interface.
func natsAddress(given address, server *embedded.Server) string {
	name, _, _ := net.SplitHostPort(string(given))
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(server.URL(), "nats://"))
	return net.JoinHostPort(name, port)
}

// stop closes the ways in before the node, and NATS after it, so that calls in
// flight are answered and the node's last events are heard. Only the node's own
// failure is an error: it concerns the disk.
func (s *service) stop() (err error) {
	if s.http != nil {
		s.resign()
		s.drain()
	}
	if s.discovery != nil {
		s.discovery.Close()
	}
	if s.node != nil {
		err = s.node.Close()
	}
	if s.nacos != nil {
		s.warn(s.nacos.Close())
	}
	if s.http != nil {
		s.warn(s.http.Close())
		s.warn(s.bridge.Close())
	}
	if s.nats != nil {
		s.nats.Close()
	}
	return err
}

func (s *service) resign() {
	ctx, cancel := context.WithTimeout(context.Background(), resignTimeout)
	defer cancel()
	if err := s.node.Resign(ctx); err != nil {
		s.logger.Warn("some groups were not handed over, and will hold an election", "error", err)
	}
}

func (s *service) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	var draining sync.WaitGroup
	draining.Go(func() { s.warn(s.http.Shutdown(ctx)) })
	draining.Go(func() { s.warn(s.bridge.Drain(ctx)) })
	if s.nacos != nil {
		draining.Go(func() { s.warn(s.nacos.Shutdown(ctx)) })
	}
	draining.Wait()
}

func (s *service) warn(err error) {
	if err != nil {
		s.logger.Warn("some callers were cut off", "error", err)
	}
}

// heldPorts stand in for the embedded server, which needs an open node.
type heldPorts []net.Listener

func holdNATSPorts(c *serveCommand) (held heldPorts, err error) {
	hold := func(flag string, a address) error {
		listener, err := host.Listen(string(a), c.anywhere())
		if err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
		held = append(held, listener)
		return nil
	}
	if c.NATS != "" {
		return nil, nil
	}
	if err = hold("--nats-listen", c.NATSListen); err == nil && c.NATSRouteListen != "" {
		err = hold("--nats-route-listen", c.NATSRouteListen)
	}
	return held, err
}

func (held heldPorts) release() {
	for _, listener := range held {
		_ = listener.Close() // It may be closed already.
	}
}
