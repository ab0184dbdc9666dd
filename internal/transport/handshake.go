package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

const (
	magic            = "TROUPE"
	handshakeTimeout = 2 * time.Second
	maxHello         = 16 << 20 // A greeting lists every group.
	// maxHandshakes is how many connections may be at their hello, and so not yet known to be a peer's.
	maxHandshakes = 256
)

var errStranger = errors.New("the other end does not speak Troupe's peer protocol")

// hello is what each end says first.
type hello struct {
	cluster              string
	clusterID            string // empty from a dialer that wants only the greeting
	from, to             string
	incarnation, address string // the dialer's
	refusal              string // why the acceptor hangs up
	greeting             []byte
}

func writeHello(socket io.Writer, h hello) error {
	var w wire.Writer
	for _, text := range []string{h.cluster, h.clusterID, h.from, h.to, h.incarnation, h.address, h.refusal} {
		w.Text(text)
	}
	w.Bytes(h.greeting)
	_, err := socket.Write(appendFrame([]byte(magic), 0, frame{typ: frameHello, body: w}))
	return err
}

func readHello(socket io.Reader) (hello, error) {
	var opening [len(magic)]byte
	if _, err := io.ReadFull(socket, opening[:]); err != nil {
		return hello{}, err
	}
	if string(opening[:]) != magic {
		return hello{}, errStranger
	}
	f, err := readFrame(socket, 0, maxHello)
	if err != nil {
		return hello{}, err
	}
	r := wire.Read(f.body)
	h := hello{
		cluster: r.Text(), clusterID: r.Text(), from: r.Text(), to: r.Text(),
		incarnation: r.Text(), address: r.Text(), refusal: r.Text(), greeting: r.Bytes(),
	}
	return h, r.End()
}

// bounded runs a handshake, and closes the socket if ctx or the timeout ends first.
func bounded(ctx context.Context, socket net.Conn, handshake func() (hello, error)) (hello, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	h, err := handshake()
	if err != nil {
		_ = socket.Close()
	}
	return h, err
}

// dial connects to a peer and returns its hello.
func (t *Transport) dial(ctx context.Context, address string, ours hello) (net.Conn, hello, error) {
	ours.cluster, ours.from, ours.incarnation, ours.address = t.config.Cluster, t.config.Node, t.config.Incarnation, t.config.Address
	dialing, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := t.config.Host.Dial(dialing, address)
	if err != nil {
		return nil, hello{}, err
	}
	theirs, err := bounded(ctx, socket, func() (_ hello, err error) {
		if socket, err = t.secureDialled(socket, ours.to); err != nil {
			return hello{}, err
		}
		if err := writeHello(socket, ours); err != nil {
			return hello{}, err
		}
		theirs, err := readHello(socket)
		if err == nil && theirs.refusal != "" {
			err = errors.New(theirs.refusal)
		}
		return theirs, err
	})
	if err != nil {
		return nil, hello{}, fmt.Errorf("%s: %w", address, err)
	}
	return socket, theirs, nil
}

// welcome is the acceptor's half of dial.
func (t *Transport) welcome(socket net.Conn) (hello, error) {
	return bounded(t.ctx, socket, func() (hello, error) {
		theirs, err := readHello(socket)
		if plain, is := errors.AsType[tls.RecordHeaderError](err); is && plain.Conn != nil {
			return hello{}, refuse(plain.Conn, "this node takes only peers that have certificates")
		}
		if errors.Is(err, errStranger) { // It may be a peer that speaks TLS, and learns from this that we do not.
			return hello{}, refuse(socket, err.Error())
		}
		if err != nil {
			return hello{}, err
		}
		if err := t.checkClaim(socket, theirs.from); err != nil {
			return hello{}, refuse(socket, err.Error())
		}
		if refusal := t.objection(theirs); refusal != "" {
			return hello{}, refuse(socket, refusal)
		}
		if theirs.clusterID != "" {
			return theirs, writeHello(socket, hello{})
		}
		ctx, cancel := context.WithTimeout(t.ctx, handshakeTimeout/2)
		defer cancel()
		return theirs, writeHello(socket, hello{greeting: t.config.Greeting(ctx, theirs.from, theirs.greeting)})
	})
}

func refuse(socket io.Writer, refusal string) error {
	return errors.Join(errors.New(refusal), writeHello(socket, hello{refusal: refusal}))
}

func (t *Transport) objection(theirs hello) string {
	node, clusterID := t.config.Node, t.clusterID()
	switch {
	case theirs.cluster != t.config.Cluster:
		return fmt.Sprintf("node %s is in cluster %q, not %q", node, t.config.Cluster, theirs.cluster)
	case theirs.to != node && theirs.to != "":
		return fmt.Sprintf("this address belongs to node %s, not %s", node, theirs.to)
	case theirs.clusterID == "":
		return ""
	case clusterID == "":
		t.mu.Lock()
		defer t.mu.Unlock()
		t.caller = theirs.address
		return fmt.Sprintf("node %s has not joined a cluster yet", node)
	case theirs.clusterID != clusterID:
		if t.config.Claimed != nil {
			t.config.Claimed(theirs.from)
		}
		return fmt.Sprintf("node %s has the data of another cluster (id %s, not %s)", node, clusterID, theirs.clusterID)
	}
	if err := t.config.Admit(theirs.from, theirs.incarnation); err != nil {
		return err.Error()
	}
	return ""
}
