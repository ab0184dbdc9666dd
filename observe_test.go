package troupe_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/faults"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/testenv"
)

// steady is an election timeout under which a leader stays, however busy the machine.
const steady = 10 * time.Second

// wiretap counts the requests about kv that each node is sent, but for appends
// without entries: their number tells only how much time has passed.
type wiretap struct {
	mu     sync.Mutex
	counts map[tapped]int
}

type tapped struct {
	address string
	kind    transport.Kind
}

func newWiretap() *wiretap { return &wiretap{counts: map[tapped]int{}} }

func (w *wiretap) attach(c *troupe.Config) {
	dial := c.Host.Dial
	c.Host.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		return &tappedConn{Conn: conn, tap: w, address: address}, nil
	}
}

// take returns a count, and starts it anew.
func (w *wiretap) take(to string, kind transport.Kind) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := tapped{faults.Name(to), kind}
	defer delete(w.counts, key)
	return w.counts[key]
}

func (w *wiretap) note(address string, frame *wire.Reader) {
	_, _, kind, group := frame.Byte(), frame.Uint(), transport.Kind(frame.Byte()), frame.Text()
	if kind == transport.Append {
		_, _ = frame.Text(), frame.Text()                                   // from and to
		_, _, _, _ = frame.Uint(), frame.Uint(), frame.Uint(), frame.Uint() // terms and indexes
	}
	if group == "kv" && (kind != transport.Append || frame.Count() > 0) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.counts[tapped{address, kind}]++
	}
}

// tappedConn relies on each write after the hello being whole frames.
type tappedConn struct {
	net.Conn
	tap     *wiretap
	address string
	greeted bool
}

func (c *tappedConn) Write(p []byte) (int, error) {
	const header = 9
	for rest := p; c.greeted && len(rest) > 0; {
		end := header + binary.LittleEndian.Uint32(rest[1:])
		c.tap.note(c.address, wire.Read(rest[header:end]))
		rest = rest[end:]
	}
	c.greeted = true
	return c.Conn.Write(p)
}

// awaitLogged waits until text is in the files of a node's log.
func awaitLogged(t *testing.T, c *testenv.Cluster, id, text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		paths, _ := filepath.Glob(filepath.Join(c.Dir(id), "wal", "*"))
		for _, path := range paths {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
				return nil
			}
		}
		return fmt.Errorf("%s has not logged %q", id, text)
	})
}

// awaitLevel waits until a node's own replica has applied all that the leader has.
// A read would not tell, since the leader answers for a replica that cannot.
func awaitLevel(t *testing.T, c *testenv.Cluster, node *troupe.Node, name string) {
	t.Helper()
	want := group(c.Leader(name), name).Applied
	testenv.Eventually(t, func() error {
		if got := group(node, name).Applied; got < want {
			return fmt.Errorf("%s has applied %d of %d entries", node.ID(), got, want)
		}
		return nil
	})
}

func countEvents(c *testenv.Cluster, matches func(events.RaftEvent) bool) int {
	return len(slices.DeleteFunc(c.Events(), func(e events.RaftEvent) bool { return !matches(e) }))
}

// expectNoElection returns a check that the group's leader and term are still the same.
func expectNoElection(t *testing.T, c *testenv.Cluster, name string) (check func()) {
	leader := c.Leader(name)
	term := group(leader, name).Term
	return func() {
		t.Helper()
		if now := group(leader, name); now.Leader != leader.ID() || now.Term != term {
			t.Fatalf("%s led in term %d, and now: %+v", leader.ID(), term, now)
		}
	}
}
