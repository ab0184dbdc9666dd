//go:build unix

package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const asShop = "RUN_AS_SHOP"

// TestAsAUsersBinary is the program that the shells call.
func TestAsAUsersBinary(t *testing.T) {
	if os.Getenv(asShop) == "" {
		t.Skip("only a shell runs it")
	}
	Program{Name: "my-shop", Stdout: os.Stdout, Stderr: os.Stderr}.Run(t.Context(), flag.Args())
	os.Stdout.Close() // The test's verdict is no part of the program's output.
}

// shopShell has my-shop on its path, and runs beside the directory depot and the file delivery.zip.
func shopShell(t *testing.T, name string, args ...string) *exec.Cmd {
	if _, err := exec.LookPath(name); err != nil {
		t.Skip(err)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Dir(writeFile(t, "delivery.zip", ""))
	if err := os.Mkdir(filepath.Join(dir, "depot"), 0o700); err != nil {
		t.Fatal(err)
	}
	// The shell writes the script: a file that this process had open for writing might be too busy to run.
	const install = `printf '#!/bin/sh\nexec "$%s" -test.run=TestAsAUsersBinary -- "$@"\n' >my-shop && chmod +x my-shop && exec "$@"`
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", fmt.Sprintf(install, asShop), "sh", name}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{asShop + "=" + self, "HOME=" + dir, "TERM=dumb", "GORACE=atexit_sleep_ms=0", "PATH=" + dir + ":" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // An interactive shell would take over the terminal.
	return cmd
}

// completions are what is typed, and what Tab makes of it.
var completions = [][2]string{
	{"ser", "serve"},
	{"_", "_"},
	{"--json mem", "--json member"},
	{"--server status member dr", "--server status member drain"},
	{"serve --http=127.0.0.1:1 --nats-l", "serve --http=127.0.0.1:1 --nats-listen"},
	{"status --token-f", "status --token-file"},
	{"status --nats-l", "status --nats-l"},
	{"token ann --role wr", "token ann --role write"},
	{"token ann --role=ad", "token ann --role=admin"},
	{"completion z", "completion zsh"},
	{"serve --data de", "serve --data depot/"},
	{"serve --config=del", "serve --config=delivery.zip"},
	{"restore del", "restore delivery.zip"},
	{"write del", "write del"},
}

func TestCompletionInBash(t *testing.T) {
	if exec.Command("bash", "-c", "type compopt").Run() != nil {
		t.Skip("there is no bash 4 or later")
	}
	const tab, home = "\t", "\x01"
	keys, want := "source <(my-shop completion bash)\n", ""
	for _, c := range completions {
		keys += "my-shop " + c[0] + tab + home + "echo \n"
		want += "my-shop " + c[1] + "\n"
	}
	bash := shopShell(t, "bash", "--norc", "-i")
	bash.Stdin = strings.NewReader(keys)
	if got, err := bash.Output(); string(got) != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestCompletionInFish(t *testing.T) {
	for _, c := range completions {
		got, err := shopShell(t, "fish", "--no-config", "-c", "my-shop completion fish | source; complete -C $argv[1]", "my-shop "+c[0]).Output()
		best, _, _ := strings.Cut(strings.ReplaceAll(string(got), "\n", "\t"), "\t")
		want := c[1][strings.LastIndex(c[1], " ")+1:]
		if c[0] == c[1] {
			want = ""
		}
		if best != want {
			t.Errorf("%s gives %q, %v; want %q first", c[0], got, err, want)
		}
	}
}

func TestCompletionNeedsAPlainName(t *testing.T) {
	var stderr strings.Builder
	status := Program{Name: "my shop", Stdout: io.Discard, Stderr: &stderr}.Run(t.Context(), []string{"completion", "bash"})
	outcome{status: status, stderr: stderr.String()}.wantFailure(t, exitFailure, "invalid", `"my shop"`)
	run(t, "", "completion", "csh").wantFailure(t, exitUsage, "invalid", "fish")
}
