package bridge_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is only ever used up by a test that fails.
const patience = 30 * time.Second

var (
	put = bridge.WriteSubject("default", "kv", "put")
	add = bridge.WriteSubject("default", "kv", "add")
	get = bridge.ReadSubject("default", "kv", "get")

	metadata = bridge.MetaSubject("default")
)

func startCluster(t *testing.T, nodes int, more ...processors.Definition) *testenv.Cluster {
	t.Helper()
	return testenv.Start(t, testenv.Config{Nodes: nodes, Definitions: append(more, kv.Definition)})
}

func startNode(t *testing.T, more ...processors.Definition) *troupe.Node {
	t.Helper()
	return startCluster(t, 1, more...).Node("n1")
}

func startServer(t *testing.T, options server.Options) *server.Server {
	t.Helper()
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	s, err := server.NewServer(&options)
	must(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	equal(t, "the server is ready", s.ReadyForConnections(patience), true)
	return s
}

func startBridge(t *testing.T, node *troupe.Node, config bridge.Config) *bridge.Bridge {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	b, err := bridge.Start(node, config)
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// serve bridges node to a server of its own, and returns a client of that.
func serve(t *testing.T, node *troupe.Node, options server.Options) (*bridge.Bridge, client) {
	t.Helper()
	url := startServer(t, options).ClientURL()
	b, c := startBridge(t, node, bridge.Config{URL: url}), connect(t, url)
	c.awaitBridge(node)
	return b, c
}

type client struct {
	*nats.Conn
	t *testing.T
}

func connect(t *testing.T, url string) client {
	t.Helper()
	conn, err := nats.Connect(url, nats.NoReconnect())
	must(t, err)
	t.Cleanup(conn.Close)
	return client{conn, t}
}

// awaitBridge asks on the subject that a bridge subscribes to last.
func (c client) awaitBridge(node *troupe.Node) {
	c.t.Helper()
	testenv.Eventually(c.t, func() error {
		_, err := c.Request(bridge.ReplaySubject(node.Cluster(), node.ID()), nil, time.Second)
		return err
	})
}

// awaitNoResponder waits until no node is in the queue group.
func (c client) awaitNoResponder() {
	c.t.Helper()
	testenv.Eventually(c.t, func() error {
		if _, err := c.Request(metadata, nil, time.Second); !errors.Is(err, nats.ErrNoResponders) {
			return errors.New("a node still takes requests")
		}
		return nil
	})
}

// send sends a request, with headers as names and values in turn. Its reply
// comes on the subscription.
func (c client) send(subject, body string, headers ...string) *nats.Subscription {
	c.t.Helper()
	replies := c.listen(nats.NewInbox())
	msg := &nats.Msg{Subject: subject, Reply: replies.Subject, Data: []byte(body), Header: nats.Header{}}
	for i := 0; i < len(headers); i += 2 {
		msg.Header.Add(headers[i], headers[i+1])
	}
	must(c.t, c.PublishMsg(msg))
	return replies
}

func (c client) listen(subject string) *nats.Subscription {
	c.t.Helper()
	subscription, err := c.SubscribeSync(subject)
	must(c.t, err)
	must(c.t, c.Flush())
	return subscription
}

func (c client) call(subject, body string, headers ...string) (string, error) {
	c.t.Helper()
	return nextResult(c.t, c.send(subject, body, headers...))
}

func (c client) result(subject, body string, headers ...string) string {
	c.t.Helper()
	result, err := c.call(subject, body, headers...)
	must(c.t, err)
	return result
}

func next(t *testing.T, subscription *nats.Subscription) *nats.Msg {
	t.Helper()
	msg, err := subscription.NextMsg(patience)
	must(t, err)
	return msg
}

func nextResult(t *testing.T, replies *nats.Subscription) (string, error) {
	t.Helper()
	result, err := bridge.Result(next(t, replies))
	return string(result), err
}

// eventsUntil returns the events up to and including kv's first of a kind.
func eventsUntil(t *testing.T, subscription *nats.Subscription, kind events.Kind) (heard []events.RaftEvent) {
	t.Helper()
	for {
		msg := next(t, subscription)
		var e events.RaftEvent
		must(t, json.Unmarshal(msg.Data, &e))
		equal(t, "subject", msg.Subject, fmt.Sprintf("troupe.default.raft.%s.%s", e.Group, e.Kind))
		if heard = append(heard, e); e.Group == "kv" && e.Kind == kind {
			return heard
		}
	}
}

// gate is a group whose command waits until the test opens it.
type gate struct {
	definition processors.Definition
	entered    chan struct{}
	open       func()
}

var passGate = bridge.WriteSubject("default", "gate", "pass")

func newGate(t *testing.T) gate {
	type state struct{ Passed int }
	definition := processors.Define("gate", func() *state { return &state{} })
	entered, opened := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	processors.Command(definition, "pass", func(s *state, _ processors.Entry, _ string) (int, error) {
		enter()
		select {
		case <-opened:
		case <-t.Context().Done():
		}
		s.Passed++
		return s.Passed, nil
	})
	return gate{definition, entered, sync.OnceFunc(func() { close(opened) })}
}

// switchboard dials whichever server the test has chosen, so that one which
// returns need not race for its old port.
type switchboard struct {
	mu     sync.Mutex
	server *server.Server
}

func (s *switchboard) plug(to *server.Server) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.server = to
}

func (s *switchboard) Dial(network, _ string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil || !s.server.Running() {
		return nil, errors.New("the server is down")
	}
	return net.Dial(network, s.server.Addr().String())
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

func (l *logBuffer) await(t *testing.T, text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if l.count(text) == 0 {
			return fmt.Errorf("%q is not logged", text)
		}
		return nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// fails checks an error's code, and that it names its cause.
func fails(t *testing.T, err error, code processors.Code, mention string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got error %v, want %s mentioning %q", err, code, mention)
	}
}
