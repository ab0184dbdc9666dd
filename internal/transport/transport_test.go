package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/troupe/troupe/internal/host"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func start(t *testing.T, config Config, clusterID string) *Transport {
	config.Host, config.Logger = config.Host.OrReal(), slog.New(slog.DiscardHandler)
	config.Greeting = func(context.Context, string, []byte) []byte { return []byte("hello from " + config.Node) }
	config.Admit = func(string, string) error { return nil }
	transport := New(config)
	transport.Listen()
	t.Cleanup(transport.Close)
	if clusterID != "" {
		transport.Join(clusterID)
	}
	return transport
}

func caller(t *testing.T, server net.Listener) *Transport {
	a := start(t, Config{Node: "a", Cluster: "c"}, "id")
	a.Suggest("b", server.Addr().String())
	a.SetPeers([]string{"b"})
	return a
}

// awaitCall repeats a call until its error, or nil, has the given text.
func awaitCall(t *testing.T, from *Transport, want string) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		_, err := from.Ask(t.Context(), "b", Message{Kind: Read})
		if strings.Contains(fmt.Sprint(err), want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("got %v, want %s", err, want)
		}
	}
}

func connected(t *testing.T) (a, b *Transport) {
	listener := listen(t)
	a, b = caller(t, listener), start(t, Config{Node: "b", Cluster: "c", Listener: listener}, "id")
	b.Handle(Read, func(r Request) { r.Reply(append([]byte(r.From+r.Group), r.Body...)) })
	awaitCall(t, a, "<nil>")
	return a, b
}

func TestCallsOfAnySizeShareOneConnection(t *testing.T) {
	t.Parallel()
	a, b := connected(t)
	unanswered := make(chan Request, 1)
	b.Handle(Write, func(r Request) { unanswered <- r })
	failure := make(chan error, 1)
	if err := a.Call("b", Message{Kind: Write}, func(_ []byte, err error) { failure <- err }); err != nil {
		t.Fatal(err)
	}
	var calls sync.WaitGroup
	for i, size := range []int{0, 1, 1000, 1 << 20, 2*trustedLength + 1} {
		calls.Go(func() {
			group, body := fmt.Sprint("g", i), bytes.Repeat([]byte{byte(i)}, size)
			reply, err := a.Ask(t.Context(), "b", Message{Kind: Read, Group: group, Body: body})
			if err != nil || !bytes.Equal(reply, append([]byte("a"+group), body...)) {
				t.Errorf("a body of %d bytes got a reply of %d, and %v", size, len(reply), err)
			}
		})
	}
	calls.Wait()
	(<-unanswered).Fail(errors.New("no"))
	if err := <-failure; fmt.Sprint(err) != "b: no" {
		t.Fatalf("got %v", err)
	}
}

func TestLostConnectionEndsCallsInFlightAndRefusesNewOnes(t *testing.T) {
	t.Parallel()
	a, b := connected(t)
	arrived := make(chan Request, 1)
	b.Handle(Write, func(r Request) { arrived <- r })
	failure := make(chan error, 1)
	if err := a.Call("b", Message{Kind: Write}, func(_ []byte, err error) { failure <- err }); err != nil {
		t.Fatal(err)
	}
	<-arrived
	b.Close()
	if err := <-failure; !strings.Contains(fmt.Sprint(err), "lost the connection") {
		t.Fatalf("the call in flight got %v", err)
	}
	if err := a.Call("b", Message{Kind: Write}, func([]byte, error) { t.Error("a call that was never sent was answered") }); err == nil {
		t.Fatal("a call was taken with no connection")
	}
}

func TestOnlyThePeerOfThisClusterIsAccepted(t *testing.T) {
	t.Parallel()
	for want, server := range map[string]struct{ node, cluster, id string }{
		`is in cluster "other"`:       {"b", "other", "id"},
		"belongs to node z":           {"z", "c", "id"},
		"the data of another cluster": {"b", "c", "other"},
		"has not joined":              {"b", "c", ""},
	} {
		listener := listen(t)
		start(t, Config{Node: server.node, Cluster: server.cluster, Listener: listener}, server.id)
		a := caller(t, listener)
		awaitCall(t, a, want)
		greeting, _ := a.Greet(t.Context(), "b", listener.Addr().String(), nil)
		if greets := server.node == "b" && server.cluster == "c"; greets != (string(greeting) == "hello from b") {
			t.Errorf("%s: the greeting is %q", want, greeting)
		}
	}
}

