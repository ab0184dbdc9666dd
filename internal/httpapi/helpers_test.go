package httpapi_test

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

const (
	put = "/v1/groups/kv/write/put"
	add = "/v1/groups/kv/write/add"
	get = "/v1/groups/kv/read/get"
)

// site is a node with its HTTP server.
type site struct {
	t       *testing.T
	node    *troupe.Node
	server  *httpapi.Server
	address string
	tls     *tls.Config
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func serve(t *testing.T, node *troupe.Node, listener net.Listener) site {
	server := httpapi.Start(node, listener, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = server.Close() })
	return site{t, node, server, listener.Addr().String(), nil}
}

func readyNode(t *testing.T, more ...processors.Definition) *troupe.Node {
	return testenv.Start(t, testenv.Config{Nodes: 1, Definitions: append(more, kv.Definition)}).Node("n1")
}

func readySite(t *testing.T, more ...processors.Definition) site {
	return serve(t, readyNode(t, more...), listen(t))
}

// leaderlessSite serves the only running node of three.
func leaderlessSite(t *testing.T) site {
	cluster := testenv.New(t, testenv.Config{Definitions: []processors.Definition{kv.Definition}})
	return serve(t, cluster.Start("n1"), listen(t))
}

type answer struct {
	status int
	header http.Header
	body   string
}

// do sends a request, with headers of the form "Name: value".
func (s site) do(method, target, body string, headers ...string) answer {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+target, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	if s.tls != nil {
		r.URL.Scheme = "https"
	}
	r.Host = r.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: s.tls}).RoundTrip(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return answerOf(s.t, response)
}

func answerOf(t *testing.T, response *http.Response) answer {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

func (a answer) wantBody(t *testing.T, want string) {
	t.Helper()
	if a.status != http.StatusOK || strings.TrimSpace(a.body) != want {
		t.Errorf("got %d %s, want 200 %s", a.status, a.body, want)
	}
}

func (a answer) wantFailure(t *testing.T, status int, code processors.Code, cause string) {
	t.Helper()
	var failure processors.Error
	if err := json.Unmarshal([]byte(a.body), &failure); err != nil || a.status != status || a.header.Get("Content-Type") != "application/json" {
		t.Errorf("got %d %s %q, want %d and JSON", a.status, a.header.Get("Content-Type"), a.body, status)
	}
	wantError(t, &failure, code, cause)
}

func wantError(t *testing.T, err error, code processors.Code, cause string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %s that mentions %q", err, code, cause)
	}
}

func (s site) dial() net.Conn {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func clientOf(t *testing.T, server string) *httpapi.Client {
	t.Helper()
	client, err := httpapi.NewClient(server, httpapi.Access{})
	if err != nil {
		t.Fatal(err)
	}
	return client
}
