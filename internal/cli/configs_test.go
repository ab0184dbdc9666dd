package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/configzip"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/testenv"
)

// zipOfConfigs holds DEFAULT_GROUP/0 and so on, each of the size given.
func zipOfConfigs(t *testing.T, count, size int) string {
	t.Helper()
	var out strings.Builder
	w := configzip.NewWriter(&out, time.Now())
	var err error
	for i := range count {
		content := config.Content(strings.Repeat("a", size))
		err = errors.Join(err, w.Add(config.Document{Key: config.Key{DataID: fmt.Sprint(i)}, Content: content, Tags: []string{"a", "b"}}))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return writeFile(t, "configs.zip", out.String())
}

func startConfigNode(t *testing.T) (node *troupe.Node, server string) {
	node = testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{config.Definition}}).Node("n1")
	return node, serveHTTP(t, node)
}

func configsIn(t *testing.T, node *troupe.Node, namespace string) []config.Document {
	t.Helper()
	page, err := troupe.Read(t.Context(), node, config.Export, config.ExportRequest{Filter: config.Filter{Namespace: namespace}, Limit: config.MaxLimit})
	if err != nil {
		t.Fatal(err)
	}
	for i := range page.Documents {
		page.Documents[i].Namespace = ""
	}
	return page.Documents
}

func TestConfigsMoveBetweenNamespaces(t *testing.T) {
	t.Parallel()
	node, server := startConfigNode(t)
	const count = config.MaxImport + 1 // Two commands, and two pages.
	run(t, "", server, "config", "import", zipOfConfigs(t, count, 1)).wantMatch(t, `^GROUP +DATA ID +RESULT\nDEFAULT_GROUP +0 +created\n`)

	file := writeFile(t, "out.zip", "older")
	run(t, "", server, "config", "export", file).wantFailure(t, exitFailure, "invalid: ", "--force")
	run(t, "", server, "config", "export", file, "--force", "--namespace=dev").wantFailure(t, exitFailure, "not_found: ", `"dev" has no configs`)
	if got := contents(t, file); got != "older" {
		t.Fatalf("the file holds %q", got)
	}
	run(t, "", server, "config", "export", file, "--force", "--data-id=99*", "--json").wantLine(t, `{"configs":11}`)
	run(t, "", server, "config", "export", file, "--force").wantLine(t, "saved "+file+": 1001 configs")
	run(t, "", server, "config", "import", file, "--namespace=dev", "--json").
		wantMatch(t, `^\[{"namespace":"dev","group":"DEFAULT_GROUP","dataId":"0","result":"created"},`)
	if copied := configsIn(t, node, "dev"); len(copied) != count || !reflect.DeepEqual(copied, configsIn(t, node, "")) {
		t.Errorf("the %d copies differ from their originals", len(copied))
	}
}

func TestImportPolicies(t *testing.T) {
	t.Parallel()
	node, server := startConfigNode(t)
	file := zipOfConfigs(t, 2, config.MaxContent) // The conflict is in the second command.
	run(t, "", server, "write", "config", "publish", `{"dataId":"1","content":"mine"}`).wantMatch(t, `"revision":1`)

	run(t, "", server, "config", "import", file).wantFailure(t, exitFailure, "rejected: ", "public/DEFAULT_GROUP/1; nothing was imported")
	run(t, "", server, "config", "import", file, "--policy=skip").wantMatch(t, `0 +created\n.* 1 +skipped\n$`)
	if got := configsIn(t, node, "")[1].Content; got != "mine" {
		t.Errorf("the skipped config holds %.20q", got)
	}
	run(t, "", server, "config", "import", file, "--policy=overwrite").wantMatch(t, `0 +updated\n.* 1 +updated\n$`)
}

func TestAnImportThatStopsSaysWhatWasApplied(t *testing.T) {
	t.Parallel()
	file := zipOfConfigs(t, 3, config.MaxContent)
	for _, c := range []struct {
		code            processors.Code
		http, exit      int
		second, summary string
	}{
		{processors.Unknown, http.StatusGatewayTimeout, exitUnknown, "unknown", "(1 created, 1 unknown, 1 not_applied)"},
		{processors.Unavailable, http.StatusServiceUnavailable, exitFailure, "not_applied", "(1 created, 2 not_applied)"},
	} {
		var calls atomic.Int32
		failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "application/json")
			if calls.Add(1) == 1 {
				fmt.Fprint(w, `{"actions":["created"]}`)
				return
			}
			w.WriteHeader(c.http)
			fmt.Fprintf(w, `{"code":%q,"message":"no quorum"}`, c.code)
		}))
		got := run(t, "", "--server", failing.URL, "config", "import", file, "--policy=skip")
		failing.Close()
		rows := fmt.Sprintf("GROUP DATA ID RESULT DEFAULT_GROUP 0 created DEFAULT_GROUP 1 %s DEFAULT_GROUP 2 not_applied", c.second)
		if got.status != c.exit || strings.Join(strings.Fields(got.stdout), " ") != rows || !strings.Contains(got.stderr, c.summary+": no quorum") {
			t.Errorf("after %s, got %+v", c.code, got)
		}
	}
}

func TestBadConfigArgumentsReachNoServer(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was called", r.URL) }))
	defer silent.Close()
	dir := t.TempDir()
	for _, c := range []struct {
		args   []string
		status int
		cause  string
	}{
		{[]string{"import", "-"}, exitUsage, "name of a file"},
		{[]string{"import", "a.zip", "--policy=merge"}, exitUsage, "--policy must be one of"},
		{[]string{"export", filepath.Join(dir, "a.zip"), "--namespace=*"}, exitUsage, "* is kept for searches"},
		{[]string{"import", filepath.Join(dir, "a.zip")}, exitFailure, "no such file"},
		{[]string{"import", dir}, exitFailure, "not a regular file"},
		{[]string{"import", writeFile(t, "a.zip", "a=1")}, exitFailure, "not a valid zip"},
	} {
		run(t, "", append([]string{"--server", silent.URL, "config"}, c.args...)...).wantFailure(t, c.status, "invalid: ", c.cause)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the directory holds %v", left)
	}
}
