package nacosapi

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/troupe/troupe/testenv"
)

// prefaceAndSettings is how a client of HTTP/2 begins.
const prefaceAndSettings = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"

func limitedSite(t *testing.T, lower func(*limits)) site {
	t.Parallel()
	l := defaultLimits
	lower(&l)
	return serveWithin(t, startCluster(t, 1).Node("n1"), l)
}

func (s site) awaitConnections(want int64) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		if open := s.server.api.connections.Load(); open != want {
			return fmt.Errorf("%d connections are open, and not %d", open, want)
		}
		return nil
	})
}

// openSocket sends these bytes to the gRPC port, and no more.
func (s site) openSocket(greeting string) net.Conn {
	conn, err := net.Dial("tcp", s.ports.GRPC.Addr().String())
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, greeting)
	check(s.t, err)
	check(s.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (c *client) listenTo(first, count int) answer {
	c.t.Helper()
	var holdings []string
	for i := range count {
		holdings = append(holdings, fmt.Sprintf(`{"dataId":"c%d","group":"g"}`, first+i))
	}
	return c.call("ConfigBatchListenRequest", `{"configListenContexts":[`+strings.Join(holdings, ",")+"]}")
}

func TestOneConnectionTooManyIsToldSo(t *testing.T) {
	s := limitedSite(t, func(l *limits) { l.connections = 2 })
	first := s.connect()
	s.openSocket("")
	s.awaitConnections(2)
	if err := s.dial().invoke("ServerCheckRequest", "{}", new(payload)); status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "2 connections") {
		t.Errorf("the third gets %v", err)
	}
	s.awaitConnections(2)
	check(t, first.conn.Close())
	s.awaitConnections(1)
	s.connect()
}

func TestSilentAndIdleConnectionsAreClosed(t *testing.T) {
	s := limitedSite(t, func(l *limits) { l.ping, l.idle = 2*time.Second, patience })
	streaming := s.connect()
	for _, conn := range []net.Conn{s.openSocket(""), s.openSocket(prefaceAndSettings)} {
		_, err := io.Copy(io.Discard, conn)
		check(t, err)
	}
	streaming.register()

	l := defaultLimits
	l.idle = time.Second
	s = serveWithin(t, startCluster(t, 1).Node("n1"), l)
	streaming = s.connect()
	s.dial().call("ServerCheckRequest", "{}").has("ServerCheckResponse")
	s.awaitConnections(1)
	streaming.register()
}

func TestCallsInFlightAndPingsAreLimited(t *testing.T) {
	const ping, maxStreamsSetting = "\x00\x00\x08\x06\x00\x00\x00\x00\x00anything", "\x00\x03"
	frames, err := io.ReadAll(soleSite(t).openSocket(prefaceAndSettings + strings.Repeat(ping, 4)))
	check(t, err)
	for _, want := range []string{maxStreamsSetting + string(binary.BigEndian.AppendUint32(nil, maxCallsPerConnection)), "too_many_pings"} {
		if !strings.Contains(string(frames), want) {
			t.Errorf("the server's frames lack %q: %q", want, frames)
		}
	}
}

func TestANodeLimitsItsLongPollsAndListeners(t *testing.T) {
	s := limitedSite(t, func(l *limits) { l.longPolls, l.listened = 1, 3 })
	answered := s.startPoll("a g ", "b g ")
	s.do(poll, listening("c g "), forLong).has("429", "1 long polls")
	c := s.connect()
	c.listenTo(0, 2).has(errorResponse, `"errorCode":429`, "3 configs")
	s.publish("a", "1")
	(<-answered).is("a%02g%01")
	c.listenTo(0, 3).has("ConfigChangeBatchListenResponse", succeeded)
	s.do(poll, listening("c g "), forLong).has("429", "3 configs")
}

func TestListeningToOneConfigTooManyEndsTheConnection(t *testing.T) {
	s := soleSite(t)
	c := s.connect()
	c.listenTo(0, maxListened).has("ConfigChangeBatchListenResponse", succeeded)
	c.listenTo(maxListened, 1).has(errorResponse, `"errorCode":301`)
	c.await("end", fmt.Sprintf("may listen to %d configs", maxListened))
	s.awaitListened(0)
}

func TestSizeAndNestingAreLimited(t *testing.T) {
	s := soleSite(t)
	c := s.connect()
	if err := c.invoke("ServiceListRequest", strings.Repeat(" ", maxRequest), new(payload)); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a large message gives %v", err)
	}
	padded := metadata.AppendToOutgoingContext(t.Context(), "padding", strings.Repeat("x", maxHeaderBytes))
	if err := c.conn.Invoke(padded, "/Request/request", &payload{kind: "HealthCheckRequest"}, new(payload)); !strings.Contains(fmt.Sprint(err), "header list size") {
		t.Errorf("large headers give %v", err)
	}
	s.do(teaList, "", "Padding: "+strings.Repeat("x", 2*maxHeaderBytes)).has("431")
	s.do("POST /v1/core/ops/raft", strings.Repeat(" ", maxRequest+1), "Content-Type: application/json").has("413")

	nested := func(name string, depth int) string {
		return `{"` + name + `":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	const maxDepth = 10_000 // That of the JSON library. Nothing nested is stored.
	c.call("ServiceListRequest", nested("unknown", maxDepth)).has("ServiceListResponse", succeeded)
	c.call("ServiceListRequest", nested("unknown", maxDepth+1)).has(errorResponse, `"errorCode":400`, "max depth")
	s.do("POST /v1/core/ops/raft", nested("groupId", maxDepth+1), "Content-Type: application/json").has("400", "max depth")
	s.do("PUT /v1/ns/instance/beat", tea+"&beat="+url.QueryEscape(nested("unknown", maxDepth+1))).has("400", "max depth")
}
