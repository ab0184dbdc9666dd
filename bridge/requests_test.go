package bridge_test

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

const (
	addOne  = `{"key":"n","delta":1}`
	getN    = `{"key":"n"}`
	missing = `{"found":false,"version":0}`
)

func TestRequestsGetWhatGoCallsGet(t *testing.T) {
	t.Parallel()
	_, c := serve(t, startNode(t), server.Options{MaxPayload: processors.MaxAnswer})
	twin := startNode(t)
	for _, call := range []struct {
		verb, group, op, body string
		code                  processors.Code
	}{
		{"write", "kv", "put", `{"key":"a","value":{"n":9007199254740993}}`, ""},
		{"read", "kv", "get", `{"key":"a"}`, ""},
		{"read", "kv", "list", `{}`, ""},
		{"write", "kv", "add", `{"key":"a","delta":1}`, processors.Rejected},
		{"write", "kv", "put", `{"key":`, processors.Invalid},
		{"write", "kv", "put", `{"key":"a","valeu":1}`, processors.Invalid},
		{"write", "k+v", "put", `{}`, processors.Invalid},
		{"write", "kv", "get", `{"key":"a"}`, processors.NotFound},
		{"read", "nothing", "get", `{}`, processors.NotFound},
		{"write", "kv", "put", strings.Repeat(" ", processors.MaxPayload+1), processors.TooLarge},
	} {
		var want []byte
		var wantErr error
		if call.verb == "write" {
			want, wantErr = twin.Write(t.Context(), &actors.Write{Group: call.group, Op: call.op, Data: []byte(call.body)})
		} else {
			want, wantErr = twin.Read(t.Context(), &actors.Read{Group: call.group, Op: call.op, Data: []byte(call.body)})
		}
		reply := next(t, c.send(fmt.Sprintf("troupe.default.%s.%s.%s", call.verb, call.group, call.op), call.body))
		equal(t, "error header", reply.Header.Get("Troupe-Error"), string(call.code))
		if got, err := bridge.Result(reply); string(got) != string(want) || !reflect.DeepEqual(err, wantErr) {
			t.Errorf("%s %s.%s: got %s, %v; want %s, %v", call.verb, call.group, call.op, got, err, want, wantErr)
		}
	}
	_, err := c.call(add, `{"key":"a","delta":1}`)
	equal(t, "the reason survives", errors.Is(err, kv.ErrNotInteger), true)
}

