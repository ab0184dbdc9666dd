package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// contents fails unless the file is the only one in its directory.
func contents(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	if entries, _ := os.ReadDir(filepath.Dir(file)); err != nil || len(entries) != 1 {
		t.Fatalf("the directory holds %v: %v", entries, err)
	}
	return string(data)
}

func TestOnlyAWholeBackupReplacesAFile(t *testing.T) {
	t.Parallel()
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{kv.Definition}}).Node("n1")
	server, file := serveHTTP(t, node), writeFile(t, "backup", "older")
	run(t, "", server, "backup", file).wantFailure(t, exitFailure, "invalid: ", "--force")
	run(t, "", server, "backup", filepath.Dir(file), "--force").wantFailure(t, exitFailure, "invalid: ", "not a regular file")
	run(t, "", server, "backup", "").wantFailure(t, exitFailure, "invalid: ", "name of a file")
	if got := contents(t, file); got != "older" {
		t.Fatalf("the file holds %q", got)
	}
	saved := run(t, "", server, "backup", file, "--force")
	saved.wantMatch(t, `^saved .*: cluster default as of \S+, 1 group, \d+ bytes\n$`)
	if !strings.Contains(saved.stderr, "receiving: ") || !strings.Contains(saved.stderr, "verifying: ") {
		t.Errorf("the progress is %q", saved.stderr)
	}

	whole := contents(t, file)
	for code, handle := range map[string]http.HandlerFunc{
		"invalid": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(whole[:len(whole)-1])) },
		"unavailable": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = w.Write([]byte(whole[:10]))
		},
	} {
		faulty := httptest.NewServer(handle)
		run(t, "", "--server", faulty.URL, "backup", file, "--force", "--json").wantFailure(t, exitFailure, `{"code":"`+code, "cut off")
		faulty.Close()
		if contents(t, file) != whole {
			t.Errorf("a backup that is %s has replaced a whole one", code)
		}
	}
}

func TestABackupSparesAFileThatAppearsMeanwhile(t *testing.T) {
	t.Parallel()
	c := backupCommand{File: writeFile(t, "backup", "another's")}
	if err := c.publish(writeFile(t, "partial", "ours")); err == nil || contents(t, c.File) != "another's" {
		t.Errorf("got %v, and the file holds %q", err, contents(t, c.File))
	}
}

func TestRecoverActsOnlyWhenConfirmed(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{kv.Definition}})
	data := "--data=" + cluster.Dir("n1")
	run(t, "", "recover", data, "--yes").wantFailure(t, exitFailure, "invalid: ", "locked")
	run(t, "", "recover").wantFailure(t, exitUsage, "invalid: ", "--data")
	run(t, "", "recover", "--data=", "--yes").wantFailure(t, exitFailure, "invalid: ", "no data directory")
	run(t, "", "recover", "--data", t.TempDir()).wantFailure(t, exitFailure, "invalid: data directory ", ": it holds no cluster's data")
	run(t, "", "restore", writeFile(t, "backup", "older"), "--data=").wantFailure(t, exitFailure, "invalid: ", "no data directory")
	cluster.Stop("n1")

	for _, typed := range []string{"", "\n", "yes\n", "recover n2\n"} {
		if o := run(t, typed, "recover", data); o.status != exitFailure || !strings.Contains(o.stdout, "at epoch ") || !strings.Contains(o.stderr, "changed nothing") {
			t.Errorf("%q gives %+v", typed, o)
		}
	}
	run(t, "recover n1\r\n", "recover", data).wantMatch(t, `(?s)epoch \d{13}.*\nrecovered `)
	run(t, "", "recover", data, "--yes", "--json").wantMatch(t, `^{"node":"n1","cluster":"default","epoch":\d{13},.*}\n$`)
}
