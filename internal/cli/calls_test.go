package cli

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// startNode runs the first node of a cluster, and returns its --server flag.
func startNode(t *testing.T, nodes int) string {
	return serveHTTP(t, testenv.New(t, testenv.Config{Nodes: nodes, Definitions: []processors.Definition{kv.Definition}}).Start("n1"))
}

func serveHTTP(t *testing.T, node *troupe.Node) (flag string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := httpapi.Start(node, listener, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = server.Close() })
	return "--server=http://" + listener.Addr().String()
}

func TestWriteReadAndStatus(t *testing.T) {
	t.Parallel()
	server := startNode(t, 1)
	run(t, "", server, "read", "kv", "list").wantLine(t, `{"items":[],"more":false}`)
	for range 2 {
		run(t, "", "write", "kv", "add", `{"key":"n","delta":9007199254740993}`, "--key=clé 1", server).wantLine(t, `{"value":9007199254740993}`)
	}
	run(t, "\uFEFF{\"key\": \"a\",\r\n\"value\": \"é\u009b\u202e\"}\r\n", server, "write", "kv", "put", "-").wantLine(t, `{"version":2}`)
	run(t, "", server, "read", "kv", "get", `{"key":"a"}`, "--consistency=stale", "--json").
		wantLine(t, `{"found":true,"value":"é\u009b\u202e","version":2}`)
	run(t, "\xff\xfe{\x00}\x00", server, "read", "kv", "list", "-").wantMatch(t, `^{"items":\[{"key":"a"`)

	if table := run(t, "", server, "status").stdout; !regexp.MustCompile(`(?s)^GROUP +LEADER +TERM +APPLIED +MEMBERS\n.*kv +n1 +\d+ +\d+ +n1\n$`).MatchString(table) {
		t.Errorf("the status is:\n%s", table)
	}
	var groups []events.Group
	if err := json.Unmarshal([]byte(run(t, "", server, "status", "--json").stdout), &groups); err != nil || groups[len(groups)-1].Leader != "n1" {
		t.Errorf("got %+v, %v", groups, err)
	}
}

func TestFailuresGiveCodeAndCause(t *testing.T) {
	t.Parallel()
	server := startNode(t, 1)
	for _, c := range []struct {
		args          string
		status        int
		prefix, cause string
	}{
		{`write kv cas {"key":"a","version":7,"value":1}`, exitFailure, "rejected: ", "version mismatch"},
		{`write kv cas {"key":"a","version":7,"value":1} --json`, exitFailure, `{"code":"rejected","message":`, "version mismatch"},
		{`write kv put {"key":"a"`, exitFailure, "invalid: ", "malformed JSON"},
		{`write kv put {key:a}`, exitFailure, "invalid: malformed JSON", "inside single quotes"},
		{`read kv get @key.json`, exitFailure, "invalid: malformed JSON", "give - to read it"},
		{"write kv put {\"key\":\"caf\xe9\",\"value\":1}", exitFailure, "invalid: ", "UTF-8"},
		{"write kv put -", exitFailure, "too_large: ", "limit"},
		{"write shop put", exitFailure, "not_found: ", `no group "shop"`},
		{"read kv list --consistency=a&b", exitFailure, "invalid: ", `"a&b"`},
		{"read kv list --timeout=-1s", exitFailure, "invalid: ", "positive"},
		{"write kv put --key=", exitUsage, "invalid: ", "--key is empty"},
		{"write kv", exitUsage, "invalid: ", "<op>"},
		{"read kv list --key=k --json", exitUsage, `{"code":"invalid"`, "unknown flag --key"},
		{"wirte\x1b[2J", exitUsage, "invalid: ", `wirte\u001b[2J`},
	} {
		stdin := strings.Repeat(" ", processors.MaxPayload+1)
		run(t, stdin, append([]string{server}, strings.Fields(c.args)...)...).wantFailure(t, c.status, c.prefix, c.cause)
	}
}

func TestAWriteThatGetsNoResult(t *testing.T) {
	t.Parallel()
	write := func(server string) outcome {
		return run(t, "", server, "write", "kv", "add", `{"key":"n","delta":1}`, "--timeout=50ms")
	}
	write("--server="+reserveAddress(t)).wantFailure(t, exitFailure, "unavailable: ", "connection refused")
	write(startNode(t, 3)).wantFailure(t, exitFailure, "unavailable: ", "deadline")

	hangUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangUp.Close()
	write("--server="+hangUp.URL).wantFailure(t, exitUnknown, "unknown: ", "may or may not be applied")
}

func TestAnInterruptEndsTheWaitForStandardInput(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	p := Program{Stdin: stdin, Stdout: io.Discard, Stderr: io.Discard}
	if status := p.Run(ctx, []string{"write", "kv", "put", "-", "--server", reserveAddress(t)}); status != exitFailure {
		t.Errorf("the exit status is %d", status)
	}
}

func TestHelp(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{"": "Run a node.", "serve --help": "$TROUPE_NATS_LISTEN", "write -h": "--key"} {
		if o := run(t, "", strings.Fields(args)...); o.status != 0 || o.stderr != "" || !strings.Contains(o.stdout, want) {
			t.Errorf("%q gives %+v", args, o)
		}
	}
}
