package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
)

// Trust tells which node is at the other end of a connection.
type Trust interface {
	// PeerTLS is for both ends, and completes a handshake only if Peer would succeed.
	PeerTLS() *tls.Config
	Peer(tls.ConnectionState) (node string, err error)
	// WhileTrusted returns a context that ends once Peer would fail.
	WhileTrusted(context.Context, tls.ConnectionState) (context.Context, context.CancelFunc)
}

// secured closes without TLS's farewell, which would wait for a peer that has
// stopped reading. Frames are numbered and have lengths, so none can be cut off unseen.
type secured struct{ *tls.Conn }

func (s secured) Close() error { return s.NetConn().Close() }

func (t *Transport) secureAccepted(socket net.Conn) net.Conn {
	if t.config.Trust == nil {
		return socket
	}
	return secured{tls.Server(socket, t.config.Trust.PeerTLS())}
}

// secureDialled takes any node of the cluster if peer is empty.
func (t *Transport) secureDialled(socket net.Conn, peer string) (net.Conn, error) {
	if t.config.Trust == nil {
		return socket, nil
	}
	s := secured{tls.Client(socket, t.config.Trust.PeerTLS())}
	err := s.Handshake()
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return nil, errors.New("it does not answer in TLS: it has no certificates, or too many connections")
	}
	if err == nil && peer != "" {
		err = t.checkClaim(s, peer)
	}
	return s, err
}

// checkClaim holds the other end to its certificate.
func (t *Transport) checkClaim(socket net.Conn, named string) error {
	s, is := socket.(secured)
	if !is {
		return nil
	}
	node, err := t.config.Trust.Peer(s.ConnectionState())
	if err == nil && node != named {
		return fmt.Errorf("the certificate is for node %s, not %s", node, named)
	}
	return err
}

func (t *Transport) whileTrusted(ctx context.Context, socket net.Conn) (context.Context, context.CancelFunc) {
	if s, is := socket.(secured); is {
		return t.config.Trust.WhileTrusted(ctx, s.ConnectionState())
	}
	return ctx, func() {}
}
