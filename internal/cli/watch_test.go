package cli

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestWatchPrintsChangesAndSaysWhereToGoOn(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{kv.Definition}})
	server := serveHTTP(t, cluster.Node("n1"))
	run(t, "", server, "write", "kv", "put", `{"key":"other","value":1}`).wantLine(t, `{"version":1}`)
	run(t, "", server, "write", "kv", "put", `{"key":"a\u001b","value":[2]}`).wantLine(t, `{"version":2}`)
	run(t, "", server, "write", "kv", "delete", `{"key":"a\u001b"}`).wantLine(t, `{"found":true}`)
	run(t, "", server, "watch", "kv", "--after=soon").wantFailure(t, exitFailure, "invalid: ", "EPOCH.INDEX")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	printed, output := io.Pipe()
	go func() {
		defer output.Close()
		Program{Stdout: output, Stderr: output}.Run(ctx, []string{server, "watch", "kv", "--prefix=a", "--after=0"})
	}()
	var lines []string
	for scanner := bufio.NewScanner(printed); scanner.Scan(); {
		if lines = append(lines, scanner.Text()); len(lines) == 2 {
			cluster.Stop("n1")
		}
	}
	want := regexp.MustCompile(`^\d+ "a\\x1b" \[2]\n\d+ "a\\x1b" deleted\nunavailable: .*; go on with --after 1\.\d+$`)
	if got := strings.Join(lines, "\n"); !want.MatchString(got) {
		t.Error(got)
	}
}
