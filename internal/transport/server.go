package transport

import (
	"errors"
	"fmt"
	"net"

	"github.com/troupe/troupe/internal/wake"
)

// Handler serves one Kind of request. It runs on the reader that all groups
// share, so it must not block. It must answer exactly once, now or later.
type Handler func(Request)

// Request is a peer's call. Body belongs to the handler.
type Request struct {
	Message
	From string

	conn *conn
	id   uint64
}

// Reply answers the call. If the connection is too far behind to take the
// answer, the caller gets an error in its place.
func (r Request) Reply(body []byte) {
	if err := r.conn.send(frame{typ: frameReply, id: r.id, body: body}); err != nil {
		r.Fail(err)
	}
}

// Fail answers the call with an error, of which the caller gets the text.
func (r Request) Fail(err error) {
	text := []byte(err.Error())
	if err := r.conn.send(frame{typ: frameFailure, id: r.id, body: text[:min(len(text), smallFrame)]}); err != nil {
		r.conn.close(err) // The caller must not wait for ever.
	}
}

func (t *Transport) accept() {
	for handshakes := make(chan struct{}, maxHandshakes); ; {
		socket, err := t.config.Listener.Accept()
		if err == nil {
			select {
			case handshakes <- struct{}{}:
				t.running.Go(func() { t.serve(t.secureAccepted(socket), func() { <-handshakes }) })
			default: // An empty socket takes so short a write at once.
				_ = refuse(socket, fmt.Sprintf("%d other connections are opening", maxHandshakes))
				_ = socket.Close()
			}
			continue
		}
		if errors.Is(err, net.ErrClosed) {
			return
		}
		t.config.Logger.Warn("cannot accept a peer's connection", "error", err)
		if wake.After(t.ctx, maxRedial) != nil {
			return
		}
	}
}

func (t *Transport) serve(socket net.Conn, welcomed func()) {
	defer socket.Close()
	theirs, err := t.welcome(socket)
	welcomed()
	if err != nil {
		t.config.Logger.Debug("turned a connection away", "from", socket.RemoteAddr(), "error", err)
		return
	}
	if theirs.clusterID == "" {
		return
	}
	trusted, stop := t.whileTrusted(t.ctx, socket)
	defer stop()
	c := newConn(trusted, socket, t.config.Host.Clock)
	t.mu.Lock()
	t.inbound[c] = theirs
	t.prefer(theirs.from, theirs.address)
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		delete(t.inbound, c)
		t.mu.Unlock()
		t.reportIfGone(theirs.from)
	}()
	err = c.run(func(f frame) error {
		switch f.typ {
		case frameBeat:
		case frameRequest:
			t.dispatch(Request{Message: Message{Kind: f.kind, Group: f.group, Body: f.body}, From: theirs.from, conn: c, id: f.id})
		default:
			return fmt.Errorf("unexpected frame of type %d", f.typ)
		}
		return nil
	})
	t.config.Logger.Debug("a peer's connection ended", "peer", theirs.from, "error", err)
}

func (t *Transport) dispatch(r Request) {
	if handler := t.handlers[r.Kind].Load(); handler != nil {
		(*handler)(r)
	} else {
		r.Fail(fmt.Errorf("nothing here serves requests of kind %d", r.Kind))
	}
}
