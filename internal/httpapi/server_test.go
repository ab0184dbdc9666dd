package httpapi_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
)

func TestWriteThenRead(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	const value = `{"big":9007199254740993,"text":"<b>é&</b>"}`
	s.do("POST", put+"?timeout=20s", `{"key":"a","value":`+value+`}`, "Content-Type: application/x-www-form-urlencoded").wantBody(t, `{"version":1}`)
	for _, query := range []string{"", "?consistency=linearizable", "?consistency=lease", "?consistency=stale&timeout=20s"} {
		s.do("POST", get+query, `{"key":"a"}`).wantBody(t, `{"found":true,"value":`+value+`,"version":1}`)
	}
	s.do("POST", get, "\uFEFF{\r\n\t\"key\": \"b\"\r\n}\r\n").wantBody(t, `{"found":false,"version":0}`)
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	const one = `{"key":"n","delta":1}`
	s.do("POST", add, one, "Idempotency-Key: k").wantBody(t, `{"value":1}`)
	s.do("POST", add, one, "idempotency-key: k").wantBody(t, `{"value":1}`)
	s.do("POST", add, one, `Idempotency-Key: "k"`).wantBody(t, `{"value":2}`)
	s.do("POST", add, `{"key":"n","delta":5}`, "Idempotency-Key: k").wantFailure(t, 400, processors.Invalid, "key")
	s.do("POST", add, one, "Idempotency-Key: ").wantFailure(t, 400, processors.Invalid, "empty")
	s.do("POST", add, one, "Idempotency-Key: x", "Idempotency-Key: x").wantFailure(t, 400, processors.Invalid, "twice")
	s.do("POST", add, one).wantBody(t, `{"value":3}`)
}

func TestEveryRefusalIsJSON(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	const valid = `{"key":"a","value":1}`
	for _, c := range []struct {
		method, target, body string
		status               int
		code                 processors.Code
		cause                string
	}{
		{"POST", "/v1/groups/kv/write/cas", `{"key":"a","version":7,"value":1}`, 409, processors.Rejected, "version mismatch"},
		{"POST", put, `{"key":`, 400, processors.Invalid, "malformed JSON"},
		{"POST", put, `{"key":"a","valeu":1}`, 400, processors.Invalid, "valeu"},
		{"POST", "/v1/groups/nope/write/put", valid, 404, processors.NotFound, `no group "nope"`},
		{"POST", "/v1/groups/kv/write/get", valid, 404, processors.NotFound, `no command "get"`},
		{"POST", "/v1/groups/k%2Fv/write/put", valid, 400, processors.Invalid, `"k/v"`},
		{"POST", "/v1/groups/_catalogue/write/put", valid, 403, processors.Forbidden, "only Troupe"},
		{"POST", put + "?consistency=stale", valid, 400, processors.Invalid, `unknown parameter "consistency"`},
		{"POST", put + "?timeout=5", valid, 400, processors.Invalid, "such as 500ms"},
		{"POST", put + "?timeout=0s", valid, 400, processors.Invalid, "positive"},
		{"POST", put + "?timeout=1s&timeout=2s", valid, 400, processors.Invalid, "twice"},
		{"POST", put + "?timeout=%zz", valid, 400, processors.Invalid, "query string"},
		{"POST", get + "?consistency=eventual", `{"key":"a"}`, 400, processors.Invalid, "eventual"},
		{"GET", "/v1/groups?pretty", "", 400, processors.Invalid, `unknown parameter "pretty"`},
		{"GET", put, "", 400, processors.Invalid, "takes POST, not GET"},
		{"DELETE", "/v1/groups", "", 400, processors.Invalid, "takes GET, not DELETE"},
		{"GET", "/index.html", "", 404, processors.NotFound, "no route"},
		{"POST", put + "/", valid, 404, processors.NotFound, "no route"},
		{"POST", "/v1/groups//write/put", valid, 404, processors.NotFound, "no route"},
		{"POST", "/v1/groups/x/../kv/write/put", valid, 404, processors.NotFound, "no route"},
	} {
		t.Run(c.method+" "+c.target, func(t *testing.T) {
			s.do(c.method, c.target, c.body).wantFailure(t, c.status, c.code, c.cause)
		})
	}
	if allow := s.do("GET", put, "").header.Get("Allow"); allow != "POST" {
		t.Errorf("Allow is %q", allow)
	}
	s.do("POST", "/v1/groups/kv/read/list", "").wantBody(t, `{"items":[],"more":false}`)
}

func TestAnOversizedBodyIsRefusedBeforeItEnds(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	const over = processors.MaxPayload + 1
	for _, unfinished := range []string{
		fmt.Sprintf("Content-Length: %d\r\n\r\n", over),
		fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", over, strings.Repeat(" ", over)),
	} {
		conn := s.dial()
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\n%s", put, unfinished)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		answerOf(t, response).wantFailure(t, 413, processors.TooLarge, "1048576")
		response.Body.Close()
	}
	const small = `{"key":"a","value":1}`
	s.do("POST", put, small+strings.Repeat(" ", processors.MaxPayload-len(small))).wantBody(t, `{"version":1}`)
}

