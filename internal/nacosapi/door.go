package nacosapi

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

const (
	// lastWords is how long a socket that is sent away stays open, for its client to learn why.
	lastWords = time.Second
	// maxBeforeToken is how many bytes a stranger may send. The first token may come with the largest request.
	maxBeforeToken = 2 * maxRequest
)

var (
	errNoToken    = processors.Unauthorized.Errorf("no request on this connection has had a good token")
	errOtherToken = errors.New("the token has changed, and a connection has one in its life")
)

// door is gRPC's listener. It counts a socket from before its handshake.
type door struct {
	net.Listener
	api *api
}

// socket is one client's TCP connection. It lasts no longer than its token, or than the wait for one.
type socket struct {
	net.Conn
	api *api
	// connection is nil if the socket is one too many.
	connection *connection

	welcome  context.Context
	sendAway context.CancelCauseFunc
	closing  sync.Once

	token    atomic.Pointer[string]
	received int // before the token
}

func (d door) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	a := d.api
	s := &socket{Conn: conn, api: a}
	s.welcome, s.sendAway = context.WithCancelCause(context.Background())
	context.AfterFunc(s.welcome, func() { time.AfterFunc(lastWords, func() { _ = s.Close() }) })
	if a.connections.Add(1) > a.limits.connections {
		s.sendAway(processors.Overloaded.Errorf("this node already has %d connections", a.limits.connections))
		return s, nil
	}
	s.connection = a.newConnection(s)
	if a.secured() {
		patience := time.AfterFunc(a.limits.tokenWait, func() {
			if s.stranger() {
				s.sendAway(errNoToken)
			}
		})
		context.AfterFunc(s.welcome, func() { patience.Stop() })
	}
	return s, nil
}

func (s *socket) stranger() bool { return s.api.secured() && s.token.Load() == nil }

func (s *socket) Read(buffer []byte) (int, error) {
	n, err := s.Conn.Read(buffer)
	if s.stranger() {
		if s.received += n; s.received > maxBeforeToken {
			return 0, errNoToken
		}
	}
	return n, err
}

func (s *socket) Close() error {
	s.closing.Do(func() {
		s.sendAway(net.ErrClosed)
		s.api.connections.Add(-1)
	})
	return s.Conn.Close()
}

// authorize ties the socket to its first good token, so that nothing done under that one outlives it.
func (s *socket) authorize(token string, need security.Role) error {
	if need == anyone || !s.api.secured() {
		return nil
	}
	if _, err := s.api.authorize(pass{token: token}, need); err != nil {
		return err
	}
	if s.token.CompareAndSwap(nil, &token) {
		valid, release := s.api.node.Credentials().WhileAuthorized(s.welcome, token, security.Read)
		context.AfterFunc(valid, func() {
			s.sendAway(context.Cause(valid))
			release()
		})
	}
	if *s.token.Load() != token {
		s.sendAway(errOtherToken)
	}
	if s.welcome.Err() != nil {
		return errEnded
	}
	return nil
}

// socketAddr carries a socket to its calls: gRPC shows them only its addresses.
type socketAddr struct {
	net.Addr
	socket *socket
}

func (s *socket) LocalAddr() net.Addr { return socketAddr{s.Conn.LocalAddr(), s} }

func socketOf(call context.Context) *socket {
	client, _ := peer.FromContext(call) // Every call has one.
	return client.LocalAddr.(socketAddr).socket
}
