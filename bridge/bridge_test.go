package bridge_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

var allEvents = bridge.AllEventsSubject("default")

// snapshot makes a write, and an event that is no part of the present.
func snapshot(t *testing.T, node *troupe.Node) (index uint64) {
	t.Helper()
	_, err := troupe.Write(t.Context(), node, kv.Add, kv.AddRequest{Key: "snapshots", Delta: 1})
	must(t, err)
	index, err = node.Snapshot(t.Context(), "kv")
	must(t, err)
	return index
}

func TestOutagesAreFollowedByThePresentAlone(t *testing.T) {
	t.Parallel()
	var log logBuffer
	var board switchboard
	node := startNode(t)
	startBridge(t, node, bridge.Config{URL: "nats://me:hush@127.0.0.1", Options: []nats.Option{nats.SetCustomDialer(&board)}, Logger: log.logger()})
	for outage := range 3 {
		stale := snapshot(t, node)
		snapshot(t, node) // This one's event may still be under way when the server returns.

		s := startServer(t, server.Options{Username: "me", Password: "hush"})
		c := connect(t, "nats://me:hush@"+s.Addr().String())
		subscription := c.listen(allEvents)
		board.plug(s)
		heard := eventsUntil(t, subscription, events.LeaderStart)
		if slices.ContainsFunc(heard, func(e events.RaftEvent) bool { return e.Kind == events.SnapshotSaved && e.Index <= stale }) {
			t.Fatalf("events from the outage were delivered: %v", heard)
		}
		c.awaitBridge(node)
		equal(t, "sum", c.result(add, addOne), fmt.Sprintf(`{"value":%d}`, outage+1))
		snapshot(t, node)
		eventsUntil(t, subscription, events.SnapshotSaved)
		s.Shutdown()
	}
	equal(t, "warnings", log.count("cannot reach NATS"), 1)
	equal(t, "passwords in the log", log.count("hush"), 0)
}

func TestConnectionThatNATSGivesUpIsReplaced(t *testing.T) {
	t.Parallel()
	var board switchboard
	closed := startServer(t, server.Options{})
	board.plug(closed)
	node := startNode(t)
	startBridge(t, node, bridge.Config{URL: closed.ClientURL(), Options: []nats.Option{nats.SetCustomDialer(&board), nats.NoReconnect()}})
	connect(t, closed.ClientURL()).awaitBridge(node)
	closed.Shutdown()

	s := startServer(t, server.Options{})
	board.plug(s)
	c := connect(t, s.ClientURL())
	c.awaitBridge(node)
	equal(t, "sum", c.result(add, addOne), `{"value":1}`)
}

func TestStartDoesNotWaitForSilentServer(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	began := time.Now()
	startBridge(t, node, bridge.Config{URL: silent.Addr().String(), Options: []nats.Option{nats.Timeout(patience)}})
	equal(t, "Start returned before the attempt ended", time.Since(began) < patience/2, true)
}

func TestFrozenServerHoldsUpNeitherRaftNorClose(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	b := startBridge(t, node, bridge.Config{URL: listener.Addr().String(), Options: []nats.Option{nats.Timeout(patience)}})
	frozen, err := listener.Accept()
	must(t, err)
	defer frozen.Close()
	_, err = fmt.Fprint(frozen, `INFO {"headers":true,"max_payload":4096}`+"\r\n")
	must(t, err)
	for lines := bufio.NewScanner(frozen); lines.Scan() && !strings.HasPrefix(lines.Text(), "SUB"); {
		if lines.Text() == "PING" {
			_, err = fmt.Fprint(frozen, "PONG\r\n")
			must(t, err)
		}
	}

	snapshot(t, node)
	equal(t, "Close says that its last messages were not taken", errors.Is(b.Close(), nats.ErrTimeout), true)
}

func TestFaultyConfig(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	for url, mention := range map[string]string{
		"":                            "no host",
		"nats://":                     "no host",
		"nats://127.0.0.1,":           "no host",
		"http://127.0.0.1":            "scheme",
		"nats://me:hush@127.0.0.1:x":  "parsed",
		"nats://me:hush/@127.0.0.1":   "parsed",
		"nats://me:1/hush@127.0.0.1":  "percent-encoded",
		"nats://hush@127.0.0.1:70000": "port",
	} {
		if _, err := bridge.Start(node, bridge.Config{URL: url}); err == nil || !strings.Contains(err.Error(), mention) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got error %v, want one that mentions %q and no secret", url, err, mention)
		}
	}
	_, err := bridge.Start(node, bridge.Config{URL: "127.0.0.1", Options: []nats.Option{nats.RootCAs(t.TempDir() + "/absent.pem")}})
	equal(t, "the error names the file", err != nil && strings.Contains(err.Error(), "absent.pem"), true)
}