func TestWebPagesCannotDriveALoopbackNode(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	const one = `{"key":"n","delta":1}`
	s.do("POST", add, one, "Sec-Fetch-Site: cross-site").wantFailure(t, 403, processors.Forbidden, "another origin")
	s.do("POST", add, one, "Origin: http://localhost:3000").wantFailure(t, 403, processors.Forbidden, "another origin")
	for _, name := range []string{"page.example:80", "localhost.page.example", "127.0.0.1.page.example"} {
		s.do("POST", add, one, "Host: "+name, "Sec-Fetch-Site: same-origin").wantFailure(t, 403, processors.Forbidden, name)
		s.do("GET", "/v1/groups", "", "Host: "+name).wantFailure(t, 403, processors.Forbidden, name)
	}
	for i, name := range []string{"localhost", "LOCALHOST:80", "127.0.0.1", "[::1]:80"} {
		s.do("POST", add, one, "Host: "+name, "Origin: http://"+name).wantBody(t, fmt.Sprintf(`{"value":%d}`, i+1))
	}
}

// wildcardListener is on loopback, but says that it is on every interface.
type wildcardListener struct{ net.Listener }

func (wildcardListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func TestBeyondLoopbackAnyHostNameWillDo(t *testing.T) {
	t.Parallel()
	listener := listen(t)
	s := serve(t, readyNode(t), wildcardListener{listener})
	s.address = listener.Addr().String()
	s.do("GET", "/healthz", "", "Host: troupe.example").wantBody(t, `{"status":"ok"}`)
	s.do("POST", put, "", "Sec-Fetch-Site: cross-site").wantFailure(t, 403, processors.Forbidden, "another origin")
}

func TestStatusOfAReadyNode(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	s.do("POST", put, `{"key":"a","value":1}`).wantBody(t, `{"version":1}`)
	s.do("GET", "/readyz", "").wantBody(t, `{"status":"ok"}`)

	var groups []events.Group
	if err := json.Unmarshal([]byte(s.do("GET", "/v1/groups", "").body), &groups); err != nil {
		t.Fatal(err)
	}
	g := groups[len(groups)-1]
	if g.Group != "kv" || g.Leader != "n1" || g.Term == 0 || g.Applied == 0 || !slices.Equal(g.Members, []string{"n1"}) {
		t.Errorf("the groups are %+v", groups)
	}
	s.wantMetrics(fmt.Sprintf(`term{group="kv"} %d`+"\n", g.Term), `has_leader{group="kv"} 1`, `is_leader{group="kv"} 1`, `applied_index{group="kv"} `)
}

func TestStatusOfANodeWithNoLeader(t *testing.T) {
	t.Parallel()
	s := leaderlessSite(t)
	s.do("GET", "/healthz", "").wantBody(t, `{"status":"ok"}`)
	s.do("GET", "/readyz", "").wantFailure(t, 503, processors.Unavailable, "no leader")
	s.do("POST", put+"?timeout=20ms", `{"key":"a","value":1}`).wantFailure(t, 503, processors.Unavailable, "deadline")
	s.wantMetrics(`has_leader{group="kv"} 0`, `is_leader{group="kv"} 0`, `applied_index{group="kv"} 0`)
}

func (s site) wantMetrics(samples ...string) {
	s.t.Helper()
	page := s.do("GET", "/metrics", "").body
	for _, sample := range samples {
		if !strings.Contains(page, "\ntroupe_group_"+sample) {
			s.t.Errorf("no %s in:\n%s", sample, page)
		}
	}
}

func TestEventsStreamUntilShutdown(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	s.do("POST", put, `{"key":"a","value":1}`).wantBody(t, `{"version":1}`)
	var saved uint64
	for e, err := range clientOf(t, s.address).Events(t.Context()) {
		switch {
		case err != nil:
			wantError(t, err, processors.Unavailable, "has ended")
		case e.Group == "kv" && e.Kind == events.LeaderStart:
			if _, err := s.node.Snapshot(t.Context(), "kv"); err != nil {
				t.Fatal(err)
			}
		case e.Group == "kv" && e.Kind == events.SnapshotSaved:
			saved = e.Index
			s.shutDown()
		}
	}
	if saved == 0 {
		t.Error("the snapshot was not announced")
	}
}

func (s site) shutDown() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 20*time.Second)
	defer cancel()
	if err := s.server.Shutdown(ctx); err != nil {
		s.t.Errorf("shut down: %v", err)
	}
}

// pipeListener accepts connections that have no buffer to hide a stalled reader.
type pipeListener struct {
	net.Listener
	accepted chan net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	default:
		return l.Listener.Accept()
	}
}

func TestAStalledStreamDoesNotHoldUpShutdown(t *testing.T) {
	t.Parallel()
	ours, theirs := net.Pipe()
	defer ours.Close()
	listener := pipeListener{listen(t), make(chan net.Conn, 1)}
	listener.accepted <- theirs
	s := serve(t, readyNode(t), listener)
	fmt.Fprint(ours, "GET /v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
	if _, err := io.ReadFull(ours, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	s.shutDown()
}

func TestShutdownLetsACallFinish(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}), make(chan struct{})
	gate := processors.Define("gate", func() *struct{} { return &struct{}{} })
	processors.Command(gate, "pass", func(*struct{}, processors.Entry, struct{}) (string, error) {
		close(entered)
		<-release
		return "through", nil
	})
	s := readySite(t, gate)
	client := clientOf(t, s.address)

	var calling sync.WaitGroup
	defer calling.Wait()
	calling.Go(func() {
		if result, err := client.Write(t.Context(), &actors.Write{Group: "gate", Op: "pass"}); string(result) != `"through"` {
			t.Errorf("got %s, %v", result, err)
		}
	})
	<-entered
	shutDown := sync.OnceFunc(func() { calling.Go(s.shutDown) })
	for _, err := range client.Events(t.Context()) {
		if shutDown(); err != nil {
			close(release) // The stream has ended, so the shutdown has begun.
		}
	}
}
