package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TROUPE_") {
			os.Unsetenv(name)
		}
	}
	m.Run()
}

type outcome struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, stdin string, args ...string) outcome {
	// A serve that should have been refused must fail its test, not hang it.
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var stdout, stderr bytes.Buffer
	status := Program{Name: "troupe", Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr}.Run(ctx, args)
	return outcome{status, stdout.String(), stderr.String()}
}

func (o outcome) wantLine(t *testing.T, want string) {
	t.Helper()
	if o != (outcome{stdout: want + "\n"}) {
		t.Errorf("got %+v, want %s", o, want)
	}
}

func (o outcome) wantFailure(t *testing.T, status int, prefix, cause string) {
	t.Helper()
	if o.status != status || o.stdout != "" || strings.Count(o.stderr, "\n") != 1 ||
		!strings.HasPrefix(o.stderr, prefix) || !strings.Contains(o.stderr, cause) {
		t.Errorf("got %+v, want status %d and one line %s…%s…", o, status, prefix, cause)
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
