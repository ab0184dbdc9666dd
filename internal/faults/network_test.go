package faults

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func dialled(t *testing.T) (n *Network, a, b net.Conn) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	n = NewNetwork()
	n.Attach("b", listener.Addr().String())
	if a, err = n.Dialer("a")(t.Context(), Name("b")); err == nil {
		b, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Reset("a"); _ = b.Close() })
	return n, a, b
}

func carries(t *testing.T, from, to net.Conn, sent, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.WriteString(from, sent)
	if err == nil {
		_, err = io.ReadFull(to, got)
	}
	if err != nil || string(got) != want {
		t.Fatalf("sent %q and got %q, %v; want %q", sent, got, err, want)
	}
}

func TestCutHoldsOneWayAndDeliversLate(t *testing.T) {
	n, a, b := dialled(t)
	n.Adjust("a", "b", func(l *Link) { l.Cut = true })
	carries(t, a, b, "held", "")
	carries(t, b, a, "back", "back")
	_ = a.Close()
	_ = b.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	if _, err := b.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("across the cut: %v", err)
	}
	_ = b.SetReadDeadline(time.Time{})
	n.Heal()
	if got, err := io.ReadAll(b); string(got) != "held" || err != nil {
		t.Fatalf("after the cut: %q, %v", got, err)
	}
}

func TestLinkDelaysRepeatsAndLoses(t *testing.T) {
	n, a, b := dialled(t)
	const delay = 50 * time.Millisecond
	n.Adjust("a", "b", func(l *Link) { *l = Link{Delay: delay, Duplication: 1} })
	began := time.Now()
	if carries(t, a, b, "x", "xx"); time.Since(began) < delay {
		t.Fatalf("it took only %v", time.Since(began))
	}
	n.Adjust("a", "b", func(l *Link) { *l = Link{Loss: 1} })
	carries(t, a, b, "lost", "")
	_ = a.Close()
	if got, err := io.ReadAll(b); len(got) > 0 || err != nil || n.Fired() != 2 {
		t.Fatalf("got %q, %v, after %d faults", got, err, n.Fired())
	}
}
