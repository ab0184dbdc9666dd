package app_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/cmd/node/app"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors"
)

// patience is used up only by a test that fails.
const patience = 40 * time.Second

type tally struct{ Total int }

var (
	tallies = processors.Define("tally", func() *tally { return &tally{} })
	_       = processors.Command(tallies, "count", func(t *tally, _ processors.Entry, n int) (int, error) {
		t.Total += n
		return t.Total, nil
	})
)

// TestMain makes the test binary's children into a user's own troupe binary.
func TestMain(m *testing.M) {
	const asChild = "RUN_AS_TROUPE"
	if os.Getenv(asChild) != "" {
		app.Main(tallies)
	}
	os.Setenv(asChild, "1")
	os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	m.Run()
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd, err := local.Command(args...)
	check(t, err)
	return cmd
}

// call runs a command against a node, and returns what it prints.
func call(t *testing.T, node *local.Node, args ...string) string {
	t.Helper()
	return run(t, "", append(args, "--server", node.HTTP)...)
}

func run(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	cmd := command(t, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// watched is a process whose output is read as it comes.
type watched struct {
	*exec.Cmd
	t     *testing.T
	lines *bufio.Scanner
}

func watch(t *testing.T, cmd *exec.Cmd) watched {
	t.Helper()
	out, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = cmd.Stdout
	check(t, cmd.Start())
	context.AfterFunc(patiently(t), func() { _ = cmd.Process.Kill() })
	return watched{cmd, t, bufio.NewScanner(out)}
}

// until returns the output up to the first line that has all the parts.
func (w watched) until(parts ...string) (output string) {
	w.t.Helper()
lines:
	for w.lines.Scan() {
		output += w.lines.Text() + "\n"
		for _, part := range parts {
			if !strings.Contains(w.lines.Text(), part) {
				continue lines
			}
		}
		return output
	}
	w.t.Fatalf("no line has %q in:\n%s", parts, output)
	return ""
}

func serve(t *testing.T, flags ...string) *local.Node {
	t.Helper()
	node, err := local.Serve(patiently(t), flags...)
	check(t, err)
	t.Cleanup(node.Kill)
	logOnFailure(t, node)
	return node
}

func logOnFailure(t *testing.T, nodes ...*local.Node) {
	t.Cleanup(func() {
		for _, node := range nodes {
			if t.Failed() {
				lines := strings.SplitAfter(node.Log(), "\n")
				t.Logf("%s logged:\n%s", node.ID, strings.Join(lines[max(0, len(lines)-200):], ""))
			}
		}
	})
}

func connect(t *testing.T, url string) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(url, nats.NoReconnect(), nats.Timeout(patience))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}