func TestReplayOnRequest(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 1)
	_, c := serve(t, cluster.Node("n1"), server.Options{})
	late := c.listen(bridge.EventSubject("default", "kv", "*"))
	c.result("troupe.default.replay.n1", "")
	heard := eventsUntil(t, late, events.LeaderStart)
	got := heard[len(heard)-1]
	want := cluster.Event(func(e events.RaftEvent) bool { return e.Group == "kv" && e.Kind == events.LeaderStart })
	equal(t, "the event is the original", got.Node == "n1" && got.Term == want.Term && got.Time.Equal(want.Time), true)
}

func TestOrderlyStop(t *testing.T) {
	t.Parallel()
	gate := newGate(t)
	node := startNode(t, gate.definition)
	b, c := serve(t, node, server.Options{})
	subscription := c.listen(allEvents)
	inFlight := c.send(passGate, `""`)
	<-gate.entered

	hasty, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, "Drain ends with its context", errors.Is(b.Drain(hasty), context.Canceled), true)
	c.awaitNoResponder()
	gate.open()
	must(t, b.Drain(t.Context()))
	result, err := nextResult(t, inFlight)
	must(t, err)
	equal(t, "the request in flight", result, "1")

	must(t, node.Close())
	must(t, b.Close())
	eventsUntil(t, subscription, events.LeaderStop)
	must(t, b.Close())
}

func TestDrainLosesNoRequest(t *testing.T) {
	t.Parallel()
	const requests = 1000
	node := startNode(t)
	b, c := serve(t, node, server.Options{})
	replies := c.listen("replies")
	for range requests {
		must(t, c.PublishRequest(add, "replies", []byte(addOne)))
	}
	must(t, c.Flush())
	must(t, b.Close())
	for range requests {
		_, err := nextResult(t, replies)
		must(t, err)
	}
}

func TestCloseAnswersRequestThatOutlastsIt(t *testing.T) {
	t.Parallel()
	gate := newGate(t)
	b, c := serve(t, startNode(t, gate.definition), server.Options{})
	inFlight := c.send(passGate, `""`, bridge.TimeoutHeader, "1h")
	<-gate.entered
	must(t, b.Close())
	_, err := nextResult(t, inFlight)
	fails(t, err, processors.Unknown, "bridge is closing")
}

func TestClosedNodeLeavesTheQueueGroup(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	b, c := serve(t, node, server.Options{})
	must(t, node.Close())
	c.awaitNoResponder()
	must(t, b.Close())
}

func TestCloseDuringOutage(t *testing.T) {
	t.Parallel()
	var log logBuffer
	var board switchboard
	node, s := startNode(t), startServer(t, server.Options{})
	board.plug(s)
	b := startBridge(t, node, bridge.Config{URL: s.ClientURL(), Options: []nats.Option{nats.SetCustomDialer(&board)}, Logger: log.logger()})
	log.await(t, "connected to NATS")
	s.Shutdown()
	log.await(t, "lost the connection")
	must(t, b.Drain(t.Context()))
	must(t, b.Close())
}

func TestSubscriberThatNeverReadsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	node, s := startNode(t), startServer(t, server.Options{MaxPending: 2 << 20})
	startBridge(t, node, bridge.Config{URL: s.ClientURL()})
	c := connect(t, s.ClientURL())
	c.awaitBridge(node)
	deaf, err := net.Dial("tcp", s.Addr().String())
	must(t, err)
	defer deaf.Close()
	_, err = fmt.Fprint(deaf, "CONNECT {}\r\nSUB > 1\r\n")
	must(t, err)

	c.result(put, fmt.Sprintf(`{"key":"n","value":%q}`, strings.Repeat("x", 512<<10)))
	testenv.Eventually(t, func() error {
		if c.result(get, getN); s.NumSlowConsumers() == 0 {
			return errors.New("the subscriber's buffers are not yet full")
		}
		return nil
	})
	subscription := c.listen(allEvents)
	snapshot(t, node)
	eventsUntil(t, subscription, events.SnapshotSaved)
}