func TestSilentPeerIsGivenUp(t *testing.T) {
	t.Parallel()
	listener := listen(t)
	a := caller(t, listener)
	socket, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if err := writeHello(socket, hello{}); err != nil {
		t.Fatal(err)
	}
	awaitCall(t, a, "fell silent")
}

func TestFrameThatIsLostOrRepeatedEndsTheConnection(t *testing.T) {
	t.Parallel()
	call := func(number uint32, size int) []byte {
		return appendFrame(nil, number, frame{typ: frameRequest, kind: Write, body: make([]byte, size)})
	}
	for name, sent := range map[string][]byte{
		"repeated":       slices.Concat(call(1, 10), call(1, 10)),
		"lost":           slices.Concat(call(1, 10), call(3, 10)),
		"lost in a part": slices.Concat(call(1, 10), call(2, 1<<20)[:100]),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ours, theirs := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, theirs) }()
			go func() {
				for _, err := theirs.Write(sent); err == nil; time.Sleep(beatInterval / 2) {
					_, err = theirs.Write(appendFrame(nil, 4, frame{typ: frameBeat}))
				}
			}()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			served := 0
			err := newConn(ctx, ours, host.SystemClock{}).run(func(frame) error { served++; return nil })
			if served != 1 || ctx.Err() != nil {
				t.Fatalf("served %d frames, and ended with: %v", served, err)
			}
		})
	}
}

func TestAskGivesUpWithItsContext(t *testing.T) {
	t.Parallel()
	a, b := connected(t)
	ctx, cancel := context.WithCancel(t.Context())
	b.Handle(Write, func(Request) { cancel() })
	if _, err := a.Ask(ctx, "b", Message{Kind: Write}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if done := a.links["b"].take(a.links["b"].lastID).done; done != nil {
		t.Fatal("the call is still pending")
	}
}

func TestBadFramesAreRefusedByCause(t *testing.T) {
	t.Parallel()
	good := appendFrame(nil, 1, frame{typ: frameRequest, id: 7, kind: Read, group: "g", body: []byte("body")})
	for want, spoil := range map[string]func([]byte) []byte{
		"format version 2":          func(f []byte) []byte { f[0]++; return f },
		"over the limit":            func(f []byte) []byte { f[4] = 0xff; return f },
		"checksum":                  func(f []byte) []byte { f[len(f)-1] ^= 1; return f },
		io.ErrUnexpectedEOF.Error(): func(f []byte) []byte { return f[:len(f)-1] },
	} {
		if _, err := readFrame(bytes.NewReader(spoil(bytes.Clone(good))), 1, maxFrame); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := readHello(strings.NewReader("HTTP/1.1 400 Bad Request")); !strings.Contains(fmt.Sprint(err), "does not speak") {
		t.Errorf("another protocol: %v", err)
	}
}

func TestBacklogFailsLargeRepliesOneByOne(t *testing.T) {
	t.Parallel()
	c := newConn(t.Context(), nil, host.SystemClock{}) // It is not running, so nothing leaves.
	c.backlog = make([]byte, maxBacklog+1, maxBacklog+smallFrame)
	Request{conn: c, id: 7}.Reply(make([]byte, 2*smallFrame))
	f, err := readFrame(bytes.NewReader(c.backlog[maxBacklog+1:]), 1, maxFrame)
	if err != nil || f.typ != frameFailure || f.id != 7 || c.ctx.Err() != nil {
		t.Fatalf("sent %+v, %v; the connection: %v", f, err, c.ctx.Err())
	}
}

func TestSilentConnectionsAreLimitedAndDropped(t *testing.T) {
	listener := listen(t)
	var sockets []net.Conn
	for range maxHandshakes + 1 { // They wait in the backlog, so that none has timed out when the last is accepted.
		socket, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		sockets = append(sockets, socket)
	}
	start(t, Config{Node: "b", Cluster: "c", Listener: listener}, "id")
	if h, err := readHello(sockets[maxHandshakes]); !strings.Contains(h.refusal, "256 other connections") {
		t.Errorf("the last gets %+v, %v", h, err)
	}
	if _, err := readHello(sockets[0]); !errors.Is(err, io.EOF) {
		t.Errorf("the first gets %v", err)
	}
	awaitCall(t, caller(t, listener), "nothing here serves")
}
