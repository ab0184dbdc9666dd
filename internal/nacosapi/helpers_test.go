package nacosapi

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

// patience is used up only by a test that fails.
const patience = time.Minute

// shortLog lets a test outrun both the log and the changes that are kept for watchers.
const shortLog = 256 << 10

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T, nodes int) *testenv.Cluster {
	cluster := testenv.Start(t, testenv.Config{
		Nodes: nodes, Definitions: append([]processors.Definition{config.Definition}, naming.Definitions...),
		Configure: func(c *troupe.Config) { c.SnapshotLogBytes = shortLog },
	})
	// No test here opens its instances' ports, so nothing may dial them.
	write(t, cluster.Node("n1"), naming.ReplaceSwitches, naming.Switches{ChecksOff: true})
	return cluster
}

func write[C, R any](t *testing.T, node *troupe.Node, op *processors.CommandOp[C, R], command C) {
	t.Helper()
	_, err := troupe.Write(t.Context(), node, op, command)
	check(t, err)
}

// site is a node with its Nacos server.
type site struct {
	t      *testing.T
	node   *troupe.Node
	server *Server
	ports  Ports
	tls    *tls.Config
}

func serve(t *testing.T, node *troupe.Node) site { return serveWithin(t, node, defaultLimits) }

func serveWithin(t *testing.T, node *troupe.Node, l limits) site {
	t.Helper()
	d, err := discovery.Start(node, discovery.Config{})
	check(t, err)
	t.Cleanup(d.Close)
	ports, err := Listen("127.0.0.1:0", false)
	check(t, err)
	s := site{t: t, node: node, server: start(node, d, ports, l), ports: ports}
	t.Cleanup(func() { _ = s.server.Close() })
	return s
}

func soleSite(t *testing.T) site {
	t.Parallel()
	return serve(t, startCluster(t, 1).Node("n1"))
}

// answer is that of HTTP, or of gRPC with the type of the response as its kind.
type answer struct {
	t             *testing.T
	request, kind string
	body          string
	header        http.Header
}

// do sends "METHOD /path?query", with a form and with headers like "Name: value".
func (s site) do(request, body string, headers ...string) answer {
	method, target, _ := strings.Cut(request, " ")
	a := answer{t: s.t, request: request}
	r, err := http.NewRequestWithContext(s.t.Context(), method, fmt.Sprintf("http://%s/nacos%s", s.ports.HTTP.Addr(), target), strings.NewReader(body))
	if err != nil {
		a.kind = err.Error()
		return a
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	if r.Host = r.Header.Get("Host"); s.tls != nil {
		r.URL.Scheme = "https"
	}
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: s.tls}).RoundTrip(r)
	if err != nil {
		a.kind = err.Error()
		return a
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body) // A body cut short fails the comparison.
	a.kind, a.body, a.header = fmt.Sprint(response.StatusCode), string(data), response.Header
	return a
}

func (a answer) mismatch(kind string, parts ...string) error {
	for _, part := range append(parts, "") {
		if a.kind != kind || !strings.Contains(a.body, part) {
			return fmt.Errorf("%.200s: got %s %.600s, want %s with %q", a.request, a.kind, a.body, kind, parts)
		}
	}
	return nil
}

// has requires a status or a type, and these parts in the body.
func (a answer) has(kind string, parts ...string) answer {
	a.t.Helper()
	check(a.t, a.mismatch(kind, parts...))
	return a
}

func (a answer) is(body string) answer {
	a.t.Helper()
	if a.kind != "200" || a.body != body {
		a.t.Fatalf("%.200s: got %s %.600q, want 200 %.600q", a.request, a.kind, a.body, body)
	}
	return a
}

func (s site) eventually(request, kind string, parts ...string) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error { return s.do(request, "").mismatch(kind, parts...) })
}

func (s site) publish(dataID, content string) {
	s.t.Helper()
	s.do("POST /v1/cs/configs", "group=g&dataId="+dataID+"&content="+url.QueryEscape(content)).is("true")
}

// client speaks gRPC as Nacos' clients do.
type client struct {
	t      *testing.T
	conn   *grpc.ClientConn
	pushes chan payload // closed when the stream ends
	ending error
	token  string
}

func (s site) dial() *client {
	s.t.Helper()
	transport := insecure.NewCredentials()
	if s.tls != nil {
		transport = credentials.NewTLS(s.tls)
	}
	conn, err := grpc.NewClient("passthrough:///"+s.ports.GRPC.Addr().String(), grpc.WithTransportCredentials(transport),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.ForceCodec(payloadCodec{})))
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return &client{t: s.t, conn: conn, pushes: make(chan payload, 1000)}
}

func (s site) connect() *client {
	s.t.Helper()
	c := s.dial()
	c.call("ServerCheckRequest", "{}").has("ServerCheckResponse", `"connectionId":"`)
	stream, err := c.conn.NewStream(s.t.Context(), &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, "/BiRequestStream/requestBiStream")
	check(s.t, err)
	check(s.t, stream.SendMsg(&payload{kind: "ConnectionSetupRequest", body: []byte("{}")}))
	var receiving sync.WaitGroup
	receiving.Go(func() {
		defer close(c.pushes)
		for p := (payload{}); c.ending == nil; {
			if c.ending = stream.RecvMsg(&p); c.ending == nil {
				c.pushes <- p
			}
		}
	})
	s.t.Cleanup(receiving.Wait)
	testenv.Eventually(s.t, func() error { return c.call("HealthCheckRequest", "{}").mismatch("HealthCheckResponse") })
	return c
}

func (c *client) invoke(kind, body string, reply *payload) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	return c.conn.Invoke(ctx, "/Request/request", &payload{kind, []byte(body), c.token}, reply)
}

func (c *client) call(kind, body string) answer {
	c.t.Helper()
	var reply payload
	check(c.t, c.invoke(kind, body, &reply))
	return answer{t: c.t, request: kind + " " + body, kind: reply.kind, body: string(reply.body)}
}

// await skips pushes up to one that has these parts, or else to the stream's end.
func (c *client) await(kind string, parts ...string) answer {
	c.t.Helper()
	for deadline := time.After(patience); ; {
		select {
		case p, open := <-c.pushes:
			a := answer{t: c.t, request: "a push", kind: p.kind, body: string(p.body)}
			if !open {
				a.kind, a.body = "end", c.ending.Error()
			}
			if !open || a.mismatch(kind, parts...) == nil {
				return a.has(kind, parts...)
			}
		case <-deadline:
			c.t.Fatalf("no %s with %q came", kind, parts)
		}
	}
}

const succeeded = `"resultCode":200,"errorCode":0,"success":true`