func TestMetadata(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	_, c := serve(t, node, server.Options{})
	testenv.Eventually(t, func() error {
		var got []events.Group
		must(t, json.Unmarshal([]byte(c.result("troupe.default.meta", "")), &got))
		if want := node.Groups(); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

func TestKeysHoldAcrossNodesAndSpellings(t *testing.T) {
	t.Parallel()
	spellings := []string{"Idempotency-Key", "idempotency-key", "IDEMPOTENCY-KEY"}
	for i, node := range startCluster(t, 3).Nodes() {
		_, c := serve(t, node, server.Options{})
		equal(t, "result on "+node.ID(), c.result(add, addOne, spellings[i], "order-7"), `{"value":1}`)
		_, err := c.call(add, `{"key":"n","delta":2}`, spellings[i], "order-7")
		fails(t, err, processors.Invalid, "key")
	}
}

func TestOneNodeOfTheQueueGroupRunsEachRequest(t *testing.T) {
	t.Parallel()
	url := startServer(t, server.Options{}).ClientURL()
	c := connect(t, url)
	for _, node := range startCluster(t, 3).Nodes() {
		startBridge(t, node, bridge.Config{URL: url})
		c.awaitBridge(node)
	}
	for i := range 30 {
		equal(t, "sum", c.result(add, addOne), fmt.Sprintf(`{"value":%d}`, i+1))
	}
}

func TestNodeWithoutQuorumStillAnswers(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3)
	node := cluster.Follower("kv")
	_, c := serve(t, node, server.Options{})
	c.result(add, addOne)
	value := c.result(get, getN)
	testenv.Eventually(t, func() error {
		if got := c.result(get, getN, bridge.ConsistencyHeader, "stale"); got != value {
			return fmt.Errorf("the replica has %s", got)
		}
		return nil
	})
	cluster.Partition(node.ID())

	began := time.Now()
	_, err := c.call(get, getN, bridge.TimeoutHeader, "50ms")
	fails(t, err, processors.Unavailable, "deadline")
	_, err = c.call(get, getN, bridge.DeadlineHeader, time.Now().Add(50*time.Millisecond).Format(time.RFC3339Nano), bridge.TimeoutHeader, "1h")
	fails(t, err, processors.Unavailable, "deadline")
	equal(t, "the headers replace the node's timeout", time.Since(began) < 5*time.Second, true)
	equal(t, "stale read", c.result(get, getN, "troupe-consistency", "stale"), value)
}

func TestBadRequestsAreRefusedAndNotRun(t *testing.T) {
	t.Parallel()
	_, c := serve(t, startNode(t), server.Options{})
	for _, bad := range []struct {
		subject string
		headers []string
		mention string
	}{
		{"troupe.default.write", nil, "troupe.default.write.GROUP.OP"},
		{"troupe.default.write.kv", nil, "GROUP.OP"},
		{"troupe.default.read.kv.get.more", nil, "troupe.default.read.GROUP.OP"},
		{"troupe.default.meta.kv", nil, "must be troupe.default.meta"},
		{bridge.WriteSubject("default", "kv.add", ""), nil, "group name"},
		{bridge.WriteSubject("default", "kv", "add x\r\n"), nil, "operation name"},
		{bridge.ReadSubject("default", "*", ">"), nil, "group name"},
		{add, []string{"Idempotency-Key", ""}, "empty"},
		{add, []string{"Idempotency-Key", "a", "Idempotency-Key", "a"}, "more than once"},
		{add, []string{"Idempotency-Key", "a", "idempotency-key", "b"}, "more than once"},
		{add, []string{"troupe-key", "a"}, "no header Troupe-Key"},
		{add, []string{"Troupe-Consistency", "stale"}, "write request takes no header Troupe-Consistency"},
		{add, []string{"Troupe-Deadline", "tomorrow"}, "RFC 3339"},
		{add, []string{"Troupe-Deadline", "0001-01-01T00:00:00Z"}, "RFC 3339"},
		{add, []string{"Troupe-Timeout", "5"}, "positive duration"},
		{add, []string{"Troupe-Timeout", "0s"}, "positive duration"},
		{get, []string{"Idempotency-Key", "a"}, "read request takes no header Idempotency-Key"},
		{get, []string{"Troupe-Consistency", "eventual"}, "eventual"},
		{metadata, []string{"Troupe-Consistency", "stale"}, "meta request takes no header"},
	} {
		_, err := c.call(bad.subject, addOne, bad.headers...)
		fails(t, err, processors.Invalid, bad.mention)
	}
	_, err := c.call(add, addOne, bridge.DeadlineHeader, time.Now().Add(-time.Second).Format(time.RFC3339))
	fails(t, err, processors.Unavailable, "deadline")
	equal(t, "the first write to run", c.result(add, addOne, "Traceparent", "is none of our business"), `{"value":1}`)
}

// nats.go sends no malformed header, so this test speaks the protocol itself.
func TestKeyAmongMalformedHeadersIsNotIgnored(t *testing.T) {
	t.Parallel()
	_, c := serve(t, startNode(t), server.Options{})
	replies := c.listen("replies")
	socket, err := net.Dial("tcp", c.ConnectedAddr())
	must(t, err)
	defer socket.Close()
	const header = "NATS/1.0\r\nIdempotency-Key: a\r\nno colon\r\n\r\n"
	_, err = fmt.Fprintf(socket, "CONNECT {\"headers\":true}\r\nHPUB %s replies %d %d\r\n%s\r\n", add, len(header), len(header+addOne), header+addOne)
	must(t, err)
	_, err = nextResult(t, replies)
	fails(t, err, processors.Invalid, "headers are malformed")
}

func TestRequestsThatCannotBeAnswered(t *testing.T) {
	t.Parallel()
	var log logBuffer
	node, url := startNode(t), startServer(t, server.Options{}).ClientURL()
	startBridge(t, node, bridge.Config{URL: url, Logger: log.logger()})
	c := connect(t, url)
	c.awaitBridge(node)

	must(t, c.PublishRequest(add, bridge.EventSubject("default", "kv", events.LeaderStart), []byte(addOne)))
	log.await(t, "would pass for an event")
	equal(t, "after a reply subject of Troupe's", c.result(get, getN), missing)

	must(t, c.Publish(add, []byte("{")))
	log.await(t, "no reply subject")
	must(t, c.Publish(add, []byte(addOne)))
	testenv.Eventually(t, func() error {
		if c.result(get, getN) == missing {
			return errors.New("a write with no reply subject is not run")
		}
		return nil
	})
}

func TestRepliesOverMaxPayloadKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	type state struct{ Runs int }
	long := strings.Repeat("x", 2000)
	wordy := processors.Define("wordy", func() *state { return &state{} })
	processors.Command(wordy, "say", func(s *state, _ processors.Entry, _ struct{}) (string, error) {
		s.Runs++
		return long, nil
	})
	processors.Command(wordy, "refuse", func(*state, processors.Entry, struct{}) (string, error) { return "", errors.New(long) })
	processors.Query(wordy, "say", func(*state, struct{}) (string, error) { return long, nil })
	processors.Query(wordy, "runs", func(s *state, _ struct{}) (int, error) { return s.Runs, nil })
	_, c := serve(t, startNode(t, wordy), server.Options{MaxPayload: 1024})

	_, err := c.call("troupe.default.read.wordy.say", "{}")
	fails(t, err, processors.TooLarge, "max_payload")
	_, err = c.call("troupe.default.write.wordy.say", "{}")
	fails(t, err, processors.Unknown, "was applied")
	equal(t, "runs", c.result("troupe.default.read.wordy.runs", "{}"), "1")
	_, err = c.call("troupe.default.write.wordy.refuse", "{}")
	fails(t, err, processors.Rejected, "max_payload")
}

func TestStuckGroupFillsOnlyItsOwnRoom(t *testing.T) {
	t.Parallel()
	const excess = 10
	gate := newGate(t)
	_, c := serve(t, startNode(t, gate.definition), server.Options{})
	replies := c.listen("replies")
	for range bridge.MaxPendingRequests + excess {
		must(t, c.PublishMsg(&nats.Msg{Subject: passGate, Reply: "replies", Data: []byte(`""`), Header: nats.Header{bridge.TimeoutHeader: {"1m"}}}))
	}
	for range excess {
		_, err := nextResult(t, replies)
		fails(t, err, processors.Overloaded, "4096 requests")
	}
	equal(t, "another group", c.result(add, addOne), `{"value":1}`)

	gate.open()
	for range bridge.MaxPendingRequests {
		_, err := nextResult(t, replies)
		must(t, err)
	}
	equal(t, "once there is room again", c.result(passGate, `""`), fmt.Sprint(bridge.MaxPendingRequests+1))
}

func TestNoRespondersIsNoResult(t *testing.T) {
	t.Parallel()
	c, replies := connect(t, startServer(t, server.Options{}).ClientURL()), make(chan *nats.Msg, 1)
	inbox, err := c.ChanSubscribe(c.NewInbox(), replies)
	must(t, err)
	must(t, c.PublishRequest(add, inbox.Subject, []byte(`{"key":"n","delta":1}`)))
	if result, err := bridge.Result(<-replies); !errors.Is(err, processors.Unavailable) {
		t.Errorf("a write that no node took gives %q, %v", result, err)
	}
}
